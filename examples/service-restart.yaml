# Upgrades containerd on Debian or Ubuntu nodes over ssh, and restarts it without a reboot.
#
#   refit apply -f examples/service-restart.yaml
#
# The steps run on the machine that runs Refit. They assume that "ssh ADDRESS" logs in
# without a question, and that sudo needs no password.
apiVersion: refit.dev/v1alpha1
kind: NodeRollout
metadata:
  name: containerd
spec:
  nodeSelector:
    matchLabels: {pool: workers}

  # What the version step must print. The quotes keep YAML from reading a number.
  target:
    version: "2.1.4"

  maxUnavailable: 2

  inPlace:
    transport: Local
    # No new boot ID is expected: a node is done when it is Ready and at the target.
    restart: Service
    restartTimeout: 5m
    steps:
      # Asks the running daemon, not the installed file: only a restart changes its answer.
      version: |
        ssh -o BatchMode=yes -o ConnectTimeout=10 "$REFIT_ADDRESS" sudo ctr version |
          awk '$1 == "Server:" { server = 1 } server && $1 == "Version:" { sub(/^v/, "", $2); print $2 }'
      # ssh hands its command to a shell on the node, so the version goes by standard input.
      stage: |
        printf '%s\n' "$REFIT_VERSION" | ssh -o BatchMode=yes -o ConnectTimeout=10 "$REFIT_ADDRESS" '
          set -eu
          read -r version
          sudo apt-get update -q || exit 75
          sudo apt-get install -qy --download-only "containerd.io=$version-*"
        '
      apply: |
        printf '%s\n' "$REFIT_VERSION" | ssh -o BatchMode=yes -o ConnectTimeout=10 "$REFIT_ADDRESS" '
          set -eu
          read -r version
          sudo DEBIAN_FRONTEND=noninteractive apt-get install -qy -o Dpkg::Options::=--force-confold "containerd.io=$version-*"
          sudo systemctl restart containerd
        '

  verify:
    # The node must stay usable for this long before it is uncordoned.
    minReady: 30s
