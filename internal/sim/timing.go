package sim

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

const (
	// maxStartup tells a start-up from the time until a pod's readiness last flapped.
	maxStartup = time.Hour
)

// Source is where a timing comes from.
type Source string

// The sources, in the order in which they count.
const (
	Assumed Source = "Assumed"
	// History is the pods' own start-up, or earlier NodeUpgrades.
	History Source = "History"
	Default Source = "Default"
)

// Timing is a time that the forecast has used.
type Timing struct {
	Name Activity `json:"name"`
	// Of is a rollout or a workload, if it is not for all.
	Of     string `json:"of,omitempty"`
	Source Source `json:"source"`
	// Seconds is the time or, over several workloads, the shortest, and MaxSeconds then the longest.
	Seconds    Seconds `json:"seconds"`
	MaxSeconds Seconds `json:"maxSeconds,omitempty"`
	// Samples counts the NodeUpgrades or the workloads that it is taken from.
	Samples int `json:"samples,omitempty"`
}

// timings looks times up, and remembers which were used.
type timings struct {
	// before is the fleet as it was at the start.
	before    *fleet.Fleet
	workloads fleet.Workloads
	assumed   Assumptions
	ofRollout map[timingKey]Timing
	starts    map[types.UID]time.Duration
	used      map[timingKey]Timing
}

type timingKey struct {
	Activity
	of     string
	source Source
}

func newTimings(f *fleet.Fleet, assumed Assumptions) *timings {
	return &timings{
		before: f, workloads: f.Workloads(), assumed: assumed,
		ofRollout: map[timingKey]Timing{}, starts: map[types.UID]time.Duration{}, used: map[timingKey]Timing{},
	}
}

// fixed is an activity's time without a look at history.
func (t *timings) fixed(a Activity) Timing {
	if d, ok := t.assumed[Subject{Activity: a}]; ok {
		return Timing{Name: a, Source: Assumed, Seconds: Seconds(d)}
	}
	return Timing{Name: a, Source: Default, Seconds: Seconds(a.byDefault())}
}

func (t *timings) use(timing Timing) time.Duration {
	t.used[timingKey{timing.Name, timing.Of, timing.Source}] = timing
	return time.Duration(timing.Seconds)
}

func (t *timings) plain(a Activity) time.Duration { return t.use(t.fixed(a)) }

// of is the time of what a rollout does to a machine.
func (t *timings) of(r *fleet.Rollout, a Activity) time.Duration { return t.use(t.peek(r, a)) }

func (t *timings) peek(r *fleet.Rollout, a Activity) Timing {
	key := timingKey{Activity: a, of: r.Name}
	timing, known := t.ofRollout[key]
	if !known {
		if timing = t.fixed(a); timing.Source == Default {
			if samples := t.samples(r, a); len(samples) > 0 {
				timing = Timing{Name: a, Of: r.Name, Source: History, Seconds: Seconds(median(samples)), Samples: len(samples)}
			}
		}
		t.ofRollout[key] = timing
	}
	return timing
}

// samples are from the rollout's own records or, without any, from other rollouts' of its nodes.
func (t *timings) samples(r *fleet.Rollout, a Activity) []time.Duration {
	records := slices.SortedFunc(maps.Values(t.before.Upgrades), func(x, y *api.NodeUpgrade) int {
		return cmp.Or(y.CreationTimestamp.Compare(x.CreationTimestamp.Time), cmp.Compare(x.Name, y.Name))
	})
	var own, others []time.Duration
	for _, u := range records {
		d, timed := fleet.Took(u, fleet.Work(a))
		if a == Restart {
			d = max(d-r.MinReady, 0)
		}
		if n := t.before.Node(u.Spec.Node); timed && u.Spec.Rollout == r.Name {
			own = append(own, d)
		} else if timed && n != nil && r.Selects(n) {
			others = append(others, d)
		}
	}
	if len(own) == 0 {
		own = others
	}
	return own[:min(len(own), fleet.TimedRecords)]
}

func (t *timings) assumedOf(a Activity, p *fleet.Pod) (time.Duration, bool) {
	if len(t.assumed) == 0 {
		return 0, false
	}
	workload := p.Namespace + "/" + t.before.WorkloadOf(p).Name
	if d, ok := t.assumed[Subject{a, workload}]; ok {
		return t.use(Timing{Name: a, Of: workload, Source: Assumed, Seconds: Seconds(d)}), true
	}
	return 0, false
}

func (t *timings) podStop(p *fleet.Pod) time.Duration {
	d, ok := t.assumedOf(PodStop, p)
	if !ok {
		d = t.plain(PodStop)
	}
	return min(d, p.Grace)
}

func (t *timings) podStart(p *fleet.Pod) time.Duration {
	uid := t.before.WorkloadOf(p).UID
	d, known := t.starts[uid]
	if !known {
		d = t.startOf(p, uid)
		t.starts[uid] = d
	}
	return d
}

func (t *timings) startOf(p *fleet.Pod, workload types.UID) time.Duration {
	if d, ok := t.assumedOf(PodStart, p); ok {
		return d
	}
	var samples []time.Duration
	for _, sibling := range t.workloads.Get(workload).Pods {
		if sibling.Timed && sibling.Startup <= maxStartup {
			samples = append(samples, sibling.Startup)
		}
	}
	if len(samples) == 0 || t.fixed(PodStart).Source == Assumed {
		return t.plain(PodStart)
	}
	d := Seconds(median(samples))
	all, seen := t.used[timingKey{Activity: PodStart, source: History}]
	if !seen {
		all = Timing{Name: PodStart, Source: History, Seconds: d}
	}
	all.Seconds, all.MaxSeconds, all.Samples = min(all.Seconds, d), max(all.MaxSeconds, d), all.Samples+1
	t.use(all)
	return time.Duration(d)
}

func (t *timings) list() []Timing {
	return slices.SortedFunc(maps.Values(t.used), func(a, b Timing) int {
		return cmp.Or(cmp.Compare(slices.Index(activities(), a.Name), slices.Index(activities(), b.Name)), cmp.Compare(a.Of, b.Of), cmp.Compare(a.Source, b.Source))
	})
}

func median(samples []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(samples))[(len(samples)-1)/2]
}
