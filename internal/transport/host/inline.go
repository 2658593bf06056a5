package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/transport"
)

// inline runs a step that has no ID within one call of the Shell.
func (a *act) inline(caller context.Context) transport.Outcome {
	if caller.Err() != nil {
		return a.notStarted(context.Cause(caller))
	}
	ctx, cancel := a.bounded(caller, 0)
	defer cancel()

	var begun, late atomic.Bool
	out, marker := transport.NewOutput(), newMarker()
	results, stderrEnded := make(chan result, 1), make(chan struct{}, 1)
	// What a login prints before the step is not the step's answer.
	stdout := &splitter{marker: []byte(marker), data: io.Discard}
	stdout.onMessage = func(word, rest string) {
		switch word {
		case "begun":
			stdout.data = out.Stdout()
			begun.Store(true)
		case "timeout":
			late.Store(true)
		case "end":
			stdout.data = io.Discard
			offer(results, result(rest))
		}
	}
	stderr := &splitter{marker: []byte(marker), data: out.Stderr(), onMessage: func(word, _ string) {
		if word == "end" {
			offer(stderrEnded, struct{}{})
		}
	}}
	text := program(inlineScript, variables{"marker": marker, "only_boot": a.BootID, "timeout": seconds(a.Timeout), "step": stepProgram(a.Command)})

	// The Shell is not waited for once the step has ended: a child of the step can keep it open.
	returned := make(chan error, 1)
	go func() {
		returned <- a.exchange(ctx, text, stdout, stderr, out, func() bool { return false })
	}()
	var r result
	var err error
	select {
	case r = <-results:
		select {
		case <-stderrEnded:
		case <-returned:
		}
	case <-out.Flooded():
		r = flooded
	case err = <-returned:
		if len(results) > 0 {
			r = <-results
		}
	}

	select {
	case <-out.Flooded():
		r = flooded
	default:
	}
	unreached, _ := classify(err)
	_, silent := errors.AsType[*silenceError](err)
	switch {
	case late.Load():
		r = timedOut
	case r.void() != "":
		return a.notStarted(voidError(r.void(), ""))
	case r != "":
	case unreached, silent && !begun.Load():
		return a.notStarted(err)
	case caller.Err() != nil:
		r = stopped
	case ctx.Err() != nil:
		r = timedOut
	default:
		return a.outcome(api.StepKilled, 0, fmt.Errorf("lost the step: %w", err), out)
	}
	end, code, note := r.ending()
	return a.outcome(end, code, note, out)
}

func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}
