package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

// stagedFor says what staging must hold good for. A reboot may have undone it.
func (m *member) stagedFor() string {
	return fleet.Digest(m.pool.Revision, m.node.BootID, m.pool.StagingTag())
}

func (m *member) stageTag() string { return fleet.AttemptID(m.attempt()) + m.stagedFor() }

func (m *member) isStaged() bool {
	u := m.latest()
	return m.replaces || m.pool.InPlace.Steps.Stage == "" || (u != nil && u.Status.StagedFor != "" && u.Status.StagedFor == m.stagedFor())
}

func (m *member) isStaging() bool {
	u := m.latest()
	return u != nil && u.Status.Phase == api.UpgradeStaging
}

// collectStaging records the stage steps that have ended.
func (p *pass) collectStaging(pl *pool) {
	for _, m := range pl.members {
		if !m.isStaging() {
			continue
		}
		run := p.Pending.Runs[m.key(api.StepStage)]
		if run.Tag == "" || run.Tag != m.stageTag() || m.latest().Spec.Revision != pl.Revision {
			continue
		}
		// The number of an attempt comes again if its record is deleted.
		if run.Ended.Before(fleet.EnteredAt(m.latest(), api.UpgradeStaging)) {
			continue
		}
		again := run.Result.Exited(api.ExitRetry) || run.Result.End == api.StepNotStarted
		if again && run.Misses < lifecycle.MaxTries {
			continue
		}
		u := p.edit(m, m.attempt())
		u.Status.LastStep = &run.Result
		if run.Succeeded() {
			u.Status.StagedFor = m.stagedFor()
			setPhase(u, api.UpgradeStaged, nil, run.Ended, pl.Retry())
		} else {
			p.enter(m, api.UpgradeFailed, m.stepFailure(run.Result))
		}
	}
}

func (m *member) stepFailure(result api.StepResult) *api.Wait {
	cause := &api.Wait{Reason: api.ReasonStepFailed, Object: m.node.Ref(), Message: lifecycle.Describe(result), Remedy: lifecycle.RetryRemedy(m.pool.Rollout)}
	if result.Exited(api.ExitNotInPlace) {
		cause.Reason = api.ReasonNotInPlace
	}
	return cause
}

// stage prepares the queue ahead of its turn, in the order in which it is likely to start.
func (p *pass) stage(pl *pool) {
	if pl.stop() != nil {
		pl.queue = slices.DeleteFunc(pl.queue, func(m *member) bool { return m.back != nil && p.yieldsToOtherStep(m) })
		return
	}
	free := pl.MaxStaging(pl.size)
	for _, m := range pl.members {
		// A step that runs is left to finish, also under a pause or a new hold.
		if running := p.Pending.Runs[m.key(api.StepStage)].Running; running != "" {
			free--
			if running == m.stageTag() && m.standing != fleet.AtTarget && m.selected && !m.replaces {
				p.staging[m.key(api.StepStage)], m.staging = true, true
				m.await(moving, &api.Wait{Reason: api.ReasonStaging, Message: "the stage step is running"})
			}
		}
	}
	pl.queue = slices.DeleteFunc(pl.queue, p.yieldsToOtherStep)
	unstaged := slices.DeleteFunc(slices.Clone(pl.queue), func(m *member) bool { return m.staged })
	if free > 0 {
		if p.order(unstaged); !pl.haven && len(unstaged) == len(pl.queue) {
			p.lineUpWaves(pl, unstaged)
		}
		slices.SortStableFunc(unstaged, func(a, b *member) int {
			return cmp.Or(compareBool(b.isStaging(), a.isStaging()), compareBool(a.deferral.wait != nil, b.deferral.wait != nil), cmp.Compare(b.node.weight, a.node.weight))
		})
	}
	full := &api.Wait{Reason: api.ReasonStaging, Message: fmt.Sprintf("the node waits to be staged; maxStaging is %d", pl.MaxStaging(pl.size))}
	for _, m := range unstaged {
		switch {
		case m.staging:
		case free <= 0:
			m.await(moving, full)
		default:
			free--
			p.runStage(m)
		}
	}
}

// yieldsToOtherStep puts off a member whose node another rollout is staging, is about to drain or has yet to tidy up after.
// Two updaters on one host collide, a restart would make the stage step fail, and a late hook would undo what this rollout's have prepared.
func (p *pass) yieldsToOtherStep(m *member) bool {
	for _, pl := range p.pools {
		if pl != m.pool && p.worksOn(pl, m.node) {
			m.await(moving, &api.Wait{Reason: api.ReasonOtherRollout, Object: "noderollout " + pl.Name, Message: "the rollout " + pl.Name + " is working on the node"})
			return true
		}
	}
	return false
}

func (p *pass) worksOn(pl *pool, n *node) bool {
	// The upgrade may have taken the node out of the pool.
	if u := pl.last(n.UID); pl.owesHooks(u) && u.Status.Phase.Ended() {
		return true
	}
	i := slices.IndexFunc(n.members, func(m *member) bool { return m.pool == pl })
	if i < 0 {
		return false
	}
	m := n.members[i]
	key := m.key(api.StepStage)
	stages := p.Pending.Runs[key].Running != "" || slices.ContainsFunc(p.out.Steps, func(s Step) bool { return s.Key == key })
	return stages || m.inPass() || (m.claim() != nil && n.underWay())
}

func (p *pass) runStage(m *member) {
	m.await(moving, &api.Wait{Reason: api.ReasonStaging, Message: "the stage step is about to run"})
	if m.pool.unchecked {
		m.wait = checking()
		return
	}
	if !m.isStaging() {
		p.edit(m, m.attempt()).Status.From = m.reading.Have
		p.enter(m, api.UpgradeStaging, nil)
		return
	}
	stored := p.Fleet.Upgrades[m.latest().Name]
	run := p.Pending.Runs[m.key(api.StepStage)]
	if stored == nil || stored.Status.Phase != api.UpgradeStaging || run.Running != "" {
		return
	}
	if run.Tag == m.stageTag() && !p.Clock.Reached(run.Ended.Add(fleet.Backoff(run.Misses, time.Minute))) {
		m.wait.Message = "the stage step asked for a retry"
		return
	}
	p.out.Steps = append(p.out.Steps, m.step(api.StepStage, m.stageTag(), string(stored.UID)))
}

// cancelStaging cuts off the stage steps that nobody wants any more.
func (p *pass) cancelStaging() {
	for key, run := range p.Pending.Runs {
		if key.Step == api.StepStage && run.Running != "" && !p.staging[key] {
			p.out.Cancels = append(p.out.Cancels, key)
		}
	}
	slices.SortFunc(p.out.Cancels, func(a, b fleet.RunKey) int {
		return cmp.Or(cmp.Compare(a.Rollout, b.Rollout), cmp.Compare(a.Node, b.Node))
	})
}

// compareBool puts false before true.
func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
