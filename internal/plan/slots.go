package plan

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// down reports whether the node uses a slot: it is out of service, or about to be.
func (n *node) down() bool { return !n.Available() || n.claim != nil }

// reopened reports whether a node that is kept after a failure has been uncordoned, before that or since. It keeps its slot, and yet it serves.
func (n *node) reopened() bool {
	return n.Claim != nil && n.Claim.Phase.Ended() && !n.underWay() && n.Ready && !n.Unschedulable && n.Remover() == ""
}

// finishesTurn reports whether the member goes back from a failure that has left it out of service, so that its turn has not ended.
func (m *member) finishesTurn() bool { return m.back != nil && m.claim() != nil && !m.node.reopened() }

// shrinks reports whether the node's place in its pool goes with it.
func (n *node) shrinks() bool { return n.swap != nil && n.swap.Way == api.WayShrink && !n.swap.ended() }

// usage is how a pool's slots are used.
type usage struct {
	// down nodes are out of service for any reason; working ones are being upgraded.
	down, working int
	// spare nodes are new ones that make up for as many that are down.
	spare int
	// reopened nodes are among those that are down.
	reopened int
}

// findGaps errs on the safe side: the old node's labels have gone with it, all but those that are handed down.
func (p *pass) findGaps(pl *pool) {
	for _, other := range p.pools {
		shared := func(m *member) bool { return m.selected && other.Selects(m.node.Node) }
		for _, s := range other.swaps {
			if other != pl && s.vacant() && (pl.Selects(&fleet.Node{Face: fleet.Face{Labels: s.Heritage.Labels}}) || slices.ContainsFunc(pl.members, shared)) {
				pl.gaps = append(pl.gaps, s)
			}
		}
	}
}

// usage leaves one node out of the count, as if it had been given back. A claimed
// node counts even if its upgrade has changed the label that selected it.
func (pl *pool) usage(without *node) usage {
	vacant := count(pl.swaps, (*swap).vacant)
	u := usage{down: vacant + len(pl.gaps) + pl.lingering, working: vacant + pl.lingering}
	for _, m := range pl.members {
		n := m.node
		if n.order != nil {
			if n.order.makesUp() {
				u.spare++
			}
			continue
		}
		if n.shrinks() && (n.underWay() || m.starting) {
			continue
		}
		if n == without {
			if !n.Ready || !n.Claim.Changes.Cordon {
				u.down++
			}
			continue
		}
		if n.down() || m.starting {
			u.down++
		}
		if n.reopened() && !m.starting {
			u.reopened++
		}
		if n.underWay() || m.starting || (n.Claim != nil && !n.Claim.Phase.Ended()) {
			u.working++
		}
	}
	return u
}

// slots answers whether nodes have a slot. It is good until the next node starts.
type slots struct {
	without *node
	used    map[*pool]usage
	waits   map[*pool]*api.Wait
}

func newSlots(without *node) *slots {
	return &slots{without: without, used: map[*pool]usage{}, waits: map[*pool]*api.Wait{}}
}

// full says why a node has no slot, with some kept for others. The limit of
// every pool that the node is in holds. A node that is down already needs no
// further slot, but still no more nodes than the limit are worked on at once:
// a network fault that makes all nodes NotReady must not restart them all.
func (s *slots) full(m *member, kept int) *api.Wait {
	for _, other := range m.node.members {
		pl := other.pool
		if !other.selected || pl.Aborted() {
			continue
		}
		if _, ok := s.used[pl]; !ok {
			s.used[pl] = pl.usage(s.without)
		}
		u := s.used[pl]
		if pl == m.pool {
			u.down += kept
		}
		limit := pl.limit + u.spare
		if m.node.shrinks() {
			limit++
		}
		down := m.node.down()
		if m.node.reopened() {
			down, u.down = false, u.down-u.reopened
		}
		if m.back != nil && down {
			// Borrowed machines have gone with the halt.
			limit = max(limit, 1)
		}
		if u.working < limit && (down || u.down < limit) {
			continue
		}
		if s.waits[pl] == nil {
			s.waits[pl] = pl.noSlot()
		}
		return s.waits[pl]
	}
	return nil
}

// least is how many slots are sure to be free in each pool that full has looked at. A start takes at most one.
func (s *slots) least() int {
	free := math.MaxInt32
	for pl, u := range s.used {
		free = min(free, pl.limit+u.spare-max(u.down, u.working))
	}
	return free
}

func (pl *pool) noSlot() *api.Wait {
	wait := &api.Wait{Reason: api.ReasonNoSlot, Object: "noderollout " + pl.Name,
		Message: fmt.Sprintf("no slot is free in %s: maxUnavailable is %d of %d", pl.Name, pl.limit, pl.size)}
	var others []string
	for _, m := range pl.members {
		if why := m.node.outOfService(); why != "" && m.node.order == nil {
			others = append(others, m.node.Name+" "+why)
		}
	}
	for _, s := range pl.swaps {
		if s.ended() && s.vacant() {
			others = append(others, s.Old.Node+" is gone and has no replacement")
		}
	}
	for _, s := range pl.gaps {
		others = append(others, s.Old.Node+" is gone until the rollout "+s.pool.Name+" has replaced it")
	}
	if len(others) > 0 {
		wait.Message += ", and " + fleet.Sample(others, 3)
		wait.Remedy = "Bring those nodes back, or raise maxUnavailable."
	}
	if pl.limit == 0 && pl.borrows() && pl.standstill() != nil {
		wait.Message += ", and no machine is borrowed for a rollback or in a pause"
		wait.Remedy = cmp.Or(wait.Remedy, "Set maxUnavailable to 1.")
	}
	return wait
}

// outOfService says why a node uses a slot although it is not being upgraded.
func (n *node) outOfService() string {
	switch {
	case n.underWay() || (n.Claim != nil && !n.Claim.Quarantined):
		return ""
	case n.Claimed():
		return "is kept after a failed upgrade"
	case n.Remover() != "":
		return "is being removed"
	case !n.Ready:
		return "is not Ready"
	case n.Unschedulable:
		return "is cordoned"
	}
	return ""
}

// wanted reports whether a node that has not had its turn could use this
// member's slot. It is only worth asking about a drain that is late.
func (p *pass) wanted(m *member) bool {
	c := m.node.Claim
	if c.Phase != api.UpgradeDraining || c.Quarantined || !p.Late(m.pool.Rollout, c) {
		return false
	}
	if s := m.swap(); s != nil && s.surge() > 0 {
		return p.yieldsSurge(m.pool)
	}
	now, then := newSlots(nil), newSlots(m.node)
	return p.clogsStage(m) || slices.ContainsFunc(m.pool.queue, func(other *member) bool {
		return other.staged && !other.awaitsMachine() && now.full(other, 0) != nil && then.full(other, 0) == nil && other.rank < rankTimedOut && p.couldDrain(other, m)
	})
}

// couldDrain reports whether a member of the queue is not deferred, and the control plane and its pods would let it start in another's place.
func (p *pass) couldDrain(m, yielding *member) bool {
	against := p.controlPlaneBusy
	if m.node.ControlPlane() && yielding.node.ControlPlane() {
		// The turn would be free.
		against = p.frail
	}
	if _, wait := against(m); wait != nil || m.deferral.wait != nil {
		return false
	}
	if _, wait := p.aheadOfServer(m); wait != nil {
		return false
	}
	_, trial, _, wait := p.admit(m)
	if wait == nil {
		trial.Undo()
	}
	return wait == nil
}
