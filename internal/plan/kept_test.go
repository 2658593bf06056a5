package plan_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// These are about nodes that are kept after a failure, and serve all the same. The world minds the limit and the freezes.

func (w *world) setCordon(name string, is bool) {
	w.editNode(name, func(n *fleet.Node) { n.Unschedulable = is })
}

// failTwo halts a rollout at the apply steps of n00 and n01, and mends those. All other nodes are up to date.
func (w *world) failTwo(edit func(*api.NodeRollout)) {
	for name, m := range w.machines {
		if m.applyExit = 1; name > "n01" {
			m.version = "2"
		}
	}
	w.addRollout("pool", 2, func(r *api.NodeRollout) {
		if r.Spec.MaxFailures = new(int32(2)); edit != nil {
			edit(r)
		}
	})
	w.untilPhase("pool", api.RolloutHalted)
	for _, m := range w.machines {
		m.applyExit = 0
	}
}

// failToBoot halts a rollout because n00 does not come back, and then puts that in service. All other nodes are up to date.
func (w *world) failToBoot() {
	for name, m := range w.machines {
		if name != "n00" {
			m.version = "2"
		}
	}
	w.machines["n00"].booted = func(name string) { w.editNode(name, func(n *fleet.Node) { n.Ready = w.restarts() > 1 }) }
	w.addRollout("pool", 1, nil)
	w.untilPhase("pool", api.RolloutHalted)
	w.editNode("n00", func(n *fleet.Node) { n.Ready, n.Unschedulable = true, false })
}

func TestAKeptNodeInServiceNeedsItsSlotAgain(t *testing.T) {
	for name, takeOut := range map[string]func(w *world, is bool){
		"another is cordoned": func(w *world, is bool) { w.setCordon("n02", is) },
		"the other kept one is being removed": func(w *world, is bool) {
			w.editNode("n01", func(n *fleet.Node) {
				if n.Taints = nil; is {
					n.Taints = []corev1.Taint{{Key: "ToBeDeletedByClusterAutoscaler", Effect: corev1.TaintEffectNoSchedule}}
				}
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 3)
			w.failTwo(nil)
			w.setCordon("n00", false)
			w.setCordon("n01", false)
			takeOut(w, true)
			w.editRollout("pool", func(r *api.NodeRollout) {
				r.Spec.MaxUnavailable, r.Annotations[api.AnnotationRetry] = upTo(1), w.next()
			})
			w.untilPhase("pool", api.RolloutBlocked)
			w.requireWait("n00", api.ReasonNoSlot)
			// Each holds a slot of which there is only one, and that must not keep both out.
			takeOut(w, false)
			w.untilPhase("pool", api.RolloutComplete)
		})
	}
}

func TestAKeptNodeInServiceIsVerifiedAgainWithoutACordon(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.failToBoot()
	w.setCordon("n01", true)
	w.editRollout("pool", func(r *api.NodeRollout) {
		r.Spec.Verify.MinReady, r.Annotations[api.AnnotationRetry] = lasting(time.Minute), w.next()
	})
	if w.untilPhase("pool", api.RolloutComplete); w.restarts() != 1 || w.fleet.Node("n00").Claimed() {
		t.Errorf("%d restarts, and n00 has %+v", w.restarts(), w.fleet.Node("n00").Claim)
	}
}

func TestAKeptNodeInServiceIsNotRolledBackInAFreeze(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.failToBoot()
	thaw := w.now.Add(time.Hour)
	w.editRollout("pool", func(r *api.NodeRollout) {
		withRollback(r)
		r.Spec.Freezes = []api.Freeze{{From: metav1.NewTime(w.now), Until: metav1.NewTime(thaw)}}
	})
	w.annotate(api.AnnotationRolledBack, w.status().Revision)
	if w.untilPhase("pool", api.RolloutRolledBack); w.now.Before(thaw) {
		t.Errorf("that was %s before the end of the freeze", thaw.Sub(w.now))
	}
}

func TestAKeptNodeInServiceIsGivenBackWhenAFreezeMeetsItsDrain(t *testing.T) {
	for name, c := range map[string]struct {
		begin func(*world)
		end   api.RolloutPhase
	}{
		"a retry": {func(w *world) {
			w.failTwo(nil)
			w.setCordon("n00", false)
			w.annotate(api.AnnotationRetry, w.next())
		}, api.RolloutComplete},
		"a rollback": {func(w *world) {
			w.failToBoot()
			w.editRollout("pool", withRollback)
			w.annotate(api.AnnotationRolledBack, w.status().Revision)
		}, api.RolloutRolledBack},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 3)
			c.begin(w)
			w.until("n00 is cordoned", func() bool { return w.fleet.Node("n00").Unschedulable })
			restarts, thaw := w.machines["n00"].restarts, w.now.Add(time.Hour)
			w.editRollout("pool", func(r *api.NodeRollout) {
				r.Spec.Freezes = []api.Freeze{{From: metav1.NewTime(w.now), Until: metav1.NewTime(thaw)}}
			})
			w.until("n00 serves", func() bool { return !w.fleet.Node("n00").Unschedulable })
			if w.now.After(thaw) || w.machines["n00"].restarts != restarts {
				t.Fatalf("that was %s before the end of the freeze, and after %d more restarts", thaw.Sub(w.now), w.machines["n00"].restarts-restarts)
			}
			w.untilPhase("pool", c.end)
		})
	}
}

func TestThePodsThatStayOnKeptNodesKeepTheirBudget(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.deploy(service{name: "db", replicas: 3, allows: 2, pinned: true, on: []string{"n00", "n01", "n02"}})
	w.failTwo(stayPut)
	w.services[0].allows = 1
	ready := func(is bool) {
		w.editPod(w.fleet.PodsOn("n02")[0].NamespacedName, func(p *fleet.Pod) { p.Ready = is })
	}
	ready(false)
	w.annotate(api.AnnotationRetry, w.next())
	w.untilPhase("pool", api.RolloutBlocked)
	if w.requireWait("n00", api.ReasonBudgetExhausted); w.restarts() > 0 {
		t.Errorf("%d nodes have restarted", w.restarts())
	}
	ready(true)
	w.until("it is complete", func() bool {
		if away := slices.DeleteFunc([]string{"n00", "n01"}, func(name string) bool { return !w.machines[name].away }); len(away) > 1 {
			t.Fatalf("%v restart together", away)
		}
		return w.status().Phase == api.RolloutComplete
	})
}
