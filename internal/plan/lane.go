package plan

import (
	"time"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

const (
	// The lane has room for laneWidth evictions in flight, and one more for each laneShare that wait, so that it does not set the pace of a large wave.
	laneWidth, laneShare = 2, 16
	// Each node under way beyond laneNodes widens it by laneWidth, up to laneMost. So many keep a control plane busy anyway, and its
	// controllers then do less in all if they get their work in bulk: one write of a status covers several pods.
	laneNodes, laneMost = 6, 64
)

// Lane returns those of a decision's removals that should be sent now: each drain's together, and the oldest drains' first.
// A control plane that gets a whole wave's at once ends all drains late and together, and then idles while their nodes reboot.
//
// Only first tries wait and are waited for, and only those that were sent after since. Lane is no part of Decide, because
// it answers to the real latency of requests, which a forecast does not have.
func Lane(removals []lifecycle.Removal, f *fleet.Fleet, pending *fleet.Pending, since time.Time) (admitted []lifecycle.Removal) {
	if len(removals) == 0 {
		return nil
	}
	queues := func(e fleet.Eviction) bool { return e.Tries == 1 && e.Node != "" }
	underWay := count(f.Nodes(), func(n *fleet.Node) bool { return n.Claim != nil && !n.Claim.Phase.Ended() })
	free := min(laneWidth*(1+max(underWay-laneNodes, 0)), laneMost) + len(removals)/laneShare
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
