package cli

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/manifest"
)

// store writes the rollouts with a new request, so that only a status made after now can end the command.
func store(ctx context.Context, client *kube.Client, rollouts []manifest.Rollout) error {
	if err := storePolicy(ctx, client, rollouts[0].Policy); err != nil {
		return err
	}
	for _, r := range predecessorsFirst(rollouts, rollouts...) {
		metav1.SetMetaDataAnnotation(&r.ObjectMeta, api.AnnotationRequest, token())
		stored, err := client.Store(ctx, r.NodeRollout)
		if err != nil {
			return fmt.Errorf("%s: cannot store the rollout %s: %w", r.At(), r.Name, err)
		}
		r.UID = stored.UID
	}
	return nil
}

// predecessorsFirst returns some of the rollouts, each after those that it comes after.
// Stored in another order, a running engine could take one's old spec for complete.
func predecessorsFirst(rollouts []manifest.Rollout, some ...manifest.Rollout) []manifest.Rollout {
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
	for _, r := range some {
		visit(r.Name)
	}
	return ordered
}

// requireStored refuses to store some of the files' rollouts without the new target of one that goes before them.
func requireStored(ctx context.Context, client *kube.Client, some, all []manifest.Rollout) error {
	stored, err := listRollouts(ctx, client)
	if err != nil {
		return err
	}
	for _, r := range some {
		for _, before := range predecessorsFirst(all, r) {
			chosen := slices.ContainsFunc(some, func(other manifest.Rollout) bool { return other.Name == before.Name })
			if !chosen && !hasTarget(stored, before) {
				return fmt.Errorf("%s: the rollout %s goes before %s, and the cluster does not have this target of it; apply that first", before.At("spec", "target"), before.Name, r.Name)
			}
		}
	}
	return nil
}

func hasTarget(stored []*fleet.Rollout, file manifest.Rollout) bool {
	return slices.ContainsFunc(stored, func(r *fleet.Rollout) bool { return r.Name == file.Name && sameTarget(r.Spec.Target, file.Spec.Target) })
}

// sameTarget compares the lists too, since another one has its version chosen afresh.
func sameTarget(a, b api.Target) bool {
	return fleet.Revision(a) == fleet.Revision(b) && (a.Follow == nil || b.Follow == nil || fleet.FollowTag(a.Follow) == fleet.FollowTag(b.Follow))
}

// storePolicy installs the kinds, and stores the policy if there is one.
func storePolicy(ctx context.Context, client *kube.Client, policy *api.RolloutPolicy) error {
	if err := client.Install(ctx); err != nil || policy == nil {
		return err
	}
	if err := client.StorePolicy(ctx, policy); err != nil {
		return fmt.Errorf("cannot store the RolloutPolicy: %w", err)
	}
	return nil
}
