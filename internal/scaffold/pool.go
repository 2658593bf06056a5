// Package scaffold recognises a cluster's pools from its nodes, and writes a first rollout for each.
//
// A kubelet writes most of what this package reads, so none of it is trusted:
// it reaches the output only as a checked or quoted value or as a comment, and never a script.
package scaffold

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// Pool is a set of nodes that one rollout should cover, and all that Write needs to know of it.
type Pool struct {
	Name     string               `json:"name"`
	Selector metav1.LabelSelector `json:"selector"`
	Nodes    []string             `json:"nodes"`
	// Basis says in words what the pool was recognised from.
	Basis        string `json:"-"`
	ControlPlane bool   `json:"controlPlane,omitempty"`
	// After names the pool that must be complete first.
	After string `json:"after,omitempty"`

	// OS is the family of operating systems, "mixed" or "unknown".
	OS       string   `json:"os"`
	OSImages []string `json:"osImages,omitempty"`
	// KubeletVersion is the newest that a node reports, and Behind counts the nodes that it would outdate.
	KubeletVersion string `json:"kubeletVersion,omitempty"`
	Behind         int    `json:"-"`

	// Platform is what made the nodes: empty if that is unknown, or "mixed".
	Platform string `json:"platform,omitempty"`
	// PlatformKubelet is set where the kubelet comes with the platform, and not from a package.
	PlatformKubelet bool `json:"-"`

	// Recipe is empty if none fits. OSVersion is the newest that a node runs, where the recipe takes that for its target.
	Recipe    api.Recipe `json:"recipe,omitempty"`
	OSVersion string     `json:"-"`

	// Provider is empty for a pool that is upgraded in place.
	Provider string `json:"provider,omitempty"`
	// Groups are the NodePools or MachineDeployments, as far as the nodes name them.
	Groups    []string `json:"groups,omitempty"`
	Namespace string   `json:"namespace,omitempty"`
	Region    string   `json:"region,omitempty"`

	// Warnings are what a person should know before using the rollout.
	Warnings []string `json:"warnings,omitempty"`
}

const mixed = "mixed"

// Pools divides the nodes into disjoint pools that cover them all, control plane first.
// The order of the nodes does not matter.
func Pools(nodes []*fleet.Node) []Pool {
	nodes = slices.SortedFunc(slices.Values(nodes), func(a, b *fleet.Node) int { return cmp.Compare(a.Name, b.Name) })
	pools := []Pool{}
	taken, after := names{}, ""
	for _, whole := range divide(nodes) {
		for _, g := range splitWindows(whole) {
			p := describe(g)
			p.Name, p.After = taken.claim(g.name, g.suffix), after
			// Pools of the control plane form a chain, so that no two of its nodes are down at once.
			if p.ControlPlane {
				after = p.Name
			}
			pools = append(pools, p)
		}
	}
	return pools
}

func describe(g group) Pool {
	p := Pool{Selector: g.selector(), Basis: g.basis, ControlPlane: g.controlPlane, Warnings: slices.Clone(g.warnings)}
	for _, n := range g.nodes {
		p.Nodes = append(p.Nodes, n.Name)
	}
	p.readOS(g.nodes)
	p.readVersion(g.nodes)
	p.readPlatform(g.nodes)
	p.readProvider(g.nodes)
	p.readRecipe(g.nodes)
	return p
}

// kubeletForm is stricter than the API, since steps hand the target to a package manager.
var kubeletForm = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$`)

func (p *Pool) readVersion(nodes []*fleet.Node) {
	standing := func(version string) fleet.Standing {
		s := fleet.CompareVersion(version, p.KubeletVersion)
		return s
	}
	for _, version := range distinct(nodes, func(n *fleet.Node) string { return n.Reports.KubeletVersion }) {
		if kubeletForm.MatchString(version) && (p.KubeletVersion == "" || standing(version) == fleet.Ahead) {
			p.KubeletVersion = version
		}
	}
	for _, n := range nodes {
		if standing(n.Reports.KubeletVersion) == fleet.Behind {
			p.Behind++
		}
	}
}

func (p *Pool) warnf(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

// distinct returns the sorted values that the nodes have, the empty one included.
func distinct(nodes []*fleet.Node, value func(*fleet.Node) string) []string {
	values := make([]string, len(nodes))
	for i, n := range nodes {
		values[i] = value(n)
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// common returns the value that all nodes share, or else otherwise.
func common(nodes []*fleet.Node, value func(*fleet.Node) string, otherwise string) string {
	if values := distinct(nodes, value); len(values) == 1 {
		return values[0]
	}
	return otherwise
}

// names holds the rollout names that are taken.
type names map[string]bool

const maxNameLength = 63

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// claim makes a valid and unused name of any text. The suffix survives shortening.
func (taken names) claim(text, suffix string) string {
	stem := cmp.Or(strings.Trim(notInName.ReplaceAllString(strings.ToLower(text), "-"), "-"), "pool")
	for i, end := 2, suffix; ; i++ {
		name := strings.TrimRight(stem[:min(len(stem), maxNameLength-len(end))], "-") + end
		if !taken[name] {
			taken[name] = true
			return name
		}
		end = fmt.Sprintf("%s-%d", suffix, i)
	}
}
