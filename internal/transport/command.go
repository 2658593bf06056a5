// Package transport runs the scripts of a rollout's steps.
package transport

import (
	"slices"
	"strings"
	"time"

	api "refit.dev/refit/api/v1alpha1"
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
}

// environment adds Env to what the step inherits. A step variable is never
// inherited: one left over from trying a script by hand names the wrong node.
func (c Command) environment(inherited []string) []string {
	kept := slices.DeleteFunc(slices.Clone(inherited), func(entry string) bool {
		key, _, _ := strings.Cut(entry, "=")
		return slices.Contains(stepVariables, key)
	})
	return append(kept, c.Env...)
}
