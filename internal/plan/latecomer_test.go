package plan_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

func TestARestartWaitsForPodsThatMayStillCome(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*world, *fleet.Pod)
		// late is how many pods come after the cordon, one after another.
		late  int
		pause time.Duration
	}{
		"none came late":                   {},
		"one was bound as the cordon came": {late: 1, pause: time.Second},
		"a second follows it":              {late: 2, pause: 3 * time.Second},
		"it has another scheduler":         {late: 1, pause: 3 * time.Second, edit: func(_ *world, p *fleet.Pod) { p.Needs.Scheduler = "batch" }},
		"it is a StatefulSet's":            {late: 1, pause: 3 * time.Second, edit: func(_ *world, p *fleet.Pod) { p.Owner.Kind = "StatefulSet" }},
		"its controller is unknown":        {late: 1, pause: 3 * time.Second, edit: func(w *world, p *fleet.Pod) { w.fleet.RemoveController(p.Owner.UID) }},
		"its template names the node": {pause: 3 * time.Second, edit: func(w *world, p *fleet.Pod) {
			w.fleet.SetController(p.Owner.UID, fleet.Controller{Replicas: 3, Node: "n00"})
		}},
		"it tolerates the cordon": {pause: 3 * time.Second, edit: func(_ *world, p *fleet.Pod) {
			p.Needs.Tolerations = []corev1.Toleration{{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists}}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 2)
			w.deploy(service{name: "web", replicas: 3, allows: noBudget, on: []string{"n00", "n01", "n01"}})
			w.addRollout("pool", 1, func(r *api.NodeRollout) {
				r.Spec.NodeSelector.MatchLabels = map[string]string{corev1.LabelHostname: "n00"}
				r.Spec.Drain.OnUnknownPlacement = api.RiskProceed
			})
			edit := func(p *fleet.Pod) {
				if c.edit != nil {
					c.edit(w, p)
				}
			}
			if c.late == 0 {
				w.editPod(w.fleet.PodsOn("n00")[0].NamespacedName, edit)
			}
			for i := range c.late {
				w.until("the pod before it is evicted", func() bool { return w.moves > i })
				w.until("the engine has heard", func() bool {
					return !slices.ContainsFunc(w.fleet.PodsOn("n00"), func(p *fleet.Pod) bool { return w.pending.Evictions[p.UID].InFlight })
				})
				p := w.newPod(w.services[0], nil)
				p.Node = "n00"
				edit(p)
				w.setPod(p)
			}
			w.until("the node is empty", func() bool { return len(w.fleet.PodsOn("n00")) == 0 })
			empty := w.now
			w.until("it restarts", func() bool { return w.machines["n00"].restarts > 0 })
			if took := w.now.Sub(empty); took < c.pause || took > c.pause+time.Second/2 {
				t.Errorf("it restarted %s after its last pod had gone, want %s", took, c.pause)
			}
		})
	}
}
