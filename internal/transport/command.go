// Package transport runs the scripts of a rollout's steps.
package transport

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// Command is one run of a step.
type Command struct {
	// Step names the step in the Outcome.
	Step api.Step
	// Script is the argument of sh -c.
	Script string
	// Env is added to the environment, each entry as KEY=value.
	Env []string
	// Timeout cuts the step off. Zero means no limit.
	Timeout time.Duration
	// Detached lets the step run on when its context is cancelled or Refit ends.
	Detached bool
	// Route says where it runs.
	Route fleet.Route
	// ID, if set, names an act that a host performs only once: a repeat joins the run in progress, or gets the
	// result of the finished one. Only a run that has exited 75 is made again. It is [-a-zA-Z0-9]+. Local ignores it.
	ID string
	// Resume only asks for the outcome of the act with this ID, and never starts it. The End
	// is NotStarted if the host has not heard of it.
	Resume bool
	// BootID, if set, is the only boot of the host in which the step may start. In another the End is NotStarted.
	BootID string
	// Held, if set, reports whether its engine still has the Lease. No agent gets an order to start the step without that.
	Held func() bool `json:"-"`
	// Routine marks a step that changes nothing and that nothing waits for. Its outcome may be some minutes old.
	Routine bool
	// Interest, if set on a version step, means that the caller will ask the same again. A transport may ignore it.
	Interest *Interest
}

// Interest lets a transport keep the answer of a version step up to date by itself.
type Interest struct {
	// Of names who asks. Its next command for the node takes the place of this one.
	Of string
	// Tag changes whenever an earlier answer will not do.
	Tag string
	// Changed may be called, at most once, when the host has come to answer otherwise. It must not block.
	Changed func() `json:"-"`
}

// Transport runs commands.
type Transport interface {
	// Start returns at once. wait blocks until the step has ended, and may be called any number of times.
	//
	// The End is NotStarted only if the step has certainly not begun. It is Killed if the host has rebooted in
	// mid-step, and Lost if nothing more could be learnt within the timeout.
	Start(context.Context, Command) (wait func() Outcome)
}

// Router gives each command to the transport that its route names.
type Router map[api.Transport]Transport

// Start implements Transport.
func (r Router) Start(ctx context.Context, c Command) func() Outcome {
	if t := r[c.Route.Transport]; t != nil {
		return t.Start(ctx, c)
	}
	return NotStarted(c.Step, fmt.Errorf("this Refit has no transport %q", c.Route.Transport))
}

// NotStarted is what Start returns for a step that could not begin.
func NotStarted(step api.Step, err error) func() Outcome {
	result := api.StepResult{Step: step, End: api.StepNotStarted, Output: fmt.Sprintf("cannot start the step: %v", err)}
	return func() Outcome { return Outcome{StepResult: result} }
}

// Outcome is how a Command ended.
type Outcome struct {
	api.StepResult
	// Stdout is the tail of standard output alone, cut and cleaned as Output is.
	Stdout string
}

// stepVariables are the variables through which values reach a step.
var stepVariables = []string{
	"REFIT_NODE", "REFIT_ADDRESS", "REFIT_ZONE", "REFIT_VERSION",
	"REFIT_PREVIOUS_VERSION", "REFIT_BOOT_ID", "REFIT_REQUEST_ID", "REFIT_PROVIDER_ID",
	"REFIT_ROLLOUT", "REFIT_HOOK", "REFIT_OUTCOME", "REFIT_NEW_NODE",
	"REFIT_CONFIG", "REFIT_DRAIN", "REFIT_GRACE_SECONDS", "REFIT_FIRST", "REFIT_VERSION_FIELD", "REFIT_RESTART",
}

// environment adds Env to what the step inherits. A step variable is never
// inherited: one left over from trying a script by hand names the wrong node.
func (c Command) environment(inherited []string) []string {
	kept := slices.DeleteFunc(slices.Clone(inherited), func(entry string) bool {
		key, _, _ := strings.Cut(entry, "=")
		return slices.Contains(stepVariables, key) || strings.HasPrefix(key, "REFIT_SETTING_")
	})
	return append(kept, c.Env...)
}
