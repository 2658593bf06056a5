// Package sim forecasts rollouts: it performs the effects of the real plan.Decide on a
// model of the cluster, by a virtual clock. Nothing in the model fails. It is pure.
package sim

import (
	"cmp"
	"container/heap"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/plan"
	"refit.dev/refit/internal/preflight"
)

const (
	// horizon ends a forecast, and never is beyond it.
	horizon, never = 3 * 366 * 24 * time.Hour, 100 * 365 * 24 * time.Hour
	// ticksPerNode is how finely a node's turn is resolved. What happens within one tick is decided on together.
	ticksPerNode = 50
	// maxPasses bounds the decisions at one instant. Each waits for the effects of the one before.
	maxPasses = 200
	// passesPerTurn is about how many decisions are made during one node's turn.
	passesPerTurn = 10 * ticksPerNode
)

// Efforts. Quick is for a forecast that a rollout waits for or repeats.
const (
	Quick    = 2_000_000
	Thorough = 5 * Quick
)

// Options say what to forecast.
type Options struct {
	// Rollouts are names of the fleet's. Those that must be complete before them run too.
	Rollouts []string
	Start    time.Time
	Assume   Assumptions
	// Effort bounds the work of the decisions, as size weighs it. What is left then is sketched.
	Effort int64
}

// world is a cluster, its engine and its clock.
type world struct {
	Options
	// scene holds fleet and pending.
	scene   preflight.Scene
	fleet   *fleet.Fleet
	pending *fleet.Pending
	timings *timings

	now    time.Time
	tick   time.Duration
	events agenda
	serial int
	// wake is when the last decision asked for the next one, and verdicts are its.
	wake     time.Time
	verdicts []plan.Verdict
	spent    int64
	// watch may see each decision, and abandon the run.
	watch     func(Moment) bool
	abandoned bool

	// active are the rollouts that run, and complete when each became so.
	active   []string
	complete map[string]time.Time
	hosts
	tenancy
	tally
}

// Run makes a forecast. It changes nothing in the scene, whose Pending says what is known of versions and templates.
func Run(scene *preflight.Scene, options Options) Forecast {
	w := newWorld(scene, options)
	for w.settle(); !w.over(); w.settle() {
		if w.exhausted() {
			return w.forecast(true)
		}
		if !w.advance() {
			break
		}
	}
	return w.forecast(false)
}

func newWorld(scene *preflight.Scene, options Options) *world {
	w := &world{
		Options: options, scene: *scene, fleet: scene.Fleet.Clone(), pending: fleet.NewPending(), timings: newTimings(scene.Fleet, options.Assume),
		now: options.Start, tick: never, complete: map[string]time.Time{}, hosts: newHosts(), tenancy: newTenancy(), tally: newTally(),
	}
	// The model copies their pods to new nodes, and a snapshot lacks their selectors.
	clear(w.fleet.DaemonSets)
	w.scene.Fleet, w.scene.Pending = w.fleet, w.pending
	w.pending.Engine = fleet.Engine{Executes: map[types.UID]bool{}, Models: true, Since: w.now, Host: scene.Pending.Engine.Host}
	for _, kind := range []string{"Pod", "PodDisruptionBudget", "PersistentVolumeClaim"} {
		if why := scene.Missing[kind]; why != "" && (kind != "PersistentVolumeClaim" || !scene.Offline) {
			w.note("The forecast may be too hopeful, since " + why + ".")
		}
	}
	for _, name := range options.Rollouts {
		for _, r := range append(w.fleet.Predecessors(w.fleet.Rollouts[name]), w.fleet.Rollouts[name]) {
			if !slices.Contains(w.active, r.Name) && !r.Deleting() {
				w.active = append(w.active, r.Name)
			}
		}
	}
	for _, name := range w.active {
		r := w.adopt(w.fleet.Rollouts[name])
		w.learn(r, scene.Pending)
		turn := w.timings.peek(r, Restart).Seconds
		if !r.UpgradesInPlace() {
			turn = w.timings.peek(r, Create).Seconds
		}
		w.tick = min(w.tick, time.Duration(turn+w.timings.fixed(PodStop).Seconds)/ticksPerNode)
	}
	w.resumeMachines()
	w.resumePods()
	return w
}

