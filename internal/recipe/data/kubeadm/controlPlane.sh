etcd_pod() { local_api get --request-timeout=30s --namespace=kube-system "pod/etcd-$REFIT_NODE" --output="jsonpath={$1}"; }

# etcd ends a snapshot with the SHA-256 of all before it.
is_whole() {
	size=$(wc -c <"$1")
	[ "$size" -gt 32 ] && [ "$(head -c $((size - 32)) "$1" | sha256sum | cut -c 1-64)" = "$(tail -c 32 "$1" | od -An -v -tx1 | tr -d ' \n')" ]
}

no_snapshot() {
	fail "$1. Nothing is upgraded without a snapshot of etcd: if need be, save one as $snapshots-own.db and retry"
}

# The host need not have etcdctl, but etcd's image does. It can only write to etcd's own volume.
save_snapshot() {
	outside=$(etcd_pod '.spec.volumes[?(@.name=="etcd-data")].hostPath.path') &&
		inside=$(etcd_pod '.spec.containers[0].volumeMounts[?(@.name=="etcd-data")].mountPath') &&
		certs=$(etcd_pod '.spec.containers[0].volumeMounts[?(@.name=="etcd-certs")].mountPath') &&
		url=$(etcd_pod '.metadata.annotations.kubeadm\.kubernetes\.io/etcd\.advertise-client-urls') &&
		[ -f "$outside/member/snap/db" ] || no_snapshot "Cannot find the data of the pod etcd-$REFIT_NODE"
	[ -d "$REFIT_SETTING_SNAPSHOT_DIR" ] || (umask 077 && mkdir -p "$REFIT_SETTING_SNAPSHOT_DIR")
	rm -f "$outside/refit-snapshot" "$outside/refit-snapshot.part" "$snapshots.part"
	# A full disk would stop etcd.
	needed=$(($(wc -c <"$outside/member/snap/db") / 1024 * 2 + 131072))
	for folder in "$outside" "$REFIT_SETTING_SNAPSHOT_DIR"; do
		[ "$(df -Pk "$folder" | awk 'END { print $(NF - 2) }')" -ge "$needed" ] || no_snapshot "$folder has less than $((needed / 1024)) MiB free"
	done
	if local_api exec --namespace=kube-system "etcd-$REFIT_NODE" --container=etcd -- etcdctl --endpoints="${url%%,*}" --cacert="$certs/ca.crt" \
		--cert="$certs/healthcheck-client.crt" --key="$certs/healthcheck-client.key" snapshot save "$inside/refit-snapshot" &&
		chmod 600 "$outside/refit-snapshot" && mv "$outside/refit-snapshot" "$snapshots.part" && is_whole "$snapshots.part"; then
		sync "$snapshots.part"
		snapshot=$snapshots-$(date -u +%Y%m%dT%H%M%SZ).db
		mv "$snapshots.part" "$snapshot"
	else
		rm -f "$outside/refit-snapshot" "$outside/refit-snapshot.part" "$snapshots.part"
		no_snapshot "etcdctl has not saved a whole snapshot"
	fi
}

# No snapshot is ever overwritten. One from an attempt that got nowhere counts only for an hour.
ensure_snapshot() {
	case $REFIT_SETTING_SNAPSHOT_DIR in
	/*) snapshots=$REFIT_SETTING_SNAPSHOT_DIR/etcd-before-$target ;;
	*) fail "the setting snapshotDir must be an absolute path" ;;
	esac
	for snapshot in "$snapshots"-*.db; do
		[ -f "$snapshot" ] && is_whole "$snapshot" || continue
		if [ "$components" = "$target" ] || [ -n "$(find "$snapshot" -mmin -60)" ]; then return; fi
	done
	save_snapshot
}

begin "$REFIT_VERSION"
is_control_plane || fail "this node has no $manifests/kube-apiserver.yaml, so its control plane is not kubeadm's"
check_versions
ensure_staged
await "this node's API server to be ready" api_is_ready
snapshot=
if [ -e "$manifests/etcd.yaml" ]; then
	ensure_snapshot
	# On the way out, because only the end of the output is kept.
	on_exit 'echo "The snapshot of etcd is $snapshot" >&2'
fi
if [ "$REFIT_FIRST" = true ]; then
	kubeadm_upgrade "$REFIT_SETTING_APPLY_FLAGS" apply "$target" --yes
else
	kubeadm_upgrade "$REFIT_SETTING_NODE_FLAGS" node
fi
# "upgrade node" goes to the version that the cluster's configuration has, whatever the target is.
components=$(manifest_version)
[ "$components" = "$target" ] || fail "kubeadm has left the API server at $components: see kubernetesVersion in the ConfigMap kube-system/kubeadm-config"
await "this node's API server to be ready at $target" api_is_upgraded
