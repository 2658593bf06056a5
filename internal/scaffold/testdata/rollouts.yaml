# Written by refit init: one rollout for each pool, all paused. Delete those
# that you do not want. Edit the targets and what the comments point out, then:
#
#   refit check -f FILE    # what stands in the way
#   refit plan -f FILE     # what would happen, and how long it would take
#   refit apply -f FILE    # do it, once paused is false
---
# 2 nodes: cp-1, cp-2.
# Recognised by the label node-role.kubernetes.io/control-plane.
# OS: Ubuntu/Debian, from "Ubuntu 24.04.3 LTS".
apiVersion: refit.dev/v1alpha1
kind: NodeRollout
metadata:
  name: control-plane
spec:
  # No node starts until you set this to false.
  paused: true

  nodeSelector:
    matchExpressions:
      - {key: node-role.kubernetes.io/control-plane, operator: Exists}

  target:
    # The newest that the pool runs, which outdates 1 node already. Change it to
    # the version that you want.
    kubeletVersion: v1.34.3

  # One at a time, to keep the quorum of etcd.
  maxUnavailable: 1

  inPlace:
    # SSH logs in to each node's address as your ssh would, and needs its host
    # key known and sudo without a password. With Refit's agent on the nodes,
    # say Agent instead.
    transport: SSH
    # It assumes that kubeadm has joined the nodes. To patch the OS instead,
    # take apt, dnf or reboot.
    # For its settings and scripts, run: refit recipes kubeadm
    recipe: kubeadm

  # To try one node and watch it before the rest, or to start nodes only at
  # night:
  # stages: [{upTo: 1, soak: 10m}]
  # windows: [{days: [Mon, Tue, Wed, Thu], start: "21:00", end: "05:00", timeZone: UTC}]
---
# 1 node: general-1.
# Recognised by the label karpenter.sh/nodepool.
# OS: Amazon Linux, from "Amazon Linux 2023.8.20250915".
# Platform: Karpenter.
apiVersion: refit.dev/v1alpha1
kind: NodeRollout
metadata:
  name: general
spec:
  # No node starts until you set this to false.
  paused: true

  nodeSelector:
    matchLabels:
      karpenter.sh/nodepool: general
  # The control plane goes first, so its rollout must be applied too.
  after: [control-plane]

  target:
    # A node is outdated when it differs from the provider's template, as some
    # may already. To upgrade, change the template.
    detect: [ProviderDrift]

  strategy: Replace
  # How many nodes may have their replacement beside them at once: a number or a
  # percentage.
  maxSurge: 1

  replace:
    provider: Karpenter
    # Karpenter replaces drifted nodes itself, and would fight Refit. See
    # docs/providers/karpenter.md.
    # First add {nodes: "0", reasons: [Drifted]} to the NodePool's
    # spec.disruption.budgets.
    karpenter:
      nodePools: [general]

  # To try one node and watch it before the rest, or to start nodes only at
  # night:
  # stages: [{upTo: 1, soak: 10m}]
  # windows: [{days: [Mon, Tue, Wed, Thu], start: "21:00", end: "05:00", timeZone: UTC}]
---
# 1 node: ng-1.
# Recognised by the label alpha.eksctl.io/nodegroup-name.
# OS: Amazon Linux, from "Amazon Linux 2023.8.20250915".
# Platform: eksctl.
apiVersion: refit.dev/v1alpha1
kind: NodeRollout
metadata:
  name: ng
spec:
  # No node starts until you set this to false.
  paused: true

  nodeSelector:
    matchLabels:
      alpha.eksctl.io/nodegroup-name: ng
  # The control plane goes first, so its rollout must be applied too.
  after: [control-plane]

  target:
    # A node is outdated when it differs from the provider's template, as some
    # may already. To upgrade, change the template.
    detect: [ProviderDrift]

  strategy: Replace
  # How many nodes may have their replacement beside them at once: a number or a
  # percentage.
  maxSurge: 1

  replace:
    provider: AWSAutoScaling
    # See docs/providers/awsautoscaling.md. Instances that are in no group need
    # inPlace or the provider Command.
    awsAutoScaling:
      region: eu-west-1
      # A Node does not name its group. The instance's tag
      # aws:autoscaling:groupName does.
      groups: [FILL-IN]

  # To try one node and watch it before the rest, or to start nodes only at
  # night:
  # stages: [{upTo: 1, soak: 10m}]
  # windows: [{days: [Mon, Tue, Wed, Thu], start: "21:00", end: "05:00", timeZone: UTC}]
---
# 1 node: burst-1.
# Recognised by the label hcloud/node-group.
# OS: Ubuntu/Debian, from "Ubuntu 24.04.3 LTS".
# Platform: Hetzner Cloud.
apiVersion: refit.dev/v1alpha1
kind: NodeRollout
metadata:
  name: burst
spec:
  # No node starts until you set this to false.
  paused: true

  nodeSelector:
    matchLabels:
      hcloud/node-group: burst
  # The control plane goes first, so its rollout must be applied too.
  after: [control-plane]

  target:
    # What the pool runs now. Change it to the version that you want.
    kubeletVersion: v1.34.3
    # To upgrade the OS, give this instead:
    # osImage: "Ubuntu 24.04.3 LTS"

  strategy: Replace
  # How many nodes may have their replacement beside them at once: a number or a
  # percentage.
  maxSurge: 1

  replace:
    provider: Command
    # FILL-IN: Refit has no provider for these machines, so it takes two
    # scripts. While create fails, no node is drained. See
    # docs/providers/command.md, or examples/kubelet-upgrade.yaml to upgrade in
    # place.
    command:
      create: |
        echo "FILL-IN: create should make one machine for each REFIT_REQUEST_ID, and print its node's name" >&2
        exit 1
      delete: |
        echo "FILL-IN: delete should remove the machine of REFIT_NODE, and succeed if it is gone" >&2
        exit 1

  # To try one node and watch it before the rest, or to start nodes only at
  # night:
  # stages: [{upTo: 1, soak: 10m}]
  # windows: [{days: [Mon, Tue, Wed, Thu], start: "21:00", end: "05:00", timeZone: UTC}]
