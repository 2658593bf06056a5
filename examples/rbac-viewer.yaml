# The least permissions with which refit ui and refit why work. They change nothing.
# Change the subjects of the binding to your users.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: refit-viewer
rules:
  - apiGroups: [refit.dev]
    resources: [noderollouts, nodeupgrades, rolloutpolicies]
    verbs: [get, list, watch]
  # What a decision and the checks are made from.
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, services, persistentvolumes, persistentvolumeclaims]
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
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations, validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
  # Whether an engine is running.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [refit]
    verbs: [get]
  # Optional: why a pod is not ready, where only an event says so.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: refit-viewer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: refit-viewer}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: refit-viewers}
