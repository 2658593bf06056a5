# systemd-boot starts the newest image in $entries that has tries left. gardenlinux-update puts its download
# there, and so arms it at once. This recipe lets it download to $store, and moves the image in after the drain.
entries=/efi/EFI/Linux
store=/var/lib/refit/gardenlinux
hooks=/etc/gardenlinux/update-hooks

look() {
	running=$(os_release GARDENLINUX_VERSION)
	[ -n "$running" ] || fail "this host is not Garden Linux: os-release has no GARDENLINUX_VERSION"
	flavor=$(os_release GARDENLINUX_CNAME)
	flavor=${flavor%"-$running"}
}

# entry_of VERSION prints the path of its image, which may have a count of tries, or nothing.
entry_of() {
	for file in "$entries/$flavor-$1.efi" "$entries/$flavor-$1"+*.efi; do
		if [ -f "$file" ]; then
			printf '%s\n' "$file"
			return
		fi
	done
}

check_host() {
	has gardenlinux-update && [ -n "$(entry_of "$running")" ] ||
		not_in_place "only a host that has booted a USI image from $entries and has gardenlinux-update can be updated in place"
	if grep -Eqs '^[[:space:]]*(default|preferred)[[:space:]]' /efi/loader/loader.conf ||
		[ -e /sys/firmware/efi/efivars/LoaderEntryDefault-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f ]; then
		fail "the boot loader has a default entry, which defeats the update or its fallback: remove it from loader.conf, or run: bootctl set-default ''"
	fi
}

download() {
	version=$1 image=$store/$1/$flavor-$1+3.efi
	[ ! -f "$image" ] || return 0
	fresh_folder "$store"
	set -- --target-dir "$store/partial"
	repository=$REFIT_SETTING_REPOSITORY
	if [ -z "$repository" ] && [ -f /etc/gardenlinux/usirepo.conf ]; then repository=$(cat /etc/gardenlinux/usirepo.conf); fi
	[ -z "$repository" ] || set -- "$@" --repo "$repository"
	[ -z "$REFIT_SETTING_VERIFICATION_KEY" ] || set -- "$@" --verification-key "$REFIT_SETTING_VERIFICATION_KEY"
	# The hooks prepare the next boot, so they wait for the drain. Older releases have none.
	if gardenlinux-update --help 2>&1 | grep -q hooks-dir; then set -- "$@" --hooks-dir "$store/no-hooks"; fi
	attempt gardenlinux-update "$@" "$version"
	case $status:$printed in
	0:*) ;;
	2:*'not EFI booted'* | 2:*'not booted with systemd'*) not_in_place "this host was not started by systemd-boot" ;;
	# Exit 3 is meant for the network, but an unknown version gets it too.
	3:*'not found'* | 3:*'no manifest found'*) fail "the repository has no version $version of $flavor" ;;
	3:*) retry "gardenlinux-update cannot reach the repository" ;;
	*) fail "gardenlinux-update exited with $status" ;;
	esac
	[ -f "$store/partial/${image##*/}" ] || fail "the tag $version is of another version, which the target must name: $(ls "$store/partial")"
	sync
	mv "$store/partial" "$store/$version"
}

# Any other image could come first in the boot loader's order, and takes the room of the new one.
keep_only() {
	for file in "$entries/$flavor"-[0-9]*.efi; do
		case ${file#"$entries/$flavor-"} in
		"$1.efi" | "$1"+*.efi | "$2.efi" | "$2"+*.efi) ;;
		*) rm -f "$file" ;;
		esac
	done
}

install_image() {
	download "$1"
	keep_only "$running" "$running"
	if ! { cp "$image" "$entries/refit.partial" && sync && cmp -s "$image" "$entries/refit.partial"; }; then
		rm -f "$entries/refit.partial"
		fail "cannot write the image to $entries; the next boot is still of $running"
	fi
	run_hooks "$1"
	mv "$entries/refit.partial" "$entries/${image##*/}"
}

# run_hooks VERSION comes before that version is armed: its boot resets /etc, and the hooks save what it needs.
run_hooks() {
	for hook in "$hooks"/*; do
		if [ -f "$hook" ] && [ -x "$hook" ] && ! "$hook"; then
			rm -f "$entries/refit.partial" "$entries/$flavor-$1+3.efi"
			fail "the update hook $hook has failed"
		fi
	done
	sync
}

# boot_next VERSION makes the boot loader choose this image, which is there, and fall back to the running one.
boot_next() {
	entry=$(entry_of "$1")
	[ -n "$entry" ] || fail "$entries has no image of $1"
	keep_only "$running" "$1"
	case $entry in *+0.efi | *+0-*.efi) mv "$entry" "$entries/$flavor-$1+3.efi" ;; esac
	newest=$(printf '%s\n' "$1" "$running" | sort -t . -k 1,1n -k 2,2n -k 3,3n | tail -n 1)
	if [ "$newest" != "$1" ]; then
		# With no tries left it goes last, and is still started if the other uses up its own.
		present=$(entry_of "$running")
		[ "$present" = "$entries/$flavor-$running+0-1.efi" ] || mv "$present" "$entries/$flavor-$running+0-1.efi"
	fi
	sync
}
