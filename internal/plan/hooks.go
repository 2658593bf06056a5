package plan

import (
	"fmt"
	"slices"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

// beforeRollout defers the nodes whose turn has come until the rollout's own hooks have run.
func (p *pass) beforeRollout(pl *pool) {
	starts := slices.DeleteFunc(slices.Clone(pl.queue), func(m *member) bool { return m.deferral.wait != nil || m.swap() != nil || m.back != nil })
	if len(starts) == 0 || len(pl.Spec.Hooks.BeforeRollout)+len(pl.Spec.Hooks.AfterRollout) == 0 {
		return
	}
	d := deferral{moving, &api.Wait{Reason: api.ReasonHook, Message: "the hooks beforeRollout are about to run"}}
	switch h := &pl.hooks; {
	case pl.unchecked:
		d.wait = checking()
	case (h.ID == "" || h.Closing) && pl.borrows() && pl.wasteful("", patience*pl.surge) != nil:
		d = deferral{shelved, pl.wasteful("", patience*pl.surge)}
	case h.ID == "" || h.Closing || h.Revision != pl.Revision:
		*h = api.HookStatus{ID: fleet.Digest(string(pl.UID), fmt.Sprint(p.Clock.Now.UnixMicro())), Revision: pl.Revision}
	default:
		run := p.runHooks(pl, api.BeforeRollout, "")
		if d.wait = run.Wait; run.Stalled {
			d.hope = overdue
		}
	}
	for _, m := range starts {
		m.deferral = d
	}
}

// afterRollout keeps a rollout that has come to an end from saying so until its own hooks have run.
func (p *pass) afterRollout(pl *pool, status *api.NodeRolloutStatus, cause *api.Wait) *api.Wait {
	ends := []api.RolloutPhase{api.RolloutComplete, api.RolloutIncomplete, api.RolloutHalted, api.RolloutAborted, api.RolloutRolledBack}
	approving := status.Phase == api.RolloutIncomplete && pl.round != nil && pl.round.State == api.StageAwaitingApproval
	failure := pl.hooks.Failure
	if pl.hooks.ID == "" || !pl.executes || approving || !slices.Contains(ends, status.Phase) || (failure != nil && failure.Point == api.AfterRollout) {
		return cause
	}
	pl.hooks.Closing = true
	run := p.runHooks(pl, api.AfterRollout, status.Phase)
	if run.Wait == nil {
		pl.hooks = api.HookStatus{Failure: failure}
		return cause
	}
	status.Phase, status.Waits = api.RolloutProgressing, slices.Insert(status.Waits, 0, api.WaitGroup{Wait: *run.Wait})
	if run.Stalled {
		return run.Wait
	}
	return nil
}

func (p *pass) runHooks(pl *pool, point api.HookPoint, outcome api.RolloutPhase) lifecycle.HookRun {
	h, target := &pl.hooks, pl.Want
	values := fleet.Values{Rollout: pl.Name, Version: fleet.Headline(target, target), Outcome: string(outcome), RequestID: fleet.Digest(h.ID, pl.Retry(), pl.Revision)}
	run := p.RunHooks(pl.Rollout, point, "", values, h.Done)
	if h.Done = run.Done; run.Failed {
		h.Failure = &api.HookFailure{Wait: *run.Wait, Point: point, Revision: pl.Revision, Retry: pl.Retry()}
	}
	return run
}
