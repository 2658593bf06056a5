check_version "$REFIT_PREVIOUS_VERSION"
look
check_host
if [ -z "$(entry_of "$REFIT_PREVIOUS_VERSION")" ]; then
	install_image "$REFIT_PREVIOUS_VERSION"
elif [ "$REFIT_PREVIOUS_VERSION" != "$running" ]; then
	run_hooks "$REFIT_PREVIOUS_VERSION"
fi
boot_next "$REFIT_PREVIOUS_VERSION"
reboot_host
