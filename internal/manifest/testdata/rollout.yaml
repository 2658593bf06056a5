apiVersion: refit.dev/v1alpha1
kind: NodeRollout
metadata:
  name: workers
spec:
  nodeSelector:
    matchLabels:
      pool: workers
  target:
    version: "1877.10"
  maxUnavailable: 10%
  inPlace:
    transport: Local
    steps:
      version: ./version.sh
      apply: |
        ./switch.sh
        ./reboot.sh
  drain:
    timeout: 30m
    onTimeout: Skip
  maxFailures: 2
  paused: true
