# The least permissions with which refit apply, refit controller and the other commands work.
#
# An administrator applies this once, with the CustomResourceDefinitions, which these roles
# may not install:
#
#   kubectl apply -f api/crds/ -f examples/rbac.yaml
#
# Change the subjects of all bindings to your users or service account. Whoever may write a
# NodeRollout chooses the scripts that a controller runs, so treat them as an administrator.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: refit
rules:
  # Claim, cordon, taint and label nodes.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  # Drain them.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # Judge which pods may leave, where they can go, and when a node is usable again.
  - apiGroups: [""]
    resources: [pods, namespaces, persistentvolumes, persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [replicasets, statefulsets, daemonsets]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, volumeattachments]
    verbs: [list, watch]
  # Find the webhooks and policies that a drain depends on, and the pods behind them.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations, validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  # See who else maintains a node.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
  - apiGroups: [refit.dev]
    resources: [rolloutpolicies]
    verbs: [list, watch]
  # Drive and steer rollouts, and keep their records.
  - apiGroups: [refit.dev]
    resources: [noderollouts]
    verbs: [get, list, watch, patch]
  - apiGroups: [refit.dev]
    resources: [noderollouts/status]
    verbs: [patch]
  - apiGroups: [refit.dev]
    resources: [nodeupgrades]
    verbs: [get, list, watch, create, update, delete]
  # Store rollouts from files. The controller does without this rule.
  - apiGroups: [refit.dev]
    resources: [noderollouts]
    verbs: [create, update]

  # Only for the transport Agent. Whoever may write a NodeReport is root on its node.
  # - apiGroups: [refit.dev]
  #   resources: [nodereports]
  #   verbs: [get, list, watch, create, update, delete]

  # Only to replace or borrow machines. docs/providers/ has what each provider needs besides.
  # - apiGroups: [""]
  #   resources: [nodes]
  #   verbs: [delete]

  # Only for drain.onTimeout: Force.
  # - apiGroups: [""]
  #   resources: [pods]
  #   verbs: [delete]

  # Only for drain.makeBeforeBreak. Whoever may create pods can use any service account.
  # - apiGroups: [""]
  #   resources: [pods]
  #   verbs: [create]
  # - apiGroups: [apps]
  #   resources: [replicasets]
  #   verbs: [get]

  # Only for preflight.relaxWebhooks. Whoever may change a webhook can switch it off, or have any object sent to it.
  # - apiGroups: [admissionregistration.k8s.io]
  #   resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  #   resourceNames: [NAME]
  #   verbs: [patch]

  # Only to store a RolloutPolicy from a file.
  # - apiGroups: [refit.dev]
  #   resources: [rolloutpolicies]
  #   verbs: [get, create, update]

  # Maintenance Leases, Job hooks, headersFrom and notifications each need a Role in their namespace: see docs/security.md.

  # Only where Cluster API manages this cluster from within: suspend a rebooting machine's health check.
  # - apiGroups: [cluster.x-k8s.io]
  #   resources: [machines]
  #   verbs: [list, watch, patch]
---
# The Lease that elects the single active engine.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: refit
  namespace: kube-system
rules:
  # RBAC cannot limit create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [refit]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: refit
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: refit}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: refit-operators}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: refit
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: refit}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: refit-operators}
---
# The Events of Nodes and NodeRollouts belong in this namespace. Refit works without them.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: refit
  namespace: default
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: refit
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: refit}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: refit-operators}
