package plan

import (
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

// Appraisal is what a rollout has ahead of it, as Decide would see it if each node's turn had come.
// It is good until the fleet changes.
type Appraisal struct {
	*lifecycle.World
	Rollout *fleet.Rollout
	// Size is the pool's, and Limit and Surge are maxUnavailable and maxSurge as numbers.
	Size, Limit, Surge int
	// Due are the nodes that it has yet to drain, or is draining. One of unknown version is among them.
	Due []*Candidate
	// Excluded are the outdated nodes that it leaves as they are, each with the cause.
	Excluded []Exclusion

	pass *pass
	pool *pool
}

// Exclusion is why an outdated node is left as it is.
type Exclusion struct {
	Node *fleet.Node
	*api.Wait
}

// Candidate is a node that a rollout will drain.
type Candidate struct {
	*fleet.Node
	// Replaces means that it gets a new machine, and Downgrade says how it is newer than the target, if it is.
	Replaces  bool
	Downgrade string
	// Tenants are the pods that must leave it.
	Tenants []lifecycle.Tenant

	pass   *pass
	member *member
	placed []lifecycle.Tenant
}

// Appraise looks at one of the fleet's rollouts. It changes neither the fleet nor pending.
func Appraise(f *fleet.Fleet, pending *fleet.Pending, rollout string, now time.Time) *Appraisal {
	p := newPass(f, pending, now)
	pl := p.poolNamed(rollout)
	p.readVersions(pl)
	a := &Appraisal{World: p.World, Rollout: pl.Rollout, Size: pl.size, Limit: pl.limit, Surge: pl.surge, pass: p, pool: pl}
	for _, m := range pl.members {
		n, c := m.node, m.claim()
		drained := c != nil && c.Phase != api.UpgradeDraining && !c.Phase.Ended()
		if !m.selected || n.order != nil || drained || m.standing == fleet.AtTarget || (m.standing == fleet.Unread && m.stored() == pl.Want && !pl.Recurs() && !pl.inspects()) {
			continue
		}
		if wait := m.exclusion(); wait != nil {
			a.Excluded = append(a.Excluded, Exclusion{n.Node, wait})
			continue
		}
		m.tenants = p.Survey(pl.Rollout, n.Node, f.PodsOn(n.Name))
		candidate := &Candidate{Node: n.Node, Replaces: m.replaces, Tenants: m.tenants, pass: p, member: m}
		if m.standing == fleet.Ahead {
			candidate.Downgrade = m.detail
		}
		a.Due = append(a.Due, candidate)
	}
	return a
}

func (m *member) exclusion() *api.Wait {
	if wait := m.offLimits(); wait != nil {
		return wait
	}
	return m.newer()
}

// Obstacles says what keeps every node of the pool from starting, and will not pass by itself.
func (a *Appraisal) Obstacles() []*api.Wait {
	p, pl := a.pass, a.pool
	var waits []*api.Wait
	if len(pl.members) == 0 && len(pl.swaps) == 0 && !pl.upgradedAny() {
		waits = append(waits, pl.noNodes())
	}
	if len(a.Due) == 0 {
		return waits
	}
	if _, wait := p.awaitPredecessors(pl); wait != nil && wait.Reason != api.ReasonAfter {
		waits = append(waits, wait)
	}
	if p.readCalendar(pl); pl.calendar.hope() == blocked {
		waits = append(waits, pl.calendar.early)
	}
	return waits
}

// Crowded says why no node that is in service has a slot, if nodes that the rollout is not working on use them all.
func (a *Appraisal) Crowded() *api.Wait {
	pl := a.pool
	out := count(pl.members, func(m *member) bool { return m.node.outOfService() != "" && m.node.order == nil && m.node.swap == nil })
	if out == 0 || out < pl.limit+pl.surge {
		return nil
	}
	return pl.noSlot()
}

// Obstacles says what the node itself has against its upgrade, its pods aside.
func (c *Candidate) Obstacles() []*api.Wait {
	p, m := c.pass, c.member
	waits := []*api.Wait{m.rival(), p.remediationRisk(m)}
	if c.Replaces {
		waits[1] = p.irreplaceable(m)
	}
	if drain := m.pool.Drain; drain.Mode == api.DrainNone && drain.OnTimeout != api.TimeoutForce {
		for _, d := range demandsOf(p.Stayers(c.Node)) {
			if d.pods > d.budget.Capacity() {
				waits = append(waits, tooManyStay(d))
			}
		}
	}
	return slices.DeleteFunc(waits, func(w *api.Wait) bool { return w == nil || w.Reason == api.ReasonOtherRollout })
}

// Risk is a warning about the node that stops nothing.
func (c *Candidate) Risk() *api.Wait { return c.pass.remediationWarning(c.member) }

// Surges reports whether the node's pods get a new machine to go to.
func (c *Candidate) Surges() bool {
	pl := c.member.pool
	return pl.surge > 0 && (c.Replaces || pl.borrows())
}

// Placed returns the tenants with what follows from the room that there is, if this node alone is drained.
func (c *Candidate) Placed() []lifecycle.Tenant {
	if c.placed != nil || len(c.Tenants) == 0 {
		return c.placed
	}
	p, m := c.pass, c.member
	c.placed = p.try(p.room(), m)
	waits := slices.ContainsFunc(c.placed, func(t lifecycle.Tenant) bool { return t.Outlasts })
	if _, wait := immovable(m, c.placed); (wait != nil || waits) && c.Surges() {
		c.placed = p.try(p.roomWith(nil, m.endlessLike()), m)
	}
	return c.placed
}

// VersionSteps returns the version step for each node of the rollouts that the engine executes, where their targets need one.
func VersionSteps(f *fleet.Fleet, pending *fleet.Pending, now time.Time) []Step {
	p := newPass(f, pending, now)
	for _, pl := range p.pools {
		for _, m := range pl.members {
			if pl.executes && m.selected && fleet.NeedsStep(pl.Want) && pl.CanRead() {
				m.reading = p.Read(pl.Rollout, m.node.Node)
				p.readVersion(m, false)
			}
		}
	}
	return p.out.Steps
}
