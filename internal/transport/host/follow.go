package host

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/transport"
)

const (
	// maxClaims bounds the runs that one call asks for, when another caller's request voids or stops them.
	maxClaims = 3
	// stopPatience is how long a cancelled step's end is waited for.
	stopPatience = 10 * time.Second
	// fenceMargin keeps a start that follows a Resume clear of its fence, despite the coarseness of the host's clock.
	fenceMargin = 100 * time.Millisecond
)

// journalled starts a step that has an ID, or joins it.
//
// It takes two calls of the Shell. The first only reads: the entry, and the host's clock. The second
// names the run and the last moment at which it may begin, so that it is safe to repeat and harmless if delayed.
func (a *act) journalled(ctx context.Context) transport.Outcome {
	for claims := 1; ; claims++ {
		s, err := a.look(ctx)
		if err != nil {
			return a.notStarted(err)
		}
		var r *reply
		switch {
		case !s.open():
			r, err = a.follow(ctx, s.runs, nil)
		case a.BootID != "" && a.BootID != s.boot:
			return a.notStarted(errOtherBoot)
		default:
			r, err = a.follow(ctx, s.runs+1, a.order(s))
		}
		if err != nil {
			return a.lost(ctx, err)
		}
		reason := r.result.void()
		overtaken := r.result == stopped || reason == "cancelled" || reason == "fenced" || reason == "late"
		if r.result == stopped && !a.Detached {
			a.decided = time.Now()
		}
		if !overtaken || claims == maxClaims || ctx.Err() != nil || a.age(time.Now()) > a.window {
			return a.conclude(r)
		}
	}
}

// look reads the entry, and keeps trying for as long as the step may begin.
func (a *act) look(caller context.Context) (sight, error) {
	ctx, cancel := context.WithTimeout(a.held(caller), a.window)
	defer cancel()
	for tries := 0; ; tries++ {
		r, err := a.ask(ctx, "look", nil)
		if err == nil {
			return r.sight, nil
		}
		_, lasting := classify(err)
		_, silent := errors.AsType[*silenceError](err)
		if lasting || silent || !pause(caller, tries, err) || ctx.Err() != nil || a.age(time.Now()) > a.window {
			return sight{}, err
		}
	}
}

// resume learns the outcome of an earlier call.
func (a *act) resume(caller context.Context) transport.Outcome {
	ctx, cancel := a.bounded(caller, 0)
	defer cancel()
	for tries := 0; ; tries++ {
		r, err := a.ask(ctx, "fence", nil)
		s, fenced := r.sight, r.fenced
		if err == nil && s.runs > 0 {
			if r, err = a.follow(ctx, s.runs, nil); err != nil {
				return a.lost(caller, err)
			}
		}
		switch {
		case err != nil:
		case s.runs > 0 && !r.result.repeatable():
			return a.conclude(r)
		case !fenced:
			// Without the fence, the answer could be overtaken by a start that is still on its way.
			err = voidError("broken", lastWords(r.complaints))
		case s.runs > 0:
			time.Sleep(fenceMargin)
			return a.conclude(r)
		default:
			time.Sleep(fenceMargin)
			return a.notStarted(errors.New("the host has not heard of it"))
		}
		if !pause(ctx, tries, err) {
			return a.lost(caller, err)
		}
	}
}

// follow waits for the result of run n, over as many connections as it takes. It sends
// the order, if there is one, until the host has answered it.
func (a *act) follow(caller context.Context, n int, order variables) (*reply, error) {
	var delay time.Duration
	if order != nil {
		delay = max(0, a.window-a.age(time.Now()))
	}
	ctx, cancel := a.bounded(a.held(caller), delay)
	defer cancel()
	run := variables{"n": strconv.Itoa(n)}
	// sent means that a copy of the order may have arrived, or may yet.
	sent := order == nil
	for tries := 0; ; tries++ {
		var r *reply
		var err error
		if order != nil {
			r, err = a.send(ctx, order)
		} else {
			r, err = a.ask(ctx, "follow", run)
		}
		unreached, lasting := classify(err)
		late := a.age(time.Now()) > a.window
		switch {
		case err == nil && (r.result.recorded() || !sent || r.result.void() != "broken"):
			return r, nil
		case err == nil:
			err = voidError("broken", lastWords(r.complaints))
		case unreached && !sent && (lasting || late || caller.Err() != nil || ctx.Err() != nil):
			return nil, &undeliveredError{err}
		case r.following:
			order, tries = nil, 0
		}
		sent = sent || !unreached
		if pause(ctx, tries, err) {
			continue
		}
		switch {
		case !sent:
			return nil, &undeliveredError{err}
		case caller.Err() != nil && !a.Detached && !a.Resume:
			return a.stop(caller, run)
		}
		return nil, err
	}
}

// undeliveredError is an order of which no copy can have reached the host.
type undeliveredError struct{ error }

// stop ends a run, or takes its number if it has not been claimed yet.
func (a *act) stop(ctx context.Context, run variables) (*reply, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopPatience)
	defer cancel()
	r, err := a.ask(ctx, "stop", run)
	if err != nil {
		return nil, fmt.Errorf("the step could not be stopped, and may run until its timeout: %w", err)
	}
	return r, nil
}

// lost is the outcome of a step whose end was not learnt.
func (a *act) lost(caller context.Context, err error) transport.Outcome {
	if _, undelivered := errors.AsType[*undeliveredError](err); undelivered {
		return a.notStarted(err)
	}
	if a.held(caller).Err() != nil {
		return a.outcome(api.StepKilled, 0, err, transport.NewOutput())
	}
	return a.outcome(api.StepLost, 0, fmt.Errorf("the host did not tell the step's outcome in time: %w", err), transport.NewOutput())
}

// held is the context in which the step is seen through.
func (a *act) held(ctx context.Context) context.Context {
	if a.Detached && !a.Resume {
		return context.WithoutCancel(ctx)
	}
	return ctx
}

// pause waits before another try, and reports whether there is time for one.
func pause(ctx context.Context, tries int, cause error) bool {
	delay := min(time.Second, 50*time.Millisecond<<min(tries, 5))
	if _, lasting := classify(cause); lasting {
		// A host that is booting can refuse a login for a moment, but many failed logins get a client banned.
		delay = min(10*time.Second, time.Duration(tries+1)*250*time.Millisecond)
	}
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
