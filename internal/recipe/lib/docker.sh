daemon=docker
default_config=/etc/docker/daemon.json
without_package=

config_flags() { echo --config-file; }

companions() { echo "$1-cli" "$1-rootless-extras"; }

# A question to its socket would start a daemon that somebody has stopped.
daemon_version() {
	daemon_pid >/dev/null && timeout 20 docker --host "unix://$REFIT_SETTING_SOCKET" version --format '{{.Server.Version}}'
}

# The daemon answers only once it has started in full.
daemon_healthy() { :; }

note_health() { :; }

program_version() { "$1" --version | awk '{ sub(/,$/, "", $3); print $3 } END { exit !NR }'; }

# The daemon's own flags go along: it refuses an option that is given both there and in the file.
validate() {
	checker=$1 file=$2
	if ! "$checker" --help 2>&1 | grep -q -- --validate; then
		echo "dockerd cannot check a configuration before version 23" >&2
		return
	fi
	pid=$(daemon_pid) || exit
	set --
	while IFS= read -r argument; do
		[ -z "$argument" ] || set -- "$@" "$argument"
	done <<-END
		$(daemon_arguments "$pid")
	END
	logged "$checker" --validate "$@" --config-file "$file"
}
