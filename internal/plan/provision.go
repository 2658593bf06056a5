package plan

import (
	"fmt"
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

// idleGrace is how long new machines are kept for a drain that has no way to start.
const idleGrace = time.Minute

// awaitsMachine reports whether the member's drain must wait for a swap that has not begun.
func (m *member) awaitsMachine() bool { return m.replaces && m.swap() == nil && m.pool.surge > 0 }

func (pl *pool) surgeUsed() int {
	used := pl.lingeringSurge
	for _, s := range pl.swaps {
		used += s.surge()
	}
	return used
}

// provision gives the pool's free surge to the best nodes of its queue.
func (p *pass) provision(pl *pool) {
	queue := slices.DeleteFunc(slices.Clone(pl.queue), func(m *member) bool { return !m.awaitsMachine() || m.standstill() != nil })
	if len(queue) == 0 {
		return
	}
	free := pl.surge - pl.surgeUsed()
	for _, s := range pl.swaps {
		if m := s.old; free > 0 && m != nil && !s.ended() && !s.draining() && !m.starting {
			// Their drains come first, so the next nodes should not need the same budgets.
			p.chargeBudgets(p.Survey(pl.Rollout, m.node.Node, p.Fleet.PodsOn(m.node.Name)))
		}
	}
	if free > 0 {
		p.order(queue)
	}
	for ; free > 0 && len(queue) > 0; free-- {
		queue = p.provisionBest(pl, queue)
	}
	for _, m := range queue {
		if h, wait := immovable(m, m.glance.Others); wait != nil {
			m.await(h, wait)
		} else {
			m.await(blocked, &api.Wait{Reason: api.ReasonNoSurge, Object: "noderollout " + pl.Name,
				Message: fmt.Sprintf("no surge is free in %s: maxSurge is %d of %d", pl.Name, pl.surge, pl.size)})
		}
	}
}

// provisionBest begins at most one swap and returns the members that have not been weighed since.
func (p *pass) provisionBest(pl *pool, queue []*member) []*member {
	p.reorder(queue)
	busy := pl.busy()
	crowded, _ := p.crowdTest(pl)
	for i, m := range queue {
		if wait := crowded(m); wait != nil {
			m.await(blocked, wait)
			continue
		}
		if m.rank == rankOwn && (busy || p.othersMove(m)) {
			m.await(moving, later(m))
			continue
		}
		if h, wait := p.againstMachine(m, len(queue)-i); wait != nil {
			m.await(h, wait)
			continue
		}
		way := api.WaySurge
		if p.shrinks(m) {
			way = api.WayShrink
		}
		m.await(moving, nil)
		p.chargeBudgets(p.tenantsOf(m))
		m.provisioning = true
		p.openSwap(m, way)
		return queue[i+1:]
	}
	return nil
}

// againstMachine says why a machine for the member would be of no use.
func (p *pass) againstMachine(m *member, candidates int) (hope, *api.Wait) {
	pl := m.pool
	if h, wait := p.aheadOfServer(m); wait != nil {
		return h, wait
	}
	if h, wait := p.controlPlaneBusy(m); wait != nil {
		return h, wait
	}
	reopened := m.node.reopened()
	out := count(pl.members, func(other *member) bool {
		n := other.node
		return n.down() && !n.underWay() && n.order == nil && n.swap == nil && (!reopened || !n.reopened())
	})
	out += count(pl.swaps, func(s *swap) bool { return s.ended() && s.vacant() })
	if (reopened || !m.node.down()) && out+1-min(pl.surge, pl.surgeUsed()+candidates) > pl.limit {
		return blocked, pl.noSlot()
	}
	return p.prospect(m)
}

// openSwap begins a member's replacement, once all is set for that.
func (p *pass) openSwap(m *member, way api.Way) {
	n, pl := m.node, m.pool
	if n.holdsLease {
		n.leaseFor = m
	}
	switch {
	case p.Pending.Engine.Explains:
	case !m.certain && !m.reading.Fresh(p.Clock.Now):
		p.readVersion(m, true)
	case p.cleared(pl) && p.guarded(pl) && p.takeLeases(m) && p.surveyed(pl):
		u := p.edit(m, m.attempt())
		u.Status.From, m.record = m.reading.Have, nil
		pl.history[n.UID] = append(slices.DeleteFunc(pl.history[n.UID], func(old *api.NodeUpgrade) bool { return old.Name == u.Name }), u)
		m.history, pl.eventful[n.UID] = pl.history[n.UID], true
		n.swap = p.swapLike(m, u, way)
		n.swap.old = m
		m.await(moving, n.swap.voice.wait)
	}
}

// swapLike makes a record that of a swap whose machines are modelled on the member's.
func (p *pass) swapLike(m *member, u *api.NodeUpgrade, way api.Way) *swap {
	n, pl := m.node.Node, m.pool
	r := &api.Replacement{
		Provider: pl.Replace.Provider, Way: way, Old: n.Machine(), KeepName: pl.Replace.KeepName,
		Heritage: pl.Heritage(n, lifecycle.Bare(n)), Baseline: p.Standard(n), Outdated: fleet.Text(m.detail, maxProviderText), Domain: pl.Domain(n),
	}
	if m.entry != nil {
		r.Old.Group, r.Old.Name, r.Old.Shape = m.entry.Group, m.entry.Name, m.entry.Shape
	}
	u.Status.Replacement, u.Status.Cause, u.Status.LastStep, u.Finalizers = r, nil, nil, append(u.Finalizers, api.Finalizer)
	s := newSwap(pl, u)
	s.await(moving, nil)
	if way == api.WaySurge || way == api.WayBorrow {
		p.addOrder(s)
	}
	return s
}

// screenSwap sorts out a member whose swap is open: it joins the queue once its new machines are usable.
func (p *pass) screenSwap(m *member) {
	s := m.swap()
	if !s.ready() || s.Removal != "" || !m.pool.tended() {
		m.await(s.voice.hope, s.voice.wait)
		return
	}
	if h, wait := p.rivalry(m); wait != nil {
		m.await(h, wait)
		return
	}
	if h, wait := p.awaitProvider(m); wait != nil {
		m.await(h, wait)
		return
	}
	if h, wait := p.blocker(m); wait != nil {
		m.await(h, wait)
		return
	}
	p.glance(m)
	if p.enlarge(m) {
		m.await(s.voice.hope, s.voice.wait)
		return
	}
	m.staged, m.rank = true, p.rankOf(m)
	m.pool.queue = append(m.pool.queue, m)
}

// giveUpIdle ends the swaps whose drains have had no way to start for a while, with nothing left that could open one.
func (p *pass) giveUpIdle(pl *pool) {
	busy := pl.busy()
	for _, s := range pl.swaps {
		m := s.old
		if m == nil || !pl.executes || s.ended() || s.Removal != "" {
			continue
		}
		if busy || !s.ready() || s.draining() || m.hope != blocked || m.wait.Reason == api.ReasonProviderError {
			s.Blocked = nil
			continue
		}
		switch wait := m.wait; {
		case !p.idled(s):
			m.hope = moving
		case (wait.Reason == api.ReasonNoRoom || wait.Reason == api.ReasonPodPinned) && len(s.orders) > 0:
			p.fail(s, api.ReasonWrongMachine, fmt.Sprintf("the pods do not fit with %s%s: %s", s.orders[0].name(), s.orders[0].zoneNote(), wait.Message))
		default:
			p.end(s, api.UpgradeCancelled, unused(wait))
		}
	}
}

// idled reports whether a swap that is blocked has been so for long enough.
func (p *pass) idled(s *swap) bool {
	if s.Blocked == nil {
		s.Blocked = new(lifecycle.Stamp(p.Clock.Now))
	}
	return p.Clock.Reached(s.Blocked.Add(min(idleGrace, s.pool.JoinTimeout)))
}

func unused(wait *api.Wait) *api.Wait {
	return &api.Wait{Reason: api.ReasonMachineUnused, Object: wait.Object, Message: "no drain could start: " + wait.Message, Remedy: wait.Remedy}
}

func (o *order) zoneNote() string {
	if zone := o.Machine.Zone; zone != o.swap.Old.Zone {
		return fmt.Sprintf(", which is in the zone %q and not in %q", zone, o.swap.Old.Zone)
	}
	return ""
}

// busy reports whether a drain, a restart, a machine, a successor or a hook of the pool is on its way.
func (pl *pool) busy() bool {
	for _, d := range pl.following {
		if d.hope == moving {
			return true
		}
	}
	return slices.ContainsFunc(pl.members, func(m *member) bool { return m.starting || (m.node.underWay() && m.hope == moving) }) ||
		slices.ContainsFunc(pl.swaps, func(s *swap) bool { return !s.ended() && s.voice.hope == moving && (!s.ready() || s.Removal != "") })
}

// yieldsSurge reports whether a node that has not had its turn waits for the surge that a late drain holds.
func (p *pass) yieldsSurge(pl *pool) bool {
	return pl.surgeUsed() >= pl.surge && slices.ContainsFunc(pl.queue, func(other *member) bool {
		if !other.awaitsMachine() || other.deferral.wait != nil || other.rank >= rankTimedOut {
			return false
		}
		_, wait := p.againstMachine(other, 1)
		return wait == nil
	})
}

// screenArrival sorts out a new node, which no rollout touches until its order is settled.
func (p *pass) screenArrival(m *member) {
	s := m.node.order.swap
	switch {
	case s.pool == m.pool && s.Way == api.WayBorrow && !s.ended():
		m.await(done, &api.Wait{Reason: api.ReasonBorrowed, Message: "the node is borrowed as room, and is given back at the end"})
	case s.pool != m.pool && m.standing != fleet.AtTarget:
		m.await(s.pool.holds())
	}
}

// holds is what another pool's member waits for while this pool has its node.
func (pl *pool) holds() (hope, *api.Wait) {
	wait := &api.Wait{Reason: api.ReasonOtherRollout, Object: "noderollout " + pl.Name, Message: "the rollout " + pl.Name + " has the node"}
	if pl.standstill() != nil {
		return blocked, wait
	}
	return moving, wait
}
