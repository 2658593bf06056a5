package plan_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

func TestAStandInServesWhereItTakesTheOnlyRoom(t *testing.T) {
	apart := &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
		{LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}, TopologyKey: corev1.LabelHostname},
	}}}
	for name, c := range map[string]struct {
		cpu      int64
		affinity *corev1.Affinity
	}{"room for two": {cpu: 500}, "room for one": {cpu: 5000}, "one a node": {cpu: 500, affinity: apart}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 2)
			w.machines["n01"].version = "2"
			w.deploy(service{name: "web", replicas: 1, allows: noBudget, deployment: true, surges: true, cpu: c.cpu, start: 20 * time.Second, on: []string{"n00"}})
			w.editPod(w.fleet.PodsIn("shop")[0].NamespacedName, func(p *fleet.Pod) { p.Needs.Affinity = c.affinity })
			w.addRollout("pool", 1, func(r *api.NodeRollout) { r.Spec.Drain.MakeBeforeBreak = true })
			w.until("it is complete", func() bool {
				if took := w.now.Sub(w.began); w.ready(w.services[0]) == 0 || took > 5*time.Minute {
					t.Fatalf("after %s, %d pods are ready, and it waits for %+v", took, w.ready(w.services[0]), w.status().Waits)
				}
				return w.status().Phase == api.RolloutComplete
			})
			if left := w.fleet.StandIns(); len(left) > 0 {
				t.Errorf("%s is left", left[0].Name)
			}
		})
	}
}

// standingIn has one pod on n00, whose rollout makes before it breaks. The other nodes are in no pool yet.
func standingIn(t *testing.T, seed uint64, nodes int) *world {
	t.Helper()
	w := newWorld(t, seed, nodes)
	w.deploy(service{name: "web", replicas: 1, allows: noBudget, deployment: true, surges: true, start: 20 * time.Second, on: []string{"n00"}})
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		r.Spec.NodeSelector.MatchLabels, r.Spec.Drain.MakeBeforeBreak = map[string]string{corev1.LabelHostname: "n00"}, true
	})
	return w
}

func TestAStandInThatCannotEndKeepsNoFinalizer(t *testing.T) {
	w := standingIn(t, 1, 2)
	w.until("there is a stand-in", func() bool { return len(w.fleet.StandIns()) > 0 })
	w.machines["n01"].dead = true
	(&storm{world: w}).deleteRollout("pool", false)
	w.until("the rollout is gone", func() bool { return w.fleet.Rollouts["pool"] == nil })
}

func TestARestartWithoutADrainAndAStandInDoNotWaitForEachOther(t *testing.T) {
	for name, begins := range map[string]func(*world) bool{
		"before the pod is evicted": func(w *world) bool { return len(w.fleet.StandIns()) > 0 },
		"beside its successor":      func(w *world) bool { return len(w.fleet.PodsOn("n01")) == 2 },
	} {
		t.Run(name, func(t *testing.T) {
			w := standingIn(t, 1, 2)
			w.until("the stand-in is on n01", func() bool { return begins(w) })
			w.addRollout("other", 1, func(r *api.NodeRollout) {
				r.Spec.NodeSelector.MatchLabels, r.Spec.Drain.Mode = map[string]string{corev1.LabelHostname: "n01"}, api.DrainNone
			})
			w.untilPhase("other", api.RolloutComplete)
			w.untilPhase("pool", api.RolloutComplete)
		})
	}
}

// The world judges the finalizer.
func TestAStandInWhoseReplyIsLostKeepsTheFinalizer(t *testing.T) {
	w := standingIn(t, 1, 2)
	w.lag()
	w.until("the drain has begun", func() bool {
		return w.fleet.Node("n00").Unschedulable && !w.pending.Writes[fleet.Named(fleet.NodeKind, "n00")].InFlight
	})
	w.unheard(w.cache.pods, func() bool { return len(w.fleet.StandIns()) > 0 })
	(&storm{world: w}).deleteRollout("pool", false)
	w.until("the rollout is gone", func() bool { return w.fleet.Rollouts["pool"] == nil })
}
