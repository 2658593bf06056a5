package plan

import (
	"slices"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// guarded reports whether the pool's finalizer can be relied on.
func (p *pass) guarded(pl *pool) bool {
	return pl.Guarded() && !p.Pending.InDoubt(fleet.Named(fleet.RolloutKind, pl.Name), p.Clock)
}

// guardPools keeps the finalizer on a rollout for exactly as long as deleting
// it would leave something behind, so that an idle one can be deleted with no engine.
func (p *pass) guardPools() {
	for _, pl := range p.pools {
		want := p.needsGuard(pl)
		if pl.gone || want == pl.Guarded() || (want && (!pl.executes || pl.Deleting())) {
			continue
		}
		if p.mayWriteFor(fleet.Named(fleet.RolloutKind, pl.Name), pl) {
			finalizers := slices.DeleteFunc(slices.Clone(pl.Finalizers), func(f string) bool { return f == api.Finalizer })
			if want {
				finalizers = append(finalizers, api.Finalizer)
			}
			p.out.Rollouts = append(p.out.Rollouts, RolloutWrite{Rollout: pl.Rollout, Finalizers: finalizers})
		}
	}
}

// noteLeftovers is for an engine that leaves: the Leases and stand-ins that it does not see to must keep their rollout's finalizer.
func (p *pass) noteLeftovers() {
	for _, l := range p.Fleet.Leases {
		if pl := p.poolNamed(l.HeldFor()); pl != nil {
			pl.leftovers = true
		}
	}
	p.noteStandIns()
}

func (p *pass) needsGuard(pl *pool) bool {
	arrived := func(n *node) bool { return n.Arrival != nil && n.Arrival.Rollout == pl.Name }
	starts := slices.ContainsFunc(pl.queue, func(m *member) bool { return m.starting || m.provisioning })
	if (pl.standstill() == nil && pl.working()) || starts || pl.leftovers || len(pl.swaps)+pl.open > 0 || slices.ContainsFunc(p.nodes, arrived) {
		return true
	}
	for u := range pl.eventfulLasts {
		if p.passLingers(pl, u) {
			return true
		}
	}
	if pl.Deleting() {
		return slices.ContainsFunc(p.nodes, func(n *node) bool {
			_, labelled := n.Labels[pl.RevisionLabel()]
			_, stated := n.Labels[api.LabelState]
			machine, _ := p.Fleet.MachineOf(n.Node)
			unclaimed := len(n.members) == 0 && (stated || machine.Ours || n.HasTaint(api.TaintOutdated))
			return labelled || unclaimed || (n.owner != nil && n.owner.pool == pl)
		})
	}
	return slices.ContainsFunc(pl.members, func(m *member) bool {
		return m.node.owner == m || (pl.Guarded() && (m.unsettled || (m.node.HasTaint(api.TaintOutdated) && !m.node.tainted)))
	})
}
