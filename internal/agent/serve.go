package agent

import (
	"context"
	"errors"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/transport"
	"refit.dev/refit/internal/transport/host"
)

// noBoot is no boot's ID. A command for it can join a step, and cannot start one.
const noBoot = "none"

// serve does what is left to do of an order that has been taken: by this process if own, and otherwise by an earlier one.
func (a *agent) serve(ctx context.Context, order api.HostOrder, stored api.HostResult, own bool) {
	if stored.End == "" {
		a.Log.Info("serving an order", "order", order.Name, "act", order.Act, "resume", order.Resume || !own)
		out := a.perform(ctx, order, own)
		a.Log.Info("the order has ended", "order", order.Name, "end", out.End, "exitCode", out.ExitCode)
		if a.deliver(order, out); out.End == api.StepNotStarted {
			return
		}
	} else if stored.BootID != a.bootID || stored.End == api.StepNotStarted {
		return
	}
	for order.Standing != nil && order.Step == api.StepVersion && sleep(ctx, a.Repeat) && a.Client.Reports.Now().Before(order.Standing.Until.Time) {
		a.deliver(order, a.run(ctx, commandOf(order)))
	}
}

func (a *agent) deliver(order api.HostOrder, out transport.Outcome) {
	out = out.Cleaned()
	a.post(func() {
		a.unsent[order.Name] = api.HostResult{Order: order.Name, BootID: a.bootID, End: out.End, ExitCode: out.ExitCode, Output: out.Output, Stdout: out.Stdout}
	})
}

func commandOf(o api.HostOrder) transport.Command {
	return transport.Command{
		Step: o.Step, Script: o.Script, Env: o.Env, Timeout: fleet.OrDefault(o.Timeout, 0),
		ID: o.Act, Resume: o.Resume, BootID: o.BootID, Detached: o.Detached,
	}
}

func (a *agent) run(ctx context.Context, c transport.Command, options ...host.Option) transport.Outcome {
	return host.Start(ctx, a.Shell, c, append(options, host.StateDir(a.StateDir))...)()
}

// perform starts an order's script if it may, and otherwise finds out whether it has run already.
func (a *agent) perform(ctx context.Context, order api.HostOrder, own bool) transport.Outcome {
	c := commandOf(order)
	if c.Resume {
		return a.run(ctx, c)
	}
	// What an earlier agent took may have changed the host. Only the engine decides to try that again.
	refusal := errors.New("the agent stopped before it could begin")
	if own || (c.ID == "" && !c.Detached) {
		var checked time.Time
		if checked, refusal = a.admit(ctx, order); refusal == nil {
			return a.run(ctx, c, host.DecidedAt(checked))
		}
	}
	switch {
	case c.ID != "":
		if out := a.attach(ctx, c); out.End != api.StepNotStarted {
			return out
		}
	case !own:
		return transport.Outcome{StepResult: api.StepResult{Step: c.Step, End: api.StepKilled, Output: "the agent stopped while the step ran"}}
	}
	a.Log.Warn("the order is not begun", "order", order.Name, "error", refusal)
	return transport.NotStarted(c.Step, refusal)()
}

// attach learns the outcome of an act without ever starting it.
func (a *agent) attach(ctx context.Context, c transport.Command) transport.Outcome {
	if !c.Detached {
		// Unlike a Resume, this stops the step if its order is withdrawn.
		joining := c
		joining.BootID = noBoot
		if out := a.run(ctx, joining); out.End != api.StepNotStarted {
			return out
		}
	}
	c.Resume, c.Detached = true, false
	return a.run(ctx, c)
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
