package lifecycle

import (
	"time"

	"refit.dev/refit/internal/fleet"
)

// countMoves adds up a stretch of draining that has ended. The claim is written then anyway.
func (a *attempt) countMoves(since time.Time) {
	for e := range a.evictions {
		if e.Answer == fleet.Accepted && !e.Sent.Before(since) {
			a.Claim.Moves++
		}
	}
	if a.Pending.Engine.Since.After(since) {
		// An earlier engine's evictions are not known, so the pods that have gone stand for them.
		a.Claim.Moves = max(a.Claim.Moves, a.Claim.ToMove-evictable(a.Tenants))
	}
}

func evictable(tenants []Tenant) (n int32) {
	for _, t := range tenants {
		if t.Fate == fleet.Evictable {
			n++
		}
	}
	return n
}
