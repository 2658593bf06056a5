package fleet

import (
	"slices"
	"strings"
	"time"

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
	for _, set := range f.Webhooks {
		if set.RelaxedFor(name) {
			return true
		}
	}
	// A Lease does not tell a deleted rollout from a new one of its name, and one that stands has its finalizer for them.
	for _, l := range f.Leases {
		if name != "" && l.HeldFor() == name && f.Rollouts[name] == nil {
			return true
		}
	}
	return slices.ContainsFunc(f.Unsettled(), func(u *api.NodeUpgrade) bool {
		return u.Spec.Rollout == name && (uid == "" || u.Spec.RolloutUID == uid)
	})
}

// Remains returns the sorted names of the deleted rollouts that an engine has yet to clean up after.
// A state label or a taint does not say whose it is: if only such marks are left, the one name is empty.
func (f *Fleet) Remains() []string {
	var names []string
	for _, n := range f.nodes {
		if n.Claim != nil {
			names = append(names, n.Claim.Rollout)
		}
		if n.Arrival != nil {
			names = append(names, n.Arrival.Rollout)
		}
		for key := range n.Labels {
			if name, ok := strings.CutPrefix(key, api.LabelRevisionPrefix); ok {
				names = append(names, name)
			}
		}
	}
	for _, set := range f.Webhooks {
		for _, rollouts := range set.Relaxed {
			names = append(names, rollouts...)
		}
	}
	for _, l := range f.Leases {
		names = append(names, l.HeldFor())
	}
	for _, p := range f.standIns {
		if !p.Terminating() {
			names = append(names, p.Labels[api.LabelRollout])
		}
	}
	for _, u := range f.Unsettled() {
		names = append(names, u.Spec.Rollout)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" || f.Rollouts[name] != nil })
	for name, r := range f.Rollouts {
		if r.Deleting() && r.Guarded() {
			names = append(names, name)
		}
	}
	if len(names) == 0 && f.Traces("", "") {
		return []string{""}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Straggler returns a stand-in of a deleted rollout of which nothing else is left, unless another deleted one has a node in mid-restart.
func (f *Fleet) Straggler(name string) *Pod {
	deleted := func(name string) bool { return f.Rollouts[name] == nil || f.Rollouts[name].Deleting() }
	restarts := func(n *Node) bool {
		c := n.Claim
		return c != nil && deleted(c.Rollout) && slices.Contains([]api.UpgradePhase{api.UpgradeRestarting, api.UpgradeVerifying, api.UpgradeSettling}, c.Phase)
	}
	if pods := f.StandInsOf(name); len(pods) > 0 && deleted(name) && !f.Traces(name, "") && !slices.ContainsFunc(f.nodes, restarts) {
		return pods[0]
	}
	return nil
}

// Unsettled reports whether a record is still the authority for some machine.
func Unsettled(u *api.NodeUpgrade) bool {
	return u.Status.Replacement != nil && slices.Contains(u.Finalizers, api.Finalizer)
}

// Unsettled returns those records, by name.
func (f *Fleet) Unsettled() []*api.NodeUpgrade {
	var open []*api.NodeUpgrade
	for _, u := range f.Upgrades {
		if Unsettled(u) {
			open = append(open, u)
		}
	}
	slices.SortFunc(open, func(a, b *api.NodeUpgrade) int { return strings.Compare(a.Name, b.Name) })
	return open
}

// Stuck says why a rollout's machines cannot be settled without a person, once nothing else is left to undo.
func (f *Fleet) Stuck(name string) (wait *api.Wait) {
	var removing []types.UID
	for _, u := range f.Unsettled() {
		if r := u.Status.Replacement; u.Spec.Rollout == name {
			if wait = r.Stuck; wait == nil {
				return nil
			}
			if r.Removal != "" {
				removing = append(removing, r.Old.NodeUID)
			}
		}
	}
	r := f.Rollouts[name]
	if slices.ContainsFunc(f.nodes, func(n *Node) bool {
		claimed := n.Claim != nil && n.Claim.Rollout == name && n.Claim.Purpose != api.PurposeReturn && !slices.Contains(removing, n.UID)
		return claimed || (r != nil && r.Selects(n) && n.HasTaint(api.TaintOutdated) && len(f.Rollouts) == 1)
	}) {
		return nil
	}
	return wait
}

// EnteredAt returns when an attempt first entered any of some phases, or zero.
func EnteredAt(u *api.NodeUpgrade, phases ...api.UpgradePhase) time.Time {
	for _, t := range u.Status.Timeline {
		if slices.Contains(phases, t.Phase) {
			return t.At.Time
		}
	}
	return time.Time{}
}
