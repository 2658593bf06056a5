//go:build linux

package recipes

import (
	"strings"
	"testing"
)

// findsRepository begins a package manager's stand-in. It sets $release from the sources that it was told to read.
const findsRepository = `for arg; do
	case $arg in
	Dir::Etc::SourceParts=* | --setopt=reposdir=*) sources=${arg##*=} ;;
	--setopt=cachedir=*) cache=${arg##*=} ;;
	kubeadm[-=]1*) version=v${arg#kubeadm?}; version=${version%-\*} ;;
	esac
done
release=/packages/${version:-}
[ -z "${version:-}" ] || { [ -d "$release" ] && grep -h "/${version%.*}/" "$sources"/* | grep -qv cri-o; } || exit 100
`

// packagedWorker only runs dash: busybox's sh would prefer its own rpm and dpkg-deb to the stand-ins.
func packagedWorker(t *testing.T) *Host {
	t.Helper()
	t.Parallel()
	h := NewHost(t, "kubeadm", "dash")
	kubeadmWorker(h, "/usr/bin")
	h.Remove("/mirror")
	for name := range kubeStandIns {
		putKubeProgram(h, "/packages/"+kubeOld+"/usr/bin", name, kubeOld)
		putKubeProgram(h, "/packages/"+kubeNew+"/usr/bin", name, kubeNew)
	}
	return h
}

func aptWorker(t *testing.T) *Host {
	t.Helper()
	h := packagedWorker(t)
	h.Write("/state/held", "kubelet\n")
	h.Tool("dpkg-query", `case $2 in /usr/bin/*) ;; *) exit 1 ;; esac`)
	h.Tool("dpkg-deb", `cp -r "$(cat "$2")" "$3"`)
	h.Tool("apt-mark", `if [ "$1" = hold ]; then shift; echo "$@" >/state/held; else cat /state/held; fi`)
	h.Tool("dpkg", `case $* in *'--configure --pending') rm -f /state/interrupted ;; esac`)
	h.Tool("apt-get", findsRepository+`case " $* " in
*' --simulate '* | *' Debug::NoLocking=true '*) ;;
*' install '*) [ ! -e /state/interrupted ] || { echo "E: dpkg was interrupted" >&2; exit 100; } ;;
esac
case " $* " in
*' update '*) test ! -e /state/offline ;;
*' --simulate '* | *' --download-only '*) ;;
*' download '*) echo "$release" >kubeadm_1_all.deb ;;
*) : >/state/held; [ ! -e /state/broken ] && cp "$release"/usr/bin/* /usr/bin/ ;;
esac`)
	return h
}

func TestKubeadmWithApt(t *testing.T) {
	const (
		list    = "/etc/apt/sources.list.d/kubernetes.list"
		sources = "# was https://k8s.invalid/core:/stable:/v1.30/deb/\ndeb [signed-by=/k.gpg] https://k8s.invalid/core:/stable:/v1.33/deb/ /\n" +
			"deb https://k8s.invalid/addons:/cri-o:/stable:/v1.33/deb/ /\n"
	)
	h := aptWorker(t)
	h.Write(list, sources)
	h.Run("stage", "REFIT_VERSION=v1.34.99").Exits(1, "apt cannot install")
	h.Write("/state/offline", "")
	h.Run("stage", "REFIT_VERSION=v1.34.99").Exits(75)
	staged := h.Run("stage", toKubeNew).Exits(0).Never("apt-mark", "systemctl")
	if wantKubelet(t, h, kubeOld); h.Read(list) != sources || !strings.Contains(staged.String(), "--download-only kubeadm=1.34.3-* kubelet=1.34.3-* kubectl=1.34.3-*") {
		t.Fatalf("want all three downloaded and the sources unchanged, got %s\n%s", staged, h.Read(list))
	}

	h.Write("/state/broken", "")
	h.Run("apply", toKubeNew).Exits(1, "apt cannot install").Called("apt-mark hold kubelet").Never("systemctl")
	h.Remove("/state/broken")
	h.Run("apply", toKubeNew).Exits(0).Called("kubeadm upgrade node", "apt-get", "apt-mark hold kubelet", "systemctl restart kubelet").Never("dpkg-deb")
	if wantKubelet(t, h, kubeNew); h.Read(list) != strings.Replace(sources, "v1.33", "v1.34", 1) || h.Read("/state/held") != "kubelet\n" {
		t.Errorf("the holds are %q, and the sources\n%s", h.Read("/state/held"), h.Read(list))
	}
	h.Run("rollback", toKubeOld).Exits(0)
	if wantKubelet(t, h, kubeOld); h.Read(list) != sources {
		t.Errorf("after the rollback the sources are\n%s", h.Read(list))
	}
}

