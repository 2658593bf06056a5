package main

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"refit.dev/refit/internal/sim"
)

// reportForecast compares a whole run of the model with one that gets as far as it does in the full cluster: into the first wave.
func reportForecast(ctx context.Context, o options) error {
	scene, err := newScene(o.small, o.seed)
	if err != nil {
		return err
	}
	rows := []string{fmt.Sprintf("Forecast at %d nodes\tWhole run\tEstimate\tError\tWithin %.0f%%\tPod moves\tError\tNodes estimated", o.small, 100*maxError)}
	for _, c := range []struct{ name, assume string }{
		{"default timings", "restart=2m"},
		// The control plane's share of the time grows with the number of pods.
		{"a control plane as busy as in the full cluster", fmt.Sprintf("controlPlane=%dms", 80*o.nodes/o.small)},
		{"slow pods", "podStart=5m"},
	} {
		options := sim.Options{Rollouts: []string{pool}, Start: epoch, Assume: sim.Assumptions{}, Effort: math.MaxInt64}
		if err := cmp.Or(ctx.Err(), options.Assume.Add(c.assume)); err != nil {
			return err
		}
		whole := sim.Run(scene, options)
		options.Effort = sim.Thorough * int64(o.small) / int64(o.nodes)
		cut, estimated := sim.Run(scene, options), 0
		for _, n := range cut.Nodes {
			if n.Estimated {
				estimated++
			}
		}
		if !whole.Complete || !cut.Complete {
			return fmt.Errorf("%s: a forecast leaves nodes out", c.name)
		}
		miss := float64(cut.Duration)/float64(whole.Duration) - 1
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%+.0f%%\t%s\t%d\t%+.0f%%\t%d", c.name, whole.Duration, cut.Duration, 100*miss, verdict(math.Abs(miss) <= maxError),
			whole.PodMoves, 100*(float64(cut.PodMoves)/float64(whole.PodMoves)-1), estimated))
	}
	return table(rows)
}
