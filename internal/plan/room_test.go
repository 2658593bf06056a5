package plan_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/sim"
	"refit.dev/refit/test/scene"
)

func (w *world) runFor(d time.Duration) {
	end := w.now.Add(d)
	w.until("the time is up", func() bool { return !w.now.Before(end) })
}

func TestPodsThatOnlyForceCanMoveNeedRoomAndKeepIt(t *testing.T) {
	for nodes, drains := range map[int]int{2: 0, 3: 1} {
		w := newWorld(t, 1, nodes)
		if nodes == 3 {
			w.machines["n02"].version = "2"
		}
		w.deploy(service{name: "big", replicas: 2, cpu: 5000, allows: 2, on: []string{"n00", "n01"}})
		w.fleet.SetBudget(&fleet.Budget{NamespacedName: types.NamespacedName{Namespace: "shop", Name: "all"}, Selector: labels.Everything()})
		w.addRollout("workers", 2, func(r *api.NodeRollout) { r.Spec.Drain.OnTimeout = api.TimeoutForce })
		if w.runFor(5 * time.Minute); len(w.cordoned) != drains {
			t.Errorf("of %d nodes, %v are cordoned, want %d", nodes, w.cordoned, drains)
		}
		for _, name := range []string{"n00", "n01"} {
			if !slices.Contains(w.cordoned, name) {
				w.requireWait(name, api.ReasonNoRoom)
			}
		}
	}
}

func TestAReplacementEndsAlthoughASpreadWaitsForTheOldNodeToGo(t *testing.T) {
	for _, on := range [][]string{{"n1", "n1", "n2", "n3"}, {"n1", "n1", "n2", "n2", "n3", "n3"}} {
		for _, surge := range []string{"1", "2", "3"} {
			c := scene.New(t, 3).App(scene.App{Name: "web", On: on, MaxUnavailable: "1", Edit: func(_ int, p *corev1.Pod) {
				p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
					{MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: p.Labels}}}
			}})
			f := sim.Run(c.Scene(scene.Replacing("maxSurge="+surge)...), sim.Options{Rollouts: []string{"workers"}, Start: scene.Now, Effort: sim.Thorough})
			if !f.Complete || len(f.Nodes) != 3 {
				t.Errorf("with pods on %v and a surge of %s: %+v", on, surge, f)
			}
		}
	}
}
