package plan_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/news"
	"refit.dev/refit/internal/plan"
)

const (
	stageTime  = 4 * time.Second
	rebootTime = 5 * time.Second
	stopTime   = time.Second
)

// world is a model cluster on a virtual clock that performs Decide's effects.
// It tests decisions quickly and under many orderings; test/e2e tests them on a real control plane.
type world struct {
	t        *testing.T
	random   *rand.Rand
	began    time.Time
	now      time.Time
	events   []event
	serial   int
	fleet    *fleet.Fleet
	pending  *fleet.Pending
	machines map[string]*machine
	services []*service
	// stopped is when the next engine takes over after a crash.
	stopped time.Time
	last    plan.Decision
	// noFinalizers means that admission refuses to change a rollout.
	noFinalizers bool
	// cloud is set in a world with a provider, and sick if a node is down for a reason of its own.
	cloud *cloud
	sick  bool

	// finding is what hooks and gates answer, if that is not to pass. hooks lists those that have begun.
	finding func(fleet.Task) fleet.Finding
	hooks   []string
	// No pod becomes ready on a machine that runs badImage.
	badImage string
	// list is the list of versions, and passes what the controlPlane steps were told, in order.
	list   string
	passes []string
	// checked is what the preflight checks find.
	checked fleet.Check
	// diesOnIntent ends the engine once, between storing the intent to restart and acting on it.
	diesOnIntent bool
	// crashes is how many untilStill has left to cause.
	crashes int

	moves    int
	cordoned []string
	// told is the news so far.
	told       news.Report
	eventNames map[string]bool
}

type event struct {
	at time.Time
	do func()
}

type machine struct {
	version             string
	away, fallsBack     bool
	stages, restarts    int
	stageExit, passExit int32
	// pending means that it needs a reboot, and stubborn that one does not help.
	pending, stubborn bool
	joined            time.Time
	// mute means that its version step fails, and booted is what happens to its node after a reboot.
	mute   bool
	booted func(name string)
	// guarded means that admission refuses to cordon its node.
	guarded bool
}

func newWorld(t *testing.T, seed uint64, nodes int) *world {
	t.Helper()
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	w := &world{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), began: now, now: now,
		fleet: fleet.New(), pending: fleet.NewPending(), machines: map[string]*machine{},
	}
	for i := range nodes {
		w.join(fmt.Sprintf("n%02d", i))
	}
	w.now = now.Add(time.Second)
	w.began, w.eventNames = w.now, map[string]bool{}
	return w
}

func (w *world) next() string {
	w.serial++
	return strconv.Itoa(w.serial)
}

func (w *world) after(d time.Duration, do func()) {
	at := w.now.Add(d)
	i := slices.IndexFunc(w.events, func(e event) bool { return e.at.After(at) })
	if i < 0 {
		i = len(w.events)
	}
	w.events = slices.Insert(w.events, i, event{at: at, do: do})
}

func (w *world) join(name string) {
	w.machines[name] = &machine{version: "1"}
	w.fleet.SetNode(&fleet.Node{
		UID: types.UID("node-" + w.next()), Name: name, ResourceVersion: w.next(), Ready: true, BootID: w.next(), Created: w.now.Truncate(time.Second),
		Face:        fleet.Face{Labels: map[string]string{corev1.LabelHostname: name}},
		Allocatable: fleet.Resources{corev1.ResourceCPU: 8000, corev1.ResourcePods: 110},
	})
}

func (w *world) editNode(name string, edit func(*fleet.Node)) {
	n := *w.fleet.Node(name)
	edit(&n)
	n.ResourceVersion = w.next()
	w.fleet.SetNode(n.Wearing(n.Face))
	w.schedule()
}

func (w *world) addRollout(name string, maxUnavailable int, edit func(*api.NodeRollout)) {
	r := &api.NodeRollout{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID("rollout-" + w.next()), Generation: 1, Annotations: map[string]string{}},
		Spec: api.NodeRolloutSpec{
			Target:         api.Target{Versions: api.Versions{Version: "2"}},
			MaxUnavailable: new(intstr.FromInt(maxUnavailable)),
			InPlace:        &api.InPlace{Transport: api.TransportLocal, Steps: api.Steps{Version: "version", Stage: "stage", Apply: "apply"}},
		},
	}
	if edit != nil {
		edit(r)
	}
	w.fleet.Rollouts[name] = fleet.NewRollout(r)
}

