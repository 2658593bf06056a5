package view_test

import (
	"encoding/json"
	"strings"
	"testing"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/plan"
	"refit.dev/refit/internal/view"
	"refit.dev/refit/test/scene"
)

// inquire decides on the rollout workers, as changed by edit.
func inquire(t *testing.T, engine *kube.Holder, edit func(*api.NodeRollout)) (view.Inquiry, view.Status) {
	t.Helper()
	f := scene.New(t, 3).Scene().Fleet
	r := f.Rollouts["workers"].DeepCopy()
	edit(r)
	f.Rollouts[r.Name] = fleet.NewRollout(r)
	status := view.Status{Engine: engine, Rollouts: []view.Rollout{view.NewRollout(f.Rollouts[r.Name])}}
	return view.Inquiry{Fleet: f, Engine: engine, Decision: plan.Decide(f, view.Explaining(f, engine), scene.Now)}, status
}

func TestATargetIsShownWithoutItsSecrets(t *testing.T) {
	follow := &api.Follow{Constraint: "~2", URL: "https://me:hunter2@lists.test/?key=hunter3", CABundle: "hunter4"}
	q, status := inquire(t, nil, func(r *api.NodeRollout) { r.Spec.Target = api.Target{Follow: follow, Config: "password = hunter5"} })
	aim := fleet.DescribeTarget(q.Fleet.Rollouts["workers"].Target)
	for _, shown := range []any{status, q.Why(q.Fleet.Node("n1")), q.Overview(scene.Now), q.Story("n1", scene.Now)} {
		data, err := json.Marshal(shown)
		if text := string(data); err != nil || strings.Contains(text, "hunter") || !strings.Contains(text, `"target":{"follow":{"constraint":"~2"}},"aim":"`+aim+`"`) {
			t.Errorf("%T is %s (%v)", shown, text, err)
		}
	}
	if follow.URL == "" {
		t.Error("the rollout itself has lost its URL")
	}
}
