package view

import (
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// maxPoints bounds each of a course's lines, which no screen could draw finer.
const maxPoints = 200

// Course is how many nodes the latest round has upgraded by when, against what was forecast.
type Course struct {
	Start time.Time `json:"start"`
	// Goal is how many it will have upgraded at its end.
	Goal int `json:"goal"`
	// Expected is from the round's first forecast, and empty without one.
	Actual   []Point `json:"actual"`
	Expected []Point `json:"expected"`
	// Failures are the failed attempts, at the height that Actual had then.
	Failures []Point `json:"failures"`
}

// Point is a number of nodes at a time.
type Point struct {
	At    time.Time `json:"at"`
	Nodes int       `json:"nodes"`
}

func newCourse(r *fleet.Rollout, records []*api.NodeUpgrade) *Course {
	s, c := r.Status, &Course{}
	switch {
	case s.Revision != r.Revision:
		return nil
	case s.Round != nil:
		c.Start = s.Round.Started.Time
	case s.FirstForecast != nil:
		c.Start = s.FirstForecast.RoundStarted.Time
	default:
		return nil
	}
	ends := map[api.UpgradePhase][]time.Time{}
	for _, u := range records {
		if end := fleet.EnteredAt(u, u.Status.Phase); u.Spec.Revision == r.Revision && u.Spec.Rollback == "" && u.Spec.NodeUID != "" && !end.Before(c.Start) {
			ends[u.Status.Phase] = append(ends[u.Status.Phase], end)
		}
	}
	done := slices.SortedFunc(slices.Values(ends[api.UpgradeSucceeded]), time.Time.Compare)
	doneBy := func(t time.Time) int {
		n, _ := slices.BinarySearchFunc(done, t, time.Time.Compare)
		return n
	}
	c.Actual, c.Expected, c.Failures = []Point{{At: c.Start}}, []Point{}, []Point{}
	for i, end := range done {
		c.Actual = append(c.Actual, Point{At: end, Nodes: i + 1})
	}
	for _, end := range slices.SortedFunc(slices.Values(ends[api.UpgradeFailed]), time.Time.Compare) {
		c.Failures = append(c.Failures, Point{At: end, Nodes: doneBy(end)})
	}
	c.Actual, c.Failures = thin(c.Actual), thin(c.Failures)
	if first := s.FirstForecast; first != nil {
		for _, m := range first.Waypoints {
			c.Expected = append(c.Expected, Point{At: m.At.Time, Nodes: doneBy(first.Waypoints[0].At.Time) + int(m.Nodes)})
		}
	}
	coming := s.Nodes.Outdated + s.Nodes.Upgrading + s.Nodes.Unknown
	if s.Forecast != nil {
		coming = max(s.Nodes.Total-s.Nodes.Current-s.Forecast.Left, 0)
	}
	c.Goal = len(done) + int(coming)
	return c
}

// thin keeps the first and the last point, and evenly many between.
func thin(points []Point) []Point {
	if len(points) <= maxPoints {
		return points
	}
	kept := make([]Point, maxPoints)
	for i := range kept {
		kept[i] = points[i*(len(points)-1)/(maxPoints-1)]
	}
	return kept
}
