package sim_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"refit.dev/refit/internal/sim"
	"refit.dev/refit/test/scene"
)

// Each case has another limit, which a sketch must find with no node done to go by.
func TestASketchFindsTheLimit(t *testing.T) {
	web := scene.App{Name: "web", On: slices.Concat(nodes(12), nodes(12)), MaxUnavailable: "50%", Start: 10 * time.Second}
	for _, c := range []struct {
		limit, assume string
		app           scene.App
		settings      []string
	}{
		{"maxUnavailable allows", "", web, nil},
		{"budget shop/db", "", scene.App{Name: "db", Kind: "StatefulSet", On: nodes(12), MaxUnavailable: "1", Start: 5 * time.Minute}, nil},
		{"the control plane", ",controlPlane=2m", web, nil},
		{"maxStaging", ",stage=10m", web, []string{"inPlace.maxStaging=2"}},
		{"maxSurge", "", web, scene.Replacing("maxSurge=3", "maxUnavailable=0")},
	} {
		t.Run(c.limit, func(t *testing.T) {
			s := scene.New(t, 12).App(c.app).Scene(append([]string{"maxUnavailable=3"}, c.settings...)...)
			whole, cut := forecast(t, s, round+c.assume, sim.Thorough), forecast(t, s, round+c.assume, 1)
			wantTime(t, "the sketch", cut.Duration, time.Duration(whole.Duration), 0.1)
			if !cut.Complete || len(cut.Nodes) != 12 || slices.ContainsFunc(cut.Nodes, func(n sim.Node) bool { return !n.Estimated }) || !strings.HasPrefix(cut.Bottleneck, c.limit) {
				t.Errorf("%+v", cut)
			}
			if math.Abs(float64(cut.PodMoves)/float64(whole.PodMoves)-1) > 0.2 {
				t.Errorf("%d pod moves, want about %d", cut.PodMoves, whole.PodMoves)
			}
		})
	}
}

// The queue is longer than the part of it that is weighed again after each start.
func TestALongQueueStartsNodesThatDoNotCompete(t *testing.T) {
	const groups, size = 3, 80
	c, all := scene.New(t, groups*size), nodes(groups*size)
	for i := range groups {
		c.App(scene.App{Name: fmt.Sprint("db", i), On: all[i*size : (i+1)*size], MaxUnavailable: "1", Start: time.Minute})
	}
	assume := sim.Assumptions{{Activity: sim.Stage}: 0}
	for m := range sim.Moments(c.Scene("maxUnavailable=3", "inPlace.maxStaging=240"), sim.Options{Rollouts: []string{"workers"}, Start: scene.Now, Assume: assume}) {
		var started []int
		for _, w := range m.Decision.Nodes {
			if w.Face.Unschedulable {
				started = append(started, slices.Index(all, w.Node.Name)/size)
			}
		}
		if slices.Sort(started); len(started) > 0 {
			if !slices.Equal(started, []int{0, 1, 2}) {
				t.Errorf("the first wave has nodes of the budgets %v, want one of each", started)
			}
			return
		}
	}
	t.Error("no node has started")
}
