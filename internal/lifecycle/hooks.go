package lifecycle

import (
	"fmt"
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

const (
	defaultHookTimeout = 5 * time.Minute
	maxHookBackoff     = time.Minute
)

// HookRun is how far the hooks of one point have come.
type HookRun struct {
	// Done is the list to store.
	Done []string
	// Wait is nil if all have run. With Failed it is the cause, and with Stalled a hook keeps failing.
	Wait            *api.Wait
	Failed, Stalled bool
}

// RunHooks runs the first hook of a point that is not in done. The values' RequestID is the stem of the hooks' own.
func (w *World) RunHooks(r *fleet.Rollout, point api.HookPoint, subject string, values fleet.Values, done []string) HookRun {
	key, stem := fleet.TaskKey{Rollout: r.UID, Subject: subject}, values.RequestID
	hooks := r.Spec.Hooks.At(point)
	for i := range hooks {
		hook := &hooks[i]
		name := string(point) + "/" + string(hook.Name)
		if slices.Contains(done, name) {
			continue
		}
		values.Hook, values.RequestID = point, stem+"-"+fleet.Digest(name)[:8]
		run := w.Pending.Tasks[key]
		if run.Tag != values.RequestID {
			run = fleet.TaskRun{Running: run.Running}
		}
		gaveUp := run.Failures > 0 || run.Misses >= MaxTries
		switch {
		case run.Result == fleet.Passed, gaveUp && hook.OnFailure == api.FailureIgnore:
			done = append(slices.Clip(done), name)
			continue
		case gaveUp && hook.OnFailure != api.FailureRetry:
			return HookRun{Done: done, Failed: true, Wait: hookFailure(name, run, RetryRemedy(r))}
		case !run.Running && (run.Misses == 0 || w.Clock.Reached(run.Ended.Add(fleet.Backoff(run.Misses, maxHookBackoff)))):
			w.Tasks = append(w.Tasks, fleet.Task{Key: key, Tag: values.RequestID, Hook: hook, Values: values, Timeout: fleet.OrDefault(hook.Timeout, defaultHookTimeout), Try: run.Failures, Route: r.RouteTo(w.Fleet.Node(values.Node))})
		}
		if gaveUp {
			return HookRun{Done: done, Stalled: true, Wait: hookFailure(name, run, "Remove the cause. Refit keeps trying.")}
		}
		return HookRun{Done: done, Wait: &api.Wait{Reason: api.ReasonHook, Object: "hook " + name, Message: "the hook " + name + " is running"}}
	}
	return HookRun{Done: done}
}

func hookFailure(name string, run fleet.TaskRun, remedy string) *api.Wait {
	return &api.Wait{Reason: api.ReasonHookFailed, Object: "hook " + name, Message: fmt.Sprintf("the hook %s failed: %s", name, run.Message), Remedy: remedy}
}

// hooked runs the node's hooks of one point, and reports whether they are done. A node that is only given back has none.
func (a *attempt) hooked(point api.HookPoint) bool {
	if a.Claim.Purpose == api.PurposeReturn || len(a.Rollout.Spec.Hooks.At(point)) == 0 {
		return true
	}
	values := fleet.AttemptValues(a.Claim.NodeUpgradeSpec, a.Claim.From, a.Node)
	values.RequestID = fleet.RequestID(a.Claim.NodeUpgradeSpec, "hook", fleet.Occasion(a.Claim.Started.Time))
	run := a.RunHooks(a.Rollout, point, values.RequestID, values, a.Claim.Hooks)
	if point == api.BeforeDrain && len(run.Done) > len(a.Claim.Hooks) {
		a.Claim.Prepared = new(Stamp(a.Clock.Now))
	}
	a.Claim.Hooks, a.Wait, a.Overdue = run.Done, run.Wait, run.Stalled
	switch {
	case run.Failed && a.Committed:
		a.Overdue = true
	case run.Failed:
		a.fail(api.ReasonHookFailed, run.Wait.Message, false)
	}
	return run.Wait == nil
}
