package plan_test

import "time"

// fault is something that goes wrong, that a person does, or that a simulation should come across.
type fault string

// What befalls a request.
const (
	refusedWrite fault = "denied"
	lostRequest  fault = "lost request"
	lostReply    fault = "lost reply"
	slowRequest  fault = "slow request"
	failedList   fault = "failed list"
	failedCall   fault = "failed call to the provider"
	failedTask   fault = "failed hook or gate"
)

// What follows from faults.
const (
	staleView   fault = "stale view"
	failedNode  fault = "failed node"
	forcedPod   fault = "forced pod"
	lateBinding fault = "late binding"
	conflict    fault = "conflict"
)

// lands reports whether a write is stored, if its condition holds.
func (f fault) lands() bool { return f == "" || f == lostReply }

// weather is how the cluster's machinery behaves. In the zero one it is quick and never fails.
type weather struct {
	// lag is the most that a sound watch takes, and schedulerLag the most by which the scheduler is behind a cordon.
	lag, schedulerLag time.Duration
	// rest is the least time between decisions.
	rest time.Duration
	// odds says for each fault on one in how many occasions it strikes.
	odds map[fault]int
}

func (w *world) note(f fault) { w.met[f]++ }

func (w *world) has(theme fault) bool { return w.met[theme] > 0 }

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func (w *world) within(d time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(d/time.Millisecond)+1)) * time.Millisecond
}

func (w *world) strikes(f fault) bool {
	if odds := w.weather.odds[f]; odds == 0 || !w.oneIn(odds) {
		return false
	}
	w.note(f)
	return true
}

func (w *world) mishap() fault {
	for _, f := range []fault{refusedWrite, lostRequest, lostReply} {
		if w.strikes(f) {
			return f
		}
	}
	return ""
}

// latency is how long a request takes. It varies, so that effects land in any order.
func (w *world) latency() time.Duration {
	if w.strikes(slowRequest) {
		return w.within(4 * time.Second)
	}
	return time.Duration(1+w.random.IntN(4)) * 5 * time.Millisecond
}

// onReturn is the way back to the engine, which takes time only behind a cache.
func (w *world) onReturn(do func()) {
	if w.cache == nil {
		do()
	} else {
		w.after(w.latency(), do)
	}
}

// unheard loses all replies until something holds, which a watch then takes a while to show.
func (w *world) unheard(watch *feed, holds func() bool) {
	w.weather.odds = map[fault]int{lostReply: 1}
	w.until("the request has landed", func() bool { watch.stalled = w.now.Add(3 * time.Second); return holds() })
	w.weather.odds = nil
}
