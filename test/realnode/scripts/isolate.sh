#!/bin/sh
# PID 1 of the namespaces that hold a whole test run. Arguments: the test command.
set -eu
[ $$ = 1 ] || { echo "isolate.sh: not in a new PID namespace" >&2; exit 1; }

mount --make-rprivate /
mount -t proc proc /proc
ip link set lo up

# All state lives in memory that goes with the namespace. The new /run also
# hides the sockets of the machine's own systemd and containerd.
mount -t tmpfs -o mode=755 run /run
mount -t tmpfs shm /dev/shm
mkdir -p /run/realnode/bin /run/realnode/nodes /run/realnode/tmp

# Steps run out here. One that forgets node-exec must not find the real commands.
printf '#!/bin/sh\necho "$0: refused outside a node; use node-exec" >&2\nexit 1\n' >/run/realnode/refuse
chmod +x /run/realnode/refuse
for name in systemctl reboot shutdown poweroff halt; do
	cp /run/realnode/refuse "/run/realnode/bin/$name"
	if real=$(command -v "$name"); then
		mount --bind /run/realnode/refuse "$real"
	fi
done

export PATH="/run/realnode/bin:$PATH" TMPDIR=/run/realnode/tmp
unset KUBECONFIG HTTP_PROXY HTTPS_PROXY ALL_PROXY http_proxy https_proxy all_proxy

# No exec: this shell stays to reap orphans.
"$@"
exit $?
