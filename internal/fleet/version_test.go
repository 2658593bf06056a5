package fleet_test

import (
	"testing"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

func TestCompare(t *testing.T) {
	for _, c := range []struct {
		have, want string
		standing   fleet.Standing
	}{
		{"v1.30.2", "v1.30.2", fleet.AtTarget},
		{"v1.30.2", "1.30.2", fleet.AtTarget},
		{"v1.30.2-eks-1234", "v1.30.2", fleet.AtTarget},
		{"v1.30.2-eks-1234", "v1.30.2-eks-1234", fleet.AtTarget},
		{"v1.30.2-eks-9999", "v1.30.2-eks-1234", fleet.Behind},
		{"v1.30.2", "v1.30.2-eks-1234", fleet.Behind},
		{"v1.34.3+k0s.1", "v1.34.3+k0s.0", fleet.Ahead},
		{"1.7.24-0ubuntu10", "1.7.24-0ubuntu2", fleet.Ahead},
		{"1.7.24-0ubuntu1~22.04.1", "1.7.24-0ubuntu1~22.04.2", fleet.Behind},
		{"1.7.24-6+deb13u2", "1.7.24-6+deb13u1", fleet.Ahead},
		{"1.7.24+g9234567", "1.7.24+g1234567", fleet.Behind},
		{"v1.30.2+k3s1", "v1.30.2+k3s2", fleet.Behind},
		{"v1.30.2+k3s10", "v1.30.2+k3s2", fleet.Ahead},
		{"v1.30.2+rke2r1", "v1.30.2", fleet.AtTarget},
		{"v1.30.2+rke2r2", "v1.30.2+rke2r1", fleet.Ahead},
		{"v1.30.2-gke.900", "v1.30.2-gke.1200", fleet.Behind},
		{"v1.30.2-gke.1200", "v1.30.2-gke.900", fleet.Ahead},
		{"v1.31.0-rc.1", "v1.31.0-rc.2", fleet.Behind},
		{"v1.31.0-rc.1", "v1.30.9", fleet.Ahead},
		{"v1.9.0", "v1.10.0", fleet.Behind},
		{"1.21+", "1.21", fleet.AtTarget},
		{"1.21+", "1.22", fleet.Behind},
		{"1877.1", "1877.10", fleet.Behind},
		{"1877.10", "1877.2", fleet.Ahead},
		{"1877.2", "1877", fleet.Ahead},
		{"1877.0", "1877", fleet.AtTarget},
		{"99999999999999999999999", "99999999999999999999998", fleet.Ahead},
		{"2030-02-01", "2030-01-15", fleet.Ahead},
		{"6.8.0-101-generic", "6.8.0-99-generic", fleet.Ahead},
		{"containerd://2.1.4", "containerd://2.1.4", fleet.AtTarget},
		{"containerd://2.1.4", "2.1.4", fleet.AtTarget},
		{"cri-o://2.1.4", "containerd://2.1.4", fleet.Behind},
		{"Ubuntu 24.04.1 LTS", "Ubuntu 22.04.5 LTS", fleet.Ahead},
		{"Rocky Linux 9.4 (Blue Onyx)", "Rocky Linux 9.4", fleet.AtTarget},
		{"Debian 13", "Ubuntu 12", fleet.Behind},
		{"9fa3c1", "3be77d", fleet.Behind},
		{"abc123", "123", fleet.Behind},
		{"", "2", fleet.Unread},
	} {
		if got, _ := fleet.Compare(api.Facts{Versions: api.Versions{Version: c.have}}, api.Facts{Versions: api.Versions{Version: c.want}}); got != c.standing {
			t.Errorf("%q against the target %q: standing %d, want %d", c.have, c.want, got, c.standing)
		}
	}
}

func TestAnyFieldOutdatesAndNoneIsDowngraded(t *testing.T) {
	target := api.Facts{Versions: api.Versions{Version: "2", KubeletVersion: "v1.34.3", KernelVersion: "6.8.0"}}
	standing, detail := fleet.Compare(api.Facts{Versions: api.Versions{KubeletVersion: "v1.33.4", KernelVersion: "6.8.0", OSImage: "any"}}, target)
	if standing != fleet.Behind || detail != "kubeletVersion is v1.33.4, the target is v1.34.3" {
		t.Errorf("standing %d: %s", standing, detail)
	}
	if standing, _ := fleet.Compare(api.Facts{Versions: api.Versions{Version: "1", KubeletVersion: "v1.33.4", KernelVersion: "6.9.0"}}, target); standing != fleet.Ahead {
		t.Errorf("a newer kernel gives standing %d", standing)
	}
}

func TestHeadline(t *testing.T) {
	for want, target := range map[string]api.Versions{
		"2":       {Version: "2", KubeletVersion: "v1.34.3"},
		"v1.34.3": {KubeletVersion: "v1.34.3"},
		"":        {KubeletVersion: "v1.34.3", OSImage: "OS 2"},
	} {
		if got := fleet.Headline(api.Facts{Versions: target}, api.Facts{Versions: target}); got != want {
			t.Errorf("%+v gives %q, want %q", target, got, want)
		}
	}
}

func TestPrintedVersion(t *testing.T) {
	for stdout, want := range map[string]string{
		"1877.2\n":                "1877.2",
		"Welcome!\r\n 1877.2\r\n": "1877.2",
		" \n":                     "",
		"1\x1b[2J":                "1\uFFFD[2J",
	} {
		if got := fleet.PrintedVersion(stdout); got != want {
			t.Errorf("%q gives %q, want %q", stdout, got, want)
		}
	}
}
