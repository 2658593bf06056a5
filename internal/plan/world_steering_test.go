package plan_test

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

func lasting(d time.Duration) *metav1.Duration { return &metav1.Duration{Duration: d} }

func (w *world) task(pending *fleet.Pending, t fleet.Task) {
	run, started := pending.Tasks[t.Key], w.now
	if run.Running {
		w.t.Fatalf("two tasks of %v at once", t.Key)
	}
	run.Running = true
	pending.Tasks[t.Key] = run
	if t.Hook != nil {
		w.requests = append(w.requests, t.Values.RequestID)
		w.hooks = append(w.hooks, strings.Join(strings.Fields(string(t.Values.Hook)+" "+t.Values.Node+" "+t.Values.Outcome), " "))
	}
	w.after(w.latency()+time.Second, func() {
		finding := fleet.Finding{Result: fleet.Passed}
		if w.finding != nil {
			finding = w.finding(t)
		}
		if m := w.machines[t.Values.Node]; m != nil && t.Gate != nil && finding.Result == fleet.Passed {
			m.gated = true
		}
		pending.Tasks[t.Key] = pending.Tasks[t.Key].Finish(t.Tag, finding, started, w.now)
	})
}

func (w *world) annotateNode(name, key, value string) {
	w.editNode(name, func(n *fleet.Node) { n.Annotations = map[string]string{key: value} })
}

// versions lists what the machines run, in the order of their nodes.
func (w *world) versions() (all string) {
	for _, n := range w.fleet.Nodes() {
		all += w.machines[n.Name].version
	}
	return all
}

func (w *world) requireVersions(want string) {
	w.t.Helper()
	if got := w.versions(); got != want {
		w.t.Errorf("the nodes run %s, want %s", got, want)
	}
}

// untilStill steps until the pool has been in a phase for a while, with crashes on the way if the world has them.
func (w *world) untilStill(phase api.RolloutPhase) {
	w.t.Helper()
	since := w.now
	w.until("the pool stays "+string(phase), func() bool {
		if w.fleet.Rollouts["pool"].Status.Phase != phase {
			since = w.now
		}
		if w.crashes > 0 && w.random.IntN(20) == 0 {
			w.crashes--
			w.crash()
		}
		return w.now.Sub(since) > 2*time.Minute
	})
}

func (w *world) status() api.NodeRolloutStatus { return w.fleet.Rollouts["pool"].Status }
