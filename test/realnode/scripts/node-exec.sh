#!/bin/sh
# Runs a command in a node. Like ssh, it exits 255 if the node cannot be reached.
set -eu
[ $# -ge 2 ] || { echo "usage: node-exec NODE COMMAND..." >&2; exit 2; }

pid=$(cat "/run/realnode/nodes/$1/pid" 2>/dev/null) || { echo "node-exec: $1 is not running" >&2; exit 255; }
shift
exec nsenter --target "$pid" --mount --uts --ipc --net --pid --cgroup --root --wd \
	env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin TMPDIR=/tmp "$@"
