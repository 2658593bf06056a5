package fleet

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Scale is how many pods the controllers of a budget's pods want.
func (w Workloads) Scale(b *Budget) (scale int) {
	seen := map[types.UID]bool{"": true}
	for _, p := range w.fleet.PodsUnder(b) {
		if uid := w.fleet.WorkloadOf(p).UID; !seen[uid] {
			seen[uid], scale = true, scale+w.Get(uid).Replicas
		}
	}
	return scale
}

// Missing is how many pods those controllers have yet to make.
func (w Workloads) Missing(b *Budget) (missing int) {
	seen := map[types.UID]bool{"": true}
	for _, p := range w.fleet.PodsUnder(b) {
		if uid := w.fleet.WorkloadOf(p).UID; !seen[uid] {
			workload := w.Get(uid)
			seen[uid], missing = true, missing+max(workload.Replicas-len(workload.Pods), 0)
		}
	}
	return missing
}

// Reckon returns a budget with the status that the disruption controller would give it.
func (w Workloads) Reckon(b *Budget) *Budget {
	next := *b
	next.Expected, next.Desired, next.Healthy, next.Current = w.Scale(b), 0, 0, true
	for _, p := range w.fleet.PodsUnder(b) {
		if p.Serving() {
			next.Healthy++
		}
	}
	// A value that cannot be read, which no API server would have stored, counts as 0.
	switch {
	case b.MaxUnavailable != nil:
		down, _ := intstr.GetScaledValueFromIntOrPercent(b.MaxUnavailable, next.Expected, true)
		next.Desired = max(next.Expected-down, 0)
	case b.MinAvailable != nil:
		if b.MinAvailable.Type == intstr.Int {
			next.Expected = len(w.fleet.PodsUnder(b))
		}
		next.Desired, _ = intstr.GetScaledValueFromIntOrPercent(b.MinAvailable, next.Expected, true)
	default:
		next.Expected = 0
	}
	return next.WithHealthy(next.Healthy)
}

// WithHealthy returns the budget as it is with this many healthy pods.
func (b *Budget) WithHealthy(healthy int) *Budget {
	next := *b
	if next.Healthy, next.Allowed = healthy, 0; b.Expected > 0 && b.Fault == "" {
		next.Allowed = max(healthy-b.Desired, 0)
	}
	return &next
}

// Rule is the budget's spec in words.
func (b *Budget) Rule() string {
	switch {
	case b.MaxUnavailable != nil:
		return "maxUnavailable " + Text(b.MaxUnavailable.String(), 20)
	case b.MinAvailable != nil:
		return "minAvailable " + Text(b.MinAvailable.String(), 20)
	}
	return "neither maxUnavailable nor minAvailable"
}