---
# 1 node: gpu-1.
# Recognised by the label node.cluster.x-k8s.io/pool.
# OS: Ubuntu/Debian, from "Ubuntu 24.04.3 LTS".
# Platform: Cluster API.
apiVersion: refit.dev/v1alpha1
kind: NodeRollout
metadata:
  name: gpu
spec:
  # No node starts until you set this to false.
  paused: true

  nodeSelector:
    matchLabels:
      node.cluster.x-k8s.io/pool: gpu
  # The control plane goes first, so its rollout must be applied too.
  after: [control-plane]

  target:
    # A node is outdated when it differs from the provider's template, as some
    # may already. To upgrade, change the template.
    detect: [ProviderDrift]

  strategy: Replace
  # How many nodes may have their replacement beside them at once: a number or a
  # percentage.
  maxSurge: 1

  replace:
    provider: ClusterAPI
    # Cluster API rolls Machines itself, and would fight Refit. First give each
    # MachineDeployment the strategy OnDelete. See docs/providers/clusterapi.md.
    clusterAPI:
      # Unless the cluster manages itself, name the management cluster's context
      # in your kubeconfig:
      # context: management
      namespace: fleet
      # Check these: most nodes name only their MachineSet.
      machineDeployments: [prod-gpu]

  # To try one node and watch it before the rest, or to start nodes only at
  # night:
  # stages: [{upTo: 1, soak: 10m}]
  # windows: [{days: [Mon, Tue, Wed, Thu], start: "21:00", end: "05:00", timeZone: UTC}]
---
# 1 node: db-1.
# Recognised by the label pool.
# OS: RHEL family, from "Rocky Linux 9.6 (Blue Onyx)".
apiVersion: refit.dev/v1alpha1
kind: NodeRollout
metadata:
  name: "010"
spec:
  # No node starts until you set this to false.
  paused: true

  nodeSelector:
    matchLabels:
      pool: "010"
  # The control plane goes first, so its rollout must be applied too.
  after: [control-plane]

  target:
    # What the pool runs now. Change it to the version that you want.
    kubeletVersion: v1.34.3

  # How many nodes may be out of service at once: a number or a percentage.
  maxUnavailable: 1

  inPlace:
    # SSH logs in to each node's address as your ssh would, and needs its host
    # key known and sudo without a password. With Refit's agent on the nodes,
    # say Agent instead.
    transport: SSH
    # It assumes that kubeadm has joined the nodes. To patch the OS instead,
    # take apt, dnf or reboot.
    # For its settings and scripts, run: refit recipes kubeadm
    recipe: kubeadm

  # To try one node and watch it before the rest, or to start nodes only at
  # night:
  # stages: [{upTo: 1, soak: 10m}]
  # windows: [{days: [Mon, Tue, Wed, Thu], start: "21:00", end: "05:00", timeZone: UTC}]
---
# 2 nodes: edge-1, edge-2.
# Recognised by having no label that names a pool.
# OS: mixed, from "Garden Linux 1877.10", "Talos (v1.11.2)".
#
# Warning: This pool mixes OS families: Garden Linux, Talos. If they need
# different steps or templates, label them and give each a rollout.
apiVersion: refit.dev/v1alpha1
kind: NodeRollout
metadata:
  name: other
spec:
  # No node starts until you set this to false.
  paused: true

  nodeSelector:
    matchExpressions:
      - {key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}
      - {key: karpenter.sh/nodepool, operator: DoesNotExist}
      - {key: alpha.eksctl.io/nodegroup-name, operator: DoesNotExist}
      - {key: hcloud/node-group, operator: DoesNotExist}
      - {key: node.cluster.x-k8s.io/pool, operator: DoesNotExist}
      - {key: pool, operator: DoesNotExist}
  # The control plane goes first, so its rollout must be applied too.
  after: [control-plane]

  target:
    # What the pool runs now. Change it to the version that you want.
    kubeletVersion: v1.34.3
    # To upgrade the OS, give this instead:
    # osImage: "Garden Linux 1877.10"

  # How many nodes may be out of service at once: a number or a percentage.
  maxUnavailable: 1

  inPlace:
    # SSH logs in to each node's address as your ssh would, and needs its host
    # key known and sudo without a password. With Refit's agent on the nodes,
    # say Agent instead.
    transport: SSH
    # FILL-IN: no recipe is known to fit these nodes. Name one in place of the
    # steps, or write those. They run on the node as root, with REFIT_VERSION
    # set. Write apply first: while stage fails, no node is drained.
    # To list the recipes, run: refit recipes
    steps:
      # Runs ahead of the node's turn, while it still serves.
      stage: |
        echo "FILL-IN: the stage step should download the update, and disturb no pod" >&2
        exit 1
      # Runs once the node is drained.
      apply: |
        echo "FILL-IN: the apply step should switch the node to the update, and reboot it" >&2
        exit 69

  # To try one node and watch it before the rest, or to start nodes only at
  # night:
  # stages: [{upTo: 1, soak: 10m}]
  # windows: [{days: [Mon, Tue, Wed, Thu], start: "21:00", end: "05:00", timeZone: UTC}]
