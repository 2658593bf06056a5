package plan

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

func (p *pass) indexHistory() {
	pools := map[types.UID]*pool{}
	for _, pl := range p.pools {
		pools[pl.UID], pl.eventful = pl, map[types.UID]bool{}
		pl.history = make(map[types.UID][]*api.NodeUpgrade, min(len(p.Fleet.Upgrades), int(pl.Status.Nodes.Total)))
	}
	add := func(u *api.NodeUpgrade) {
		pl := pools[u.Spec.RolloutUID]
		if pl == nil {
			return
		}
		pl.history[u.Spec.NodeUID] = append(pl.history[u.Spec.NodeUID], u)
		if s := &u.Status; s.Phase != api.UpgradeSucceeded || s.AfterNodeDue || len(s.Moved) > 0 || s.Replacement != nil {
			pl.eventful[u.Spec.NodeUID] = true
		}
		if began := u.Status.Timeline; u.Spec.Revision == pl.Revision && !pl.closed(u) && len(began) > 0 && began[0].At.Time.Before(pl.roundStart) {
			pl.roundStart = began[0].At.Time
		}
	}
	writes := p.Pending.Open(fleet.UpgradeKind)
	for name, u := range p.Fleet.Upgrades {
		if writes[name].Upgrade == nil {
			add(u)
		}
	}
	for _, w := range writes {
		if w.Upgrade != nil {
			add(w.Upgrade)
		}
	}
	for _, pl := range p.pools {
		for _, attempts := range pl.history {
			slices.SortFunc(attempts, func(a, b *api.NodeUpgrade) int { return cmp.Compare(a.Spec.Attempt, b.Spec.Attempt) })
		}
	}
}

// counts reports whether an attempt that ended still bears on the present round.
func (pl *pool) counts(revision, retry string) bool {
	return revision == pl.Revision && retry == pl.Retry()
}

// current is counts for a record, which may also be of a round that has closed.
func (pl *pool) current(u *api.NodeUpgrade) bool {
	return pl.counts(u.Spec.Revision, u.Status.Retry) && !pl.closed(u)
}

// closed reports whether the pool has been complete since an attempt last moved.
func (pl *pool) closed(u *api.NodeUpgrade) bool {
	times := u.Status.Timeline
	return len(times) > 0 && pl.Status.LastComplete != nil && times[len(times)-1].At.Before(pl.Status.LastComplete)
}

// latest returns the member's latest attempt, as this decision leaves it.
func (m *member) latest() *api.NodeUpgrade {
	if m.record != nil && !m.record.Delete {
		return m.record.Upgrade
	}
	if len(m.history) > 0 {
		return m.history[len(m.history)-1]
	}
	return nil
}

// last returns the latest attempt on a node that has begun, as far as it is stored or being written.
func (pl *pool) last(node types.UID) *api.NodeUpgrade { return lastOf(pl.history[node]) }

func lastOf(attempts []*api.NodeUpgrade) *api.NodeUpgrade {
	for _, u := range slices.Backward(attempts) {
		if begun(u) {
			return u
		}
	}
	return nil
}

// begun is false of a record that only notes why a node cannot start.
func begun(u *api.NodeUpgrade) bool {
	return u.Status.Phase != api.UpgradePending || u.Status.Replacement != nil
}

// lasts yields each node's last attempt. Loans are no node's.
func (pl *pool) lasts(yield func(*api.NodeUpgrade) bool) {
	for uid, attempts := range pl.history {
		if u := lastOf(attempts); uid != "" && u != nil && !yield(u) {
			return
		}
	}
}

// eventfulLasts is lasts without some of the successes that leave nothing to do.
func (pl *pool) eventfulLasts(yield func(*api.NodeUpgrade) bool) {
	for uid := range pl.eventful {
		if u := pl.last(uid); uid != "" && u != nil && !yield(u) {
			return
		}
	}
}

// latestForward is latest without rollbacks, and without attempts that have not begun.
func (m *member) latestForward() *api.NodeUpgrade {
	if u := m.latest(); u == nil || (u.Spec.Rollback == "" && begun(u)) {
		return u
	}
	for _, u := range slices.Backward(m.history) {
		if u.Spec.Rollback == "" && begun(u) {
			return u
		}
	}
	return nil
}

// outcome returns how the member's latest attempt to reach the target ended, if that still counts.
func (m *member) outcome() (api.UpgradePhase, *api.Wait) {
	switch c, u := m.claim(), m.latestForward(); {
	case c != nil && !c.Phase.Ended() && c.Rollback == "":
	case c != nil && c.Purpose == "" && c.Rollback == "" && (u == nil || u.Spec.Attempt <= c.Attempt):
		if m.pool.counts(c.Revision, c.Retry) {
			return c.Phase, c.Cause
		}
	case u != nil && u.Status.Phase.Ended() && m.pool.counts(u.Spec.Revision, u.Status.Retry) && (!m.pool.Recurs() || !m.pool.closed(u)):
		return u.Status.Phase, u.Status.Cause
	}
	return "", nil
}
