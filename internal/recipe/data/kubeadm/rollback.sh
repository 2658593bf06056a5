! is_control_plane || not_in_place "this recipe never takes a control-plane node back: restore it by hand, from the snapshot of etcd"
begin "$REFIT_PREVIOUS_VERSION"
# "kubeadm upgrade node" would write the configuration for the newer kubelet again.
[ -d "$staged/config" ] || not_in_place "the kubelet's configuration for $target has not been kept on this node"
if [ "$source" = binaries ]; then
	# kubeadm does not run here, and goes back to what the host had: any version, or none.
	installed kubeadm >/dev/null || programs=${programs#kubeadm }
	stage_binaries
else
	ensure_staged
fi
for name in $kubelet_files; do
	if [ -e "$staged/config/$name" ]; then cp -p "$staged/config/$name" /var/lib/kubelet/; fi
done
install_programs
restart_kubelet