func TestKubeadmAfterDpkgWasInterrupted(t *testing.T) {
	h := aptWorker(t)
	h.Write("/etc/apt/sources.list", "deb https://k8s.invalid/core:/stable:/v1.33/deb/ /\n")
	h.Write("/state/interrupted", "")
	h.Run("stage", toKubeNew).Exits(0).Never("dpkg --")
	h.Run("apply", toKubeNew).Exits(0)
	wantKubelet(t, h, kubeNew)
	h.Write("/state/interrupted", "")
	h.Run("rollback", toKubeOld).Exits(0).Called("apt-mark hold kubelet")
	wantKubelet(t, h, kubeOld)
}

func TestKubeadmRepositorySetting(t *testing.T) {
	const file = "/etc/apt/sources.list.d/k8s.sources"
	for name, c := range map[string]struct{ from, to string }{
		"moves to a mirror":   {"https://k8s.invalid/core:/stable:/v1.33/deb/", "https://m.invalid/a&b/v1.34/deb/"},
		"follows a mirror":    {"https://m.invalid/a&b/v1.33/deb/", "https://m.invalid/a&b/v1.34/deb/"},
		"finds nothing to do": {"https://other.invalid/v1.33/deb/", ""},
	} {
		t.Run(name, func(t *testing.T) {
			h := aptWorker(t)
			h.Settings["repository"] = "https://m.invalid/a&b/"
			h.Write(file, "Types: deb\nURIs: "+c.from+"\n")
			// This kubectl is no package's.
			h.Sh("mv /usr/bin/kubectl /usr/local/bin/").Exits(0)
			result := h.Run("apply", toKubeNew)
			if c.to == "" {
				result.Exits(1, "have no entry").Never("apt-get")
			} else if result.Exits(0); h.Read(file) != "Types: deb\nURIs: "+c.to+"\n" || strings.Contains(result.String(), "kubectl=") {
				t.Errorf("the sources are\n%safter %s", h.Read(file), result)
			}
		})
	}
}

func TestKubeadmWithDnf(t *testing.T) {
	const (
		file = "/etc/yum.repos.d/kubernetes.repo"
		repo = "[kubernetes]\nbaseurl=https://k8s.invalid/core:/stable:/v1.33/rpm/\ngpgkey=https://k8s.invalid/core:/stable:/v1.33/rpm/repodata/repomd.xml.key\nexclude=kubelet kubeadm kubectl\n"
	)
	h := packagedWorker(t)
	h.Write(file, repo)
	h.Tool("rpm", `[ "$1" != --checksig ] || [ ! -e /state/unsigned ]`)
	h.Tool("rpm2archive", `tar -czC "$(cat)" .`)
	h.Tool("dnf", findsRepository+`case $* in
*disable_excludes=all*--downloadonly*) mkdir -p "$cache/k8s/packages"; echo "$release" >"$cache/k8s/packages/kubeadm-${version#v}-150500.1.1.x86_64.rpm" ;;
*disable_excludes=all*) cp "$release"/usr/bin/* /usr/bin/ ;;
*) exit 1 ;;
esac`)
	h.Run("stage", "REFIT_VERSION=v1.34.99").Exits(75, "dnf cannot download")
	h.Write("/state/unsigned", "")
	h.Run("stage", toKubeNew).Exits(1, "cannot verify").Never("rpm2archive")
	h.Remove("/state/unsigned")
	h.Run("stage", toKubeNew).Exits(0).Never("systemctl")
	if wantKubelet(t, h, kubeOld); h.Read(file) != repo {
		t.Fatalf("staging has changed the repository to\n%s", h.Read(file))
	}
	for range 2 {
		h.Run("apply", toKubeNew).Exits(0).Called("kubeadm upgrade node", "dnf", "systemctl restart kubelet")
	}
	if wantKubelet(t, h, kubeNew); h.Read(file) != strings.ReplaceAll(repo, "v1.33", "v1.34") {
		t.Errorf("the repository is\n%s", h.Read(file))
	}
	h.Run("rollback", toKubeOld).Exits(0)
	wantKubelet(t, h, kubeOld)
}
