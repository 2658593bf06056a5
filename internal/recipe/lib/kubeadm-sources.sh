# Where the programs come from. Each source has stage_SOURCE, which puts the target's kubeadm into $staged
# and changes nothing outside it, and install_SOURCE.

in_deb() { has dpkg-query && dpkg-query --search "$1" >/dev/null 2>&1; }
in_rpm() { has rpm && rpm --query --file "$1" >/dev/null 2>&1; }

# choose_source sets $source, and $programs to those that it upgrades.
choose_source() {
	source=$REFIT_SETTING_SOURCE
	if [ "$source" != auto ]; then
		:
	elif in_deb "$kubelet"; then
		source=apt
	elif in_rpm "$kubelet"; then
		has dnf || fail "$kubelet belongs to a package, but this host has no dnf: to replace it anyway, set source to binaries"
		source=dnf
	else
		source=binaries
	fi
	programs='kubeadm kubelet'
	# A kubectl that came by another way is left alone.
	if file=$(installed kubectl); then
		if in_deb "$file"; then origin=apt; elif in_rpm "$file"; then origin=dnf; else origin=binaries; fi
		[ "$origin" != "$source" ] || programs="$programs kubectl"
	fi
}

stage_programs() {
	mkdir -p "$staged"
	# One that was kept for a rollback may be of another version than its folder. The check then removes it.
	(check_staged kubeadm version --output=short) 2>/dev/null || :
	"stage_$source"
	check_staged kubeadm version --output=short
}

# Packages are not looked for again after the drain.
ensure_staged() {
	if [ "$source" = binaries ] || [ ! -e "$staged/$source/complete" ] || [ ! -e "$staged/kubeadm" ]; then stage_programs; fi
}

# This ends an attempt, in either direction. The next one keeps the configuration anew.
install_programs() {
	"install_$source"
	rm -f "$releases"/v1.*/config/unfinished
}

stage_binaries() {
	check_replaceable "$kubelet"
	for name in $programs; do
		[ ! -e "$staged/$name" ] || continue
		path=$target/bin/linux/$(architecture)/$name
		from_mirror "$path.sha256" "$staged/$name.sha256"
		download_program "$path" "$(head -c 64 "$staged/$name.sha256")" "$name"
	done
	check_staged kubelet --version
}

install_binaries() {
	for name in $programs; do
		file=$(installed "$name") || continue
		copy_program "$staged/$name" "$file"
	done
}

# retarget FILE... points the entries for Kubernetes' packages at the repository of the target's minor release.
# CRI-O's repositories have the same minors, but not the "core".
retarget() {
	for file; do
		[ -f "$file" ] || continue
		MINOR=v1.$(minor_of "$target") BASE=${REFIT_SETTING_REPOSITORY%/} awk '
			BEGIN { base = ENVIRON["BASE"] }
			/^[ \t]*#/ { print; next }
			{
				if (base != "" && (start = index($0, base "/v1.")) && match(substr($0, start + length(base)), /^\/v1\.[0-9]+/)) {
					end = start + length(base) + RLENGTH
					$0 = substr($0, 1, start - 1) base "/" ENVIRON["MINOR"] substr($0, end)
				} else if (match($0, /[a-z][a-z+]*:\/[^ \t=]*core:?\/stable:?\/v1\.[0-9]+/)) {
					url = substr($0, RSTART, RLENGTH)
					before = substr($0, 1, RSTART - 1)
					after = substr($0, RSTART + RLENGTH)
					sub(/\/v1\.[0-9]+$/, "", url)
					$0 = before (base != "" ? base : url) "/" ENVIRON["MINOR"] after
				}
				print
			}' "$file" >"$private/retargeted"
		# Only a file with such an entry is written, and in place, to keep its mode and any link to it.
		[ "$(cat "$private/retargeted")" = "$(cat "$file")" ] || cat "$private/retargeted" >"$file"
	done
}

