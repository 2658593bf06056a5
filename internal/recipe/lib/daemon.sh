# What a container runtime's daemon runs, and has loaded. The runtime's own script gives:
#   $daemon             its name
#   daemon_version      what the running daemon answers
#   daemon_healthy      whether it is fit for the kubelet
#   note_health FOLDER  records there what works before a change, for daemon_healthy to require
#   program_version P   what the program P says of itself
#   config_flags        the flags that name its configuration file
#   validate P FILE     whether the program P accepts this configuration
#   companions PACKAGE  the packages that go with the one that holds the daemon
unit=$REFIT_SETTING_UNIT
config=$REFIT_SETTING_CONFIG_FILE
memo=/run/refit/runtimes/$daemon

daemon_pid() (
	pid=$(systemctl show --property MainPID "$unit") || fail "systemctl does not know $unit"
	[ "${pid#MainPID=}" -gt 0 ] || fail "$unit is not running"
	echo "${pid#MainPID=}"
)

# start_ticks PID prints when a process began, counted from the boot. Its name may have spaces.
start_ticks() { sed 's/.*) //' "/proc/$1/stat" | cut -d ' ' -f 20; }

daemon_arguments() { tr '\0' '\n' <"/proc/$1/cmdline" | sed 1d; }

daemon_program() (
	pid=$(daemon_pid)
	program=$(readlink "/proc/$pid/exe") || fail "cannot tell which program $unit runs"
	# dpkg and rpm give a file that they replace another name before they delete it.
	program=${program% (deleted)}
	program=${program%.dpkg-*}
	echo "${program%;*}"
)

digest_of() { if [ -e "$1" ]; then sha256sum <"$1" | cut -d ' ' -f 1; else echo none; fi; }

# remember PID DIGEST notes what that run of the daemon has loaded. The answer then outlasts changes to the file.
remember() {
	mkdir -p "${memo%/*}"
	printf '%s %s %s %s\n' "$1" "$(start_ticks "$1")" "$config" "$2" >"$memo.$$"
	mv "$memo.$$" "$memo"
}

# loaded_config prints the digest of the file as the daemon has read it: none if there was none, or unknown.
loaded_config() (
	pid=$(daemon_pid)
	named=$(daemon_arguments "$pid" | flags=$(config_flags) awk '
		next_is { print; next_is = 0 }
		$0 ~ "^(" ENVIRON["flags"] ")$" { next_is = 1 }
		sub("^(" ENVIRON["flags"] ")=", "") { print }' | tail -n 1)
	named=${named:-$default_config}
	[ "$(readlink -m "$named")" = "$(readlink -m "$config")" ] || fail "$unit reads $named, and the setting configFile is $config"
	ticks=$(start_ticks "$pid")
	noted=$(cat "$memo" 2>/dev/null) || noted=
	if [ "${noted% *}" = "$pid $ticks $config" ]; then
		echo "${noted##* }"
		return
	fi
	digest=$(digest_of "$config")
	if [ "$digest" != none ] && changed_since "$ticks"; then digest=unknown; else remember "$pid" "$digest"; fi
	echo "$digest"
)

# changed_since TICKS goes by the inode's time, which mv and cp -p cannot carry over. Uptime counts in hundredths.
changed_since() {
	{ stat -c %.9Z "$config" && stat -L -c %.9Z "$config"; } | sort -n | tail -n 1 | {
		read -r changed
		now=$(date +%s.%N)
		read -r uptime _ </proc/uptime
		awk "BEGIN { exit !($changed > $now - $uptime + $1 / $(getconf CLK_TCK) + 0.02) }"
	}
}

# serves VERSION DIGEST succeeds if the daemon is well, and runs both. Either may be empty.
serves() (
	running=$(daemon_version) && daemon_healthy || exit 1
	[ -z "$1" ] || is_version "$running" "$1" || exit 1
	[ -z "$2" ] || [ "$(loaded_config)" = "$2" ]
) 2>/dev/null

# await COMMAND... gives the daemon its time to start.
await() {
	give_up=$(($(date +%s) + REFIT_SETTING_START_SECONDS))
	until "$@"; do
		[ "$(date +%s)" -lt "$give_up" ] || return 1
		sleep 0.2
	done
}

# bring_up VERSION DIGEST restarts the daemon, unless a package's own script has just done so with what is now on disk.
bring_up() {
	if pid=$(daemon_pid 2>/dev/null) && [ "$pid" != "$pid_before" ]; then await daemon_version >/dev/null 2>&1 || :; fi
	if [ -z "${must_restart:-}" ] && serves "$1" "$2"; then return; fi
	loading=$(digest_of "$config")
	systemctl daemon-reload || :
	# A daemon that has failed too often is otherwise not started again.
	systemctl reset-failed "$unit" 2>/dev/null || :
	systemctl restart "$unit" && await serves '' '' || return 1
	if pid=$(daemon_pid) && [ "$(digest_of "$config")" = "$loading" ]; then remember "$pid" "$loading"; fi
	serves "$1" "$2"
}

# replace SOURCE FILE puts a copy in place at once, so that a crash leaves the old one or the new.
# The file keeps its owner and mode, and a link to it stays one.
replace() (
	file=$(readlink -m "$2")
	if cmp -s "$1" "$file"; then return; fi
	new=${file%/*}/.refit-${file##*/}
	mkdir -p "${file%/*}" && rm -f "$new" && cp "$1" "$new" || exit
	if [ -e "$file" ]; then chown --reference "$file" "$new" && chmod --reference "$file" "$new" || exit; fi
	sync "$new" && mv -f "$new" "$file" || exit
	if has restorecon; then restorecon "$file" || :; fi
)
