daemon=containerd
default_config=/etc/containerd/config.toml
without_package=": give the setting sha256 to install a release archive"

config_flags() { echo '--?config|--?c'; }

companions() { :; }

# ctr lies next to the daemon, which may be outside the PATH.
ask() (
	program=$(daemon_program) || exit
	PATH=${program%/*}:$PATH
	timeout 20 ctr --address "$REFIT_SETTING_SOCKET" "$@"
)

daemon_version() {
	ask version | awk '$1 == "Server:" { server = 1 } server && $1 == "Version:" { sub(/^v/, "", $2); print $2; found = 1 } END { exit !found }'
}

# A plugin that is disabled has no row.
cri_status() { ask plugins ls | awk '$2 == "cri" { print $NF } END { exit !NR }'; }

note_health() { [ "$(cri_status)" != ok ] || : >"$1/cri"; }

# containerd also starts without its CRI plugin, and is then of no use to a kubelet. Under Docker it need not have one.
daemon_healthy() (
	cri=$(cri_status) || exit
	if [ -e "$before/cri" ]; then [ "$cri" = ok ]; else [ "$cri" != error ]; fi
)

program_version() { "$1" --version | awk '{ sub(/^v/, "", $3); print $3 } END { exit !NR }'; }

# "config dump" decodes every plugin's part. The copy lies where the file does, since imports are relative to it.
validate() {
	trial=${config%/*}/.refit-trial
	mkdir -p "${config%/*}" && (umask 077 && cat "$2" >"$trial") || fail "cannot write in ${config%/*}"
	logged sh -c '"$0" --config "$1" config dump >/dev/null' "$1" "$trial" || :
	rm -f "$trial"
	return "$status"
}
