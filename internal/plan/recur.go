package plan

import (
	"fmt"
	"slices"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// recurred reports whether an idle round has new work. The next patches must pass the stages too.
func (pl *pool) recurred() bool {
	return pl.round.Idle && pl.stop() == nil && count(pl.members, (*member).asks) > int(pl.round.Remaining)
}

// asks reports whether the round has yet to upgrade a member that is known to be outdated. A new engine does not read one that is draining.
func (m *member) asks() bool {
	return (m.standing >= fleet.Behind || (m.claim() != nil && m.claim().Phase == api.UpgradeDraining)) && m.candidate()
}

// spent reports whether a round of a target that recurs is past its canaries, and has no node left that it could upgrade.
func (pl *pool) spent() bool {
	r := pl.round
	// A stage that gives a number does not end while a node is held.
	short := r.Stage > 1 && r.State == api.StageUpgrading && len(pl.following) == 0
	return pl.Recurs() && (short || int(r.Stage) > len(pl.Spec.Stages)) && !pl.holdsRest() && len(pl.engaged()) == 0 && !slices.ContainsFunc(pl.members, (*member).candidate)
}

// maxCanvass is how many nodes of a stage are read at once.
const maxCanvass = 16

// canvass reads the nodes of a stage that names them, and keeps the stage until they have answered in this round.
// Nodes are read in turn, so the one that opened the round may only have been the first to tell of patches that all have.
func (p *pass) canvass(pl *pool, stage int) deferral {
	r := pl.round
	if !pl.Recurs() || pl.Spec.Stages[stage].UpTo != nil || r.State != api.StageUpgrading {
		return deferral{}
	}
	// A round that is not stored begins anew with each decision.
	stored := pl.Status.Round != nil && pl.Status.Round.ID == r.ID
	var silent *member
	asked, answered := 0, false
	for _, m := range pl.members {
		switch run := m.reading.Run; {
		case !m.selected || m.hold != nil || m.reading.Settled || !pl.InStage(stage, m.node.Node):
		case run.Misses >= patience:
			silent = m
		case run.Misses == 0 && !run.Ended.Before(r.Started.Time):
			answered = true
		default:
			if asked++; stored && asked <= maxCanvass && !slices.ContainsFunc(p.out.Steps, func(s Step) bool { return s.Key == m.key(api.StepVersion) }) {
				p.readVersion(m, true)
			}
		}
	}
	if asked > 0 {
		return deferral{moving, &api.Wait{Reason: api.ReasonLaterStage, Message: fmt.Sprintf("the nodes of stage %d are asked whether they need a reboot", stage+1)}}
	}
	if silent == nil || answered || !slices.ContainsFunc(pl.members, (*member).candidate) {
		return deferral{}
	}
	wait := silent.reading.Unknown()
	wait.Object, wait.Message = silent.node.Ref(), fmt.Sprintf("no node of stage %d says whether it needs a reboot: %s", stage+1, wait.Message)
	return deferral{blocked, wait}
}

// noteIdle makes a round idle that is past its canaries, once all that is left of it is blocked. It must follow every verdict.
func (pl *pool) noteIdle() {
	r := pl.round
	if r == nil || !pl.executes || !pl.Recurs() || r.Stage == 1 || r.State != api.StageUpgrading || pl.holdsRest() {
		return
	}
	asking := int32(count(pl.members, (*member).asks))
	// One that cannot be read just now may be among those that were counted.
	atMost := asking + int32(count(pl.members, func(m *member) bool {
		return m.selected && m.standing == fleet.Unread && !m.asks() && (m.candidate() || m.reading.Run.Misses < patience)
	}))
	restarts := func(m *member) bool { return m.claim() != nil && m.claim().Phase == api.UpgradeRestarting }
	switch {
	case r.Remaining > 0 && slices.ContainsFunc(pl.members, restarts):
		r.Idle, r.Remaining = false, 0
	case r.Idle:
		r.Remaining = min(r.Remaining, atMost)
	case atMost > 0 && pl.standstill() == nil && !slices.ContainsFunc(pl.speakers(), (*member).goesOn):
		r.Idle, r.Remaining = true, asking
	}
}

// goesOn reports whether the member gets further by itself. A pod's protection may last for weeks.
func (m *member) goesOn() bool {
	return m.hope == waiting || (m.hope == moving && (m.wait == nil || m.wait.Reason != api.ReasonPodProtected))
}

// clogsStage reports whether a late drain keeps a stage from nodes that it could upgrade. One such node must not end all patching.
func (p *pass) clogsStage(m *member) bool {
	pl, r := m.pool, m.pool.round
	if r == nil || !pl.Recurs() || int(r.Stage) > len(pl.Spec.Stages) || !m.ordinary() {
		return false
	}
	if pl.Spec.Stages[r.Stage-1].UpTo == nil {
		return !pl.admits(m)
	}
	then := newSlots(m.node)
	return slices.ContainsFunc(pl.members, func(other *member) bool {
		waits := other.hope == blocked && other.wait != nil && other.wait.Reason == api.ReasonLaterStage
		return waits && !p.timedOut(other) && then.full(other, 0) == nil && p.couldDrain(other, m)
	})
}
