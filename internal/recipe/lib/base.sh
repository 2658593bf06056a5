# Each of these ends the step, with a message. Inside $(...) it ends only that, so assign the result to a variable.
fail() { printf '%s\n' "$*" >&2; exit 1; }
retry() { printf '%s\n' "$*" >&2; exit 75; }
not_in_place() { printf '%s\n' "$*" >&2; exit 69; }
has() { command -v "$1" >/dev/null 2>&1; }

# on_exit COMMAND is a trap on EXIT that also runs after a signal, which in dash and busybox it otherwise does not.
on_exit() {
	trap "$1" EXIT
	trap 'exit 143' HUP INT TERM
}

# os_release KEY prints that value of the running system, or nothing.
os_release() (
	file=/etc/os-release
	[ -e "$file" ] || file=/usr/lib/os-release
	sed -n "s/^$1=//p" "$file" | tail -n 1 | tr -d "\"'"
)

# Some tools read only the small letters, and others only the capitals.
if [ -n "${REFIT_SETTING_PROXY:-}" ]; then
	export http_proxy="$REFIT_SETTING_PROXY" https_proxy="$REFIT_SETTING_PROXY" no_proxy="localhost,127.0.0.1,::1${REFIT_SETTING_NO_PROXY:+,$REFIT_SETTING_NO_PROXY}"
	export HTTP_PROXY="$http_proxy" HTTPS_PROXY="$https_proxy" NO_PROXY="$no_proxy"
fi

# unproxied COMMAND... is for what talks to the cluster. kubeadm would also copy the variables into the control plane's pods.
unproxied() (
	[ -z "${REFIT_SETTING_PROXY:-}" ] || unset http_proxy https_proxy no_proxy HTTP_PROXY HTTPS_PROXY NO_PROXY
	"$@"
)
