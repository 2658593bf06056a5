! is_server || not_in_place "this recipe never takes a server back: restore it by hand, from the backup of its database"
begin "$REFIT_PREVIOUS_VERSION"
stage_k3s
copy_program "$staged/k3s" "$k3s"
restart_k3s
