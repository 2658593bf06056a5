#!/bin/sh
# PID 1 of one boot of a node: mounts what a kernel and an initramfs would,
# moves to the node's root and starts its init.
set -eu
[ $$ = 1 ] || { echo "boot.sh: not in a new PID namespace" >&2; exit 1; }

mount --make-rprivate /
mount -t proc proc /proc
hostname "$NODE_NAME"

ip link set lo up
ip link set eth0 up
ip address add "$NODE_CIDR" dev eth0
ip route add default via "$NODE_GATEWAY"
echo 1 >/proc/sys/net/ipv4/ip_forward

cd "$NODE_ROOT"
mount -t tmpfs -o mode=755 run run
mount -t tmpfs tmp tmp
mkdir -p run/node/sysctl run/node/services run/lock

# No disks and no watchdog.
mount -t tmpfs -o mode=755 dev dev
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /dev/kmsg dev/
mkdir dev/pts dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr

# Most of /proc/sys is shared with the machine, so only net stays writable. The
# kubelet will not start unless it can set a few other values: those get plain
# files in their place.
mount -t proc proc proc
mount --bind proc/sys proc/sys
mount --bind proc/sys/net proc/sys/net
mount -o remount,bind,ro proc/sys
for key in $NODE_SYSCTLS; do
	copy=run/node/sysctl/${key##*/}
	cat "proc/sys/$key" >"$copy"
	mount --bind "$copy" "proc/sys/$key"
done
[ ! -e proc/sysrq-trigger ] || mount --bind dev/null proc/sysrq-trigger
echo "$NODE_BOOT_ID" >run/node/boot_id
mount --bind run/node/boot_id proc/sys/kernel/random/boot_id

# In this cgroup namespace a new mount shows only the node's own subtree.
mount -t sysfs sysfs sys
mount -o remount,bind,ro sys
hierarchies=$(grep -E '^[^ ]+ /sys/fs/cgroup(/[^ /]+)? cgroup2? ' /proc/self/mounts)
mount -t tmpfs -o mode=755 cgroup sys/fs/cgroup
echo "$hierarchies" | while read -r _ path type options _; do
	# cgroup2's options, and a release agent, can only be set by the machine.
	[ "$type" = cgroup ] || options=rw
	mkdir -p ".$path"
	mount -t "$type" -o "$(echo "$options" | sed 's/,release_agent=[^,]*//')" "$type" ".$path"
done
if [ -e sys/fs/cgroup/cgroup.controllers ]; then
	# cgroup v2 hands controllers down only from a group without processes.
	mkdir sys/fs/cgroup/init
	echo 1 >sys/fs/cgroup/init/cgroup.procs
	sed 's/[^ ][^ ]*/+&/g' sys/fs/cgroup/cgroup.controllers >sys/fs/cgroup/cgroup.subtree_control
fi

pivot_root . .
umount --lazy .
cd /
mount --make-rshared /
exec env -i PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/root /usr/local/sbin/node-init
