package sim

import (
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
)

// Waypoints outlines how many of a rollout's nodes are done by when. It keeps the points
// that straight lines would miss most, so that a wait for a window stays a flat stretch.
func (f Forecast) Waypoints(rollout string) []api.Waypoint {
	var ends []time.Time
	for _, n := range f.Nodes {
		if n.Rollout == rollout {
			ends = append(ends, f.Start.Add(time.Duration(n.End)).Round(time.Second))
		}
	}
	slices.SortFunc(ends, time.Time.Compare)
	all := []api.Waypoint{{At: metav1.NewTime(f.Start.Truncate(time.Second))}}
	for i, end := range ends {
		if i+1 == len(ends) || ends[i+1].After(end) {
			all = append(all, api.Waypoint{At: metav1.NewTime(end), Nodes: int32(i + 1)})
		}
	}
	if len(all) <= api.MaxWaypoints {
		return all
	}
	kept := []int{0, len(all) - 1}
	for len(kept) < api.MaxWaypoints {
		before, worst, most := 0, 0, -1.0
		for k := 1; k < len(kept); k++ {
			from, to := all[kept[k-1]], all[kept[k]]
			for i := kept[k-1] + 1; i < kept[k]; i++ {
				share := all[i].At.Sub(from.At.Time).Seconds() / to.At.Sub(from.At.Time).Seconds()
				if miss := math.Abs(float64(all[i].Nodes-from.Nodes) - share*float64(to.Nodes-from.Nodes)); miss > most {
					before, worst, most = k, i, miss
				}
			}
		}
		kept = slices.Insert(kept, before, worst)
	}
	outline := make([]api.Waypoint, len(kept))
	for k, i := range kept {
		outline[k] = all[i]
	}
	return outline
}
