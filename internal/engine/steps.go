package engine

import (
	"context"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/plan"
	"refit.dev/refit/internal/transport"
)

// maxReads bounds the version steps in flight that no slot waits for.
const maxReads = 16

// CommandOf is a step as a transport takes it.
func CommandOf(s plan.Step) transport.Command {
	return transport.Command{
		Step: s.Name, Script: s.Script, Env: s.Env, Timeout: s.Timeout, Route: s.Route, ID: s.ID, BootID: s.BootID, Resume: s.Resume,
		Detached: !s.Resume && (s.Key.Step == api.StepApply || s.Key.Step == api.StepControlPlane), Routine: !s.Urgent,
	}
}

// runStep runs a step that needs no intent in a claim. All but that for the control plane end with the engine.
func (e *engine) runStep(s plan.Step) {
	if e.pending.Runs[s.Key].Running != "" || (!s.Urgent && e.reads >= maxReads) {
		return
	}
	if CommandOf(s).Detached {
		e.apply(s, e.writer.held, true)()
		return
	}
	read := 1
	if s.Urgent {
		read = 0
	}
	ctx, cancel := context.WithCancel(e.acting)
	e.cancels[s.Key], e.reads = cancel, e.reads+read
	command := CommandOf(s)
	command.Interest = e.interest(s)
	e.started(s)
	e.acts.Go(func() {
		defer cancel()
		out := e.Transport.Start(ctx, command)()
		ended, cancelled := time.Now(), ctx.Err() != nil
		e.inbox.post(func() {
			e.reads -= read
			delete(e.cancels, s.Key)
			if cancelled {
				delete(e.pending.Runs, s.Key)
			} else {
				e.finished(s, out, ended)
			}
		})
	})
}

// interest asks to hear when the answer of a version step changes. An engine that is soon done would only
// leave hosts repeating the step for nobody, so it does not ask before it has to read the same twice.
func (e *engine) interest(s plan.Step) *transport.Interest {
	last := e.pending.Runs[s.Key]
	if s.Name != api.StepVersion || (!e.pending.Engine.Resident && (s.Urgent || last.Tag != s.Tag || !last.Succeeded())) {
		return nil
	}
	return &transport.Interest{Of: string(s.Key.Rollout), Tag: s.Tag, Changed: func() {
		e.inbox.post(func() {
			if run, known := e.pending.Runs[s.Key]; known {
				run.Changed = true
				e.pending.Runs[s.Key] = run
			}
		})
	}}
}

// apply starts an apply step whose intent is stored, or gives it up if it is too
// late for that. It is called beside the loop, and returns the loop's part.
func (e *engine) apply(s plan.Step, held func() bool, inTime bool) func() {
	wait := func() transport.Outcome {
		return transport.Outcome{StepResult: api.StepResult{Step: s.Name, End: api.StepNotStarted, Output: "storing the intent took too long"}}
	}
	if inTime && held() {
		command := CommandOf(s)
		command.Held = held
		wait = e.Transport.Start(e.acting, command)
	}
	return func() {
		e.started(s)
		// Not among the acts that the engine waits for: the step outlives it.
		go func() {
			out := wait()
			ended := time.Now()
			e.inbox.post(func() { e.finished(s, out, ended) })
		}()
	}
}

func (e *engine) started(s plan.Step) {
	run := e.pending.Runs[s.Key]
	run.Running, run.Started, run.Changed = s.Tag, time.Now(), false
	e.pending.Runs[s.Key] = run
}

func (e *engine) finished(s plan.Step, out transport.Outcome, at time.Time) {
	e.pending.Runs[s.Key] = e.pending.Runs[s.Key].Finish(out.StepResult, out.Stdout, at)
}
