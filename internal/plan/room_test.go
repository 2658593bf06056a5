package plan_test

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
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
