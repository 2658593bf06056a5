# The steps of the recipes containerd and docker.
before=/var/lib/refit/runtimes/$daemon/$REFIT_ROLLOUT
version=${REFIT_VERSION:-}
version=${version#"$daemon"://}
version=${version#v}
case $version in *[!-A-Za-z0-9._+~:]*) fail "the target is no version of $daemon: $REFIT_VERSION" ;; esac
check_number startSeconds "$REFIT_SETTING_START_SECONDS"

# find_owner PROGRAM sets $manager, and $owner to the package that holds the program, if one does.
find_owner() {
	owner=
	for manager in apt dnf; do
		if pkg present; then owner=$(pkg owner "$1"); fi
		[ -z "$owner" ] || return 0
	done
}

# The staged view holds: program, where the daemon is installed; config; and either
# bin, an archive's programs, or manager, change and back, the arguments for the way there and back.
runtime_stage() {
	begin_staging
	rm -rf "$view/bin" "$view/unpacked" "$view/manager" "$view/change" "$view/back" "$view/config"
	program=$(daemon_program)
	candidate=$program
	if [ -n "$version" ] && ! is_version "$(program_version "$program")" "$version"; then
		find_owner "$program"
		if [ -n "${REFIT_SETTING_SHA256:-}" ]; then stage_archive; else stage_from_packages; fi
		got=$(program_version "$candidate") || not_in_place "the new $daemon does not run on this host"
		is_version "$got" "$version" || fail "what was downloaded is $daemon $got, and the target is $version"
	fi
	if [ -n "${REFIT_CONFIG:-}" ]; then
		loaded_config >/dev/null
		(umask 077 && printf '%s' "$REFIT_CONFIG" >"$view/config")
		validate "$candidate" "$view/config" || end_with fail "$daemon $(program_version "$candidate") refuses target.config"
	elif [ -e "$config" ]; then
		validate "$candidate" "$config" || end_with fail "$daemon $(program_version "$candidate") refuses $config: give one that suits it as target.config"
	fi
	rm -rf "$view/unpacked"
	echo "$program" >"$view/program"
	end_staging
}

stage_archive() {
	[ -z "$owner" ] || fail "$program belongs to the package $owner, which would undo an archive: leave out the setting sha256"
	[ -w "${program%/*}" ] || not_in_place "${program%/*} is read-only"
	archive=$view/downloads/archive
	if ! has_checksum "$archive"; then
		case $(uname -m) in x86_64) arch=amd64 ;; aarch64) arch=arm64 ;; *) arch=$(uname -m) ;; esac
		fetch "$(printf '%s\n' "$REFIT_SETTING_ARCHIVE_URL" | sed -e "s/{version}/$version/g" -e "s/{arch}/$arch/g")" "$archive"
		has_checksum "$archive" || fail "the archive has the SHA-256 $(digest_of "$archive"), which is not in the setting sha256"
	fi
	tar --extract --no-same-owner --file "$archive" --directory "$view" bin || fail "the archive has no folder bin"
	candidate=$view/bin/${program##*/}
	[ -f "$candidate" ] || fail "the archive has no bin/${program##*/}"
}

has_checksum() { [ -f "$1" ] && printf '%s\n' "$REFIT_SETTING_SHA256" | grep -qiwF "$(digest_of "$1")"; }

stage_from_packages() {
	[ -n "$owner" ] || not_in_place "$program belongs to no package of apt or dnf$without_package"
	need_packages
	check_names packages "$REFIT_SETTING_PACKAGES"
	pkg refresh
	own=$(need_offer "$owner" "$version")
	: >"$view/back"
	{
		echo "$own"
		for name in $REFIT_SETTING_PACKAGES; do need_offer "$name" "$version"; done
		for name in $(companions "$owner"); do [ -z "$(pkg installed "$name")" ] || offer_of "$name" "$version"; done
	} >"$view/change"
	pkg download install $(cat "$view/change")
	pkg unpack "$own" "$view/unpacked"
	candidate=$view/unpacked$program
	for name in $owner $REFIT_SETTING_PACKAGES $(companions "$owner"); do
		old=$(pkg installed "$name")
		[ -n "$old" ] || continue
		pkg argument "$name" "$old" >>"$view/back"
		pkg keep "$(pkg argument "$name" "$old")" || echo "$name $old cannot be downloaded, so the node could not go back to it" >&2
	done
	echo "$manager" >"$view/manager"
}

runtime_apply() {
	digest=
	[ -z "${REFIT_CONFIG:-}" ] || digest=$(printf '%s' "$REFIT_CONFIG" | sha256sum | cut -d ' ' -f 1)
	if [ ! -e "$before/no-config" ] && serves "$version" "$digest"; then
		echo "$daemon is at the target"
		return
	fi
	is_staged || runtime_stage
	program=$(cat "$view/program")
	pid_before=$(daemon_pid 2>/dev/null) || pid_before=
	note_before
	# In an "if", set -e would not hold inside.
	set +e
	(set -e && switch_over)
	result=$?
	set -e
	[ "$result" -eq 0 ] || recover "$result"
	rm "$before/target"
}

