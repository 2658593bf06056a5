package plan_test

import (
	"maps"
	"slices"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// What the seeds with volumes should come across.
const (
	withVolumes fault = "volumes"
	leakPassed  fault = "restart beside a leaked attachment"
	dataKept    fault = "wait for a local volume"
)

var volumeMeddlings = []meddling{
	{"driver that does not detach", func(w *storm, _ *fleet.Node, _ *fleet.Rollout) bool {
		w.noDetaching, w.unlucky = true, true
		w.forAWhile(func() { w.noDetaching = false; w.tendVolumes() })
		return true
	}},
	{"local volume that a job leaves", func(w *storm, n *fleet.Node, _ *fleet.Rollout) bool {
		if !inService(n) {
			return false
		}
		w.unlucky = true
		w.addDisk("left-"+w.next(), oneNode, n)
		return true
	}},
}

// giveVolumes gives most of the services that can have them a volume for each pod.
func (w *world) giveVolumes(s *service) {
	if !s.deployment && w.oneIn(2) {
		s.stateful = true
	}
	if !s.stateful && s.replicas > 1 {
		return
	}
	if s.volume = pick(w, noVolume, anyZone, anyZone, oneZone, oneZone); s.pinned || w.oneIn(4) {
		s.volume, s.pinned = oneNode, false
	}
}

// leakVolume leaves one attached that no pod uses.
func (w *world) leakVolume() {
	n := pick(w, w.fleet.Nodes()...)
	w.attach(w.addDisk("leaked", oneZone, n), n.Name)
}

// removeVolumes goes with the removal of the workloads.
func (w *storm) removeVolumes() {
	clear(w.fleet.Bindings)
	clear(w.fleet.Volumes)
	w.tendVolumes()
}

// requireCauseForVolume judges a world at rest: no drain waits for a volume that nothing is detaching.
func (w *storm) requireCauseForVolume(r *fleet.Rollout) {
	if !r.Deleting() && waitsFor(r, api.ReasonVolumeAttached) && !slices.ContainsFunc(slices.Collect(maps.Values(w.fleet.Attachments)), func(a fleet.Attachment) bool { return a.Detaching }) {
		w.broke(storage, "no volume is being detached, and yet %s", rolloutText{r.NodeRollout})
	}
}
