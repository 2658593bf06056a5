//go:build linux

package recipes

import "testing"

const (
	containerdFile  = "/etc/containerd/config.toml"
	withoutCRI      = `disabled_plugins = ["cri"]`
	toContainerdNew = "REFIT_VERSION=2.0.0"
)

// containerdHost runs containerd 1.0.0 from an rpm, and has no configuration file. As Docker's package does,
// this one brings a missing file back, with CRI disabled, and restarts the daemon.
func containerdHost(t *testing.T) *Host {
	t.Helper()
	t.Parallel()
	h := NewHost(t, "containerd", "dash")
	h.Program("readlink", "stat", "date", "chown", "chmod", "sync")
	h.Env = []string{"REFIT_ROLLOUT=runtime"}
	h.Settings["startSeconds"] = "1"
	h.Mkdir("/etc/containerd")
	h.Write("/proc/uptime", "0 0\n")
	h.Write("/state/pid", "100\n")
	h.Tool("getconf", "echo 100")
	for _, version := range []string{"1.0.0", "2.0.0"} {
		h.Tool("/packages/"+version+"/usr/bin/containerd", "echo containerd containerd.io "+version)
	}
	h.Tool("systemctl", `case $1 in
show) echo "MainPID=$(cat /state/pid)" ;;
restart)
	pid=$(($(cat /state/pid) + 1))
	echo $pid >/state/pid
	mkdir /proc/$pid
	ln -s /usr/bin/containerd /proc/$pid/exe
	echo containerd >/proc/$pid/cmdline
	echo "$pid (containerd) $(seq -s ' ' 19) 0" >/proc/$pid/stat
	containerd --version | cut -d ' ' -f 3 >/state/running
	cat `+containerdFile+` >/state/loaded 2>/dev/null || : ;;
esac`)
	h.Tool("ctr", `case $3 in
version) printf 'Server:\n  Version: %s\n' "$(cat /state/running)" ;;
plugins) echo TYPE ID PLATFORMS STATUS; grep -q '"cri"' /state/loaded || echo io.containerd.grpc.v1 cri linux/amd64 ok ;;
esac`)
	h.Tool("rpm", `case $* in *--file*) echo = containerd.io ;; *) echo "= $(containerd --version | cut -d ' ' -f 3)-1" ;; esac`)
	h.Tool("rpm2archive", `tar -czC "$(cat)" .`)
	h.Tool("dnf", `for arg; do
	case $arg in
	--setopt=cachedir=*) cache=${arg##*=} ;;
	containerd.io-*) package=$arg version=${arg#*-} version=${version%-1} ;;
	esac
done
case $* in
*repoquery*) printf '= containerd.io %s-1\n' 1.0.0 2.0.0 ;;
*--downloadonly) echo "/packages/$version" >"$cache/$package.noarch.rpm" ;;
*' install '*)
	! cmp -s "/packages/$version/usr/bin/containerd" /usr/bin/containerd || exit 0
	cp "/packages/$version/usr/bin/containerd" /usr/bin/
	[ -e `+containerdFile+` ] || echo '`+withoutCRI+`' >`+containerdFile+`
	systemctl restart containerd
	`+cutOff+` ;;
esac`)
	h.Sh("cp /packages/1.0.0/usr/bin/containerd /usr/bin/ && systemctl restart containerd").Exits(0)
	return h
}

// wantContainerd checks the daemon's version, what it has loaded, and the file.
func wantContainerd(h *Host, version, config string) {
	h.t.Helper()
	h.Run("version").Prints(version)
	if loaded, file := h.Read("/state/loaded"), h.Read(containerdFile); loaded != config || file != config {
		h.t.Fatalf("want the configuration %q, got %q in the daemon and %q in the file", config, loaded, file)
	}
}

func TestContainerdStaysWithoutAConfigurationFile(t *testing.T) {
	h := containerdHost(t)
	h.Run("apply", toContainerdNew).Exits(0)
	wantContainerd(h, "2.0.0", "")
	h.Run("rollback").Exits(0)
	wantContainerd(h, "1.0.0", "")
}

func TestContainerdAfterAnInstallThatWasCutOff(t *testing.T) {
	for step, version := range map[string]string{"apply": "2.0.0", "rollback": "1.0.0"} {
		t.Run(step, func(t *testing.T) {
			h := containerdHost(t)
			interrupted(h, "apply", toContainerdNew)
			h.Run(step, toContainerdNew).Exits(0)
			wantContainerd(h, version, "")
		})
	}
}

func TestContainerdGetsAnotherTargetAfterAnInstallThatWasCutOff(t *testing.T) {
	h := containerdHost(t)
	interrupted(h, "apply", toContainerdNew)
	h.Run("apply", "REFIT_VERSION=1.0.0").Exits(0)
	wantContainerd(h, "1.0.0", "")
}

func TestContainerdRollbackLeavesAFileThatSomebodyHasAdded(t *testing.T) {
	h := containerdHost(t)
	h.Run("apply", toContainerdNew).Exits(0)
	h.Write(containerdFile, "version = 2\n")
	h.Run("rollback").Exits(0)
	wantContainerd(h, "1.0.0", "version = 2\n")
}

func TestContainerdMustNotLoseCRI(t *testing.T) {
	h := containerdHost(t)
	h.Run("apply", toContainerdNew, "REFIT_CONFIG="+withoutCRI).Exits(1, "runs as it did before")
	wantContainerd(h, "1.0.0", "")
}

func TestContainerdUnderDockerNeedsNoCRI(t *testing.T) {
	h := containerdHost(t)
	h.Write(containerdFile, withoutCRI)
	h.Sh("systemctl restart containerd").Exits(0)
	h.Run("apply", toContainerdNew).Exits(0)
	wantContainerd(h, "2.0.0", withoutCRI)
}
