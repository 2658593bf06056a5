package plan

import (
	"slices"
	"sync"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

// readingGrace is how long the queue waits for a node's first version, to put the node in its place.
const readingGrace = 10 * time.Second

// start gives the pool's free slots to the best nodes of its queue.
func (p *pass) start(pl *pool) {
	loanHope, loanWait := p.borrow(pl)
	queue := slices.DeleteFunc(slices.Clone(pl.queue), func(m *member) bool {
		h, wait := loanHope, loanWait
		if still := m.standstill(); still != nil {
			h, wait = shelved, still
		}
		// A node whose replacement has begun is under way, and a pause lets it finish.
		held := wait != nil && (m.swap() == nil || pl.stop() != nil)
		if held && !m.staging {
			m.await(h, wait)
		}
		return held || m.awaitsMachine()
	})
	var ready []*member
	// coming is the best rank among the nodes that will be able to start later,
	// and kept the number of slots that are kept for empty ones among them.
	coming, kept := rankOwn, 0
	for _, m := range queue {
		writable, refusal := true, (*api.Wait)(nil)
		if m.node.refusals > 0 {
			writable, refusal = p.writable(fleet.Named(fleet.NodeKind, m.node.Name))
		}
		switch h, wait := immovable(m, m.glance.Others); {
		case !writable && m.node.refusals >= patience:
			// Between its tries, a node that cannot be cordoned leaves the slot to others.
			m.await(blocked, refusal)
		case m.node.claim != nil && m.claim() == nil:
			m.await(moving, m.rival())
		case !m.staged:
			coming = min(coming, m.rank)
			if m.rank == rankEmpty && !m.node.down() {
				kept++
			}
		case wait != nil:
			m.await(h, wait)
		default:
			ready = append(ready, m)
		}
	}
	if kept > 0 && !pl.haven {
		// With no upgraded node to steer them to, a drain's pods would fill the empty ones.
		kept = pl.limit
	}
	l := &line{ready: ready, coming: coming, kept: kept, steered: sync.OnceValue(func() bool { return p.steered(pl) }), surveyed: sync.OnceValue(func() bool { return p.surveyed(pl) })}
	p.weedOut(pl, l)
	for p.order(l.ready); len(l.ready) > 0; p.reorder(l.ready) {
		if p.startBest(pl, l); l.headroom <= 0 {
			p.weedOut(pl, l)
		}
	}
}

// line is the part of a pool's queue that could start now.
type line struct {
	ready  []*member
	coming rank
	kept   int
	// headroom is how many nodes can start before weedOut may find another that cannot.
	headroom int
	busy     bool
	// No start changes these. staging is filled on demand.
	steered, surveyed func() bool
	staging           []staging
}

// weedOut takes out the members that have no slot or no turn.
func (p *pass) weedOut(pl *pool, l *line) {
	if len(l.ready) == 0 {
		return
	}
	free := newSlots(nil)
	crowded, turns := p.crowdTest(pl)
	l.ready = slices.DeleteFunc(l.ready, func(m *member) bool {
		wait := free.full(m, 0)
		if wait == nil {
			wait = crowded(m)
		}
		if wait == nil && m.rank != rankEmpty && l.kept > 0 && free.full(m, l.kept) != nil {
			wait = &api.Wait{Reason: api.ReasonGoesLater, Message: "an empty node goes first, and is being staged"}
		}
		if wait != nil {
			m.await(blocked, wait)
		}
		return wait != nil
	})
	l.headroom = min(turns, free.least()-l.kept)
}

// startBest starts at most one node, and leaves those in the line that have not been weighed since.
func (p *pass) startBest(pl *pool, l *line) {
	l.busy = l.busy || pl.busy() || slices.ContainsFunc(pl.members, func(m *member) bool { return m.node.underWay() && m.hope != overdue })
	for i, m := range l.ready {
		if m.swap() == nil && m.rank == rankOwn && (l.busy || p.othersMove(m)) {
			m.await(moving, later(m))
			continue
		}
		if m.swap() == nil && m.rank > rankOrdinary && l.coming < m.rank {
			m.await(blocked, later(m))
			continue
		}
		if p.betterSoon(m, l) {
			m.await(moving, &api.Wait{Reason: api.ReasonGoesLater, Message: "its drain would wait for a budget or move a slow pod twice, and a better node is nearly staged"})
			continue
		}
		if h, wait := p.againstDrain(m); wait != nil {
			m.await(h, wait)
			continue
		}
		tenants, _, h, wait := p.admit(m)
		if wait != nil {
			m.await(h, wait)
			if l.busy || h == moving {
				l.coming = min(l.coming, m.rank)
			}
			continue
		}
		p.begin(m, tenants, l)
		l.ready, l.headroom = l.ready[i+1:], l.headroom-1
		return
	}
	l.ready = nil
}

// betterSoon reports whether a node that is being staged would cost less time than the member, although it
// starts later. Its staging is taken to last about as long as the member's own did.
func (p *pass) betterSoon(m *member, l *line) bool {
	u := m.latest()
	if u == nil || !entered(u, api.UpgradeStaged) || !m.ordinary() || len(p.staging) == 0 {
		return false
	}
	delay, takes := p.forecast(m).loss(), fleet.EnteredAt(u, api.UpgradeStaged).Sub(fleet.EnteredAt(u, api.UpgradeStaging))
	if delay > 0 && l.staging == nil {
		l.staging = []staging{}
		for _, other := range m.pool.queue {
			if other.staging {
				l.staging = append(l.staging, staging{other, p.Pending.Runs[other.key(api.StepStage)].Started})
			}
		}
	}
	return delay > 0 && slices.ContainsFunc(l.staging, func(other staging) bool {
		due := other.since.Add(takes + takes/4)
		if other.rank > m.rank || p.Clock.Reached(due) {
			return false
		}
		wait := due.Sub(p.Clock.Now)
		return wait < delay && wait+p.forecast(other.member).loss() < delay
	})
}

// staging is a member whose stage step runs.
type staging struct {
	*member
	since time.Time
}

// againstDrain says why a member that has a slot must not be drained, its pods aside.
func (p *pass) againstDrain(m *member) (hope, *api.Wait) {
	if h, wait := p.aheadOfServer(m); wait != nil {
		return h, wait
	}
	if h, wait := p.controlPlaneBusy(m); wait != nil || !m.replaces || m.pool.surge > 0 {
		return h, wait
	}
	return p.prospect(m)
}

// othersMove reports whether another pool has work that would stop with the engine's own node.
func (p *pass) othersMove(own *member) bool {
	return slices.ContainsFunc(p.pools, func(pl *pool) bool {
		return pl != own.pool && slices.ContainsFunc(pl.members, func(m *member) bool { return m.node != own.node && m.hope == moving })
	})
}

// startAll serves the pools that hold the engine's own node last, so that it can wait for all others.
func (p *pass) startAll() {
	hosts := func(pl *pool) bool {
		return slices.ContainsFunc(pl.queue, func(m *member) bool { return m.rank == rankOwn })
	}
	pools := slices.Clone(p.pools)
	slices.SortStableFunc(pools, func(a, b *pool) int { return compareBool(hosts(a), hosts(b)) })
	for _, pl := range pools {
		p.start(pl)
	}
}

// awaitOtherPools keeps a pool from reading as blocked while another pool's
// nodes may be using the slots, budgets or room that it needs.
func (p *pass) awaitOtherPools() {
	contended := []api.Reason{
		api.ReasonNoSlot, api.ReasonNoRoom, api.ReasonBudgetReserved, api.ReasonBudgetExhausted,
		api.ReasonLastReplica, api.ReasonControlPlane, api.ReasonMaxConcurrent,
	}
	active := slices.DeleteFunc(slices.Clone(p.pools), func(pl *pool) bool {
		return !pl.busy() && !slices.ContainsFunc(pl.members, func(m *member) bool { return m.hope == moving && m.claim() != nil })
	})
	for _, pl := range p.pools {
		if len(active) == 0 || slices.Contains(active, pl) {
			continue
		}
		for _, m := range pl.queue {
			if m.hope == blocked && slices.Contains(contended, m.wait.Reason) {
				m.hope = moving
			}
		}
	}
}

func later(m *member) *api.Wait {
	if m.rank == rankOwn {
		return &api.Wait{Reason: api.ReasonGoesLater, Message: "Refit runs on this node, so it goes last"}
	}
	return &api.Wait{Reason: api.ReasonGoesLater, Message: "the node's drain may take long, so it goes after the others"}
}

// begin gives a member a slot, and claims its node once all is set for that.
func (p *pass) begin(m *member, tenants []lifecycle.Tenant, l *line) {
	n, pl := m.node, m.pool
	for _, other := range n.members {
		other.starting = true
	}
	p.charge(m, tenants)
	m.await(moving, nil)
	if n.holdsLease {
		n.leaseFor = m
	}
	switch s := m.swap(); {
	case p.Pending.Engine.Explains:
	case s != nil:
		if p.cleared(pl) && !n.busy && p.isStored(s) && l.steered() {
			n.wear(p.BeginRemoval(pl.Rollout, n.Node, s.record, api.PurposeRemove, tenants))
		}
	case m.replaces && p.shrinks(m):
		p.openSwap(m, api.WayShrink)
	case m.replaces:
		p.openSwap(m, api.WayDeleteFirst)
	case !m.reading.Fresh(p.Clock.Now):
		p.readVersion(m, true)
	case p.cleared(pl) && p.guarded(pl) && p.takeLeases(m) && !n.busy && l.steered() && l.surveyed():
		claim := p.Begin(pl.Rollout, n.Node, m.attempt(), m.reading.Have, tenants)
		claim.Reopened = claim.Quarantined && n.Ready && !n.Unschedulable
		n.wear(claim)
	}
}

// charge counts a drain that starts in this decision among those under way.
func (p *pass) charge(m *member, tenants []lifecycle.Tenant) {
	if p.chargeBudgets(tenants); m.pool.Drain.Mode == api.DrainNone {
		p.Ledger.Stay(m.node.Node)
	}
	m.tenants, p.draining, p.drained[m.node.Name] = tenants, append(p.draining, m), true
}

func (p *pass) chargeBudgets(tenants []lifecycle.Tenant) {
	p.charges++
	for _, t := range tenants {
		if t.Budget != nil {
			o := p.outlookOf(t.Budget)
			o.charge(t)
			o.outdated--
		}
	}
}

// surveyed reports whether every node that may belong in the queue has had the time to join it.
func (p *pass) surveyed(pl *pool) bool {
	return !slices.ContainsFunc(pl.members, func(m *member) bool {
		if !m.unread() || m.node.Claim != nil || m.node.order != nil {
			return false
		}
		run := p.Pending.Runs[m.key(api.StepVersion)]
		return run.Tag == "" && (run.Running == "" || !p.Clock.Reached(run.Started.Add(readingGrace)))
	})
}
