package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/transport"
)

const (
	// retryPause is the time between tries of a write.
	retryPause = 500 * time.Millisecond
	// withdrawFor bounds the last write of an errand, which its caller waits for. The sweep makes up for a failure.
	withdrawFor = 3 * time.Second
	// noLimit stands in for the timeout of a step that has none.
	noLimit = 7 * 24 * time.Hour
)

func limit(timeout time.Duration) time.Duration {
	if timeout <= 0 {
		return noLimit
	}
	return timeout
}

// errand sees one command through.
type errand struct {
	transport.Command
	t    *Transport
	news chan struct{}
	// overlapped means that another step has ended on the node meanwhile. The board's lock guards it.
	overlapped bool

	// patience is how long the order may wait to be taken, which is until takeBy. At deadline the errand gives up.
	patience         time.Duration
	takeBy, deadline time.Time
	// name is that of its order, and elders are the earlier orders for the same act, which it takes over.
	name   string
	elders []string
	// displaced means that its first order was removed by somebody else, so that it only asks what came of that.
	// It leaves the orders of whoever that was alone.
	displaced bool
}

func (t *Transport) errand(c transport.Command) *errand {
	e := &errand{Command: c, t: t, news: make(chan struct{}, 1)}
	switch e.patience = min(t.times.Take, max(limit(c.Timeout), t.times.Greeting+t.times.Greeting/2)); {
	case c.Resume:
		e.patience = e.longest()
	case c.Step == api.StepApply || c.Step == api.StepRollback:
		e.patience = t.times.TakeRestart
	}
	e.takeBy = time.Now().Add(e.patience)
	if e.deadline = e.takeBy; !c.Resume {
		e.deadline = e.takeBy.Add(e.longest())
	}
	t.board.join(e)
	return e
}

// longest is how long the result of a step that has begun may take.
func (e *errand) longest() time.Duration {
	longest := limit(e.Timeout) + e.t.times.Slack
	if e.Detached || e.Resume {
		longest += e.t.times.Grace
	}
	return longest
}

func (e *errand) stands() bool { return e.Interest != nil && e.Step == api.StepVersion }

// asks reports whether the act may have begun without this errand, so that only the host can say that it has not.
func (e *errand) asks() bool { return e.Resume || e.displaced }

func (e *errand) run(ctx context.Context) transport.Outcome {
	defer e.t.board.leave(e)
	for {
		e.name = string(e.Step) + "-" + strings.ToLower(rand.Text()[:12])
		switch err := e.place(ctx); {
		case err == nil, errors.Is(err, errUnsure):
		case e.asks():
			return e.giveUp(ctx, err)
		default:
			return transport.NotStarted(e.Step, err)()
		}
		if out, ended := e.await(ctx); ended {
			return out
		}
		if e.ID == "" {
			return e.end(api.StepKilled, "its order was removed from the NodeReport")
		}
		e.displaced, e.takeBy, e.elders = true, e.deadline, append(e.elders, e.name)
	}
}

// await follows the order to its end. It returns false if the order has gone without a result.
func (e *errand) await(ctx context.Context) (transport.Outcome, bool) {
	seen, begun := false, e.asks()
	for taken := false; ; {
		report := e.t.board.report(e.Route.Node)
		switch result := report.Result(e.name); {
		case result != nil && result.End != "":
			return e.finish(ctx, *result), true
		case report.Order(e.name) == nil && seen:
			return transport.Outcome{}, false
		case result != nil && !taken && !e.asks():
			taken, begun, e.deadline = true, true, time.Now().Add(e.longest())
		}
		seen = report.Order(e.name) != nil
		if why := e.overdue(report); why != nil && !begun {
			switch e.recant(ctx) {
			case withdrawn:
				return transport.NotStarted(e.Step, why)(), true
			case gone:
				return transport.Outcome{}, false
			case mayHaveBegun:
				begun = true
			case unknown:
			}
		}
		if time.Now().After(e.deadline) || !e.pause(ctx) {
			_, fault := e.t.board.watching()
			e.withdraw(ctx)
			return e.giveUp(ctx, fault), true
		}
	}
}

// overdue says why an order that has not been taken is waited for no longer, or returns nil.
func (e *errand) overdue(report *api.NodeReport) error {
	switch watching, _ := e.t.board.watching(); {
	case watching && belongs(report, e.Route) && e.t.times.absent(report, e.t.client.Reports.Now()):
		return ErrNoAgent
	case time.Now().After(e.takeBy):
		return fmt.Errorf("the agent on this node has not taken the order within %s; see whether its pod is running", e.patience)
	}
	return nil
}

// pause waits for news, or a while. It returns false if ctx has ended.
func (e *errand) pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
	case <-e.news:
	case <-time.After(retryPause):
	}
	return ctx.Err() == nil
}

func (e *errand) finish(ctx context.Context, result api.HostResult) transport.Outcome {
	if e.stands() && succeeded(&result) {
		e.t.board.remember(e, result)
	} else {
		e.withdraw(ctx)
	}
	return outcome(e.Step, result)
}

// giveUp ends an errand that does not know what has become of its step.
func (e *errand) giveUp(ctx context.Context, fault error) transport.Outcome {
	switch {
	case ctx.Err() != nil:
		return e.end(api.StepKilled, "it was cancelled")
	case fault != nil:
		return e.end(api.StepLost, "the agent could not be asked for the outcome: "+fleet.Text(fault.Error(), 500))
	}
	return e.end(api.StepLost, "the agent on this node has not reported the outcome; see whether its pod is running")
}

func (e *errand) end(end api.StepEnd, why string) transport.Outcome {
	return transport.Outcome{StepResult: api.StepResult{Step: e.Step, End: end, Output: why}}
}

func (e *errand) order() api.HostOrder {
	now := e.t.client.Reports.Now()
	o := api.HostOrder{
		Name: e.name, Step: e.Step,
		Expires: metav1.NewTime(now.Add(time.Until(e.takeBy))), BootID: e.BootID, Act: e.ID, Resume: e.asks(), Detached: e.Detached,
	}
	if e.Timeout > 0 {
		o.Timeout = &metav1.Duration{Duration: e.Timeout}
	}
	if !o.Resume {
		o.Script, o.Env = e.Script, slices.Clone(e.Env)
	}
	if e.Step == api.StepVersion {
		o.Prints = fleet.PrintoutOf(e.Script)
	}
	if e.stands() {
		// Long enough for the command that renews it to come.
		o.Standing = &api.Standing{For: e.Interest.Of, Until: metav1.NewTime(now.Add(e.t.times.Trust + e.t.times.Unwanted))}
	}
	return o
}
