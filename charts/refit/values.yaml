# docs/install.md explains these. A key that is not listed here is refused.

# No image is published. `make image` builds one under this name.
image:
  repository: localhost/refit
  # The default is the chart's appVersion.
  tag: ""
  # sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Names the objects. The default is the release's name, with "-refit" unless it has that word.
fullnameOverride: ""

crds:
  # The CRDs upgrade with the chart, and stay when it is uninstalled.
  install: true

# Whoever may write a NodeRollout can then run commands in the controller's pod.
# It takes an image with a shell.
allowLocalCommands: false

# The most requests a second that the controller sends. Without it, 200.
kubeAPIQPS: null

# Of the controller and the agent.
log:
  # text or json.
  format: text
  # debug, info, warn or error.
  level: info

controller:
  # One acts, and the others wait for its Lease.
  replicas: 2
  # The budget. Anything tighter blocks the drain of a node that has all the replicas.
  maxUnavailable: 100%
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  nodeSelector: {}
  # Its token is root on every node, so it belongs where untrusted pods do not run.
  tolerations:
    - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          preference:
            matchExpressions:
              - {key: node-role.kubernetes.io/control-plane, operator: Exists}
  priorityClassName: ""
  # null lets the platform choose, as OpenShift wants to.
  runAsUser: 65532
  podAnnotations: {}
  podLabels: {}
  serviceAccountAnnotations: {}
  env: []
  volumes: []
  volumeMounts: []

# The transport Agent: a privileged pod on each node.
agent:
  enabled: true
  # An address that needs neither kube-proxy nor the network plugin. The default is the Service kubernetes, which does.
  apiServer: {host: "", port: 6443}
  resources:
    requests: {cpu: 10m, memory: 48Mi}
  nodeSelector: {}
  tolerations:
    - operator: Exists
  env: []

# What the controller may do besides draining and upgrading in place.
rbac:
  # drain.onTimeout: Force. It may delete any pod.
  forceDelete: false
  # drain.makeBeforeBreak. It may create pods, and so use any service account.
  makeBeforeBreak: false
  # Each of these also lets it delete Nodes.
  providers:
    command: false
    awsAutoScaling: false
    karpenter: false
    # The namespaces of the Cluster API objects, where this cluster manages itself.
    clusterAPI: []
  # Suspend the Cluster API health check of a rebooting machine.
  machineHealthChecks: false
  # [{namespace, name}], for ssh.secretRef, headersFrom and notifications.
  secrets: []
  # [{namespace, name}], for target.follow.
  configMaps: []
  # The names of webhook configurations, for preflight.relaxWebhooks.
  webhooks: []
  # [{namespace, cronJobs: [name]}], for hooks. It may use any service account there.
  jobs: []
  # Those of the namespaces kube-node-maintenance and medik8s-leases that the cluster has.
  maintenanceLeases: []
  # Read the API server's /metrics, for evidence of removed APIs.
  metrics: false
  # More rules for its ClusterRole.
  extraRules: []

# The server for the transport FleetLock. The protocol has no authentication.
fleetLock:
  enabled: false
  # The nodes' CIDRs. Required.
  allowFrom: []
  service:
    type: ClusterIP
    # Hosts do not use the cluster's DNS, so fix one of these two.
    clusterIP: ""
    nodePort: null
