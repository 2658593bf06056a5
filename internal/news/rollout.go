package news

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// change is a rollout and the status that it is given.
type change struct {
	*fleet.Rollout
	next   *api.NodeRolloutStatus
	report Report
}

// OfRollout is the news in giving a rollout of the fleet a new status.
func OfRollout(f *fleet.Fleet, r *fleet.Rollout, next *api.NodeRolloutStatus) Report {
	c := change{Rollout: r, next: next}
	was, cause := r.Status, causeOf(next)
	if was.Phase != next.Phase {
		line := c.line("a rollout has a new phase")
		if next.Phase != api.RolloutProgressing || stall(next) != "" {
			line.Reason, line.Message = cause.Reason, cause.Message
		}
		c.report.Lines = append(c.report.Lines, line)
	}
	if was.Phase == api.RolloutPaused && next.Phase != api.RolloutPaused && next.Phase != api.RolloutAborted && !r.Paused() && !f.Policies[api.PolicyName].Paused {
		c.event(Resumed, false, api.Wait{Message: "The rollout is no longer paused"}, fmt.Sprint(next.Nodes.Current))
	}
	if round := next.Round; round != nil && was.Round != nil && was.Round.ID == round.ID && was.Round.Stage < round.Stage {
		c.event(StageStarted, false, api.Wait{Message: c.describeStage()}, "")
	}
	switch m := next.Milestone; {
	case m != nil && (was.Milestone == nil || !was.Milestone.At.Equal(&m.At) || was.Milestone.Kind != m.Kind):
		c.reach(m, cause)
	case was.Phase != next.Phase && next.Phase == api.RolloutPaused:
		c.event(Paused, false, c.standing("is paused", api.Wait{Remedy: cause.Remedy, Reason: cause.Reason}), fmt.Sprint(next.Nodes.Current))
	case was.Phase != next.Phase && next.Phase == api.RolloutWaiting:
		c.event(Waiting, false, c.standing("waits", cause), cause.Message)
	case next.Phase == api.RolloutHalted, m != nil && m.For == string(next.Phase), cause.Reason == api.ReasonAwaitingApproval:
		// The milestone has said it.
	case stall(next) != "" && stall(next) != stall(&was):
		chosen := next.Phase != api.RolloutBlocked && next.Phase != api.RolloutProgressing
		c.event(Stalled, !chosen, c.standing("cannot go on by itself", cause), cause.Message)
	}
	seen := slices.Clone(was.Warnings)
	for _, w := range next.Warnings {
		if !slices.ContainsFunc(seen, func(old api.WaitGroup) bool { return old.Reason == w.Reason }) {
			seen = append(seen, w)
			c.event(Risk, true, w.Wait, string(w.Reason))
		}
	}
	return c.report
}

// reach tells of a milestone.
func (c *change) reach(m *api.Milestone, cause api.Wait) {
	var told api.Wait
	switch phase := c.next.Phase; {
	case m.Kind == api.MilestoneStarted && c.Rollback() != "":
		told.Message = "The rollout has started to roll back"
	case m.Kind == api.MilestoneStarted:
		told.Message = sentences("The rollout has started", "Its target is "+fleet.DescribeTarget(c.Spec.Target), c.progress())
	case m.Kind == api.MilestoneApprovalNeeded:
		told = c.standing("needs an approval", api.Wait{Reason: api.ReasonAwaitingApproval, Remedy: "Run: refit approve " + c.Name,
			Message: fmt.Sprintf("stage %d of %d is done", c.next.Round.Stage, len(c.Spec.Stages))})
	case m.Kind == api.MilestoneHalted:
		told = c.standing("has halted", c.withFailure(cause))
	case phase == api.RolloutComplete:
		told = c.standing("is complete", api.Wait{})
	case phase == api.RolloutAborted:
		told = c.standing("is aborted", api.Wait{Reason: cause.Reason, Remedy: cause.Remedy})
	case phase == api.RolloutRolledBack:
		told = c.standing("is rolled back", api.Wait{Reason: cause.Reason, Remedy: cause.Remedy})
	default:
		told = c.standing("has done what it can", cause)
	}
	id := fleet.Digest(string(c.UID), string(m.Kind), fmt.Sprint(m.At.UnixMicro()))
	c.event(EventReason(m.Kind), m.Kind == api.MilestoneHalted, told, id)
	body := api.NotificationBody{
		ID: id, Time: metav1.NewTime(m.At.Time), Rollout: c.Name, Milestone: m.Kind, Phase: c.next.Phase, Revision: c.next.Revision,
		Nodes: c.next.Nodes, Message: told.Message, Remedy: sentences(told.Remedy), Reason: told.Reason,
	}
	if m.Kind == api.MilestoneApprovalNeeded {
		body.Approval = m.For
	}
	for _, to := range c.Spec.Notifications {
		if body.Cluster = sentences(to.Cluster); to.Wants(m.Kind) {
			c.report.Posts = append(c.report.Posts, Post{From: c.subject(), To: to, Body: body})
		}
	}
}

