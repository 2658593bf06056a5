# Replaces the nodes of two EC2 Auto Scaling groups whenever a group's launch template version changes.
# docs/providers/awsautoscaling.md has the IAM policy.
apiVersion: refit.dev/v1alpha1
kind: NodeRollout
metadata:
  name: aws-workers
spec:
  nodeSelector:
    matchLabels: {pool: workers}
  target:
    detect: [ProviderDrift]
  strategy: Replace
  maxSurge: 2
  replace:
    provider: AWSAutoScaling
    awsAutoScaling:
      region: eu-west-1
      groups: [workers-general, workers-memory]
