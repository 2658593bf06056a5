package plan_test

import (
	"slices"
	"testing"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// These are cases that the simulation has found, each cut down to its cause.

func TestANodeThatAnotherRolloutHoldsUpSaysSo(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.finding = func(fleet.Task) fleet.Finding { return fleet.Finding{Result: fleet.Unreadable} }
	w.addRollout("gated", 1, func(r *api.NodeRollout) { r.Spec.Verify.Gates = []api.Gate{{Name: "probe", Script: &api.Script{}}} })
	w.until("the node has restarted", func() bool { return w.machines["n00"].version == "2" })
	w.addRollout("pool", 1, nil)
	w.untilStill(api.RolloutProgressing)
	if waits := w.status().Waits; len(waits) != 1 || waits[0].Reason != api.ReasonOtherRollout {
		t.Errorf("the rollout waits for %+v", waits)
	}
}

func TestAMachineThatCannotBeGivenBackCausesNoWrites(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.deploy(service{name: "web", replicas: 1, allows: noBudget, cpu: 5000, stop: time.Minute})
	w.addReplacement(1, nil)
	w.until("the pod has moved", func() bool { return w.moves == 1 && len(w.fleet.PodsIn("shop")) == 2 })
	w.deploy(service{name: "filler", replicas: 1, allows: noBudget, cpu: 5000, on: []string{"n00"}})
	w.annotate(api.AnnotationAborted, w.fleet.Rollouts["pool"].TargetRevision)
	w.untilStill(api.RolloutBlocked)
	serial := w.serial
	if w.untilStill(api.RolloutBlocked); w.serial != serial || !slices.ContainsFunc(w.status().Waits, func(g api.WaitGroup) bool { return g.Reason == api.ReasonNoRoom }) {
		t.Errorf("%d writes, and the rollout waits for %+v", w.serial-serial, w.status().Waits)
	}
}

// The world counts the machines.
func TestAnOrderWhoseReplyIsLostKeepsItsSurge(t *testing.T) {
	for seed := range uint64(10) {
		w := newWorld(t, seed, 4)
		w.addReplacement(2, withStrategy(api.StrategyInPlace))
		w.weather = weather{lag: 2 * time.Second, rest: 20 * time.Millisecond, odds: map[fault]int{lostReply: 2}}
		w.lag()
		w.until("a node is cordoned", func() bool { return len(w.cordoned) > 0 })
	}
}

// The world counts the nodes that each pool lacks.
func TestANodeThatAnotherRolloutHasRemovedKeepsItsSlot(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.addReplacement(0, func(r *api.NodeRollout) { r.Spec.MaxUnavailable = upTo(3) })
	w.addRollout("strict", 1, func(r *api.NodeRollout) { r.Spec.Paused = true })
	w.untilSettled(api.RolloutComplete)
	w.requirePool("222")
}

func TestNothingBeginsWhileTheFinalizerMayBeGoing(t *testing.T) {
	for name, write := range map[string]fleet.Write{"in flight": {InFlight: true}, "reply lost": {Failures: 1, Err: "lost"}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 1)
			w.addRollout("pool", 1, nil)
			w.until("the node is being staged", func() bool { return w.machines["n00"].stages > 0 })
			object := fleet.Named(fleet.RolloutKind, "pool")
			for end := w.now.Add(time.Minute); w.now.Before(end); w.step() {
				write.At = w.now
				w.pending.Writes[object] = write
				w.after(time.Second, func() {})
			}
			if len(w.cordoned) > 0 {
				t.Errorf("%v is cordoned", w.cordoned)
			}
			delete(w.pending.Writes, object)
			w.untilPhase("pool", api.RolloutComplete)
		})
	}
}

