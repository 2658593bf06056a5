package fleet

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
)

// Traces reports whether nodes or records still carry something that an engine must undo for
// a rollout that was aborted or deleted. An empty UID stands for any of that name.
func (f *Fleet) Traces(name string, uid types.UID) bool {
	for _, n := range f.nodes {
		if n.Claim != nil && n.Claim.Rollout == name && (uid == "" || n.Claim.RolloutUID == uid) {
			return true
		}
		if n.Arrival != nil && n.Arrival.Rollout == name {
			return true
		}
		selected, steered := false, false
		for _, r := range f.Rollouts {
			if r.Selects(n) {
				selected, steered = true, steered || !r.Aborted()
			}
		}
		_, stated := n.Labels[api.LabelState]
		_, labelled := n.Labels[api.LabelRevisionPrefix+name]
		if (stated && !selected && !n.Claimed()) || (labelled && f.Rollouts[name] == nil) || (n.HasTaint(api.TaintOutdated) && !steered) {
			return true
		}
	}
	for _, u := range f.Upgrades {
		if u.Spec.Rollout == name && (uid == "" || u.Spec.RolloutUID == uid) && slices.Contains(u.Finalizers, api.Finalizer) {
			return true
		}
	}
	return false
}
