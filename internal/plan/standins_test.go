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
