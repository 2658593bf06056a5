# What a rollback needs. While the file unfinished stands, a repeat must not take kubeadm's new files for the old ones.
keep_current() {
	kept=$releases/$current
	[ "$current" != "$target" ] && [ ! -e "$kept/config/unfinished" ] || return 0
	if [ "$source" = binaries ]; then copy_program "$kubelet" "$kept/kubelet"; fi
	for name in kubeadm kubectl; do
		if [ "$source" = binaries ] && file=$(installed "$name"); then copy_program "$file" "$kept/$name"; fi
	done
	rm -rf "$kept/config.part"
	mkdir -p "$kept/config.part"
	for name in $kubelet_files; do
		[ ! -e "/var/lib/kubelet/$name" ] || cp -p "/var/lib/kubelet/$name" "$kept/config.part/"
	done
	: >"$kept/config.part/unfinished"
	rm -rf "$kept/config"
	mv "$kept/config.part" "$kept/config"
}

begin "$REFIT_VERSION"
check_versions
ensure_staged
if is_control_plane; then
	[ "$components" = "$target" ] || fail "this node's API server is still $components, and its kubelet must not get ahead of it"
else
	keep_current
	kubeadm_upgrade "$REFIT_SETTING_NODE_FLAGS" node
fi
install_programs
restart_kubelet
prune_releases "$current"
if is_control_plane; then await "this node's API server to be ready at $target" api_is_upgraded; fi
