//go:build linux

package recipes

import (
	"strings"
	"testing"
)

const gardenEntries = "/efi/EFI/Linux/kvm_usi-amd64-"

func TestGardenLinuxExitCodes(t *testing.T) {
	h := newImageHost(t, "gardenlinux")
	for condition, want := range map[string]int{"bios": 69, "unsigned": 1, "torn": 75} {
		h.set(condition)
		h.stage(newer).Exits(want)
		h.apply(newer).Exits(want)
		h.Remove("/state/" + condition)
	}
	h.stage("9.9").Exits(1, "has no version 9.9")
	h.stage("stable").Exits(1, "of another version", newer)
	h.boots(present)
}

func TestGardenLinuxRunsTheHooksAfterTheDrain(t *testing.T) {
	h := newImageHost(t, "gardenlinux")
	h.Tool("/etc/gardenlinux/update-hooks/save-etc", "[ ! -e /state/full ]")
	h.Write("/etc/gardenlinux/usirepo.conf", "registry.test/own\n")
	h.stage(newer).Exits(0).Called("gardenlinux-update --target-dir /var/lib/refit/gardenlinux/partial --repo registry.test/own").Never("save-etc")
	h.set("full")
	h.apply(newer).Exits(1, "save-etc has failed")
	h.boots(present)
	h.Remove("/state/full")
	// This is what an update by hand leaves when it breaks off.
	h.Write(gardenEntries+newer+"+3.efi", "half\n")
	h.apply(newer).Exits(0).Called("save-etc", "systemctl reboot")
	h.boots(newer)
	h.rollback(present).Exits(0).Called("save-etc", "systemctl reboot")

	h.Settings["repository"], h.Settings["verificationKey"] = "mirror.test/os", "/etc/key.pem"
	h.stage(newest).Exits(0).Called("gardenlinux-update --target-dir /var/lib/refit/gardenlinux/partial --repo mirror.test/os --verification-key /etc/key.pem")
	h.Write("/efi/loader/loader.conf", "timeout 0\ndefault kvm*\n")
	h.stage(newest).Exits(1, "has a default entry")
}

func TestGardenLinuxArmsNothingBeforeTheHooksHaveRun(t *testing.T) {
	h := newImageHost(t, "gardenlinux")
	// No trap runs after SIGKILL, as none does after a power cut.
	h.Tool("/etc/gardenlinux/update-hooks/save-etc", "[ ! -e /state/power-cut ] || kill -KILL $PPID")
	h.set("power-cut")
	h.apply(newer).Exits(137)
	h.boots(present)
	h.rollback(newest).Exits(137)
	h.boots(present)
	h.Remove("/state/power-cut")
	h.apply(newer).Exits(0).Called("save-etc", "systemctl reboot")
	h.boots(newer)
}

func TestBootcWithoutDownloadOnlyWaitsForTheDrain(t *testing.T) {
	h := newImageHost(t, "bootc")
	h.set("old")
	h.stage(newer).Exits(0, "waits for the drain")
	h.boots(present)
	h.Settings["image"] = "registry.test/os:stable"
	h.apply(newest).Exits(1, "has the version "+newer)
	h.boots(present)
	h.apply(newer).Exits(0)
	h.boots(newer)
}

func TestBootcFollowsATagThatMoves(t *testing.T) {
	h := newImageHost(t, "bootc")
	h.Write("/state/deployments", "booted "+present+" registry.test/os:stable\n")
	h.Settings["image"] = "registry.test/os:stable"
	h.stage(newest).Exits(1, "has the version "+newer)
	h.apply(newer).Exits(0).Called("bootc upgrade --from-downloaded").Never("bootc switch")
	h.boots(newer)
}

func TestBootcKeepsHowImagesAreVerified(t *testing.T) {
	h := newImageHost(t, "bootc")
	h.Write("/state/signature", `"containerPolicy"`)
	h.stage(newer).Exits(0).Called("bootc switch --quiet --download-only --enforce-container-sigpolicy --transport registry -- registry.test:5000/os:" + newer)
	h.Write("/state/signature", `{"ostreeRemote":"fedora"}`)
	h.stage(newest).Exits(1, "signatures")
	h.Write("/run/units", "bootc-fetch-apply-updates.timer\n")
	h.stage(newest).Exits(1, "mask it")
	h.set("layered")
	h.stage(newest).Exits(69, "local changes")
}

func TestBootcReadsTheVersionFromATag(t *testing.T) {
	h := newImageHost(t, "bootc")
	h.Settings["versionFrom"] = "tag"
	h.Write("/state/deployments", "booted 42 registry.test:5000/os:v7@sha256:ab\n")
	h.Run("version").Prints("v7")
	h.Write("/state/deployments", "booted 42 registry.test:5000/os@sha256:ab\n")
	h.Run("version").Exits(1, "no version in its tag")
	h.Settings["versionFrom"] = "label"
	h.Write("/state/deployments", "booted 4'2;$(reboot) os\n")
	h.Run("version").Prints("4'2;$(reboot)").Never("reboot")
}

