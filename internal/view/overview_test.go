package view_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/view"
	"refit.dev/refit/test/scene"
)

// pool describes a rollout that began an hour ago and is to end in another, as changed by edit.
func pool(t *testing.T, edit func(*view.Inquiry, *api.NodeRolloutStatus)) view.Pool {
	t.Helper()
	q := view.Inquiry{Fleet: scene.New(t, 3).Scene().Fleet, Engine: &kube.Holder{}}
	r := q.Fleet.Rollouts["workers"].DeepCopy()
	began, end := scene.Now.Add(-time.Hour), metav1.NewTime(scene.Now.Add(time.Hour))
	r.Status = api.NodeRolloutStatus{
		ObservedGeneration: r.Generation, Revision: q.Fleet.Rollouts["workers"].Revision, Phase: api.RolloutProgressing,
		Round: &api.Round{Started: metav1.NewMicroTime(began)}, Forecast: &api.Forecast{Finish: end},
		FirstForecast: &api.FirstForecast{RoundStarted: metav1.NewMicroTime(began), Finish: end, Waypoints: []api.Waypoint{{At: metav1.NewTime(began.Add(time.Minute))}, {At: end, Nodes: 2}}},
	}
	edit(&q, &r.Status)
	q.Fleet.Rollouts[r.Name] = fleet.NewRollout(r)
	return q.Overview(scene.Now).Pools[0]
}

func TestOnlyARolloutThatMovesAsForecastIsGoingWell(t *testing.T) {
	type status = api.NodeRolloutStatus
	waits := []api.WaitGroup{{Wait: api.Wait{Reason: api.ReasonHeld, Message: "held"}}, {Wait: api.Wait{Reason: api.ReasonSoaking, Message: "soaking"}}}
	for _, c := range []struct {
		headline string
		tone     view.Tone
		holdup   string
		edit     func(*view.Inquiry, *status)
	}{
		{"Going well", view.ToneGood, "", func(_ *view.Inquiry, s *status) { s.Forecast.Finish.Time = scene.Now.Add(89 * time.Minute) }},
		{"Going on, but late", view.ToneWarning, "", func(_ *view.Inquiry, s *status) { s.Forecast.Finish.Time = scene.Now.Add(91 * time.Minute) }},
		{"Going on, 1 failed", view.ToneWarning, "", func(_ *view.Inquiry, s *status) { s.Nodes.Failed = 1 }},
		{"No engine", view.ToneBad, view.NoEngine, func(q *view.Inquiry, _ *status) { q.Engine = nil }},
		{"No engine", view.ToneBad, view.NoEngine, func(q *view.Inquiry, s *status) {
			q.Engine, s.Phase, s.ObservedGeneration = nil, api.RolloutComplete, 0
		}},
		{"Complete", view.ToneGood, "", func(q *view.Inquiry, s *status) { q.Engine, s.Phase = nil, api.RolloutComplete }},
		{"Waiting", view.ToneCalm, "soaking", func(_ *view.Inquiry, s *status) { s.Phase, s.Waits = api.RolloutWaiting, waits }},
		{"Incomplete", view.ToneWarning, "held", func(_ *view.Inquiry, s *status) { s.Phase, s.Waits = api.RolloutIncomplete, waits }},
		{"Halted", view.ToneBad, "", func(_ *view.Inquiry, s *status) { s.Phase = api.RolloutHalted }},
		{"Stalled", view.ToneBad, "overdue", func(_ *view.Inquiry, s *status) {
			s.Waits = waits
			s.Conditions = []metav1.Condition{{Type: api.ConditionStalled, Status: metav1.ConditionTrue, Reason: string(api.ReasonDrainTimeout), Message: "overdue"}}
		}},
	} {
		a, holdup := pool(t, c.edit).Answers, ""
		if a.Holdup != nil {
			holdup = a.Holdup.Message
		}
		if a.Headline != c.headline || a.Tone != c.tone || holdup != c.holdup {
			t.Errorf("got %q, %s, %q; want %q, %s, %q", a.Headline, a.Tone, holdup, c.headline, c.tone, c.holdup)
		}
	}
}

func TestTheCourseCountsOnlyThisRound(t *testing.T) {
	c := pool(t, func(q *view.Inquiry, s *api.NodeRolloutStatus) {
		add := func(name string, ago time.Duration, phase api.UpgradePhase, rollback string) {
			u := &api.NodeUpgrade{Spec: api.NodeUpgradeSpec{Rollout: "workers", RolloutUID: "workers", NodeUID: "n", Revision: s.Revision, Rollback: rollback}}
			u.Status = api.NodeUpgradeStatus{Phase: phase, Timeline: []api.PhaseTime{{Phase: phase, At: metav1.NewMicroTime(scene.Now.Add(-ago))}}}
			q.Fleet.Upgrades[name] = u
		}
		add("of an earlier round", 2*time.Hour, api.UpgradeSucceeded, "")
		add("before the forecast", time.Hour-time.Second, api.UpgradeSucceeded, "")
		add("failed", 30*time.Minute, api.UpgradeFailed, "")
		add("rolled back", 20*time.Minute, api.UpgradeSucceeded, api.RollbackAutomatic)
		add("latest", time.Minute, api.UpgradeSucceeded, "")
	}).Course
	if len(c.Actual) != 3 || c.Actual[2].Nodes != 2 || len(c.Failures) != 1 || c.Failures[0].Nodes != 1 || c.Expected[0].Nodes != 1 || c.Expected[1].Nodes != 3 {
		t.Errorf("the course is %+v", c)
	}
}
