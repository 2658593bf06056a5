package e2e

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/sweep"
)

// killedInSteps makes each of a rollout's scripts kill an engine.
func killedInSteps(s *sweep.Sweep) func(*api.NodeRollout) {
	return func(r *api.NodeRollout) {
		scripts := map[api.Step]*string{}
		if in := r.Spec.InPlace; in != nil {
			// An intent whose act was never begun is acted on after this time.
			in.RestartTimeout = &metav1.Duration{Duration: 15 * time.Second}
			scripts[api.StepVersion], scripts[api.StepStage], scripts[api.StepApply] = &in.Steps.Version, &in.Steps.Stage, &in.Steps.Apply
		}
		if replace := r.Spec.Replace; replace != nil {
			scripts[api.StepCreate], scripts[api.StepDelete] = &replace.Command.Create, &replace.Command.Delete
		}
		for step, script := range scripts {
			*script = s.Killing(r.Name, step, *script)
		}
	}
}

func TestKillAfterEachKindOfWriteAndAct(t *testing.T) {
	t.Parallel()
	s := newEveryStrategy(t)
	kills := sweep.New(t, s.Cluster, "--allow-local-commands")
	// In turn, so that one pool's kills do not pile up on another's act: after two that may have restarted it, a node fails.
	for _, pool := range []string{inPlacePool, replacePool, eitherPool, onDeletePool} {
		s.store(pool, killedInSteps(kills))
		kills.Relay()
	}

	s.wantSafeEnd()
	inPlace := []string{"step version", "step stage", "claim Draining", "eviction", "claim Restarting", "step apply", "record Succeeded", "node Current", "rollout Complete"}
	replace := []string{"record Provisioning, order Ordered", "step create", "claim DrainingRemove", "eviction", "step delete", "record Succeeded", "rollout Complete"}
	var wanted []string
	for pool, kinds := range map[string][]string{inPlacePool: inPlace, replacePool: replace, eitherPool: slices.Concat(inPlace, replace[:2]), onDeletePool: replace} {
		for _, kind := range kinds {
			wanted = append(wanted, pool+" "+kind)
		}
	}
	kills.Want(wanted...)
}
