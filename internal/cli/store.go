package cli

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/manifest"
)

// store writes the rollouts with a new request, so that only a status made after now can end the command.
func store(ctx context.Context, client *kube.Client, rollouts []manifest.Rollout) error {
	if err := client.Install(ctx); err != nil {
		return err
	}
	for _, r := range predecessorsFirst(rollouts) {
		metav1.SetMetaDataAnnotation(&r.ObjectMeta, api.AnnotationRequest, token())
		stored, err := client.Store(ctx, r.NodeRollout)
		if err != nil {
			return fmt.Errorf("%s: cannot store the rollout %s: %w", r.At(), r.Name, err)
		}
		r.UID = stored.UID
	}
	return nil
}

// predecessorsFirst orders rollouts by after. A running engine would otherwise take one's old spec for complete.
func predecessorsFirst(rollouts []manifest.Rollout) []manifest.Rollout {
	var ordered []manifest.Rollout
	seen := map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		i := slices.IndexFunc(rollouts, func(r manifest.Rollout) bool { return r.Name == name })
		if i < 0 || seen[name] {
			return
		}
		seen[name] = true
		for _, predecessor := range rollouts[i].Spec.After {
			visit(predecessor)
		}
		ordered = append(ordered, rollouts[i])
	}
	for _, r := range rollouts {
		visit(r.Name)
	}
	return ordered
}

func storePolicy(ctx context.Context, client *kube.Client, policy *api.RolloutPolicy) error {
	if policy == nil {
		return nil
	}
	if err := client.Install(ctx); err != nil {
		return err
	}
	if err := client.StorePolicy(ctx, policy); err != nil {
		return fmt.Errorf("cannot store the RolloutPolicy: %w", err)
	}
	return nil
}
