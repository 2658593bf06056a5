package engine

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/news"
	"refit.dev/refit/internal/plan"
)

// operation is one step of a JSON patch.
type operation[T any] struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value T      `json:"value"`
}

func (e *engine) writeRollout(w plan.RolloutWrite) {
	var report news.Report
	if w.Status != nil {
		report = news.OfRollout(e.view.Fleet, w.Rollout, w.Status)
	}
	// A command reaches only the webhooks that its own files name.
	if !e.pending.Engine.Resident && !e.pending.Engine.Executes[w.Rollout.UID] {
		report.Posts = nil
	}
	e.write(w.Object(), fleet.Write{}, true, func(s sender) outcome {
		if len(report.Posts) > 0 {
			return e.storeMilestone(s, w, report)
		}
		out := conditional(s, func(ctx context.Context) (*api.NodeRollout, error) { return s.patchRollout(ctx, w) })
		if out.object != nil {
			e.tell(report)
		}
		return out
	})
}

// storeMilestone writes a status of which webhooks are to hear. If that were stored unseen, no engine would ever tell them.
func (e *engine) storeMilestone(s sender, w plan.RolloutWrite, report news.Report) outcome {
	stored, err := settle(s, true, func(ctx context.Context) (*api.NodeRollout, error) {
		return s.patchRollout(ctx, w)
	}, func(ctx context.Context) (*api.NodeRollout, error) {
		return s.Rollouts.Get(ctx, w.Rollout.Name, metav1.GetOptions{})
	})
	if stored == nil {
		return missed(err)
	}
	// Its time is this engine's own, so no other write can have stored it.
	if m := stored.Status.Milestone; m != nil && m.At.Equal(&w.Status.Milestone.At) {
		e.tell(report)
	}
	return outcome{object: stored}
}

func (s sender) patchRollout(ctx context.Context, w plan.RolloutWrite) (*api.NodeRollout, error) {
	r, options := w.Rollout, metav1.PatchOptions{FieldManager: kube.FieldManager}
	if w.Status == nil {
		patch := kube.MetaPatch{ResourceVersion: r.ResourceVersion, Finalizers: &w.Finalizers}
		return s.Rollouts.Patch(ctx, r.Name, types.MergePatchType, patch.JSON(), options)
	}
	patch, err := json.Marshal([2]any{
		operation[string]{Op: "replace", Path: "/metadata/resourceVersion", Value: r.ResourceVersion},
		operation[*api.NodeRolloutStatus]{Op: "add", Path: "/status", Value: w.Status},
	})
	if err != nil {
		return nil, err
	}
	return s.Rollouts.Patch(ctx, r.Name, types.JSONPatchType, patch, options, "status")
}
