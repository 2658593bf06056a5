package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	api "refit.dev/refit/api/v1alpha1"
)

// randomReplacement goes through the ways of using a provider, one for each seed.
func randomReplacement(t *testing.T, seed uint64) *world {
	t.Helper()
	w := newWorld(t, seed, 1+int(seed/5%7))
	nodes := len(w.fleet.Nodes())
	surge := 1 + w.random.IntN(3)
	var edit func(*api.NodeRollout)
	switch seed % 5 {
	case 1:
		edit = withStrategy(api.StrategyInPlace)
	case 2:
		edit = withStrategy(api.StrategyInPlaceOrReplace)
		for _, n := range w.fleet.Nodes() {
			w.machines[n.Name].fallsBack = w.random.IntN(2) == 0
		}
	case 3:
		surge, edit = 0, func(r *api.NodeRollout) {
			r.Spec.MaxUnavailable, r.Spec.Replace.KeepName = new(intstr.FromInt(1+w.random.IntN(2))), seed%2 == 0
		}
	}
	for i := range 1 + w.random.IntN(3) {
		s := service{name: fmt.Sprint("s", i), replicas: 1 + w.random.IntN(min(nodes, 4)), allows: w.random.IntN(3), start: time.Duration(1+w.random.IntN(20)) * time.Second}
		if s.stateful = w.random.IntN(3) == 0; s.allows == 0 || s.allows >= s.replicas {
			s.allows = noBudget
		}
		w.deploy(s)
	}
	w.addReplacement(surge, edit)
	return w
}

// The world checks the limit, make before break, the drain and the stored intents as the effects happen.
func TestRandomReplacementsFinishDespiteMeddling(t *testing.T) {
	for seed := range uint64(2 * *seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := randomReplacement(t, seed)
			meddlings := 12
			w.until("the rollout is complete", func() bool {
				if meddlings > 0 && w.random.IntN(25) == 0 && len(w.fleet.Nodes()) > 0 {
					meddlings--
					w.meddle()
				}
				r := w.fleet.Rollouts["pool"]
				return r.Status.Phase == api.RolloutComplete && !r.Guarded() && len(w.events) == 0
			})
			w.requireNoLeak()
			w.requirePool(strings.Repeat("2", w.cloud.size))
			if most := w.cloud.size + w.fleet.Rollouts["pool"].MaxSurge(w.cloud.size); w.cloud.peak > most {
				t.Errorf("there have been %d machines at once, and %d may be", w.cloud.peak, most)
			}
		})
	}
}

func TestCrashesMakeNoMachineTwice(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := randomReplacement(t, seed*5+[]uint64{0, 3}[seed%2])
			w.until("the rollout is complete", func() bool {
				if w.random.IntN(12) == 0 {
					w.crash()
				}
				r := w.fleet.Rollouts["pool"]
				return r.Status.Phase == api.RolloutComplete && !r.Guarded()
			})
			w.requireNoLeak()
			w.requirePool(strings.Repeat("2", w.cloud.size))
			if made := len(w.cloud.made); made != w.cloud.size {
				t.Errorf("%d machines were made for %d nodes", made, w.cloud.size)
			}
		})
	}
}

func TestDeletingAReplacementAtAnyMomentLeavesThePoolAtItsSize(t *testing.T) {
	for seed := range uint64(2 * *seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := randomReplacement(t, seed)
			for range w.random.IntN(120) {
				w.step()
			}
			uid := w.fleet.Rollouts["pool"].UID
			w.editRollout("pool", func(r *api.NodeRollout) { r.DeletionTimestamp = new(metav1.NewTime(w.now)) })
			w.until("the rollout is gone", func() bool { return w.fleet.Rollouts["pool"] == nil })
			if len(w.fleet.Unsettled()) > 0 {
				t.Error("the finalizer went before the machines were settled")
			}
			w.until("its traces are gone", func() bool { return !w.fleet.Traces("pool", uid) && len(w.events) == 0 })
			w.requireNoLeak()
			if len(w.machines) != w.cloud.size {
				t.Errorf("%d of %d machines are left", len(w.machines), w.cloud.size)
			}
		})
	}
}

func TestARolloutThatIsDeletedByForceLetsGoOfItsRecords(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.deploy(service{name: "web", replicas: 6, allows: 1, start: time.Minute})
	w.addReplacement(1, nil)
	w.until("a node is cordoned", func() bool { return len(w.cordoned) > 0 })
	uid := w.fleet.Rollouts["pool"].UID
	delete(w.fleet.Rollouts, "pool")
	w.until("its traces are gone", func() bool { return !w.fleet.Traces("pool", uid) })
	w.requireClean()
	if w.requirePool("1112"); slices.Contains(w.cloud.deleted, w.cordoned[0]) {
		t.Error("a machine was removed for a rollout that is gone")
	}
}
