package plan

import (
	"slices"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// borrows reports whether the pool borrows machines as room for its upgrades in place.
func (pl *pool) borrows() bool { return pl.Strategy == api.StrategyInPlace && pl.UsesProvider() }

// loans returns the borrowed machines that are wanted.
func (pl *pool) loans() []*swap {
	return slices.DeleteFunc(slices.Clone(pl.swaps), func(s *swap) bool { return s.Way != api.WayBorrow || s.ended() })
}

// borrow orders the pool's extra machines. It says what the queue waits for until they are usable.
func (p *pass) borrow(pl *pool) (hope, *api.Wait) {
	if !pl.borrows() || pl.standstill() != nil || len(pl.queue) == 0 {
		return moving, nil
	}
	h, wait := moving, &api.Wait{Reason: api.ReasonProvisioning, Message: "the machines that are borrowed as room are not usable yet"}
	models := slices.DeleteFunc(slices.Clone(pl.queue), func(m *member) bool { _, wait := immovable(m, m.glance.Others); return wait != nil })
	short := min(pl.surge-pl.surgeUsed(), len(models)-len(pl.loans()))
	if spent := pl.wasteful("", patience*pl.surge); spent != nil {
		h, wait, short = shelved, spent, 0
	}
	for ; short > 0; short-- {
		// One in each zone, before a second in any.
		inZone := func(m *member) int {
			return count(pl.loans(), func(s *swap) bool { return s.Old.Zone == m.node.Machine().Zone })
		}
		slices.SortStableFunc(models, func(a, b *member) int { return inZone(a) - inZone(b) })
		i := slices.IndexFunc(models, func(m *member) bool {
			hope, refusal := p.unfitModel(m)
			if refusal != nil {
				h, wait = hope, refusal
			}
			return refusal == nil
		})
		if i < 0 {
			break
		}
		h, wait = moving, &api.Wait{Reason: api.ReasonProvisioning, Message: "a machine is about to be borrowed as room"}
		p.openLoan(models[i])
	}
	loans := pl.loans()
	if len(models) == 0 || (len(loans) > 0 && !slices.ContainsFunc(loans, func(s *swap) bool { return !s.ready() })) {
		return moving, nil
	}
	// While a machine is on its way or on its way back, its own progress decides.
	if slices.ContainsFunc(pl.swaps, func(s *swap) bool { return !s.settled() }) {
		h = min(h, blocked)
	}
	return h, wait
}

func (p *pass) unfitModel(m *member) (hope, *api.Wait) {
	if m.node.ControlPlane() {
		return blocked, &api.Wait{Reason: api.ReasonControlPlane, Message: "no control-plane machine can be borrowed", Remedy: "Set maxSurge to 0."}
	}
	return p.awaitProvider(m)
}

func (p *pass) openLoan(like *member) {
	pl := like.pool
	if p.Pending.Engine.Explains || !p.cleared(pl) || !p.guarded(pl) {
		return
	}
	spec := like.attempt()
	spec.NodeUID, spec.Attempt, spec.Revision, spec.Target = "", 1, pl.Revision, pl.Want
	if earlier := pl.history[""]; len(earlier) > 0 {
		spec.Attempt = earlier[len(earlier)-1].Spec.Attempt + 1
	}
	u := newRecord(spec)
	pl.history[""], pl.eventful[""] = append(pl.history[""], u), true
	p.swapLike(like, u, api.WayBorrow)
}

// endLoans gives borrowed machines back when no upgrade is left that they could serve. A pause keeps them.
func (p *pass) endLoans(pl *pool) {
	if !pl.executes {
		return
	}
	var best *member
	for _, m := range pl.members {
		if m.node.order == nil && (m.standing != fleet.AtTarget || m.node.Claim != nil || m.hope == moving) && (best == nil || m.hope > best.hope) {
			best = m
		}
	}
	loans := pl.loans()
	coming := slices.ContainsFunc(loans, func(s *swap) bool { return !s.ready() })
	for i, s := range loans {
		if s.ready() {
			s.await(done, nil)
		}
		switch {
		case best == nil || !pl.borrows() || i >= pl.surge || ((best.hope <= shelved || best.hope == waiting) && !pl.paused()):
			p.end(s, api.UpgradeSucceeded, nil)
		case best.hope != blocked || coming || pl.paused():
			s.Blocked = nil
		case p.idled(s):
			p.end(s, api.UpgradeCancelled, unused(best.wait))
		default:
			s.await(moving, nil)
		}
	}
}