// adopt makes a rollout one that runs, as it would once resumed. Its gates pass.
func (w *world) adopt(r *fleet.Rollout) *fleet.Rollout {
	if r.Paused() || w.fleet.Policy().Paused {
		w.note("The rollout " + r.Name + " is paused. This is what would happen if it were resumed.")
	}
	policy := w.fleet.Policy()
	policy.Paused = false
	w.fleet.Policies[api.PolicyName], w.pending.Engine.Executes[r.UID] = policy, true
	return w.editRollout(r, func(r *api.NodeRollout) {
		delete(r.Annotations, api.AnnotationPaused)
		r.Spec.Paused, r.Spec.Verify.Gates = false, nil
		if r.Status.ObservedGeneration != r.Generation {
			r.Status.Phase = ""
		}
	})
}

// settle decides until nothing more follows at this instant.
func (w *world) settle() {
	w.pending.Forget(w.fleet, w.now)
	for range maxPasses {
		w.runDue()
		w.schedule()
		d := plan.Decide(w.fleet, w.pending, w.now)
		w.spent += w.size()
		w.wake, w.verdicts = d.Wake, d.Verdicts
		if w.abandoned = w.watch != nil && !w.watch(Moment{w.fleet, w.pending, w.now, d}); w.abandoned {
			return
		}
		if !w.perform(d) && (len(w.events) == 0 || w.events[0].at.After(w.now)) {
			break
		}
		// Evictions under one budget take a decision each, and a sketch can begin between any two.
		if len(d.Removals) > 0 && len(d.Nodes) == 0 && w.watch == nil && w.exhausted() {
			break
		}
	}
	w.observe()
}

// size weighs one decision.
func (w *world) size() int64 {
	size := 100 + 10*len(w.fleet.Nodes())
	for _, n := range w.fleet.Nodes() {
		if n.Claim != nil {
			size += 50 + 10*len(w.fleet.PodsOn(n.Name))
		}
	}
	return int64(size)
}

// exhausted reports whether the effort is spent. Where all of it would not see one node through, a small part is enough to find those that are left out.
func (w *world) exhausted() bool {
	return w.spent > w.Effort || (w.spent > w.Effort/8 && passesPerTurn*w.size() > w.Effort)
}

// over reports whether no rollout would go on by itself.
func (w *world) over() bool {
	moving := false
	for _, name := range w.active {
		status := w.fleet.Rollouts[name].Status
		if _, done := w.complete[name]; !done && status.Phase == api.RolloutComplete {
			w.complete[name] = w.now
		}
		_, done := w.complete[name]
		goesOn := status.Phase == api.RolloutProgressing || status.Phase == api.RolloutWaiting || status.Phase == ""
		moving = moving || (!done && (len(w.events) > 0 || (goesOn && !meta.IsStatusConditionTrue(status.Conditions, api.ConditionStalled))))
	}
	return !moving
}

// advance moves the clock past the next event, and those that follow it within a tick.
func (w *world) advance() bool {
	next := w.wake
	if len(w.events) > 0 && (next.IsZero() || w.events[0].at.Before(next)) {
		next = w.events[0].at
	}
	if next.IsZero() || next.Sub(w.Start) > horizon {
		return false
	}
	from := w.now
	for limit := next.Add(w.tick); len(w.events) > 0 && !w.events[0].at.After(limit); {
		w.now = w.events[0].at
		w.runDue()
	}
	if w.now.Before(next) {
		w.now = next
	}
	w.elapse(from)
	return true
}

func (w *world) runDue() {
	for len(w.events) > 0 && !w.events[0].at.After(w.now) {
		heap.Pop(&w.events).(event).do()
	}
}

// at arranges for something to happen, at once if its time has passed.
func (w *world) at(t time.Time, do func()) {
	w.serial++
	heap.Push(&w.events, event{latest(t, w.now), w.serial, do})
}

func (w *world) after(d time.Duration, do func()) { w.at(w.now.Add(d), do) }

// next is a value that has not been used: a resource version, or part of a UID.
func (w *world) next() string {
	w.serial++
	return "model-" + strconv.Itoa(w.serial)
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

type event struct {
	at     time.Time
	serial int
	do     func()
}

// agenda is a heap of events.
type agenda []event

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(e any)   { *a = append(*a, e.(event)) }

func (a agenda) Less(i, j int) bool {
	return cmp.Or(a[i].at.Compare(a[j].at), cmp.Compare(a[i].serial, a[j].serial)) < 0
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
