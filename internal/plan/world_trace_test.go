package plan_test

import (
	"fmt"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// log adds a line to the trace, if one is kept.
func (w *world) log(format string, args ...any) {
	if w.trace != nil {
		_, _ = fmt.Fprintf(w.trace, "%9.3f %s\n", w.now.Sub(w.began).Seconds(), fmt.Sprintf(format, args...))
	}
}

// These types cost nothing until they are printed.
type (
	nodeText    struct{ *fleet.Node }
	recordText  struct{ *api.NodeUpgrade }
	rolloutText struct{ *api.NodeRollout }
	stagesText  []api.Stage
)

func (n nodeText) String() string {
	text := fmt.Sprintf("%s is %s, cordoned: %t, tainted: %t", n.Name, n.Labels[api.LabelState], n.Unschedulable, n.HasTaint(api.TaintOutdated))
	if c := n.Claim; c != nil {
		text += fmt.Sprintf(", claim: %s/%d %s%s %s%s", c.Rollout, c.Attempt, c.Purpose, c.Rollback, c.Phase, waitText(c.Cause))
	}
	return text
}

func (u recordText) String() string {
	text := fmt.Sprintf("the record %s/%s/%d is %s %v", u.Spec.Rollout, u.Spec.Node, u.Spec.Attempt, u.Status.Phase, u.Finalizers)
	if r := u.Status.Replacement; r != nil {
		text += fmt.Sprintf(", %s, removal: %q", r.Way, r.Removal)
		for _, o := range r.Orders {
			text += fmt.Sprintf(", order: %s %s, unwanted: %t", o.Machine.Node, o.State, o.Unwanted)
		}
	}
	return text + waitText(u.Status.Cause)
}

func (r rolloutText) String() string {
	text := fmt.Sprintf("the rollout %s is %s %v", r.Name, r.Status.Phase, r.Finalizers)
	if round := r.Status.Round; round != nil && len(r.Spec.Stages) > 0 {
		text += fmt.Sprintf(", round %.4s, stage %d, %s, idle: %t with %d", round.ID, round.Stage, round.State, round.Idle, round.Remaining)
	}
	for _, g := range r.Status.Waits {
		text += fmt.Sprintf("; %v%s", g.Nodes, waitText(&g.Wait))
	}
	return text
}

func (stages stagesText) String() (text string) {
	for _, s := range stages {
		text += fmt.Sprintf("{%s %v %v %s}", s.UpTo, s.Nodes, s.Soak, s.Approval)
	}
	return text
}

func waitText(wait *api.Wait) string {
	if wait == nil {
		return ""
	}
	return fmt.Sprintf(" (%s: %s)", wait.Reason, wait.Message)
}