# The configuration comes first, since a package may restart the daemon.
switch_over() {
	if [ -n "$digest" ]; then
		rm -f "$before/no-config"
		replace "$view/config" "$config"
	fi
	if [ -d "$view/bin" ]; then
		for file in "$view"/bin/*; do replace "$file" "${program%/*}/${file##*/}"; done
	elif [ -e "$view/manager" ]; then
		manager=$(cat "$view/manager")
		install_packages "$view/change"
	fi
	bring_up "$version" "$digest" || fail "$daemon has not come up at the target: see journalctl -u $unit"
}

# install_packages LIST leaves a host without a configuration file so. rpm brings a deleted one back, and
# that of containerd.io disables CRI. The file no-config stands meanwhile, for a run that is cut off.
install_packages() {
	[ -e "$config" ] || { : >"$before/no-config" && sync -f "$before"; }
	pkg perform install $(cat "$1")
	if [ -e "$before/no-config" ] && [ -e "$config" ]; then
		mv -f "$config" "$config.refit-unused"
		echo "the host had no $config, so the package's is now $config.refit-unused"
		must_restart=yes
	fi
	rm -f "$before/no-config"
}

# Refit cannot read a node whose runtime is down, and so would not roll it back.
recover() {
	if [ "$1" -eq 75 ]; then
		# No package has changed, and the step will run again.
		restore_config
		[ -e "$config" ] || rm -f "$before/no-config"
		exit 75
	fi
	set +e
	(set -e && restore)
	[ $? -eq 0 ] || fail "the upgrade has failed, and so has the way back"
	fail "the upgrade has failed, and $daemon runs as it did before"
}

# note_before keeps the way back. While the file target stands, an attempt is unfinished, and its record stays.
note_before() (
	[ "$(cat "$before/target" 2>/dev/null)" != "$version $digest" ] || return 0
	new=$before+new
	rm -rf "$new"
	mkdir -p "$new/bin"
	chmod 700 "$new"
	echo "$program" >"$new/program"
	note_health "$new"
	# What an unfinished attempt at another target has lost is still wanted.
	for file in "$before/cri" "$before/no-config"; do
		if [ -e "$before/target" ] && [ -e "$file" ]; then cp "$file" "$new/"; fi
	done
	if [ -n "$version" ]; then program_version "$program"; fi >"$new/version"
	if [ -n "$digest" ]; then
		digest_of "$config" >"$new/digest"
		[ ! -e "$config" ] || cp -p "$config" "$new/config"
	fi
	for file in "$view"/bin/*; do
		old=${program%/*}/${file##*/}
		[ ! -f "$old" ] || cp -p "$old" "$new/bin/"
	done
	[ ! -e "$view/manager" ] || cp "$view/manager" "$view/back" "$new/"
	echo "$version $digest" >"$new/target"
	rm -rf "$before"
	mv "$new" "$before"
	sync -f "$before"
)

restore_config() {
	if [ -e "$before/config" ]; then
		replace "$before/config" "$config"
	elif [ -e "$before/digest" ]; then
		rm -f "$(readlink -m "$config")"
	fi
}

restore() {
	program=$(cat "$before/program")
	pid_before=$(daemon_pid 2>/dev/null) || pid_before=
	restore_config
	for file in "$before"/bin/*; do [ ! -f "$file" ] || replace "$file" "${program%/*}/${file##*/}"; done
	if [ -e "$before/manager" ]; then
		manager=$(cat "$before/manager")
		install_packages "$before/back"
	fi
	bring_up "$(cat "$before/version")" "$(cat "$before/digest" 2>/dev/null)" || fail "$daemon has not come up as it was: see journalctl -u $unit"
	rm -f "$before/target" "$view/complete"
}

runtime_rollback() {
	[ -d "$before" ] || not_in_place "this host has no record of what $daemon was before"
	previous=${REFIT_PREVIOUS_VERSION:-}
	previous=${previous#"$daemon"://}
	kept=$(cat "$before/version")
	[ -z "$previous" ] || is_version "$kept" "${previous#v}" || not_in_place "this host has kept $daemon $kept, and not $previous"
	if [ -e "$before/manager" ]; then
		manager=$(cat "$before/manager")
		[ -e "$view/inputs" ] || { begin_staging && pkg refresh; }
		status=0
		(pkg download install $(cat "$before/back")) || status=$?
		[ "$status" -ne 75 ] || exit 75
		[ "$status" -eq 0 ] || not_in_place "the packages of $daemon $kept cannot be had"
	fi
	restore
}
