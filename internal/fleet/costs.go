package fleet

import (
	"cmp"
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
)

// Charge returns the waits with the time between two moments added to those that are open.
func Charge(waits []api.WaitCost, from, until time.Time, idle bool) []api.WaitCost {
	// Another engine's clock may have been ahead.
	waits, d := slices.Clone(waits), max(until.Sub(from), 0).Round(time.Millisecond)
	for i := range waits {
		if w := &waits[i]; w.Open {
			if w.Time.Duration += d; idle {
				w.Idle.Duration += d
			}
		}
	}
	return waits
}

// Reopen returns at most limit waits, the costliest first, in which only the given ones are open.
// To make room, the cheapest lose their objects, so that the time of their reasons is kept.
func Reopen(waits, open []api.WaitCost, limit int) []api.WaitCost {
	var all []api.WaitCost
	add := func(w api.WaitCost) {
		i := slices.IndexFunc(all, func(other api.WaitCost) bool { return other.Reason == w.Reason && other.Object == w.Object })
		if i < 0 {
			all = append(all, w)
			return
		}
		sum := &all[i]
		sum.Time.Duration, sum.Idle.Duration = sum.Time.Duration+w.Time.Duration, sum.Idle.Duration+w.Idle.Duration
		sum.Nodes, sum.Open = max(sum.Nodes, w.Nodes), sum.Open || w.Open
	}
	for _, w := range waits {
		if w.Open = false; w.Time.Duration > 0 {
			add(w)
		}
	}
	for _, w := range open {
		w.Open = true
		add(w)
	}
	for {
		slices.SortFunc(all, func(a, b api.WaitCost) int {
			return cmp.Or(cmp.Compare(b.Time.Duration, a.Time.Duration), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Object, b.Object))
		})
		if len(all) <= limit {
			return all
		}
		i := spareWait(all)
		w := all[i]
		if all = slices.Delete(all, i, i+1); w.Object != "" {
			w.Object = ""
			add(w)
		}
	}
}

// spareWait picks the entry to give up. An open one has yet to show what it costs, so it goes last.
func spareWait(waits []api.WaitCost) int {
	for _, spare := range []func(api.WaitCost) bool{
		func(w api.WaitCost) bool { return !w.Open && w.Object != "" },
		func(w api.WaitCost) bool { return w.Object != "" },
		func(w api.WaitCost) bool { return !w.Open },
	} {
		for i, w := range slices.Backward(waits) {
			if spare(w) {
				return i
			}
		}
	}
	return len(waits) - 1
}
