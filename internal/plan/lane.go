package plan

import (
	"time"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

// The lane has room for laneWidth evictions in flight, and one more for each laneShare that wait, so that it does not set the pace of a large wave.
const laneWidth, laneShare = 2, 16

// Lane returns those of a decision's removals that should be sent now: each drain's together, and the oldest drains' first.
// A control plane that gets a whole wave's at once ends all drains late and together, and then idles while their nodes reboot.
//
// Only first tries wait and are waited for, and only those that were sent after since. Lane is no part of Decide, because
// it answers to the real latency of requests, which a forecast does not have.
func Lane(removals []lifecycle.Removal, pending *fleet.Pending, since time.Time) (admitted []lifecycle.Removal) {
	if len(removals) == 0 {
		return nil
	}
	queues := func(e fleet.Eviction) bool { return e.Tries == 1 && e.Node != "" }
	free := laneWidth + len(removals)/laneShare
	for _, e := range pending.Evictions {
		if e.InFlight && queues(e) && e.Sent.After(since) {
			free--
		}
	}
	var last fleet.Eviction
	for _, r := range removals {
		switch {
		case !queues(r.Eviction):
		case free > 0 || r.Node == last.Node:
			free, last = free-1, r.Eviction
		default:
			continue
		}
		admitted = append(admitted, r)
	}
	return admitted
}
