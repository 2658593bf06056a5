package lifecycle

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// holdsUp reports whether a node waits for a pod even though none is evicted.
func holdsUp(t Tenant) bool {
	return t.Fate == fleet.Leaving || t.Fate == fleet.Completes || (t.Fate == fleet.Protected && t.Wait.Reason == api.ReasonPodProtected)
}

// stays reports whether a pod is a workload's, and is down for as long as its node is. A stand-in is not: its node waits for it.
func stays(p *fleet.Pod) bool { return p.Serving() && !p.Mirror && !p.Daemon() && p.StandsIn() == "" }

// Stayers are the ready pods that go through a restart without a drain. One with several budgets is there for each.
func (w *World) Stayers(n *fleet.Node) (stayers []Tenant) {
	for _, p := range w.Fleet.PodsOn(n.Name) {
		if !stays(p) {
			continue
		}
		budgets := w.Fleet.BudgetsOf(p)
		if len(budgets) == 0 {
			budgets = []*fleet.Budget{nil}
		}
		for _, b := range budgets {
			stayers = append(stayers, Tenant{Pod: p, Fate: fleet.Evictable, Budget: b, Bound: true})
		}
	}
	return stayers
}

// Stay charges the pods on a node that is about to restart with them.
func (l *Ledger) Stay(n *fleet.Node) {
	for _, p := range l.fleet.PodsOn(n.Name) {
		if stays(p) {
			l.down[p.UID] = true
			delete(l.suspect, p.UID)
		}
	}
}

// ServingYet is Serving, and also holds of a pod whose node has yet to restart with it. That node may be waiting for the pod's stand-in to go.
func (l *Ledger) ServingYet(p *fleet.Pod) bool {
	if n := l.fleet.Node(p.Node); n != nil && n.Claim != nil && n.Claim.PodsStay && n.Claim.Phase == api.UpgradeDraining {
		return l.kept(p)
	}
	return l.Serving(p)
}

// ForKept returns the world by which a node that is kept after a failure is restarted, to be read only. There the ready pods
// of all such nodes count, or two of them would wait for each other.
func (w *World) ForKept() *World {
	world, ledger := *w, *w.Ledger
	world.Ledger, ledger.down = &ledger, maps.Clone(ledger.down)
	maps.DeleteFunc(ledger.down, func(pod types.UID, _ bool) bool { return ledger.suspect[pod] })
	return &world
}

// chargeStaying charges a node's pods from its claim until they are ready in containers that started after the restart.
func (l *Ledger) chargeStaying(n *fleet.Node) {
	switch c := n.Claim; {
	case c == nil || !c.PodsStay:
	case c.Phase == api.UpgradeDraining || c.Phase == api.UpgradeRestarting || c.Phase == api.UpgradeVerifying:
		l.Stay(n)
	case c.Quarantined && c.Phase.Ended():
		l.Stay(n)
		for _, p := range l.fleet.PodsOn(n.Name) {
			l.suspect[p.UID] = n.Ready && (n.BootID == c.BootID || !unrenewed(p, c.Baseline))
		}
	case c.Applies > 0 && n.BootID != c.BootID:
		for _, p := range l.fleet.PodsOn(n.Name) {
			if unrenewed(p, c.Baseline) {
				l.down[p.UID] = true
			}
		}
	}
}

// Spare is how many more pods a budget has than it needs. Unlike its status, this leaves out those that only read Ready.
func (l *Ledger) Spare(b *fleet.Budget) int {
	spare := -b.Desired
	for _, p := range l.fleet.PodsUnder(b) {
		if l.Serving(p) {
			spare++
		}
	}
	return spare
}

// unrenewed reports whether a pod reads Ready in the containers that it had before the restart.
func unrenewed(p *fleet.Pod, baseline api.Baseline) bool {
	return p.Ready && p.Containers != "" && slices.ContainsFunc(baseline.Staying, func(s api.Staying) bool { return s.UID == p.UID && s.Containers == p.Containers })
}

// stillDown returns a pod that has stayed through the restart and is not ready yet.
func (a *attempt) stillDown() *fleet.Pod {
	for _, p := range a.Fleet.PodsOn(a.Node.Name) {
		stayed := slices.ContainsFunc(a.Claim.Baseline.Staying, func(s api.Staying) bool { return s.UID == p.UID && !s.Unready })
		if a.Claim.PodsStay && stayed && !p.Ready && !p.Terminating() && !p.Finished() {
			return p
		}
	}
	return nil
}

// overdrawn says which budget has lost a pod elsewhere since the node was claimed, so that the node's own cannot go down.
func (a *attempt) overdrawn() *api.Wait {
	if !a.Claim.PodsStay || (a.Claim.Quarantined && !a.Node.Ready) || (a.Rollout.Drain.OnTimeout == api.TimeoutForce && a.Late(a.Rollout, &a.Claim)) {
		return nil
	}
	ledger := a.Ledger
	if a.Claim.Quarantined {
		ledger = a.ForKept().Ledger
	}
	for _, t := range a.Stayers(a.Node) {
		if t.Budget != nil && ledger.Spare(t.Budget) < 0 {
			return a.BudgetWait(t)
		}
	}
	return nil
}

// noteStatics makes the control plane's pods part of what must work after the restart.
func (a *attempt) noteStatics() {
	b := &a.Claim.Baseline
	b.Statics = nil
	for _, p := range a.Fleet.Components(a.Node) {
		if p.Serving() {
			b.Statics = append(b.Statics, staticName(p))
		}
	}
}

func (a *attempt) noteStaying() {
	b := &a.Claim.Baseline
	b.Staying = nil
	for _, p := range a.Fleet.PodsOn(a.Node.Name) {
		counts := p.Component.Name != "" || (a.Claim.PodsStay && !p.Mirror && !p.Daemon())
		if counts && !p.Terminating() && !p.Finished() && (p.Ready || p.Containers != "") {
			b.Staying = append(b.Staying, api.Staying{UID: p.UID, Containers: p.Containers, Unready: !p.Ready})
		}
	}
}
