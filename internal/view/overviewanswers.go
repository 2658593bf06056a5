package view

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// A round is late if it takes longer than first forecast by a part in lateShare, and by minLate.
const lateShare, minLate = 4, time.Minute

// Tone is how much a rollout needs its operator.
type Tone string

// The tones.
const (
	ToneGood    Tone = "good"
	ToneCalm    Tone = "calm"
	ToneWarning Tone = "warning"
	ToneBad     Tone = "bad"
)

// Answers say whether a rollout is going well, when it will end, and what it waits for.
type Answers struct {
	Tone     Tone   `json:"tone"`
	Headline string `json:"headline"`
	Advice   string `json:"advice,omitempty"`
	// Finish is when it ended or will. If that cannot be said, NoFinish says why.
	Finish   time.Time `json:"finish,omitzero"`
	NoFinish string    `json:"noFinish,omitempty"`
	// Holdup is nil if it waits for nothing.
	Holdup *Holdup `json:"holdup,omitempty"`
}

// Holdup is the wait that matters most, followed to its root.
type Holdup struct {
	// Node is empty if the wait is the whole rollout's.
	Node string `json:"node,omitempty"`
	api.Wait
	Chain []Link `json:"chain,omitempty"`
}

func (q Inquiry) answers(r *fleet.Rollout, busy []Busy, now time.Time) Answers {
	s := r.Status
	moves := s.Phase == api.RolloutProgressing || s.Phase == api.RolloutWaiting
	stalled := meta.IsStatusConditionTrue(s.Conditions, api.ConditionStalled)
	idle := unattended(q.Engine, NewRollout(r))
	switch unseen := s.Phase == "" || s.ObservedGeneration != r.Generation; {
	case r.Deleting():
		return Answers{Tone: ToneCalm, Headline: "Being deleted", Advice: "If no engine undoes its changes, run: refit abort " + r.Name, NoFinish: "It will not"}
	case idle != "" && (moves || unseen):
		return Answers{Tone: ToneBad, Headline: "No engine", NoFinish: "Not without an engine",
			Holdup: &Holdup{Wait: api.Wait{Message: idle}}}
	case unseen:
		return Answers{Tone: ToneWarning, Headline: "Not started", NoFinish: "No forecast yet",
			Holdup: &Holdup{Wait: api.Wait{Message: "The engine has not taken up this spec. That of refit apply runs only the rollouts in its own files."}}}
	case s.Phase == api.RolloutComplete:
		return Answers{Tone: ToneGood, Headline: "Complete", Finish: cmp.Or(s.LastComplete, &metav1.MicroTime{}).Time}
	}
	a := Answers{Holdup: q.holdup(r, busy, moves && !stalled), NoFinish: "Not by itself"}
	a.Tone, a.Headline = judge(r, stalled, now)
	switch {
	case s.Forecast != nil:
		a.Finish, a.NoFinish = s.Forecast.Finish.Time, ""
	case moves && !stalled && !r.Paused():
		a.NoFinish = "No forecast yet"
	}
	return a
}

// judge sums up a rollout that is not complete.
func judge(r *fleet.Rollout, stalled bool, now time.Time) (Tone, string) {
	switch s := r.Status; {
	case s.Phase == api.RolloutHalted, s.Phase == api.RolloutBlocked:
		return ToneBad, string(s.Phase)
	case s.Phase == api.RolloutIncomplete && s.Round != nil && s.Round.State == api.StageAwaitingApproval:
		return ToneWarning, "Needs an approval"
	case s.Phase == api.RolloutIncomplete:
		return ToneWarning, "Incomplete"
	case s.Phase == api.RolloutRolledBack:
		return ToneWarning, "Rolled back"
	case s.Phase == api.RolloutPaused, s.Phase == api.RolloutAborted:
		return ToneCalm, string(s.Phase)
	case stalled:
		return ToneBad, "Stalled"
	case len(s.Waits) > 0 && s.Waits[0].Reason == api.ReasonStaleView:
		return ToneBad, "The engine cannot see"
	case r.Aborted():
		return ToneCalm, "Aborting"
	case r.Rollback() != "":
		return ToneWarning, "Rolling back"
	case s.Nodes.Failed > 0:
		return ToneWarning, fmt.Sprintf("Going on, %d failed", s.Nodes.Failed)
	case r.Paused():
		return ToneCalm, "Pausing"
	case s.Phase == api.RolloutWaiting:
		return ToneCalm, "Waiting"
	case late(s, now):
		return ToneWarning, "Going on, but late"
	}
	return ToneGood, "Going well"
}

func late(s api.NodeRolloutStatus, now time.Time) bool {
	first := s.FirstForecast
	if first == nil {
		return false
	}
	end := now
	if s.Forecast != nil && s.Forecast.Finish.After(now) {
		end = s.Forecast.Finish.Time
	}
	return end.Sub(first.Finish.Time) > max(minLate, first.Finish.Sub(first.RoundStarted.Time)/lateShare)
}

// holdup is what the slowest node under way waits for or, in a rollout that does not flow, the most pressing wait.
func (q Inquiry) holdup(r *fleet.Rollout, busy []Busy, flows bool) *Holdup {
	s := r.Status
	groups := slices.Clone(s.Waits)
	if flows {
		// These nodes are left aside, and the others go on.
		groups = slices.DeleteFunc(groups, func(g api.WaitGroup) bool { return g.Reason == api.ReasonHeld })
	}
	if c := meta.FindStatusCondition(s.Conditions, api.ConditionStalled); c != nil && c.Status == metav1.ConditionTrue {
		switch i := slices.IndexFunc(groups, func(g api.WaitGroup) bool { return string(g.Reason) == c.Reason }); {
		case i >= 0:
			groups = groups[i:]
		case c.Reason == string(api.ReasonDrainTimeout) && len(busy) > 0:
			// The overdue node's own wait has the chain.
			flows = true
		case len(groups) == 0 || s.Phase == api.RolloutProgressing:
			return &Holdup{Wait: api.Wait{Reason: api.Reason(c.Reason), Message: c.Message}}
		}
	}
	if flows && len(busy) > 0 && (len(groups) == 0 || groups[0].Reason != api.ReasonStaleView) {
		slowest := busy[0]
		if h := q.holdupOf(r, slowest.Node); h != nil {
			return h
		}
		return &Holdup{Node: slowest.Node, Wait: api.Wait{Message: "the node is " + string(slowest.Phase)}}
	}
	if len(groups) == 0 {
		return nil
	}
	if g := groups[0]; len(g.Nodes) > 0 {
		if h := q.holdupOf(r, g.Nodes[0]); h != nil && h.Reason == g.Reason {
			return h
		}
	}
	return &Holdup{Wait: groups[0].Wait}
}

func (q Inquiry) holdupOf(r *fleet.Rollout, name string) *Holdup {
	if n := q.Fleet.Node(name); n != nil {
		for _, s := range q.Why(n).Rollouts {
			if s.Name == r.Name && s.Wait != nil {
				return &Holdup{Node: name, Wait: *s.Wait, Chain: s.Chain}
			}
		}
	}
	return nil
}
