package lifecycle

import (
	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// Glance is a survey that only counts the plain tenants: those that are ready, and simply evicted.
type Glance struct {
	// Plain is their number, and Shares says how many of them each budget has.
	Plain  int
	Shares []fleet.Share
	// Others are the rest.
	Others []Tenant
}

// Size is the number of all tenants.
func (g Glance) Size() int { return g.Plain + len(g.Others) }

// Glance is Survey for a node whose turn has not come, as most have not.
func (w *World) Glance(r *fleet.Rollout, n *fleet.Node) Glance {
	load, host := w.Fleet.LoadOf(n.Name), w.Pending.Engine.Host
	switch {
	case host.Is(n) || len(w.Ledger.tried[n.UID]) > 0 || w.emptied(n) || (load.Scratch > 0 && r.Drain.OnEmptyDir == api.RiskWait):
		return Glance{Others: w.Survey(r, n, w.Fleet.PodsOn(n.Name))}
	case r.Drain.Mode == api.DrainNone:
		return Glance{Others: w.Survey(r, n, load.Others)}
	}
	return Glance{Plain: load.Plain, Shares: load.Shares, Others: w.Survey(r, n, load.Others)}
}

// emptied reports whether a pod on the node goes with its namespace.
func (w *World) emptied(n *fleet.Node) bool {
	if w.emptying == nil {
		w.emptying = map[string]bool{}
		for name, namespace := range w.Fleet.Namespaces {
			if !namespace.Terminating {
				continue
			}
			for _, p := range w.Fleet.PodsIn(name) {
				w.emptying[p.Node] = true
			}
		}
	}
	return w.emptying[n.Name]
}