// withFailure adds to the cause of a halt the failure behind it, which comes first among the waits.
func (c *change) withFailure(halt api.Wait) api.Wait {
	if waits := c.next.Waits; c.next.Nodes.Failed > 0 && len(waits) > 0 && waits[0].Message != halt.Message {
		halt.Message = sentences(halt.Message, strings.Join(waits[0].Nodes, ", ")+": "+waits[0].Message)
	}
	return halt
}

// standing words a cause as "The rollout ...: cause. Progress".
func (c *change) standing(verb string, cause api.Wait) api.Wait {
	if rest, found := strings.CutPrefix(cause.Message, "the rollout "); found {
		verb += ": it " + rest
	} else if cause.Message != "" {
		verb += ": " + cause.Message
	}
	cause.Message = sentences("The rollout "+verb, c.progress())
	return cause
}

func (c *change) progress() string {
	return fmt.Sprintf("%d of %d nodes are at the target", c.next.Nodes.Current, c.next.Nodes.Total)
}

func (c *change) describeStage() string {
	if stage := int(c.next.Round.Stage); stage <= len(c.Spec.Stages) {
		return fmt.Sprintf("Stage %d of %d has begun", stage, len(c.Spec.Stages))
	}
	return "The last stage is over"
}

// event adds an Event. One with the same reason and detail is a repeat, within one stage, spec and retry.
func (c *change) event(reason EventReason, warning bool, what api.Wait, detail string) {
	round := cmp.Or(c.next.Round, &api.Round{})
	key := fleet.Digest(string(c.UID), string(reason), detail, round.ID, fmt.Sprint(round.Stage, c.Generation), c.Retry())
	c.report.Events = append(c.report.Events, Event{On: c.subject(), Key: key, Reason: reason, Warning: warning, Message: sentences(what.Message, what.Remedy)})
	if len(c.report.Lines) == 0 || c.report.Lines[0].Event != "" || reason == Risk {
		c.report.Lines = append(c.report.Lines, c.line("a rollout has news"))
	}
	line := &c.report.Lines[len(c.report.Lines)-1]
	line.Event, line.Warning, line.Reason, line.Message = reason, warning, what.Reason, what.Message
}

func (c *change) line(title string) Line {
	return Line{Title: title, Rollout: c.Name, Phase: string(c.next.Phase)}
}

func (c *change) subject() Subject {
	return Subject{Kind: api.KindNodeRollout, Name: c.Name, UID: c.UID}
}

// stall is the reason for which a rollout needs a person, or "".
func stall(s *api.NodeRolloutStatus) api.Reason {
	if c := meta.FindStatusCondition(s.Conditions, api.ConditionStalled); c != nil && c.Status == metav1.ConditionTrue {
		return api.Reason(c.Reason)
	}
	return ""
}

// causeOf is what has stalled a rollout, with the remedy that the waits give for it, or else the most pressing wait.
func causeOf(s *api.NodeRolloutStatus) api.Wait {
	var cause api.Wait
	if cause.Reason = stall(s); cause.Reason != "" {
		cause.Message = meta.FindStatusCondition(s.Conditions, api.ConditionStalled).Message
	}
	if len(s.Waits) == 0 {
		return cause
	}
	if cause.Reason == "" {
		return s.Waits[0].Wait
	}
	cause.Remedy = s.Waits[max(slices.IndexFunc(s.Waits, func(w api.WaitGroup) bool { return w.Reason == cause.Reason }), 0)].Remedy
	return cause
}
