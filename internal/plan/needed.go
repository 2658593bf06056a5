package plan

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// keepSet holds the names of records that must not be pruned.
type keepSet map[string]bool

func (k keepSet) add(records ...*api.NodeUpgrade) {
	for _, u := range records {
		if u != nil {
			k[u.Name] = true
		}
	}
}

func (k keepSet) has(u *api.NodeUpgrade) bool { return k[u.Name] }

// needed returns the records that something is decided from, but for those of timed. Whatever reads a pool's history has its rule here.
func (p *pass) needed(pl *pool) keepSet {
	keep, nodes := keepSet{}, make(map[types.UID]*node, len(p.nodes))
	for _, n := range p.nodes {
		nodes[n.UID] = n
	}
	var proofs []*api.NodeUpgrade
	for uid, attempts := range pl.history {
		if len(attempts) == 0 {
			continue
		}
		n := nodes[uid]
		for _, u := range attempts {
			if pl.pends(u) || (n != nil && p.bearsOn(pl, n, u)) {
				keep.add(u)
			}
		}
		// The latest gives the next attempt its number.
		// That of a node that is gone goes last, or an earlier one would seem to be how things ended.
		if n != nil || uid == "" || len(attempts) > 1 {
			keep.add(attempts[len(attempts)-1], pl.last(uid))
		}
		if n != nil {
			keep.add(pl.waysBack(attempts)...)
		}
		if u := pl.last(uid); u != nil && pl.succeeded(u) {
			proofs = append(proofs, u)
		}
	}
	if len(proofs) > 0 {
		// One success shows that the revision can pass, and that a selector which matches nothing once did.
		keep.add(slices.MaxFunc(proofs, byLastMove))
	}
	if r := pl.round; r != nil && int(r.Stage) <= len(pl.Spec.Stages) {
		keep.add(pl.upgraded(r.Started.Time)...)
	}
	for uid := range nodes {
		keep.add(pl.lineage(uid)...)
	}
	return keep
}

// pends reports whether a record has work left, or still counts against the rollout, whatever has become of its node.
func (pl *pool) pends(u *api.NodeUpgrade) bool {
	s := u.Status
	switch {
	case !s.Phase.Ended() || len(u.Finalizers) > 0 || s.AfterNodeDue || pl.awaitsSuccessors(u):
		return true
	case len(s.Timeline) > 0 && s.Timeline[0].At.Time.Equal(pl.roundStart):
		return true
	case s.Phase == api.UpgradeCancelled:
		// See lostNodes and wasteful.
		return pl.current(u) && s.Cause != nil && (s.Cause.Reason == api.ReasonNodeLost || (s.Replacement != nil && wasted(s.Cause)))
	}
	return s.Phase != api.UpgradeSucceeded && pl.current(u)
}

// bearsOn reports whether a record that has ended limits what is done with its node.
func (p *pass) bearsOn(pl *pool, n *node, u *api.NodeUpgrade) bool {
	s := u.Status
	claimed := n.Claim != nil && keyOf(n.Claim.NodeUpgradeSpec) == keyOf(u.Spec)
	passed := u.Spec.Target.KubeletVersion == pl.Want.KubeletVersion && (s.ControlPlaneDone || entered(u, api.UpgradeControlPlane))
	return claimed || passed || pl.failedInPlace(u) || p.countsAsDrift(pl, u)
}

// waysBack returns what wayBack reads of a node's attempts: the latest that went forward, the first that
// restarted it for that target, in all and since the pool was complete, and the one that sets those off from older ones.
func (pl *pool) waysBack(attempts []*api.NodeUpgrade) []*api.NodeUpgrade {
	var forward, first, firstOpen, border *api.NodeUpgrade
	for _, u := range slices.Backward(attempts) {
		if forward == nil && u.Spec.Rollback == "" && begun(u) {
			forward = u
		}
		switch {
		case border != nil || !begun(u):
		case u.Spec.Rollback == "" && u.Spec.Target != forward.Spec.Target, u.Spec.Rollback != "" && u.Status.Phase == api.UpgradeSucceeded:
			border = u
		case u.Spec.Rollback == "" && restarted(u) && !merelyReboots(u):
			if first = u; !pl.closed(u) {
				firstOpen = u
			}
		}
	}
	if border == attempts[0] {
		border = nil
	}
	return []*api.NodeUpgrade{forward, first, firstOpen, border}
}

// lineage returns the attempt that has made a node and, as far as churning looks, those that made its forerunners.
func (pl *pool) lineage(node types.UID) (line []*api.NodeUpgrade) {
	for u := pl.maker(node); u != nil && len(line) < patience; u = pl.maker(u.Spec.NodeUID) {
		if len(line) > 0 && line[len(line)-1].CreationTimestamp.Sub(u.CreationTimestamp.Time) >= shortLife {
			break
		}
		line = append(line, u)
	}
	return line
}

// timed returns the records that the forecast and nodeDuration take their times from.
func (pl *pool) timed() (samples []*api.NodeUpgrade) {
	all := slices.Concat(slices.Collect(maps.Values(pl.history))...)
	take := func(limit int, is func(*api.NodeUpgrade) bool) {
		for _, u := range all {
			if limit > 0 && is(u) {
				samples, limit = append(samples, u), limit-1
			}
		}
	}
	slices.SortFunc(all, func(a, b *api.NodeUpgrade) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for _, work := range []fleet.Work{fleet.WorkStage, fleet.WorkRestart, fleet.WorkCreate, fleet.WorkDelete} {
		take(fleet.TimedRecords, func(u *api.NodeUpgrade) bool {
			_, done := fleet.Took(u, work)
			return done
		})
	}
	slices.SortFunc(all, func(a, b *api.NodeUpgrade) int { return byLastMove(b, a) })
	take(timedNodes, func(u *api.NodeUpgrade) bool { return u.Spec.NodeUID != "" && u.Status.Phase == api.UpgradeSucceeded })
	return samples
}
