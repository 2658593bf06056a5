package plan_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

var seeds = flag.Int("seeds", 100, "how many random rollouts to run")

func randomWorld(t *testing.T, seed uint64) *world {
	t.Helper()
	w := newWorld(t, seed, 6+int(seed%5))
	nodes := w.fleet.Nodes()
	for i := range 2 + w.random.IntN(4) {
		s := service{name: fmt.Sprint("s", i), replicas: 1 + w.random.IntN(5), allows: w.random.IntN(3), start: time.Duration(1+w.random.IntN(20)) * time.Second}
		if s.allows == 0 || s.allows >= s.replicas {
			s.allows = noBudget
		}
		s.stateful, s.pinned = w.random.IntN(3) == 0, w.random.IntN(3) == 0
		for _, n := range w.random.Perm(len(nodes))[:s.replicas] {
			if !s.stateful && !s.pinned {
				n = w.random.IntN(3)
			}
			s.on = append(s.on, nodes[n].Name)
		}
		w.deploy(s)
	}
	w.addRollout("pool", 1+w.random.IntN(4), nil)
	return w
}

// meddle does what people and machines do to a rollout, and undoes it a little later.
func (w *world) meddle() {
	node := w.fleet.Nodes()[w.random.IntN(len(w.fleet.Nodes()))].Name
	annotate := func(key, value string) {
		w.editRollout("pool", func(r *api.NodeRollout) { r.Annotations[key] = value })
		w.after(time.Duration(w.random.IntN(20_000))*time.Millisecond, func() {
			if w.fleet.Rollouts["pool"] != nil {
				w.editRollout("pool", func(r *api.NodeRollout) { delete(r.Annotations, key) })
			}
		})
	}
	switch w.random.IntN(6) {
	case 0:
		w.crash()
	case 1:
		annotate(api.AnnotationPaused, "true")
	case 2:
		annotate(api.AnnotationAborted, w.fleet.Rollouts["pool"].TargetRevision)
	case 3:
		w.editRollout("pool", func(r *api.NodeRollout) { r.Annotations[api.AnnotationRequest] = w.next() })
	case 4:
		maps.DeleteFunc(w.fleet.Upgrades, func(_ string, u *api.NodeUpgrade) bool { return len(u.Finalizers) == 0 })
	default:
		// A heartbeat, which makes a write in flight conflict.
		w.editNode(node, func(*fleet.Node) {})
	}
}

// The world checks the limit, the drain and the last replicas as the effects happen.
func TestRandomRolloutsFinishDespiteMeddling(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := randomWorld(t, seed)
			meddlings := 12
			w.until("the rollout is complete", func() bool {
				if meddlings > 0 && w.random.IntN(25) == 0 {
					meddlings--
					w.meddle()
				}
				status := w.fleet.Rollouts["pool"].Status
				return status.Phase == api.RolloutComplete && len(w.events) == 0
			})
			w.requireClean()
			for _, n := range w.fleet.Nodes() {
				if m := w.machines[n.Name]; m.restarts != 1 || m.version != "2" || n.Labels[api.LabelState] != string(api.NodeCurrent) {
					t.Errorf("%s is %s at version %s after %d restarts", n.Name, n.Labels[api.LabelState], m.version, m.restarts)
				}
			}
			for name, u := range w.fleet.Upgrades {
				if !u.Status.Phase.Ended() || u.Status.Phase == api.UpgradeFailed {
					t.Errorf("%s is left %s: %+v", name, u.Status.Phase, u.Status.Cause)
				}
			}
		})
	}
}

func TestDeletingAtAnyMomentLeavesNothing(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := randomWorld(t, seed)
			for range w.random.IntN(200) {
				w.step()
			}
			uid, forced := w.fleet.Rollouts["pool"].UID, seed%3 == 0
			w.editRollout("pool", func(r *api.NodeRollout) {
				if r.DeletionTimestamp = new(metav1.NewTime(w.now)); forced {
					r.Finalizers = nil
				}
			})
			w.until("the rollout is gone", func() bool { return w.fleet.Rollouts["pool"] == nil })
			if !forced && slices.ContainsFunc(w.fleet.Nodes(), (*fleet.Node).Claimed) {
				t.Error("the finalizer went before the claims")
			}
			w.until("its traces are gone", func() bool { return !w.fleet.Traces("pool", uid) && len(w.events) == 0 })
			w.requireClean()
			for _, n := range w.fleet.Nodes() {
				if len(n.Labels) != 1 || w.machines[n.Name].restarts > 1 {
					t.Errorf("%s has the labels %v after %d restarts", n.Name, n.Labels, w.machines[n.Name].restarts)
				}
			}
		})
	}
}

func TestABadImageTakesNoMoreThanOneWave(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := randomWorld(t, seed)
			for _, m := range w.machines {
				m.fallsBack = true
			}
			w.after(time.Duration(w.random.IntN(20_000))*time.Millisecond, w.crash)
			w.untilPhase("pool", api.RolloutHalted)
			w.requireClean()
			restarts := 0
			for _, m := range w.machines {
				restarts += m.restarts
			}
			if limit := w.fleet.Rollouts["pool"].Status.MaxUnavailable; restarts == 0 || restarts > int(limit) {
				t.Errorf("%d restarts with maxUnavailable %d", restarts, limit)
			}

			for _, m := range w.machines {
				m.fallsBack = false
			}
			w.editRollout("pool", func(r *api.NodeRollout) { r.Annotations[api.AnnotationRetry] = "1" })
			w.untilPhase("pool", api.RolloutComplete)
			w.requireClean()
		})
	}
}
