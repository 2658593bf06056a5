package plan

import (
	"slices"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// recurred reports whether an idle round has new work. The next patches must pass the stages too.
func (pl *pool) recurred() bool {
	return pl.round.Idle && pl.stop() == nil && count(pl.members, (*member).asks) > int(pl.round.Remaining)
}

func (m *member) asks() bool { return m.standing >= fleet.Behind && m.candidate() }

// spent reports whether a round of a target that recurs is past its canaries, and has no node left that it could upgrade.
func (pl *pool) spent() bool {
	r := pl.round
	// A stage that gives a number does not end while a node is held.
	short := r.Stage > 1 && r.State == api.StageUpgrading && len(pl.following) == 0
	return pl.Recurs() && (short || int(r.Stage) > len(pl.Spec.Stages)) && !pl.holdsRest() && len(pl.engaged()) == 0 && !slices.ContainsFunc(pl.members, (*member).candidate)
}

// noteIdle makes a round idle that is past its canaries, once all that is left of it is blocked. It must follow every verdict.
func (pl *pool) noteIdle() {
	r := pl.round
	if r == nil || !pl.executes || !pl.Recurs() || r.Stage == 1 || r.State != api.StageUpgrading || pl.holdsRest() {
		return
	}
	// A new engine has yet to hear which nodes ask.
	remaining := int32(count(pl.members, func(m *member) bool { return m.asks() || (m.standing == fleet.Unread && m.hope == moving) }))
	if r.Idle {
		r.Remaining = min(r.Remaining, remaining)
	} else if remaining > 0 && pl.standstill() == nil && !slices.ContainsFunc(pl.speakers(), (*member).goesOn) {
		r.Idle, r.Remaining = true, remaining
	}
}

// goesOn reports whether the member gets further by itself. A pod's protection may last for weeks.
func (m *member) goesOn() bool {
	return m.hope == waiting || (m.hope == moving && (m.wait == nil || m.wait.Reason != api.ReasonPodProtected))
}
