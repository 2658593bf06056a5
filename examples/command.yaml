# Replaces Hetzner Cloud servers through the hcloud command, until all run the target's kubelet.
#
#   HCLOUD_TOKEN=... refit apply -f examples/command.yaml
#
# The scripts run on the machine that runs Refit. They assume that a node has its server's name,
# that its zone label begins with the location, and that join.yaml is cloud-init data that installs
# the kubelet and joins it with the label pool=workers.
apiVersion: refit.dev/v1alpha1
kind: NodeRollout
metadata:
  name: command-workers
spec:
  nodeSelector:
    matchLabels: {pool: workers}

  target:
    kubeletVersion: v1.34.3

  strategy: Replace
  maxSurge: 2

  replace:
    provider: Command
    command:
      # The name follows from the request, so a second run finds the first one's server.
      # Exit 255 says that the outcome is unknown, and 75 that nothing was made.
      create: |
        name=worker-$REFIT_REQUEST_ID
        exists() {
          servers=$(hcloud server list -o noheader -o columns=name) || exit 255
          printf '%s\n' "$servers" | grep -qw -- "$name"
        }
        exists ||
          hcloud server create --name "$name" --location "${REFIT_ZONE%%-*}" --type cx43 \
            --image debian-13 --user-data-from-file join.yaml >/dev/null ||
          exists || exit 75
        echo "$name"
      delete: |
        servers=$(hcloud server list -o noheader -o columns=name) || exit 255
        for server in $servers; do
          [ "$server" != "$REFIT_NODE" ] || hcloud server delete "$server" || exit 75
        done
