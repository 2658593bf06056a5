package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/news"
)

// hear keeps the news of a stored write. Like the API server, it keeps one Event of a name.
func (w *world) hear(report news.Report) {
	w.told.Posts = append(w.told.Posts, report.Posts...)
	for _, e := range report.Events {
		if name := e.On.Name + "." + e.Key; !w.eventNames[name] {
			w.eventNames[name], w.told.Events = true, append(w.told.Events, e)
		}
	}
}

// requireTold checks the notifications since the last call, also after a new engine has taken over.
func (w *world) requireTold(phase api.RolloutPhase, want string) {
	w.t.Helper()
	w.untilStill(phase)
	events := len(w.told.Events)
	w.crash()
	w.untilStill(phase)
	if again := w.told.Events[events:]; len(again) > 0 {
		w.t.Errorf("a new engine adds the Events %+v", again)
	}
	var got []string
	for _, p := range w.told.Posts {
		if got = append(got, string(p.Body.Milestone)); p.Body.Milestone == api.MilestoneFinished {
			got = append(got, string(p.Body.Phase))
		}
	}
	if w.told.Posts = nil; strings.Join(got, " ") != want {
		w.t.Errorf("on the way to %s the notifications are %v, want [%s]", phase, got, want)
	}
}

func (w *world) requireEvents(on, want string) {
	w.t.Helper()
	var got []string
	for _, e := range w.told.Events {
		if e.On.Name == on && e.Reason != news.Risk {
			got = append(got, string(e.Reason))
		}
	}
	if strings.Join(got, " ") != want {
		w.t.Errorf("%s has the Events %v, want [%s]", on, got, want)
	}
}

func notifies(r *api.NodeRollout) { r.Spec.Notifications = []api.Notification{{}} }

func TestEachMilestoneIsToldOnceThroughCrashes(t *testing.T) {
	eachStrategy(t, 4, func(w *world, add func(int, func(*api.NodeRollout))) {
		add(1, func(r *api.NodeRollout) {
			notifies(r)
			r.Spec.Stages = []api.Stage{{UpTo: upTo(1), Soak: lasting(time.Hour), Approval: api.ApprovalManual}}
		})
		w.requireTold(api.RolloutWaiting, "Started")
		w.requireTold(api.RolloutIncomplete, "ApprovalNeeded")
		w.annotate(api.AnnotationApproved, w.status().Round.Approval)
		w.requireTold(api.RolloutComplete, "Finished Complete")
		w.requireEvents("pool", "Started Waiting ApprovalNeeded StageStarted Finished")
		for i := range 4 {
			w.requireEvents(fmt.Sprintf("n%02d", i), "UpgradeStarted UpgradeSucceeded")
		}
	})
}

func TestTheNewsOfATroubledRollout(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		notifies(r)
		r.Spec.Paused, r.Spec.InPlace.Steps.Rollback = true, "rollback"
		r.Spec.Holds = []api.Hold{{Nodes: []string{"n01", "n02"}, Reason: "later"}}
	})
	w.requireTold(api.RolloutPaused, "")
	w.machines["n00"].stageExit = 1
	w.editRollout("pool", func(r *api.NodeRollout) { r.Spec.Paused = false })
	w.requireTold(api.RolloutHalted, "Halted")
	w.annotate(api.AnnotationRetry, "1")
	w.requireTold(api.RolloutHalted, "Halted")
	w.machines["n00"].stageExit = 0
	w.annotate(api.AnnotationRetry, "2")
	w.requireTold(api.RolloutIncomplete, "Started Finished Incomplete")
	w.editRollout("pool", func(r *api.NodeRollout) { r.Spec.Holds = nil })
	w.requireTold(api.RolloutComplete, "Started Finished Complete")
	w.requireEvents("pool", "Paused Resumed NodeFailed Halted NodeFailed Halted Started Finished Started Finished")
}

func TestARolloutWithNothingToDoSaysNothing(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.addRollout("pool", 1, func(r *api.NodeRollout) { notifies(r); r.Spec.Target.Version = "1" })
	w.requireTold(api.RolloutComplete, "")
	w.join("n02")
	w.requireTold(api.RolloutComplete, "")
	w.requireEvents("pool", "")
	w.requireEvents("n02", "")
}

func TestABlockedRolloutWarnsOnce(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		notifies(r)
		r.Spec.Stages = []api.Stage{{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"canary": "nobody"}}}}
	})
	w.requireTold(api.RolloutBlocked, "")
	if w.requireEvents("pool", "Stalled"); !w.told.Events[0].Warning || !strings.Contains(w.told.Events[0].Message, "Correct its selector") {
		t.Errorf("the Event is %+v", w.told.Events[0])
	}
}
