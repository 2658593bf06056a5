package lifecycle

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// StandIn asks for an extra pod from the template of another one's ReplicaSet. It has no
// controller, so no replica count changes, and neither an autoscaler nor GitOps has anything
// to undo. A budget counts it as healthy and does not expect it, so even maxUnavailable: 0 opens.
type StandIn struct {
	Name     types.NamespacedName
	Like     *fleet.Pod
	Workload types.UID
	Rollout  string
}

// GetsStandIn reports whether a tenant is evicted only while a stand-in is ready.
func (w *World) GetsStandIn(r *fleet.Rollout, t Tenant) bool {
	p := t.Pod
	if !r.Drain.MakeBeforeBreak || t.Fate != fleet.Evictable || t.Bound || !p.Ready || !w.Fleet.Duplicable(p) {
		return false
	}
	// One that is there has opened the budget.
	return w.Fleet.Pod(w.Fleet.StandInName(p)) != nil || w.Workloads.Get(w.Fleet.WorkloadOf(p).UID).Replicas == 1 ||
		(t.Budget != nil && t.Budget.Fault == "" && t.Budget.Capacity() == 0)
}

// awaitStandIn asks for a tenant's stand-in, and returns a wait until that is ready.
func (a *attempt) awaitStandIn(t Tenant) *api.Wait {
	name, workload := a.Fleet.StandInName(t.Pod), a.Fleet.WorkloadOf(t.Pod).UID
	wait := &api.Wait{Reason: api.ReasonStandIn, Object: "pod " + name.String(), Message: t.Pod.Ref() + " stays until the extra pod " + name.Name + " is ready"}
	standIn, write := a.Fleet.Pod(name), a.Pending.Writes[fleet.Object{Kind: fleet.PodKind, NamespacedName: name}]
	switch {
	case standIn != nil && a.Ledger.Serving(standIn):
		return nil
	case standIn != nil:
		wait.Remedy = "If it does not become ready, find out why."
	case !write.InFlight && a.Clock.Reached(write.At.Add(fleet.Backoff(write.Failures, time.Minute))):
		a.StandIns[name] = StandIn{Name: name, Like: t.Pod, Workload: workload, Rollout: a.Rollout.Name}
	}
	if standIn == nil && write.Err != "" {
		wait.Message, wait.Remedy = "the extra pod for "+t.Pod.Ref()+" cannot be created: "+write.Err, "Remove the cause. Refit keeps trying."
	}
	return wait
}
