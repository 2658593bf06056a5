package view

import (
	"cmp"
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// Board is rollouts as they stand now, for the live view.
type Board struct {
	Panels []Panel
	// Notice says why the panels may be out of date, or why nothing moves.
	Notice string
}

// Panel is one rollout. It adds what a status has only a sample of.
type Panel struct {
	Rollout
	// Busy is every node under way, the longest in its phase first.
	Busy []Busy `json:"busy"`
	// Staging counts the nodes that prepare while they serve.
	Staging int `json:"staging"`
	// Causes is what nodes wait for. A wait of one busy node is left to that node's row.
	Causes []api.WaitGroup `json:"causes"`
}

// Busy is a node under way.
type Busy struct {
	Node  string           `json:"node"`
	Phase api.UpgradePhase `json:"phase"`
	Since time.Time        `json:"since"`
	Wait  *api.Wait        `json:"wait,omitempty"`
}

// NewPanel describes a rollout of the fleet.
func NewPanel(f *fleet.Fleet, r *fleet.Rollout) Panel {
	p := Panel{Rollout: NewRollout(r)}
	for _, u := range f.Upgrades {
		switch phase := u.Status.Phase; {
		case u.Spec.RolloutUID != r.UID || phase.Ended() || phase == "" || phase == api.UpgradePending || phase == api.UpgradeStaged:
		case phase == api.UpgradeStaging:
			p.Staging++
		case u.Spec.NodeUID != "":
			p.Busy = append(p.Busy, Busy{Node: u.Spec.Node, Phase: phase, Since: phaseBegan(u), Wait: u.Status.Cause})
		}
	}
	slices.SortFunc(p.Busy, func(a, b Busy) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Node, b.Node)) })
	p.Causes = causes(r.Status.Waits, p.Busy)
	return p
}

func phaseBegan(u *api.NodeUpgrade) time.Time {
	for _, t := range u.Status.Timeline {
		if t.Phase == u.Status.Phase {
			return t.At.Time
		}
	}
	return u.CreationTimestamp.Time
}

// causes joins waits that differ only in their figures, and puts those that hold up several busy nodes first.
func causes(waits []api.WaitGroup, busy []Busy) []api.WaitGroup {
	var shared, others []api.WaitGroup
	underWay := map[string]bool{}
	for _, b := range busy {
		if underWay[b.Node] = true; b.Wait != nil && b.Wait.Object != "" {
			shared = join(shared, api.WaitGroup{Wait: *b.Wait, Count: 1, Nodes: []string{b.Node}})
		}
	}
	shared = slices.DeleteFunc(shared, func(g api.WaitGroup) bool { return g.Count == 1 })
	slices.SortStableFunc(shared, func(a, b api.WaitGroup) int { return cmp.Compare(b.Count, a.Count) })
	for _, g := range waits {
		if len(g.Nodes) == 0 || slices.ContainsFunc(g.Nodes, func(name string) bool { return !underWay[name] }) {
			others = join(others, g)
		}
	}
	// What a person can help comes before what only takes time.
	needsPerson := func(g api.WaitGroup) int {
		if g.Remedy != "" && g.Reason != api.ReasonNoSlot {
			return 0
		}
		return 1
	}
	all := slices.Concat(shared, others)
	slices.SortStableFunc(all, func(a, b api.WaitGroup) int { return cmp.Compare(needsPerson(a), needsPerson(b)) })
	return all
}

func join(groups []api.WaitGroup, g api.WaitGroup) []api.WaitGroup {
	i := slices.IndexFunc(groups, func(other api.WaitGroup) bool {
		// Without an object, as for a hold or a failed step, only the message tells two causes apart.
		return other.Reason == g.Reason && other.Object == g.Object && (g.Object != "" || other.Message == g.Message)
	})
	if i < 0 {
		g.Nodes = slices.Clone(g.Nodes)
		return append(groups, g)
	}
	groups[i].Count += g.Count
	groups[i].Nodes = append(groups[i].Nodes, g.Nodes...)
	return groups
}
