package plan

import (
	"slices"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// recurred reports whether an idle round has work again. The next patches must pass the stages too.
func (pl *pool) recurred() bool {
	return pl.round.Idle && pl.stop() == nil && slices.ContainsFunc(pl.members, func(m *member) bool { return m.standing >= fleet.Behind && m.candidate() })
}

// spent reports whether a round of a target that recurs is past its canaries, and has no node left that it could upgrade.
func (pl *pool) spent() bool {
	r := pl.round
	// A stage that gives a number does not end while a node is held.
	short := r.Stage > 1 && r.State == api.StageUpgrading && len(pl.following) == 0
	return pl.Recurs() && (short || int(r.Stage) > len(pl.Spec.Stages)) && !pl.holdsRest() && len(pl.engaged()) == 0 && !slices.ContainsFunc(pl.members, (*member).candidate)
}

// outgrew reports whether the member asks for another reboot in a round that is past its canaries, which have not had those patches.
// A stage that names its nodes takes them again, or it would never end.
func (pl *pool) outgrew(m *member) bool {
	r, stages := pl.round, pl.Spec.Stages
	if !pl.Recurs() || r.Stage == 1 || pl.holdsRest() || (int(r.Stage) <= len(stages) && stages[r.Stage-1].UpTo == nil) {
		return false
	}
	return m.standing >= fleet.Behind && m.claim() == nil && slices.ContainsFunc(m.history, func(u *api.NodeUpgrade) bool {
		return pl.succeeded(u) && !fleet.EnteredAt(u, api.UpgradeSucceeded).Before(r.Started.Time)
	})
}

func (pl *pool) awaitNextRound(m *member) {
	m.await(blocked, &api.Wait{Reason: api.ReasonLaterStage, Message: "the node needs another reboot, which must pass the stages in the next round"})
	pl.nextRound = append(pl.nextRound, m)
}

// yieldRound makes way for the members of the next round, once nothing in this one goes on by itself.
func (pl *pool) yieldRound() {
	if len(pl.nextRound) == 0 || slices.ContainsFunc(pl.speakers(), func(m *member) bool { return m.hope == moving || m.hope == waiting }) {
		return
	}
	pl.round.Idle = true
	for _, m := range pl.nextRound {
		m.hope = moving
	}
}
