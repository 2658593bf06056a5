apiVersion: refit.dev/v1alpha1
kind: NodeRollout
metadata:
  name: workers
spec:
  nodeSelector:
    matchLabels: {kubernetes.io/os: linux}
  target:
    kubeletVersion: v1.34.3
  inPlace:
    transport: Local
    steps:
      stage: |
        node-exec "$REFIT_NODE" install -D \
          "/mnt/releases/$REFIT_VERSION/kubelet" "/opt/kubernetes/$REFIT_VERSION/kubelet"
      apply: |
        set -e
        node-exec "$REFIT_NODE" ln -sfn "$REFIT_VERSION" /opt/kubernetes/current
        node-exec "$REFIT_NODE" reboot
