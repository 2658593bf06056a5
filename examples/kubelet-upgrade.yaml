# Upgrades the kubelet and the packages of Debian or Ubuntu workers over ssh, with a reboot.
#
#   refit apply -f examples/kubelet-upgrade.yaml
#
# Upgrade the control plane first. The steps run on the machine that runs Refit, and assume:
#   - "ssh ADDRESS" logs in without a question (set user, key and jump host in ~/.ssh/config),
#     and sudo needs no password;
#   - the nodes were joined by kubeadm, and their apt sources offer the target's minor release.
apiVersion: refit.dev/v1alpha1
kind: NodeRollout
metadata:
  name: workers
spec:
  nodeSelector:
    matchExpressions:
      - {key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}

  # The Node reports its kubelet's version, so no version step is needed.
  target:
    kubeletVersion: v1.34.3

  # A number or a percentage. Nodes that are down or cordoned for another reason count too.
  maxUnavailable: 10%

  inPlace:
    transport: Local
    # A node is done when it has a new boot ID, is Ready and reports the target.
    restart: Reboot
    restartTimeout: 15m
    steps:
      # Runs ahead of the node's turn, while it still serves, so it only downloads.
      # ssh hands its command to a shell on the node, so the version goes by standard input.
      stage: |
        printf '%s\n' "${REFIT_VERSION#v}" | ssh -o BatchMode=yes -o ConnectTimeout=10 "$REFIT_ADDRESS" '
          set -eu
          read -r version
          # Exit 75 asks for a retry: a mirror or the lock of apt may be busy.
          sudo apt-get update -q || exit 75
          sudo apt-get install -qy --download-only --allow-change-held-packages "kubeadm=$version-*" "kubelet=$version-*"
          sudo apt-get upgrade -qy --download-only
        '
      # Runs once the node is drained. The reboot may end ssh with 255, which is no failure.
      apply: |
        printf '%s\n' "${REFIT_VERSION#v}" | ssh -o BatchMode=yes -o ConnectTimeout=10 -o ServerAliveInterval=5 "$REFIT_ADDRESS" '
          set -eu
          read -r version
          apt="sudo DEBIAN_FRONTEND=noninteractive apt-get -qy -o Dpkg::Options::=--force-confold"
          $apt install --allow-change-held-packages "kubeadm=$version-*"
          sudo kubeadm upgrade node
          $apt install --allow-change-held-packages "kubelet=$version-*"
          sudo apt-mark hold kubeadm kubelet
          $apt upgrade
          sudo systemctl reboot
        '

  drain:
    timeout: 30m
    # Wait keeps trying and reports Stalled. The others are Skip, Fail and Force.
    onTimeout: Wait

  # Halt at the first node that fails.
  maxFailures: 1
