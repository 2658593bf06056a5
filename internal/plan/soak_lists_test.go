package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// What the seeds with a list of versions should come across.
const (
	withList     fault = "a list of versions"
	newerVersion fault = "newer version that is taken"
)

var listMeddlings = []meddling{
	{"new version on the list", func(w *storm, _ *fleet.Node, _ *fleet.Rollout) bool { return w.release() }},
	{"version that leaves the list", func(w *storm, _ *fleet.Node, _ *fleet.Rollout) bool { return w.relist("2") }},
	{"list that is of no use", func(w *storm, _ *fleet.Node, _ *fleet.Rollout) bool { return w.relist("<html>") }},
}

// followList has a rollout take its version from the world's list.
func (w *world) followList(spec *api.NodeRolloutSpec) {
	w.list, w.released = "2", []string{"2"}
	spec.Target.Version, spec.Target.Follow = "", &api.Follow{Constraint: "~2", URL: "https://example.com/versions", Interval: lasting(10*time.Second + w.seconds(50))}
}

func (w *storm) release() bool {
	if len(w.released) > 3 {
		return false
	}
	w.released = append(w.released, fmt.Sprint("2.", len(w.released)))
	w.list = strings.Join(w.released, "\n")
	return true
}

// relist gives the list another text for a while.
func (w *storm) relist(text string) bool {
	w.list = text
	w.forAWhile(func() { w.list = strings.Join(w.released, "\n") })
	return true
}

// freeList is the remedy for another rollout that wants a fixed version on the same nodes, or has given them a newer one.
func (w *storm) freeList(r *fleet.Rollout) {
	if r.Spec.Target.Follow != nil && waitsFor(r, api.ReasonNewerThanTarget) {
		w.editSpec(r.Name, func(spec *api.NodeRolloutSpec) { spec.Target.AllowDowngrade = true })
	}
	if r.Spec.Target.Follow == nil && r.Spec.Target.Version != "" && w.outrun() {
		w.deleteRollout(r.Name, false)
	}
}

// outrun reports whether a list has brought two rollouts into conflict.
func (w *storm) outrun() bool {
	return w.has(withList) && slices.ContainsFunc(w.rollouts(), func(r *fleet.Rollout) bool { return waitsFor(r, api.ReasonTargetConflict, api.ReasonNewerThanTarget) })
}

// requireNewest judges a world in which all is mended.
func (w *storm) requireNewest() {
	for _, r := range w.rollouts() {
		if r.Spec.Target.Follow != nil && r.Status.Phase == api.RolloutComplete && r.Want.Version != w.released[len(w.released)-1] {
			w.broke(lists, "%s is complete with %q, and the list has %v", r.Name, r.Want.Version, w.released)
		}
	}
}
