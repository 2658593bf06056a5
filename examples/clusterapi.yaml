# Replaces the nodes of a Cluster API MachineDeployment whenever its template has changed.
#
#   refit apply -f examples/clusterapi.yaml
#
# The MachineDeployment needs the rollout strategy OnDelete. See docs/providers/clusterapi.md.
apiVersion: refit.dev/v1alpha1
kind: NodeRollout
metadata:
  name: clusterapi-workers
spec:
  nodeSelector:
    matchLabels: {pool: workers}

  # A node is outdated when its MachineSet is not the MachineDeployment's current revision.
  target:
    detect: [ProviderDrift]

  strategy: Replace
  maxSurge: 2

  replace:
    provider: ClusterAPI
    clusterAPI:
      # The management cluster, as a context of your kubeconfig. Leave it out if the cluster manages itself.
      context: management
      namespace: fleet
      machineDeployments: [prod-workers]
