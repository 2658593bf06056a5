package fleet

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	api "refit.dev/refit/api/v1alpha1"
)

// Fate is what a drain does with a pod.
type Fate int

// The fates.
const (
	// Stays means that the pod goes through the restart with its node.
	Stays Fate = iota
	// Leaving means that the pod is on its way out already.
	Leaving
	// Evictable means that the drain evicts it.
	Evictable
	// Completes means that the drain waits for the pod to end by itself.
	Completes
	// Blocked means that only a person, or the Force policy, can move it.
	Blocked
	// Protected means that nothing may move it.
	Protected
)

// FateOf says what a drain does with a pod and, unless it stays or is evicted, what it waits for.
func (f *Fleet) FateOf(p *Pod, drain api.Drain, clock *Clock) (Fate, *api.Wait) {
	marks := p.Marks
	switch {
	case p.resident():
		return Stays, nil
	case p.Finished() && (!p.Terminating() || !p.Disrupted):
		// A kubelet gives evicted pods a final phase too. Those count until they are gone.
		return Stays, nil
	case p.Terminating() || f.Namespaces[p.Namespace].Terminating:
		return Leaving, leavingWait(p)
	case p.StandsIn() != "":
		return Completes, podWait(p, api.ReasonStandIn, "stands in for a pod that has been evicted, until that one's successor is ready", "")
	case marks.Protected != "" && (marks.ProtectedUntil.IsZero() || !clock.Reached(marks.ProtectedUntil)):
		return Protected, protectedWait(p)
	case marks.Completes != "":
		return Completes, podWait(p, api.ReasonPodCompleting, "must run to its end ("+marks.Completes+")", "Let it finish, or remove the mark.")
	case p.Owner.UID == "" && !marks.Safe && drain.OnBarePod == api.RiskWait:
		return Protected, podWait(p, api.ReasonBarePod, "has no controller, so nothing would bring it back",
			"Move or delete it, annotate it with "+keySafeToEvict+"=true, or set drain.onBarePod: Proceed.")
	case p.EmptyDir && !marks.Safe && drain.OnEmptyDir == api.RiskWait:
		return Protected, podWait(p, api.ReasonEmptyDir, "would lose its emptyDir data",
			"Move it, annotate it with "+keySafeToEvict+"=true, or set drain.onEmptyDir: Proceed.")
	}
	if len(f.budgetsOf[p.NamespacedName]) > 1 && p.Phase != corev1.PodPending {
		var budgets []string
		for _, b := range f.BudgetsOf(p) {
			budgets = append(budgets, b.Name)
		}
		return Blocked, podWait(p, api.ReasonOverlappingBudgets,
			fmt.Sprintf("is selected by %d budgets (%s), and the Eviction API refuses such pods", len(budgets), Sample(budgets, 4)),
			"Change the budgets' selectors so that only one selects the pod.")
	}
	return Evictable, nil
}

// resident reports whether the pod stays, whatever its state.
func (p *Pod) resident() bool { return p.Mirror || p.Daemon() || p.Marks.Skip }

// plain reports whether the pod is ready, and none of the cases of FateOf is about the pod itself. A new case belongs here too.
func (p *Pod) plain() bool {
	return p.Serving() && !p.resident() && !p.Finished() && p.Owner.UID != "" && p.Marks.Protected == "" && p.Marks.Completes == ""
}

func protectedWait(p *Pod) *api.Wait {
	what := "is protected by " + p.Marks.Protected
	if until := p.Marks.ProtectedUntil; !until.IsZero() {
		what += " until " + until.UTC().Format(time.RFC3339)
	}
	return podWait(p, api.ReasonPodProtected, what, "Move the pod when it suits, or remove the annotation.")
}

func leavingWait(p *Pod) *api.Wait {
	switch {
	case !p.Terminating():
		return podWait(p, api.ReasonPodTerminating, "is being deleted with its namespace", "If it stays, look at the conditions of the namespace.")
	case len(p.Finalizers) > 0:
		return podWait(p, api.ReasonPodTerminating, "is terminating and has the finalizer "+Sample(p.Finalizers, 3),
			"If it stays, look at the controller that owns the finalizer. Refit never removes one.")
	}
	return podWait(p, api.ReasonPodTerminating, "is terminating", "")
}

func podWait(p *Pod, reason api.Reason, what, remedy string) *api.Wait {
	ref := p.Ref()
	return &api.Wait{Reason: reason, Object: ref, Message: ref + " " + what, Remedy: remedy}
}
