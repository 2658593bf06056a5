package plan_test

import (
	"slices"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// This file plays and judges lists of versions, by the rules of docs/patching.md.

func (w *world) readList(pending *fleet.Pending, r *fleet.Rollout) {
	last := pending.Lists[r.UID]
	last.Running = true
	pending.Lists[r.UID] = last
	w.after(w.latency(), func() {
		list := fleet.List{Tag: r.ListTag(), At: w.now}
		var err error
		if list.Newest, err = fleet.Newest(w.list, r.Spec.Target.Follow); err != nil {
			list.Fault, list.Misses = err.Error(), last.Misses+1
		}
		pending.Lists[r.UID] = list
	})
}

// judgeFollowed judges a status that changes the version of a list that stays the same.
func (w *world) judgeFollowed(s *sight, before *fleet.Rollout, r *api.NodeRollout) {
	was, is := before.Followed(), r.Status.Followed
	if w.released == nil || was == nil || (is != nil && is.Version == was.Version) {
		return
	}
	if is == nil || slices.Index(w.released, is.Version) < slices.Index(w.released, was.Version) {
		w.broke(lists, "%s goes back from %s to %+v", r.Name, was.Version, is)
	}
	if _, paused := before.Annotations[api.AnnotationPaused]; paused || closed(before.Spec, s.at) {
		w.broke(lists, "%s takes %s while no node could start", r.Name, is.Version)
	}
	w.note(newerVersion)
	for _, n := range w.fleet.Nodes() {
		if atWork(n) && n.Claim.RolloutUID == r.UID {
			w.broke(lists, "%s takes %s, and %s is under way", r.Name, is.Version, n.Name)
		}
	}
}
