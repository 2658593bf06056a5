package plan_test

import (
	"testing"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

func TestTheFirstForecastOutlastsLaterOnesACrashAndItsRound(t *testing.T) {
	w := newWorld(t, 1, 4)
	w.addRollout("pool", 1, nil)
	forecast := func(round string, nodes int32) {
		r := w.fleet.Rollouts["pool"]
		w.pending.Forecasts[r.UID] = fleet.Forecast{Generation: r.Generation, Course: api.FirstForecast{Round: round, Waypoints: []api.Waypoint{{Nodes: nodes}}}}
	}
	w.until("a round is open", func() bool { return w.status().Round != nil })
	round := w.status().Round.ID
	forecast("an earlier round", 9)
	w.until("a node is done", func() bool { return w.status().Nodes.Current == 1 })
	forecast(round, 3)
	w.until("it is stored", func() bool { return w.status().FirstForecast != nil })
	w.crash()
	w.until("another node is done", func() bool { return w.status().Nodes.Current == 2 })
	forecast(round, 2)
	w.untilPhase("pool", api.RolloutComplete)
	if first := w.status().FirstForecast; first == nil || first.Waypoints[0].Nodes != 3 {
		t.Errorf("the first forecast is %+v", first)
	}
	w.editRollout("pool", func(r *api.NodeRollout) { r.Spec.Target.Version = "3" })
	w.until("another round is open", func() bool { return w.status().Round != nil })
	if first := w.status().FirstForecast; first != nil {
		t.Errorf("the next round has the forecast %+v", first)
	}
}
