package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// seedsForMedian is how many runs a median must be of to count.
const seedsForMedian = 3

// medians judges the targets that hold for the median over the seeds.
func (rs results) medians() string {
	ofFloor, ofPlain, known := map[string][]float64{}, map[string][]float64{}, map[string]scenario{}
	for _, r := range rs {
		if name := r.scenario.name; r.runner.name == refitRunner && r.failure == nil {
			known[name], ofFloor[name] = r.scenario, append(ofFloor[name], r.took.Seconds()/r.scenario.floor(r.seed).Seconds())
			if ratio, ok := rs.shareOf(plainRunner, r); ok {
				ofPlain[name] = append(ofPlain[name], ratio)
			}
		}
	}
	var b strings.Builder
	judge := func(name, what string, ratios []float64, target float64) {
		if target == 0 || len(ratios) == 0 {
			return
		}
		slices.Sort(ratios)
		median, verdict := ratios[len(ratios)/2], "MISSED"
		if len(ratios) < seedsForMedian {
			verdict = fmt.Sprintf("not judged without %d seeds", seedsForMedian)
		} else if median <= target {
			verdict = "met"
		}
		fmt.Fprintf(&b, "- %s, median of %d: at most %.2f of %s (%.3f): %s\n", name, len(ratios), target, what, median, verdict)
	}
	for _, name := range slices.Sorted(maps.Keys(known)) {
		judge(name, "the floor", ofFloor[name], known[name].medianOfFloor)
		judge(name, "the plain loop's time", ofPlain[name], known[name].medianOfPlain)
	}
	return b.String()
}