func (w *world) editRollout(name string, edit func(*api.NodeRollout)) {
	r := w.fleet.Rollouts[name].DeepCopy()
	edit(r)
	r.ResourceVersion = w.next()
	w.fleet.Rollouts[name] = fleet.NewRollout(r)
	if r.DeletionTimestamp != nil && len(r.Finalizers) == 0 {
		delete(w.fleet.Rollouts, name)
	}
}

// crash loses all that the engine knows. Its acts in flight still happen.
func (w *world) crash() { w.crashFor(12 * time.Second) }

func (w *world) crashFor(d time.Duration) {
	host := w.pending.Engine.Host
	w.pending, w.stopped = fleet.NewPending(), w.now.Add(d)
	w.pending.Engine.Host, w.pending.Engine.Since = host, w.stopped
}

// step makes one decision and moves the clock to the next moment at which anything can change.
func (w *world) step() {
	next := w.now.Add(time.Minute)
	if w.now.Before(w.stopped) {
		next = w.stopped
	} else {
		w.pending.Engine.Executes = map[types.UID]bool{}
		for _, r := range w.fleet.Rollouts {
			w.pending.Engine.Executes[r.UID] = true
		}
		w.pending.Forget(w.fleet, w.now)
		w.last = plan.Decide(w.fleet, w.pending, w.now)
		w.perform(w.last)
		if wake := w.last.Wake; !wake.IsZero() && wake.Before(next) {
			next = wake
		}
	}
	if len(w.events) > 0 && w.events[0].at.Before(next) {
		next = w.events[0].at
	}
	w.now = next
	for len(w.events) > 0 && !w.events[0].at.After(w.now) {
		e := w.events[0]
		w.events = w.events[1:]
		e.do()
	}
}

// until steps until something holds, and fails the test if it never does.
func (w *world) until(what string, holds func() bool) {
	w.t.Helper()
	for deadline, steps := w.now.Add(24*time.Hour), 0; !holds(); steps++ {
		if w.now.After(deadline) || steps > 50_000 {
			for _, v := range w.last.Verdicts {
				w.t.Logf("%s in %s: %s, %+v", v.Node, v.Rollout, v.State, v.Wait)
			}
			w.t.Fatalf("after %s and %d decisions, still not: %s", w.now.Sub(w.began), steps, what)
		}
		w.step()
	}
}

func (w *world) untilPhase(rollout string, phase api.RolloutPhase) {
	w.t.Helper()
	w.until(rollout+" is "+string(phase), func() bool { return w.fleet.Rollouts[rollout].Status.Phase == phase })
}

func (w *world) verdict(node string) plan.Verdict {
	w.t.Helper()
	i := slices.IndexFunc(w.last.Verdicts, func(v plan.Verdict) bool { return v.Node == node })
	if i < 0 {
		w.t.Fatalf("no verdict on %s", node)
	}
	return w.last.Verdicts[i]
}

// requireClean checks that no temporary change is left on any node.
func (w *world) requireClean() {
	w.t.Helper()
	for _, n := range w.fleet.Nodes() {
		_, excluded := n.Labels[corev1.LabelNodeExcludeBalancers]
		if n.Unschedulable || len(n.Taints) > 0 || len(n.Annotations) > 0 || excluded {
			w.t.Errorf("%s is left with %+v", n.Name, n.Face)
		}
	}
}

func (w *world) requireWait(node string, reason api.Reason) {
	w.t.Helper()
	if wait := w.verdict(node).Wait; wait == nil || wait.Reason != reason {
		w.t.Errorf("%s waits for %+v, want %s", node, wait, reason)
	}
}

// cordonedAt returns when a node's first drain began, from the start of the world.
func (w *world) cordonedAt(node string) time.Duration {
	w.t.Helper()
	w.until(node+" is cordoned", func() bool { return slices.Contains(w.cordoned, node) })
	return w.now.Sub(w.began)
}
