package lifecycle

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// Manager names the operator that may open a budget once it sees a cordon or an eviction.
func (w *World) Manager(t Tenant) string {
	if t.Budget.Manager != "" {
		return t.Budget.Manager
	}
	owner := t.Pod.Owner
	if c, known := w.Fleet.Controllers[owner.UID]; known {
		owner = c.Parent
	}
	switch owner.Kind {
	case "", "Deployment", "ReplicaSet", "StatefulSet", "ReplicationController", "Job":
		return ""
	}
	return owner.Kind + " " + owner.Name
}

// BudgetWait says why a tenant's budget does not let it go: for the moment, by
// an operator's will, or for good.
func (w *World) BudgetWait(t Tenant) *api.Wait {
	b := t.Budget
	wait := &api.Wait{Object: b.Ref()}
	needs := fmt.Sprintf("it needs %d ready pods and has %d of %d", b.Desired, b.Healthy, b.Expected)
	switch manager := w.Manager(t); {
	case !t.Pod.Ready:
		wait.Reason = api.ReasonUnhealthyPod
		wait.Message = fmt.Sprintf("%s keeps %s although that pod is not ready: %s", b.Ref(), t.Pod.Ref(), needs)
		wait.Remedy = "Fix the pod, or set unhealthyPodEvictionPolicy: AlwaysAllow on the budget."
	case b.Fault != "":
		wait.Reason = api.ReasonBudgetAllowsNone
		wait.Message = fmt.Sprintf("%s cannot be computed, so it keeps %s: %s", b.Ref(), t.Pod.Ref(), b.Fault)
		wait.Remedy = "Give the budget a whole number as minAvailable, or select only pods of a scalable controller."
	case b.Capacity() > 0:
		wait.Reason = api.ReasonBudgetExhausted
		wait.Message = fmt.Sprintf("%s keeps %s for now: %s", b.Ref(), t.Pod.Ref(), needs)
		wait.Remedy = "If its other pods do not become ready, find out why."
		if namesake := w.namesake(b); namesake != "" {
			wait.Remedy = "The disruption controller takes the ready pod " + namesake + " for the evicted one of that name. That passes within 2 minutes."
		}
	case manager != "":
		wait.Reason = api.ReasonBudgetManaged
		wait.Message = fmt.Sprintf("%s keeps %s until the operator of %s moves it or opens the budget", b.Ref(), t.Pod.Ref(), manager)
		wait.Remedy = "If nothing happens, look at that operator."
	default:
		wait.Reason = api.ReasonBudgetAllowsNone
		wait.Message = fmt.Sprintf("%s can never allow an eviction, so it keeps %s: %s", b.Ref(), t.Pod.Ref(), needs)
		wait.Remedy = "Add a replica or loosen the budget."
	}
	return wait
}

// namesake finds a ready pod that a budget counts as being evicted. That happens when
// a StatefulSet replaces a pod before a busy disruption controller has seen it go.
func (w *World) namesake(b *fleet.Budget) string {
	for _, name := range b.Disrupted {
		if p := w.Fleet.Pod(types.NamespacedName{Namespace: b.Namespace, Name: name}); p != nil && w.Ledger.Serving(p) {
			return name
		}
	}
	return ""
}
