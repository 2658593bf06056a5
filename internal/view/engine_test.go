package view_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/view"
	"refit.dev/refit/test/scene"
)

func inPhase(phase api.RolloutPhase) func(*api.NodeRollout) {
	return func(r *api.NodeRollout) {
		r.Status = api.NodeRolloutStatus{Phase: phase, ObservedGeneration: r.Generation}
	}
}

func TestACommandIsNoEngineForARolloutThatItOmits(t *testing.T) {
	for listed, omitted := range map[string]bool{"workers": false, "gpu": true} {
		q, status := inquire(t, &kube.Holder{Command: "apply", Rollouts: []string{listed}}, inPhase(api.RolloutProgressing))
		why := q.Why(q.Fleet.Node("n1")).Text()
		holds := view.NewHolds(q.Fleet.Nodes(), slices.Collect(maps.Values(q.Fleet.Rollouts)), q.Engine, scene.Now)
		for _, text := range []string{status.Text(scene.Now), status.Unattended(), why, holds.Text()} {
			if strings.Contains(text, "No engine is running for workers") != omitted || (omitted && strings.Contains(text, "it is next")) {
				t.Errorf("with an engine for %s:\n%s", listed, text)
			}
		}
		if headline := q.Overview(scene.Now).Pools[0].Answers.Headline; (headline == "No engine") != omitted {
			t.Errorf("with an engine for %s, the headline is %q", listed, headline)
		}
	}
}

func TestOnlyWorkThatIsLeftNeedsAnEngine(t *testing.T) {
	other := &kube.Holder{Command: "apply", Rollouts: []string{"gpu"}}
	for what, c := range map[string]struct {
		engine *kube.Holder
		edit   func(*api.NodeRollout)
		want   string
	}{
		"complete":         {nil, inPhase(api.RolloutComplete), "No engine is running."},
		"incomplete":       {nil, inPhase(api.RolloutIncomplete), view.NoEngine},
		"changed since":    {nil, func(r *api.NodeRollout) { inPhase(api.RolloutComplete)(r); r.Generation++ }, view.NoEngine},
		"beside another":   {other, inPhase(api.RolloutComplete), ""},
		"being wound down": {other, func(r *api.NodeRollout) { r.DeletionTimestamp = &metav1.Time{Time: scene.Now} }, ""},
	} {
		if _, status := inquire(t, c.engine, c.edit); status.Notice() != c.want {
			t.Errorf("%s: got %q, want %q", what, status.Notice(), c.want)
		}
	}
}