func TestRpmOstreeWithImagesAndTheOlderLock(t *testing.T) {
	const repository = "ostree-image-signed:docker://registry.test/os"
	h := newImageHost(t, "rpm-ostree")
	h.set("old")
	h.Write("/state/deployments", "booted "+present+" "+repository+":stable\n")
	h.stage(newer).Exits(0).Called("rpm-ostree rebase --lock-finalization " + repository + ":" + newer)
	h.boots(present)
	h.Settings["image"] = "registry.test/os:{version}"
	h.stage(newer).Exits(1, "must begin with")
	h.Settings["image"] = repository + ":stable"
	h.apply(newer).Exits(0).Called("rpm-ostree upgrade --lock-finalization", "rpm-ostree finalize-deployment")
	h.boots(newer)
	// The tag has not moved, so rpm-ostree succeeds and stages nothing.
	h.apply(newest).Exits(1, "has not staged")
	h.set("zincati")
	h.stage(newest).Exits(1, "driven by Zincati")
}

func TestRpmOstreeStopsPodsBeforeItsOwnReboot(t *testing.T) {
	h := newImageHost(t, "rpm-ostree")
	podsStay(h.Host)
	h.apply(newer).Exits(0).Called("rpm-ostree deploy", "systemctl stop kubelet", "crictl stop", "rpm-ostree finalize-deployment sum-"+newer)
}

func TestFlatcarDoesNotTrustSuccess(t *testing.T) {
	h := newImageHost(t, "flatcar")
	h.set("torn", "deaf")
	h.stage(newer).Exits(75, "checksum")
	h.Remove("/state/torn")
	h.apply(newer).Exits(1, "has not installed")
	h.Write("/run/engine", "CURRENT_OP=UPDATE_STATUS_DOWNLOADING\n")
	h.apply(newer).Exits(75, "busy").Never("flatcar-update", "cgpt prioritize")
}

func TestFlatcarBeforeItsBootIsMarkedGood(t *testing.T) {
	h := newImageHost(t, "flatcar")
	h.set("young")
	h.apply(newer).Exits(0)
	h.boots(newer)
	// The only good partition must not be written, and a plain reboot would fall back.
	h.apply(newest).Exits(75, "not marked good").Never("flatcar-update")
	h.apply("").Exits(75, "not marked good")
	h.rollback(present).Exits(0).Called("systemctl stop update-engine", "cgpt prioritize").Never("sleep", "cgpt add", "systemctl start")
	h.boots(present)
}

func TestFlatcarChecksThePartitionThatItReturnsTo(t *testing.T) {
	h := newImageHost(t, "flatcar")
	h.apply(newer).Exits(0)
	h.boots(newer)
	h.Sh("echo " + newest + " >/tmp/payload; flatcar-update --to-version " + newest + " --to-payload /tmp/payload; update_engine_client -reset_status").Exits(0)
	h.rollback(present).Exits(0).Called("flatcar-update --to-version " + present)
	h.boots(present)
	// It is damaged, though still marked good.
	h.Write("/state/broken", newer+"\n")
	h.rollback(newer).Exits(0).Never("flatcar-update")
	h.boots(present)
}

func TestFlatcarStagesItsExtensions(t *testing.T) {
	h := newImageHost(t, "flatcar")
	h.Settings["mirror"] = "https://mirror.test/flatcar/"
	h.Write("/usr/share/oem/oem-release", "ID=azure\nVERSION_ID=1\n")
	h.Write("/usr/share/flatcar/oems/azure", "")
	h.Write("/usr/share/flatcar/enabled-sysext.conf", "podman\npython\n")
	h.Write("/etc/flatcar/enabled-sysext.conf", "# none\nzfs # pools\n-python\n")
	h.Write("/state/required", "oem-azure.gz flatcar-zfs.gz flatcar-podman.gz")
	calls := strings.Join(h.stage(newer).Exits(0).Calls, "\n")
	if !strings.Contains(calls, "https://mirror.test/flatcar/amd64-usr/"+newer+"/flatcar-zfs.gz") || strings.Contains(calls, "python") {
		t.Errorf("the downloads were:\n%s", calls)
	}
	h.apply(newer).Exits(0).Never("curl")
}

func TestDownloadsGoThroughTheProxy(t *testing.T) {
	h := newImageHost(t, "flatcar")
	const proxy, direct = "http://proxy.test:3128", "localhost,127.0.0.1,::1,.corp.test"
	h.Tool("curl", `echo "<$http_proxy $https_proxy $HTTP_PROXY $HTTPS_PROXY $no_proxy $NO_PROXY>" >&2; exit 7`)
	h.stage(newer).Exits(75, "<     >")
	h.Settings["proxy"], h.Settings["noProxy"] = proxy, ".corp.test"
	h.stage(newer).Exits(75, "<"+strings.Repeat(proxy+" ", 4)+direct+" "+direct+">")
	h.Sh(h.recipe.Preamble+"unproxied curl").Exits(7, "<     >")
}
