package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

// rank is a node's class in the queue. From rankUncertain on, a node could
// hold a slot for long, so it starts only when no better one is coming.
type rank int

const (
	// rankEmpty nodes go before pods land on them.
	rankEmpty rank = iota
	rankOrdinary
	// rankUncertain nodes depend on an operator, a job's end or a sick pod.
	rankUncertain
	// rankHopeless nodes have a pod that nothing is known to ever release.
	rankHopeless
	// rankTimedOut nodes have had a turn and ran out of time.
	rankTimedOut
	// rankOwn is the node that the engine runs on.
	rankOwn
)

func (p *pass) rankOf(m *member) rank {
	switch {
	case p.Pending.Engine.Host.Is(m.node.Node):
		return rankOwn
	case p.timedOut(m) && (m.glance.Size() > 0 || strings.HasPrefix(m.latest().Status.Cause.Object, "persistentvolume ")):
		// An empty one that has waited for a volume would take back the slot that it has given up.
		return rankTimedOut
	case m.glance.Size() == 0:
		return rankEmpty
	}
	r, tenants := rankOrdinary, m.glance.Others
	for _, share := range m.glance.Shares {
		// Only a budget that is shut makes a plain pod worth a look.
		if share.Plain > 0 && p.gauge(share.Cover).shut {
			tenants = p.tenantsOf(m)
		}
	}
	for _, t := range tenants {
		if !p.GetsStandIn(m.pool.Rollout, t) {
			r = max(r, p.tenantRank(t))
		}
	}
	return r
}

// timedOut reports whether the member's last drain ran out of time, unless that was for a budget that has opened since.
func (p *pass) timedOut(m *member) bool {
	u := m.latest()
	if u == nil || u.Status.Phase != api.UpgradeCancelled || u.Status.Cause == nil || u.Status.Cause.Reason != api.ReasonDrainTimeout {
		return false
	}
	return !slices.ContainsFunc(p.tenantsOf(m), func(t lifecycle.Tenant) bool {
		return t.Budget != nil && t.Budget.Ref() == u.Status.Cause.Object && p.Ledger.Allowance(t.Budget) > 0
	})
}

func (p *pass) tenantRank(t lifecycle.Tenant) rank {
	switch {
	case t.Fate == fleet.Blocked || t.Fate == fleet.Protected:
		return rankHopeless
	case t.Fate == fleet.Completes:
		return rankUncertain
	case t.Fate == fleet.Leaving && t.Pod.Terminating() && p.Clock.Reached(t.Pod.Deadline.Add(time.Minute)):
		return rankUncertain
	case t.Fate != fleet.Evictable || t.Exempt():
		return rankOrdinary
	case t.Budget.Capacity() == 0 && p.Manager(t) == "":
		return rankHopeless
	case p.gauge(p.Fleet.CoverOf(t.Budget)).shut:
		return rankUncertain
	}
	return rankOrdinary
}

// chainWeight is how many seconds of a long chain are worth one second of waiting in a slot.
const chainWeight = 8

// priority is where a member belongs in the queue.
type priority struct {
	*member
	// chosen, leased, ordinary and available are the member's, as order reads them.
	chosen, leased, ordinary, available bool
	cost                                time.Duration
	tenants                             int
	// place is where it was, which settles ties, and charges are the pass's at that time.
	place, charges int
}

func (p *pass) priorityOf(m *member, place int) priority {
	f := p.forecast(m)
	// One that has given up its slot must not take it back by its request, or by the Lease that is left of its turn.
	yielded := m.rank == rankTimedOut
	return priority{m, m.swap() != nil, m.node.holdsLease && !yielded, m.ordinary() || yielded, m.node.Available() || m.node.reopened(), f.loss() - f.chain/chainWeight, m.glance.Size(), place, p.charges}
}

func comparePriorities(a, b *priority) int {
	switch {
	// One whose replacement has begun, or whose Lease is taken, has been chosen already.
	case a.chosen != b.chosen:
		return compareBool(b.chosen, a.chosen)
	case a.leased != b.leased:
		return compareBool(b.leased, a.leased)
	case a.ordinary != b.ordinary:
		return compareBool(a.ordinary, b.ordinary)
	case compareLeaders(a.member, b.member) != 0:
		return compareLeaders(a.member, b.member)
	}
	return cmp.Or(
		cmp.Compare(a.rank, b.rank),
		// One that is out of service already uses a slot, and frees it when it is done.
		compareBool(a.available, b.available),
		cmp.Compare(a.cost, b.cost),
		// Pods of the first nodes can only go to outdated ones, so these should be few.
		cmp.Compare(a.tenants, b.tenants),
		cmp.Compare(a.place, b.place),
	)
}

// order sorts members by which should start next: those whose pods the budgets
// can release now and, among them, those on the longest remaining chain.
func (p *pass) order(members []*member) {
	for i, m := range members {
		m.priority = p.priorityOf(m, i)
	}
	slices.SortFunc(members, compareMembers)
}

func compareMembers(a, b *member) int { return comparePriorities(&a.priority, &b.priority) }

// reordered is how many members at the front of a long queue are weighed again at a time.
const reordered = 64

// reorder brings the best member to the front of a queue that was in order before the latest starts.
// A start makes no other node cheaper, so one that is in front by its present cost is the best.
func (p *pass) reorder(members []*member) {
	for len(members) > 0 && members[0].priority.charges != p.charges {
		front := slices.Clone(members[:min(len(members), reordered)])
		p.order(front)
		merged, rest := members[:0], members[len(front):]
		for _, m := range front {
			ahead := 0
			if len(rest) > 0 && compareMembers(rest[0], m) < 0 {
				ahead, _ = slices.BinarySearchFunc(rest, m, compareMembers)
			}
			merged, rest = append(append(merged, rest[:ahead]...), m), rest[ahead:]
		}
	}
}

// lineUpWaves brings two waves of nodes that do not compete to the front of a queue that is in order. The first
// starts can choose only among the nodes that were staged first, so staging must look ahead. The pass is left as it was.
func (p *pass) lineUpWaves(pl *pool, members []*member) {
	book := func(m *member, sign int) {
		for _, share := range m.glance.Shares {
			p.outlookAt(share.Cover).queued += sign * int(share.Plain)
		}
		p.charges++
	}
	defer func(haven bool) { pl.haven = haven }(pl.haven)
	for range 2 {
		wave := members[:min(len(members), pl.atOnce())]
		// A wave so large has enough to choose from.
		if len(wave) > reordered {
			return
		}
		for i := range wave {
			p.reorder(members[i:])
			book(wave[i], 1)
		}
		for _, m := range wave {
			book(m, -1)
		}
		members, pl.haven = members[len(wave):], true
		p.order(members)
		p.charges++
	}
}
