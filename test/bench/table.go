package main

import (
	"fmt"
	"strings"
)

const maxMovesPerPod = 1.2

type results []*result

// ofPlain returns a time as a share of the plain loop's on the same workload.
// It needs both upgrades to have succeeded.
func (rs results) ofPlain(r *result) (ratio float64, ok bool) {
	for _, plain := range rs {
		if plain.runner.name == plainRunner && plain.scenario == r.scenario && plain.seed == r.seed {
			return r.took.Seconds() / plain.took.Seconds(), plain.failure == nil && r.failure == nil
		}
	}
	return 0, false
}

func (rs results) table() string {
	var b strings.Builder
	b.WriteString("| Workload | Seed | Runner | Time | Floor | Of plain | Of floor | Moves per pod | Breaches | Peak down | API requests | Outcome |\n")
	b.WriteString("| --- | ---: | --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: | --- |\n")
	for _, r := range rs {
		floor := r.scenario.floor(r.seed).Seconds()
		ofPlain, ofFloor, outcome := "-", "-", "FAILED"
		if r.failure == nil {
			ofFloor, outcome = fmt.Sprintf("%.2f", r.took.Seconds()/floor), "verified"
		}
		if ratio, ok := rs.ofPlain(r); ok {
			ofPlain = fmt.Sprintf("%.2f", ratio)
		}
		fmt.Fprintf(&b, "| %s | %d | %s | %.1f s | %.0f s | %s | %s | %.2f | %d | %d of %d | %d | %s |\n",
			r.scenario.name, r.seed, r.runner.name, r.took.Seconds(), floor, ofPlain, ofFloor, r.report.MovesPerPod(),
			len(r.report.Breaches), r.report.PeakDown(nil), r.scenario.atOnce, len(r.requests), outcome)
	}
	return b.String()
}

// targets says of each of Refit's targets whether it was met.
func (rs results) targets() string {
	var b strings.Builder
	for _, r := range rs {
		if r.runner.name != refitRunner {
			continue
		}
		say := func(met bool, format string, args ...any) {
			verdict := "MISSED"
			if met && r.failure == nil {
				verdict = "met"
			}
			fmt.Fprintf(&b, "- %s, seed %d: %s: %s\n", r.scenario.name, r.seed, fmt.Sprintf(format, args...), verdict)
		}
		switch ratio, ok := rs.ofPlain(r); {
		case r.failure != nil:
			say(false, "a complete and safe upgrade")
		case r.scenario.maxRatio == 0:
		case ok:
			say(ratio <= r.scenario.maxRatio, "at most %.2f of the plain loop's time (%.3f)", r.scenario.maxRatio, ratio)
		default:
			fmt.Fprintf(&b, "- %s, seed %d: no plain loop to compare the time with\n", r.scenario.name, r.seed)
		}
		say(r.report.MovesPerPod() <= maxMovesPerPod, "at most %.1f moves per pod (%.3f)", maxMovesPerPod, r.report.MovesPerPod())
		say(len(r.report.Breaches) == 0, "no budget breach (%d)", len(r.report.Breaches))
	}
	return b.String()
}
