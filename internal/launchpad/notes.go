package launchpad

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"refit.dev/refit/internal/fleet"
)

const mergesConfig = "Launchpad merges it into each host's daemon.json, which stays as it is. To change that file, give its whole text as target.config."

// advice is what to do about a field of a host that is not carried over.
var advice = map[string]string{
	"hooks":               "Write those that an upgrade needs under hooks.beforeDrain or hooks.afterNode.",
	"mcrConfig":           mergesConfig,
	"engineConfig":        mergesConfig,
	"environment":         "A proxy must be in the configuration of apt or dnf.",
	"ssh.hostKey":         "Put the key in known_hosts.",
	"ssh.bastion.keyPath": "Give the bastion an IdentityFile in ~/.ssh/config, or add its key to ssh-agent.",
}

// notes has no value from the file but addresses and versions.
func (c *cluster) notes() []string {
	notes := slices.Concat(c.runtimeNotes(), c.hostNotes(), c.fieldNotes())
	for i, note := range notes {
		notes[i] = fleet.Text(note, maxBytes)
	}
	return notes
}

func (c *cluster) runtimeNotes() []string {
	notes := []string{"Not carried over: " + strings.Join(c.products, " and ") + ". Only the runtime is upgraded, so check that they support its new version."}
	if strings.Count(c.version, ".") < 2 {
		notes = append(notes, "The version "+c.version+" is a series, of which Launchpad takes the newest. Refit needs an exact one: import again with --runtime-version.")
	}
	if c.repoURL == "" {
		notes = append(notes, "Not carried over: repoURL, which may hold a password in its login, query or variables, and channel. "+
			"Add both to inPlace.settings, or else the hosts' own repositories must offer the version.")
	}
	return notes
}

func (c *cluster) hostNotes() (notes []string) {
	for _, kind := range []struct {
		format string
		fits   func(*host) bool
	}{
		{"Not carried over: the WinRM hosts %s. Refit does not upgrade Windows.", func(h *host) bool { return h.via == byWinRM }},
		{"Not carried over: the connection to %s. That node is held until the file gives it an ssh block.", func(h *host) bool { return h.via == byLocalhost }},
		{"Held, since several hosts have one address or node: %s. Tell them apart with --node ADDRESS:PORT=NAME.", func(h *host) bool { return h.via == bySSH && h.node == "" }},
		{"Held by mcrupgradeskip: %s.", func(h *host) bool { return h.skip }},
		{"The workers wait until all managers are upgraded, also the held %s. To go on without them, remove after.", func(h *host) bool { return h.manages() && !h.freed() }},
		{"Nodes seldom report a public address, and stay held if they do not: %s. Name them with --node ADDRESS=NAME.", (*host).public},
		{"The MSR hosts %s go with the workers, all one at a time. MSR's health is not checked.", func(h *host) bool { return h.role == registry }},
		{
			"These workers may be Swarm-only, which is MKE's default: %s. Refit does not drain Swarm's tasks, and cannot upgrade a host that is no Kubernetes node.",
			func(h *host) bool { return c.swarmWorkers && h.role == worker && h.via == bySSH },
		},
	} {
		var names []string
		for _, h := range c.hosts {
			if kind.fits(h) {
				names = append(names, h.endpoint())
			}
		}
		if len(names) > 0 {
			notes = append(notes, fmt.Sprintf(kind.format, strings.Join(names, ", ")))
		}
	}
	return notes
}

func (c *cluster) fieldNotes() (notes []string) {
	hosts := map[string][]string{}
	for _, h := range c.hosts {
		for _, field := range slices.Compact(h.unread) {
			hosts[field] = append(hosts[field], h.endpoint())
		}
	}
	for _, field := range slices.Sorted(maps.Keys(hosts)) {
		notes = append(notes, fmt.Sprintf("Not carried over: %s of %s. %s", field, strings.Join(hosts[field], ", "), cmp.Or(advice[field], "Refit has no such setting.")))
	}
	if len(c.unread) > 0 {
		notes = append(notes, "Not carried over: "+strings.Join(c.unread, ", ")+".")
	}
	return notes
}

// freed reports whether the host's node may be upgraded.
func (h *host) freed() bool { return h.node != "" && !h.skip }

func (h *host) public() bool {
	ip, err := netip.ParseAddr(h.node)
	return h.freed() && err == nil && !ip.IsPrivate()
}
