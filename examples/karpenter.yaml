# Replaces the nodes of a Karpenter NodePool that have drifted, two at a time.
#
#   refit apply -f examples/karpenter.yaml
#
# First keep Karpenter from replacing them by itself, with this in the NodePool:
#
#   spec:
#     disruption:
#       budgets:
#         - {nodes: "0", reasons: [Drifted]}
#         - {nodes: 10%}
#
# Then change the NodePool's template or its node class. docs/providers/karpenter.md has the rest.
apiVersion: refit.dev/v1alpha1
kind: NodeRollout
metadata:
  name: general
spec:
  nodeSelector:
    matchLabels: {karpenter.sh/nodepool: general}

  # A node is outdated while its NodeClaim has the condition Drifted.
  target:
    detect: [ProviderDrift]

  strategy: Replace
  # The NodePool's limits must leave room for this many more machines.
  maxSurge: 2

  replace:
    provider: Karpenter
    karpenter:
      nodePools: [general]
