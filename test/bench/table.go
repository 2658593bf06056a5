package main

import (
	"fmt"
	"strings"
	"time"
)

// The most moves per pod that Refit may cause, in place and when replacing.
const maxMovesPerPod, maxMovesReplacing = 1.2, 1.02

// The most API requests that Refit may send.
const requestsPerMove, requestsPerNode = 3, 20

// maxOwnShare is what Refit may add to a node's reboot.
const maxOwnShare = time.Second

type results []*result

// shareOf returns a time as a share of another runner's on the same workload.
// It needs both upgrades to have succeeded.
func (rs results) shareOf(runner string, r *result) (ratio float64, ok bool) {
	for _, other := range rs {
		if other.runner.name == runner && other.scenario == r.scenario && other.seed == r.seed {
			return r.took.Seconds() / other.took.Seconds(), other.failure == nil && r.failure == nil
		}
	}
	return 0, false
}

func (rs results) table() string {
	var b strings.Builder
	b.WriteString("| Workload | Seed | Runner | Exit | Time | Floor | Of plain | Of floor | Moves per pod | Breaches | Unschedulable | Peak down or extra | API requests | Outcome |\n")
	b.WriteString("| --- | ---: | --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: | --- |\n")
	for _, r := range rs {
		floor := r.scenario.floor(r.seed).Seconds()
		ofPlain, ofFloor, outcome := "-", "-", "FAILED"
		if r.failure == nil {
			ofFloor, outcome = fmt.Sprintf("%.2f", r.took.Seconds()/floor), "verified"
		}
		if ratio, ok := rs.shareOf(plainRunner, r); ok {
			ofPlain = fmt.Sprintf("%.2f", ratio)
		}
		fmt.Fprintf(&b, "| %s | %d | %s | %.1f s | %.1f s | %.0f s | %s | %s | %.2f | %d | %d | %d of %d | %d | %s |\n",
			r.scenario.name, r.seed, r.runner.name, r.exited.Seconds(), r.took.Seconds(), floor, ofPlain, ofFloor, r.report.MovesPerPod(),
			len(r.report.Breaches), len(r.report.Unschedulable), r.peak, r.scenario.atOnce, len(r.requests), outcome)
	}
	return b.String()
}

// targets says of each of Refit's targets whether it was met.
func (rs results) targets() string {
	var b strings.Builder
	for _, r := range rs {
		if r.runner.name != refitRunner && r.runner.name != controllerRunner {
			continue
		}
		say := func(met bool, format string, args ...any) {
			verdict := "MISSED"
			if met && r.failure == nil {
				verdict = "met"
			}
			fmt.Fprintf(&b, "- %s, seed %d: %s: %s\n", r.scenario.name, r.seed, fmt.Sprintf(format, args...), verdict)
		}
		switch ratio, ok := rs.shareOf(plainRunner, r); {
		case r.failure != nil:
			say(false, "a complete and safe upgrade")
		case r.scenario.maxRatio == 0:
		case ok:
			say(ratio <= r.scenario.maxRatio, "at most %.2f of the plain loop's time (%.3f)", r.scenario.maxRatio, ratio)
		default:
			fmt.Fprintf(&b, "- %s, seed %d: no plain loop to compare the time with\n", r.scenario.name, r.seed)
		}
		maxMoves := maxMovesPerPod
		if r.scenario.replaces {
			maxMoves = maxMovesReplacing
			for _, rival := range []string{plainRunner, karpenterRunner} {
				if ratio, ok := rs.shareOf(rival, r); ok {
					say(ratio < 1, "faster than %s (%.3f of its time)", rival, ratio)
				} else {
					fmt.Fprintf(&b, "- %s, seed %d: no run of %s to compare the time with\n", r.scenario.name, r.seed, rival)
				}
			}
			say(len(r.report.Unschedulable) == 0, "no pod unschedulable (%d)", len(r.report.Unschedulable))
			say(r.peak <= r.scenario.atOnce, "a surge of at most %d (%d)", r.scenario.atOnce, r.peak)
		}
		say(r.report.MovesPerPod() <= maxMoves, "at most %v moves per pod (%.3f)", maxMoves, r.report.MovesPerPod())
		if shares := r.report.OwnShares(); len(shares) > 0 {
			median := shares[len(shares)/2]
			say(median < maxOwnShare, "under %s of its own from drained to uncordoned (median %.2f s, longest %.2f s)", maxOwnShare, median.Seconds(), shares[len(shares)-1].Seconds())
		}
		say(len(r.report.Breaches) == 0, "no budget breach (%d)", len(r.report.Breaches))
		allowed := requestsPerMove*len(r.report.Moves) + requestsPerNode*r.scenario.nodes
		say(len(r.requests) <= allowed, "at most %d requests for each pod move and %d for each node (%d of %d)", requestsPerMove, requestsPerNode, len(r.requests), allowed)
		if stay := r.residence; stay != nil {
			say(stay.peak < maxMemory, "a controller of under %d MiB (%d)", maxMemory, stay.peak)
			say(len(stay.idleWrites) == 0, "no write but the Lease in %s of idleness (%d)", idleTime, len(stay.idleWrites))
		}
		r.judgeForecast(say)
	}
	return b.String() + rs.medians()
}
