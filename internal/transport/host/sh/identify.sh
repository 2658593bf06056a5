# shellcheck shell=sh disable=SC2154 # script.go sets the inputs
# The kubelet reports the first of these files that it can read. Kernels differ in the case of the digits.
if [ "$boot" != "$node_boot" ] && ! grep -qsiF -e "$node_uuid" \
	/sys/class/dmi/id/product_uuid /proc/device-tree/system-id /proc/device-tree/vm,uuid /etc/machine-id; then
	echo "the address leads to another machine: it has neither the boot ID nor the system UUID that the Node reports" >&2
	exit 1
fi
