package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	registration "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/plan"
)

func (e *engine) writeWebhooks(w plan.WebhookWrite) {
	admission, options := e.writer.Core.AdmissionregistrationV1(), metav1.PatchOptions{FieldManager: kube.FieldManager}
	e.write(w.Set.Object, fleet.Write{}, true, func(s sender) outcome {
		out := conditional(s, func(ctx context.Context) (runtime.Object, error) {
			patch, err := webhookPatch(w)
			if err != nil {
				return nil, err
			}
			if w.Set.Kind == fleet.MutatingKind {
				return admission.MutatingWebhookConfigurations().Patch(ctx, w.Set.Name, types.JSONPatchType, patch, options)
			}
			return admission.ValidatingWebhookConfigurations().Patch(ctx, w.Set.Name, types.JSONPatchType, patch, options)
		})
		if out.object != nil && len(w.Relax)+len(w.Restore) > 0 {
			e.Log.Warn("the failure policy of webhooks is changed", "object", w.Set.Ref(), "relaxed", len(w.Relax), "restored", len(w.Restore))
		}
		if out.object != nil && len(w.Relax) > 0 {
			out.then = func() {
				e.pending.Contests[w.Set.Object] = fleet.Contest{Rounds: e.pending.Contests[w.Set.Object].Rounds + 1, At: time.Now()}
			}
		}
		return out
	})
}

// webhookPatch goes by index, because a strategic merge may reorder the webhooks, and their order matters.
func webhookPatch(w plan.WebhookWrite) ([]byte, error) {
	annotations := maps.Collect(maps.All(w.Set.Annotations))
	record, err := json.Marshal(w.Relaxed)
	if err != nil {
		return nil, err
	}
	if annotations[api.AnnotationRelaxed] = string(record); len(w.Relaxed) == 0 {
		delete(annotations, api.AnnotationRelaxed)
	}
	patch := []any{
		operation[string]{Op: "replace", Path: "/metadata/resourceVersion", Value: w.Set.ResourceVersion},
		operation[map[string]string]{Op: "add", Path: "/metadata/annotations", Value: annotations},
	}
	for policy, indexes := range map[registration.FailurePolicyType][]int{registration.Ignore: w.Relax, registration.Fail: w.Restore} {
		for _, i := range indexes {
			patch = append(patch, operation[registration.FailurePolicyType]{Op: "add", Path: fmt.Sprintf("/webhooks/%d/failurePolicy", i), Value: policy})
		}
	}
	return json.Marshal(patch)
}
