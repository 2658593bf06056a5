package plan_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

func hooked(policy api.FailurePolicy) func(*api.NodeRollout) {
	return func(r *api.NodeRollout) {
		hooks := api.HookList{{Name: "one", OnFailure: policy}}
		r.Spec.Hooks = api.Hooks{BeforeRollout: hooks, BeforeDrain: hooks, BeforeRestart: hooks, AfterNode: hooks, AfterRollout: hooks}
	}
}

func failsAt(point api.HookPoint) func(fleet.Task) fleet.Finding {
	return func(t fleet.Task) fleet.Finding {
		if t.Values.Hook == point {
			return fleet.Finding{Result: fleet.Failed, Message: "it broke"}
		}
		return fleet.Finding{Result: fleet.Passed}
	}
}

// requireHooks allows for repeats, which a crash causes.
func (w *world) requireHooks(want string) {
	w.t.Helper()
	if got := strings.Join(slices.Compact(slices.Clone(w.hooks)), ", "); got != want {
		w.t.Errorf("the hooks were\n%s, want\n%s", got, want)
	}
}

func TestHooksRunInOrderAndHoldTheSlot(t *testing.T) {
	eachStrategy(t, 2, func(w *world, add func(int, func(*api.NodeRollout))) {
		w.annotateNode("n00", api.AnnotationWeight, "1")
		w.finding = failsAt(api.BeforeRestart)
		add(1, hooked(api.FailureIgnore))
		w.untilStill(api.RolloutComplete)
		w.requireHooks("beforeRollout, beforeDrain n00, beforeRestart n00, afterNode n00 Succeeded, " +
			"beforeDrain n01, beforeRestart n01, afterNode n01 Succeeded, afterRollout Complete")
	})
}

func TestAHookThatFailsHaltsAndTheLaterOnesStillTidyUp(t *testing.T) {
	for point, want := range map[api.HookPoint]string{
		api.BeforeRollout: "beforeRollout, afterRollout Halted",
		api.BeforeDrain:   "beforeRollout, beforeDrain n00, afterNode n00 Failed, afterRollout Halted",
		api.BeforeRestart: "beforeRollout, beforeDrain n00, beforeRestart n00, afterNode n00 Failed, afterRollout Halted",
		api.AfterNode:     "beforeRollout, beforeDrain n00, beforeRestart n00, afterNode n00 Succeeded, afterRollout Halted",
		api.AfterRollout: "beforeRollout, beforeDrain n00, beforeRestart n00, afterNode n00 Succeeded, " +
			"beforeDrain n01, beforeRestart n01, afterNode n01 Succeeded, afterRollout Complete",
	} {
		t.Run(string(point), func(t *testing.T) {
			eachStrategy(t, 2, func(w *world, add func(int, func(*api.NodeRollout))) {
				w.annotateNode("n00", api.AnnotationWeight, "1")
				w.finding = failsAt(point)
				add(1, hooked(""))
				w.untilStill(api.RolloutHalted)
				w.requireHooks(want)
				if !slices.ContainsFunc(w.status().Waits, func(g api.WaitGroup) bool { return strings.Contains(g.Message, string(point)+"/one failed: it broke") }) {
					w.t.Errorf("the waits are %+v", w.status().Waits)
				}
				w.finding, w.hooks = nil, nil
				w.annotate(api.AnnotationRetry, "1")
				w.untilStill(api.RolloutComplete)
				if last := w.hooks[len(w.hooks)-1]; last != "afterRollout Complete" {
					w.t.Errorf("the last hook is %s", last)
				}
			})
		})
	}
}

func TestAHookCanBeRetriedForLongerThanTheDrainMayTake(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.deploy(service{name: "web", replicas: 2, allows: 1})
	w.finding = failsAt(api.BeforeDrain)
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		hooked(api.FailureRetry)(r)
		r.Spec.Drain.OnTimeout = api.TimeoutForce
	})
	w.until("an hour has passed", func() bool { return w.now.Sub(w.began) > time.Hour })
	if stalled := w.status().Conditions[2]; w.moves > 0 || stalled.Reason != string(api.ReasonHookFailed) {
		t.Errorf("after %d moves, it has the condition %+v", w.moves, stalled)
	}
	w.finding = nil
	w.untilStill(api.RolloutComplete)
}

func TestAnotherRolloutWaitsForTheHooksAfterANode(t *testing.T) {
	second := func(w *world) {
		w.addRollout("pool", 1, func(r *api.NodeRollout) { r.Spec.InPlace.Steps.Rollback = "rollback" })
	}
	for name, c := range map[string]struct {
		before, after func(*world)
		ends          api.RolloutPhase
	}{
		"to upgrade it":             {after: second, ends: api.RolloutComplete},
		"when it has left the pool": {after: func(w *world) { w.label("n00", "image", "new"); second(w) }, ends: api.RolloutComplete},
		"to roll it back": {
			before: func(w *world) { second(w); w.untilStill(api.RolloutComplete) },
			after:  func(w *world) { w.annotate(api.AnnotationRolledBack, w.fleet.Rollouts["pool"].Refusable()) },
			ends:   api.RolloutRolledBack,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 1)
			if w.label("n00", "image", "old"); c.before != nil {
				c.before(w)
			}
			w.finding = failsAt(api.AfterNode)
			w.addRollout("first", 2, func(r *api.NodeRollout) {
				hooked(api.FailureRetry)(r)
				r.Spec.NodeSelector.MatchLabels, r.Spec.Target.Versions = map[string]string{"image": "old"}, api.Versions{KubeletVersion: newKubernetes}
			})
			w.until("its hook keeps failing", func() bool { return slices.Contains(w.hooks, "afterNode n00 Succeeded") })
			turns := len(w.cordoned)
			c.after(w)
			w.untilStill(api.RolloutProgressing)
			if len(w.cordoned) != turns || !waitsFor(w.fleet.Rollouts["pool"], api.ReasonOtherRollout) {
				t.Fatalf("after the cordons %v, the rollout waits for %+v", w.cordoned, w.status().Waits)
			}
			w.finding = nil
			w.untilStill(c.ends)
		})
	}
}

func TestTheLeaseIsHeldForTheHooksOfANodeThatHasLeftItsPool(t *testing.T) {
	w := newWorld(t, 1, 1)
	convention := fleet.Conventions()[0]
	w.fleet.Namespaces[convention.Namespace] = fleet.Namespace{}
	w.label("n00", "image", "old")
	w.finding = failsAt(api.AfterNode)
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		hooked(api.FailureRetry)(r)
		r.Spec.NodeSelector.MatchLabels = map[string]string{"image": "old"}
	})
	w.until("it restarts", func() bool { return w.restarts() > 0 })
	w.label("n00", "image", "new")
	name, _ := convention.LeaseName("n00")
	if w.elapse(2 * time.Hour); !w.fleet.Leases[name].Ours() || w.fleet.Leases[name].Until.Before(w.now) {
		t.Errorf("the hook is owed, and the Lease has the holder %q", w.fleet.Leases[name].Holder)
	}
	w.finding = nil
	if w.elapse(time.Hour); w.fleet.Leases[name].Ours() {
		t.Error("the Lease is left")
	}
}
