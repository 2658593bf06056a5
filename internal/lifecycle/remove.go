package lifecycle

import (
	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// BeginRemoval returns the claim with which a node is drained for good. Its attempt may have had other drains.
func (w *World) BeginRemoval(r *fleet.Rollout, n *fleet.Node, u *api.NodeUpgrade, purpose api.Purpose, tenants []Tenant) api.Claim {
	c := w.Begin(r, n, u.Spec, n.Facts(), nil)
	c.Moves, c.ToMove = u.Status.PodMoves, u.Status.PodMoves+evictable(tenants)
	c.Purpose, c.Baseline.Moved = purpose, w.moved(tenants)
	return c
}

// stayEmpty keeps a drained node empty. Its attempt's Replacement sees to the machine.
func (a *attempt) stayEmpty() {
	switch {
	case a.Stop != nil:
		a.end(api.UpgradeCancelled, a.Stop)
	case occupied(a.Tenants) || !a.Node.Unschedulable:
		a.enter(api.UpgradeDraining)
	default:
		a.wait(api.ReasonRemoving, "the machine is being removed", "")
	}
}

// occupied reports whether a node that was found drained has a pod again. Those that
// have finished were weighed then.
func occupied(tenants []Tenant) bool {
	for _, t := range tenants {
		if !t.Pod.Finished() && !t.Own {
			return true
		}
	}
	return false
}