func TestANodeThatReachesTheTargetBetweenTwoAppliesIsNotRestarted(t *testing.T) {
	w := newWorld(t, 1, 1)
	m := w.machines["n00"]
	m.applyExit = api.ExitRetry
	w.addRollout("pool", 1, nil)
	w.until("the apply step has asked for a retry", func() bool {
		c := w.fleet.Node("n00").Claim
		return c != nil && c.Applies > 0 && c.Phase == api.UpgradeDraining
	})
	m.applyExit, m.version = 0, "2"
	w.crash()
	if w.untilPhase("pool", api.RolloutComplete); m.restarts > 0 {
		t.Error("the node was restarted")
	}
}

// The reply to the closing of a record that is being deleted has no object, so the cache shows it as open for a while yet.
func TestTheGroupIsRestoredAlthoughTheCacheShowsAClosedSwap(t *testing.T) {
	for seed := range uint64(20) {
		w := &storm{world: newWorld(t, seed, 2)}
		w.addReplacement(2, nil)
		w.weather = weather{lag: 2 * time.Second, rest: 20 * time.Millisecond}
		w.lag()
		w.until("both machines are ordered", func() bool { return len(w.cloud.made) == 2 })
		w.deleteRecords(nil, nil)
		w.until("both swaps are closed", func() bool { return len(w.fleet.Unsettled()) == 0 })
		if w.cloud.changed {
			t.Errorf("seed %d leaves the group changed", seed)
		}
	}
}

func TestAnAbortLeavesNoNodeOfAMachineThatIsRemoved(t *testing.T) {
	w := &storm{world: newWorld(t, 1, 3)}
	w.addReplacement(1, nil)
	w.until("the old machine is gone", func() bool { return len(w.cloud.deleted) == 1 })
	for _, name := range w.cloud.made {
		w.deleteNode(w.fleet.Node(name), nil)
	}
	w.annotate(api.AnnotationAborted, w.fleet.Rollouts["pool"].TargetRevision)
	w.untilSettled(api.RolloutAborted)
}

// The world counts the pods that wait for their nodes.
func TestABudgetThatLagsBehindAnEvictionIsNotReservedAgain(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.deploy(service{name: "db", replicas: 3, allows: 1, pinned: true, on: []string{"n00", "n01", "n02"}})
	w.addRollout("pool", 2, nil)
	before := *w.budgets["db"]
	w.until("a pod is evicted", func() bool { return w.moves == 1 })
	before.ResourceVersion = w.next()
	for end := w.now.Add(rebootTime); w.now.Before(end); w.step() {
		w.fleet.SetBudget(&before)
	}
	if len(w.cordoned) != 1 {
		t.Errorf("%v are cordoned", w.cordoned)
	}
}

// The world minds the last ready replica.
func TestAnEvictionCountsUntilItIsSeenAlthoughItsDrainIsGivenUp(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.deploy(service{name: "web", replicas: 2, allows: noBudget, start: time.Minute, on: []string{"n00", "n01"}})
	w.annotateNode("n02", api.AnnotationHold, theirs)
	w.addRollout("pool", 1, nil)
	w.lag()
	w.step()
	w.cache.pods.stalled = w.now.Add(time.Minute)
	w.until("a pod is evicted", func() bool { return w.moves == 1 })
	w.editNode(w.cordoned[0], func(n *fleet.Node) { n.Annotations[api.AnnotationHold] = theirs })
	w.until("the watch has caught up", func() bool { return w.now.After(w.cache.pods.stalled) })
}

// The world counts the nodes that each pool lacks.
func TestAMachineIsGivenBackWithinTheLimitOfEveryPool(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.deploy(service{name: "web", replicas: 3, allows: noBudget, stop: time.Minute, on: []string{"n00", "n01", "n02"}})
	w.addReplacement(1, func(r *api.NodeRollout) { r.Spec.MaxUnavailable = upTo(3) })
	w.addRollout("strict", 0, func(r *api.NodeRollout) { r.Spec.Paused, r.Spec.Target.Version = true, "1" })
	w.until("a pod is evicted", func() bool { return w.moves == 1 })
	w.annotate(api.AnnotationAborted, w.fleet.Rollouts["pool"].TargetRevision)
	w.untilSettled(api.RolloutAborted)
}