# copy_sources FILE... makes the private copy of the host's sources through which the packages come. The host's
# own change only with the install: until then its automatic updates must not find the new minor.
copy_sources() {
	rm -rf "$private/complete" "$private/sources"
	mkdir -p "$private/sources"
	# They can hold passwords.
	chmod 700 "$private"
	for file; do
		[ ! -f "$file" ] || cp "$file" "$private/sources/"
	done
	retarget "$private/sources"/*
	[ -z "$REFIT_SETTING_REPOSITORY" ] || grep -qsF -- "${REFIT_SETTING_REPOSITORY%/}/v1.$(minor_of "$target")" "$private/sources"/* ||
		fail "the host's sources have no entry for the setting repository to change: add one, with its signing key"
}

# packages FORMAT prints each package as the format says, which gets its name and version.
packages() {
	for name in $programs; do printf "$1\n" "$name" "${target#v}"; done
}

private_apt() {
	DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 apt-get --quiet --yes \
		-o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$private/sources" \
		-o Dir::State::Lists="$private/lists" -o Dir::Cache="$private/cache" -o APT::Sandbox::User=root \
		-o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold "$@"
}

apt_install() (
	set -f
	private_apt install --no-remove --no-install-recommends --allow-change-held-packages --allow-downgrades "$@" $(packages '%s=%s-*')
)

stage_apt() {
	private=$staged/apt
	copy_sources /etc/apt/sources.list.d/*.list /etc/apt/sources.list.d/*.sources /etc/apt/sources.list
	rm -rf "$private/unpacked"
	mkdir -p "$private/lists/partial" "$private/cache/archives/partial" "$private/unpacked"
	# Another repository that is down does not matter, unless something is then missing.
	missing=fail
	private_apt update -o APT::Update::Error-Mode=any || missing=retry
	apt_install --simulate >"$private/simulated" || { cat "$private/simulated" >&2; "$missing" "apt cannot install $programs at ${target#v}"; }
	# With the lock of dpkg, apt would refuse even this after a run that was cut off.
	apt_install -o Debug::NoLocking=true --download-only || retry "apt cannot download the packages"
	(cd "$private/unpacked" && private_apt download "kubeadm=${target#v}-*") || retry "apt cannot download kubeadm"
	dpkg-deb --extract "$private/unpacked"/kubeadm_*.deb "$private/unpacked/files"
	settle_program "$private/unpacked/files/usr/bin/kubeadm" "$staged/kubeadm"
	touch "$private/complete"
}

install_apt() {
	private=$staged/apt status=0
	# Installing lifts a hold, so the list must outlast a run that is cut short.
	apt-mark showhold $programs >>"$private/held"
	# This finishes a run that was cut off. A package that stays broken may be the very one to be replaced.
	DEBIAN_FRONTEND=noninteractive dpkg --force-confdef --force-confold --configure --pending || :
	apt_install || status=$?
	[ ! -s "$private/held" ] || apt-mark hold $(sort -u "$private/held") || fail "cannot hold the packages again"
	rm "$private/held"
	[ "$status" -eq 0 ] || fail "apt cannot install $programs at ${target#v}"
	retarget /etc/apt/sources.list.d/*.list /etc/apt/sources.list.d/*.sources /etc/apt/sources.list
}

# The repository's "exclude" is how these packages are held. dnf 4 calls every repository "all", and dnf 5 "*".
dnf_install() {
	dnf --assumeyes --setopt=reposdir="$private/sources" --setopt=cachedir="$private/cache" --setopt=keepcache=1 \
		--setopt='disable_excludes=all,*' install "$@" $(packages %s-%s)
}

stage_dnf() {
	private=$staged/dnf
	copy_sources /etc/yum.repos.d/*.repo
	# dnf exits 1 for a version that does not exist and for a mirror that is down.
	dnf_install --downloadonly || retry "dnf cannot download $programs at ${target#v}"
	package=$(find "$private/cache" -name "kubeadm-${target#v}-*.rpm" | sort | tail -n 1)
	if [ -n "$package" ]; then
		rpm --checksig "$package" || fail "rpm cannot verify ${package##*/}: import the repository's key"
		rpm2archive - <"$package" | tar -xzOf - ./usr/bin/kubeadm >"$staged/kubeadm.part" || fail "cannot unpack ${package##*/}"
		settle_program "$staged/kubeadm.part" "$staged/kubeadm"
	else
		file=$(installed kubeadm) || fail "dnf has downloaded no kubeadm"
		[ "$("$file" version --output=short)" = "$target" ] || fail "dnf has downloaded no kubeadm: it takes a repository with an http or https URL"
		copy_program "$file" "$staged/kubeadm"
	fi
	touch "$private/complete"
}

install_dnf() {
	private=$staged/dnf
	dnf_install || fail "dnf cannot install $programs at ${target#v}"
	retarget /etc/yum.repos.d/*.repo
}
