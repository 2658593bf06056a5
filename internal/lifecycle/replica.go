package lifecycle

import (
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// brokenAfter is how long a pod that was already unready before the round must
// have been so to count as broken, not as starting.
const brokenAfter = 5 * time.Minute

// LastReplica returns a wait if a pod is the last ready one of its workload
// while another one is starting. Pods for which doomed is true do not count as ready.
func (w *World) LastReplica(t Tenant, roundStart time.Time, doomed func(*fleet.Pod) bool) *api.Wait {
	p := t.Pod
	if !p.Ready || p.Owner.UID == "" || p.Owner.Kind == "Job" {
		return nil
	}
	covers := func(other *fleet.Pod) bool {
		return other.UID != p.UID && (!t.Bound || other.Node != p.Node) && w.Ledger.Serving(other) && (doomed == nil || !doomed(other))
	}
	// That settles it for most pods, without a look at the workload's other controllers.
	if slices.ContainsFunc(w.Fleet.Siblings(p), covers) {
		return nil
	}
	workload := w.Workloads.Get(w.Fleet.WorkloadOf(p).UID)
	// Replicas that are neither this pod nor accounted for below are about to be created.
	missing, starting := workload.Replicas-1, false
	for _, other := range workload.Pods {
		switch {
		case other.UID == p.UID:
		case t.Bound && other.Node == p.Node:
			// They go down and come back together.
			missing--
		case w.Ledger.Leaving(other):
		case covers(other):
			return nil
		case !other.Ready && other.Changed.Before(roundStart) && w.Clock.Reached(other.Changed.Add(brokenAfter)):
			missing--
		default:
			starting = true
		}
	}
	if !starting && missing <= 0 && !w.awaitsSuccessor(p, workload) {
		return nil
	}
	ref := w.Fleet.WorkloadRef(p)
	return &api.Wait{
		Reason: api.ReasonLastReplica, Object: ref,
		Message: p.Ref() + " is the last ready replica of " + ref + " while another one is starting",
		Remedy:  "If the other replica does not become ready, find out why.",
	}
}

// awaitsSuccessor covers controllers whose size Refit does not know, in the moment
// between an evicted pod's end and the creation of the next.
func (w *World) awaitsSuccessor(p *fleet.Pod, workload fleet.Workload) bool {
	if _, known := w.Fleet.Controllers[p.Owner.UID]; known || len(workload.Pods) > 1 {
		return false
	}
	for uid, e := range w.Pending.Evictions {
		// Creation times are cut to the second. A pod created later is the successor.
		if uid != p.UID && e.Workload == p.Owner.UID && e.Answer == fleet.Accepted && p.Created.Before(e.At.Add(-time.Second)) {
			return true
		}
	}
	return false
}

// alone reports whether no pod of the workload is on another node.
func (w *World) alone(p *fleet.Pod) bool {
	for _, other := range w.Workloads.Get(w.Fleet.WorkloadOf(p).UID).Pods {
		if other.Node != "" && other.Node != p.Node {
			return false
		}
	}
	return true
}
