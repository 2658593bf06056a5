package engine

import (
	"cmp"
	"maps"
	"runtime/debug"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/preflight"
	"refit.dev/refit/internal/sim"
)

const (
	// forecastEvery is the shortest time between two forecasts. The first waits until the versions are read, but not for long.
	forecastEvery, firstForecast = 15 * time.Second, 3 * time.Second
	// A forecast is news if its end has moved by a part in driftShare of the time that is left, and by minDrift.
	driftShare, minDrift = 20, 2 * time.Second
)

// forecaster is when the next forecast is due, which is zero while no rollout needs one.
type forecaster struct {
	due            time.Time
	first, running bool
}

// forecast runs the model on a copy of the fleet, beside the loop and for a small share of the time.
func (e *engine) forecast(now time.Time) {
	f, names, unread := e.view.Fleet, []string{}, false
	for name, r := range f.Rollouts {
		if moves := r.Status.Phase == api.RolloutProgressing || r.Status.Phase == api.RolloutWaiting; moves && !r.Paused() && !r.Deleting() && e.pending.Engine.Executes[r.UID] {
			names, unread = append(names, name), unread || r.Status.Nodes.Unknown > 0
		} else {
			delete(e.pending.Forecasts, r.UID)
		}
	}
	switch next := &e.forecaster; {
	case len(names) == 0 || e.OnRequest:
		next.due = time.Time{}
	case next.due.IsZero():
		next.due, next.first = now.Add(firstForecast), true
	case !next.running && (!now.Before(next.due) || (next.first && !unread)):
		next.running = true
		scene, options := e.copyScene(now, names), sim.Options{Rollouts: slices.Sorted(slices.Values(names)), Start: now, Assume: e.Assume, Effort: sim.Quick}
		// Not among the acts that the engine waits for: nothing depends on it.
		go func() {
			result := e.simulate(scene, options)
			due := time.Now().Add(max(forecastEvery, restShare*time.Since(now)))
			e.inbox.post(func() {
				e.forecaster = forecaster{due: due}
				e.publish(scene.Fleet, result)
			})
		}()
	}
}

// simulate keeps a fault in the model from ending a rollout, which needs no forecast.
func (e *engine) simulate(scene *preflight.Scene, options sim.Options) sim.Forecast {
	defer func() {
		if fault := recover(); fault != nil {
			e.Log.Warn("the forecast has failed, which is a bug in Refit", "error", fault, "stack", string(debug.Stack()))
		}
	}()
	return sim.Run(scene, options)
}

func (e *engine) copyScene(now time.Time, rollouts []string) *preflight.Scene {
	pending := fleet.NewPending()
	pending.Engine.Host, pending.Runs, pending.Calls = e.Host, maps.Clone(e.pending.Runs), maps.Clone(e.pending.Calls)
	scene := &preflight.Scene{Fleet: e.view.Fleet.Clone(), Pending: pending, Now: now}
	for _, name := range rollouts {
		scene.Server = cmp.Or(scene.Server, e.inquiries[scene.Fleet.Rollouts[name].UID].facts.Server)
	}
	return scene
}

func (e *engine) publish(f *fleet.Fleet, result sim.Forecast) {
	for _, part := range result.Rollouts {
		r, finish := f.Rollouts[part.Name], result.Start.Add(time.Duration(part.End)).Round(time.Second)
		next := fleet.Forecast{Generation: r.Generation}
		if part.Nodes > 0 || part.Left == 0 {
			next.Forecast = api.Forecast{Finish: metav1.NewTime(finish), Left: int32(part.Left), Bottleneck: part.Bottleneck}
		}
		if round := r.Status.Round; round != nil && part.Nodes > 0 {
			next.Course = api.FirstForecast{
				Round: round.ID, RoundStarted: round.Started, Finish: next.Finish, Waypoints: result.Waypoints(part.Name),
			}
		}
		last := e.pending.Forecasts[r.UID]
		if last.Generation != next.Generation || last.Course.Round != next.Course.Round || last.Left != next.Left || finish.Sub(last.Finish.Time).Abs() > max(minDrift, time.Duration(part.End)/driftShare) {
			e.pending.Forecasts[r.UID] = next
		}
	}
}
