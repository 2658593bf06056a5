check_version "$REFIT_PREVIOUS_VERSION"
look
find_partitions
await_engine
if other_holds "$REFIT_PREVIOUS_VERSION"; then
	on_exit start_engine
	# 45 s after its start, the engine marks the running partition good and puts it first, which would undo this.
	systemctl stop update-engine || fail "cannot stop update-engine"
	on_refusal=start_engine
	if is_good "$active"; then
		# A download that broke off may have damaged it since, so it gets one try, as an update does.
		: >"$returning"
		cgpt add -S 0 -T 1 "$other"
	fi
	cgpt prioritize "$other"
	boots_next "$other" "$active" || fail "the next boot would not be of $REFIT_PREVIOUS_VERSION"
	trap - EXIT
else
	boot_next "$REFIT_PREVIOUS_VERSION"
fi
reboot_host
