package view

import (
	"fmt"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
)

// NoEngine is what to say when nothing acts on the cluster's rollouts.
const NoEngine = "No engine is running, so nothing moves. Run: refit apply -f FILE"

// attends reports whether an engine runs that acts on a rollout. Any engine winds one down.
func attends(engine *kube.Holder, r Rollout) bool {
	return engine != nil && (!engine.Omits(r.Name) || r.Aborted || r.Deleting)
}

// unattended says which of these rollouts no engine acts on, or returns "".
func unattended(engine *kube.Holder, rollouts ...Rollout) string {
	if engine == nil {
		return NoEngine
	}
	var names []string
	for _, r := range rollouts {
		if !attends(engine, r) {
			names = append(names, r.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("No engine is running for %s: the active refit %s has other work. To go on when that ends, run: refit apply -f FILE",
		fleet.Sample(names, 3), engine.Command)
}
