package sim_test

import (
	"slices"
	"testing"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/sim"
	"refit.dev/refit/test/scene"
)

func TestWaypointsAreFewAndKeepALongWait(t *testing.T) {
	// A node a second, and a day's wait after the 1,234th.
	f := sim.Forecast{Start: scene.Now, Nodes: []sim.Node{{Rollout: "other"}}}
	end := func(node int32) time.Duration {
		return time.Duration(node)*time.Second + time.Duration(min(node/1235, 1))*24*time.Hour
	}
	for node := int32(5000); node > 0; node-- {
		f.Nodes = append(f.Nodes, sim.Node{Rollout: "workers", Span: sim.Span{End: sim.Seconds(end(node))}})
	}
	got := f.Waypoints("workers")
	if len(got) != api.MaxWaypoints || !slices.IsSortedFunc(got, func(a, b api.Waypoint) int { return a.At.Compare(b.At.Time) }) {
		t.Fatalf("the waypoints are %v", got)
	}
	for _, node := range []int32{0, 1234, 1235, 5000} {
		if !slices.ContainsFunc(got, func(m api.Waypoint) bool { return m.Nodes == node && m.At.Sub(f.Start) == end(node) }) {
			t.Errorf("node %d is no waypoint in %v", node, got)
		}
	}
}
