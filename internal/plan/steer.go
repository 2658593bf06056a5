package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// steerable reports whether pods should keep away from the member's node while the pool moves.
func (m *member) steerable() bool {
	if c := m.claim(); c != nil {
		return !c.Phase.Ended() && c.Phase != api.UpgradeSettling
	}
	if o := m.node.order; o != nil {
		return o.Unwanted
	}
	held := m.hold != nil
	if m.standing == fleet.Unread {
		return m.node.HasTaint(api.TaintOutdated) && m.hope == moving && !held
	}
	return m.standing != fleet.AtTarget && m.hope != shelved && !held
}

// awaitsTaint reports whether the member's node would be soft-tainted before the pool's next drain.
func (m *member) awaitsTaint() bool {
	return m.standing >= fleet.Behind && m.pool.Steers() && m.candidate() && m.pool.standstill() == nil
}

func outdatedTaint() corev1.Taint {
	return corev1.Taint{Key: api.TaintOutdated, Effect: corev1.TaintEffectPreferNoSchedule}
}

// steer soft-taints the outdated nodes of a pool for as long as it moves.
func (p *pass) steer(pl *pool) {
	if !pl.Steers() || !p.guarded(pl) {
		return
	}
	forward := pl.standstill() == nil && pl.working()
	back := pl.Rollback() != "" && pl.busy()
	for _, m := range pl.members {
		m.node.tainted = m.node.tainted || (forward && m.steerable() && (!pl.unchecked || m.node.HasTaint(api.TaintOutdated))) || (back && m.back != nil && m.hope != shelved)
	}
}

// working reports whether an outdated node of the pool goes on by itself.
func (pl *pool) working() bool {
	if busy := pl.busy(); busy || pl.idle {
		return busy
	}
	return slices.ContainsFunc(pl.swaps, func(s *swap) bool { return s.voice.hope == moving && !s.settled() }) || slices.ContainsFunc(pl.members, func(m *member) bool {
		idle := m.wait != nil && m.wait.Reason == api.ReasonPodProtected && m.claim() == nil
		unread := m.standing == fleet.Unread && m.claim() == nil && !m.node.HasTaint(api.TaintOutdated)
		return m.hope == moving && !idle && !unread && (m.standing != fleet.AtTarget || m.node.Claim != nil)
	})
}

// steered reports whether the pool's taints are in place, so that a drain's pods move only once.
func (p *pass) steered(pl *pool) bool {
	return !pl.Steers() || pl.standstill() != nil || !slices.ContainsFunc(pl.queue, func(m *member) bool {
		return m.node.claim == nil && m.back == nil && !m.node.HasTaint(api.TaintOutdated) && m.node.refusals == 0 && m.steerable()
	})
}
