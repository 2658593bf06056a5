package plan_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// unstaged lets all nodes compete from the start.
func unstaged(r *api.NodeRollout) { r.Spec.InPlace.Steps.Stage = "" }

// Nodes that are staged together finish in any order.
func TestTheFirstNodesToBeStagedDoNotTakeSlotsToQueueIn(t *testing.T) {
	for seed := range uint64(10) {
		w := newWorld(t, seed, 4)
		w.deploy(service{name: "a", replicas: 2, allows: 1, start: time.Minute, on: []string{"n00", "n01"}})
		w.deploy(service{name: "b", replicas: 2, allows: 1, start: time.Minute, on: []string{"n02", "n03"}})
		w.addRollout("pool", 2, nil)
		w.until("two have started", func() bool { return len(w.cordoned) == 2 })
		if (w.cordoned[0] < "n02") == (w.cordoned[1] < "n02") {
			t.Errorf("seed %d: %v need the same budget", seed, w.cordoned)
		}
	}
}

func TestNodesThatShareASlowBudgetDoNotStartTogether(t *testing.T) {
	w := newWorld(t, 1, 7)
	w.machines["n06"].version = "2"
	w.deploy(service{name: "db", replicas: 2, allows: 1, stateful: true, start: time.Minute, on: []string{"n00", "n01"}})
	w.deploy(service{name: "web", replicas: 4, allows: 4, on: []string{"n02", "n03", "n04", "n05"}})
	w.addRollout("pool", 2, unstaged)
	w.untilPhase("pool", api.RolloutComplete)
	if first := w.cordoned[:2]; !slices.Contains(first, "n00") || slices.Contains(first, "n01") {
		t.Errorf("the order is %v, want one database node in the first pair", w.cordoned)
	}
}

func TestTheLongestChainStartsFirst(t *testing.T) {
	// Its pod would have to move again, so it waits for one upgraded node.
	for upgraded, want := range map[string][]string{"n05": {"n02"}, "": {"n00", "n02"}} {
		w := newWorld(t, 1, 5+min(len(upgraded), 1))
		if upgraded != "" {
			w.machines[upgraded].version = "2"
		}
		w.deploy(service{name: "web", replicas: 2, allows: 1, on: []string{"n00", "n01"}})
		w.deploy(service{name: "db", replicas: 3, allows: 1, stateful: true, start: time.Minute, on: []string{"n02", "n03", "n04"}})
		w.addRollout("pool", 1, unstaged)
		w.untilPhase("pool", api.RolloutComplete)
		if !slices.Equal(w.cordoned[:len(want)], want) {
			t.Errorf("with %q upgraded the order is %v, want %v first", upgraded, w.cordoned, want)
		}
	}
}

func TestANodeOnTwoChainsGoesBeforeANodeOnOne(t *testing.T) {
	w := newWorld(t, 1, 4)
	w.machines["n03"].version = "2"
	w.deploy(service{name: "a", replicas: 2, allows: 1, stateful: true, start: time.Minute, on: []string{"n00", "n02"}})
	w.deploy(service{name: "b", replicas: 2, allows: 1, stateful: true, start: time.Minute, on: []string{"n01", "n02"}})
	w.addRollout("pool", 1, unstaged)
	if w.untilPhase("pool", api.RolloutComplete); w.cordoned[0] != "n02" {
		t.Errorf("the order is %v, want n02 first", w.cordoned)
	}
}

func TestTheFirstWaveIsStagedFirst(t *testing.T) {
	w := newWorld(t, 1, 8)
	w.deploy(service{name: "a", replicas: 4, allows: 1, start: time.Minute, on: []string{"n00", "n01", "n02", "n03"}})
	w.deploy(service{name: "b", replicas: 4, allows: 1, start: time.Minute, on: []string{"n04", "n05", "n06", "n07"}})
	w.addRollout("pool", 2, nil)
	w.until("two have started", func() bool { return len(w.cordoned) == 2 })
	if took := w.now.Sub(w.began); (w.cordoned[0] < "n04") == (w.cordoned[1] < "n04") || took >= 2*stageTime {
		t.Errorf("%v start after %s, want a node of each budget after one staging", w.cordoned, took)
	}
}

func TestASlotHoldsOnlyTheDrainAndTheRestart(t *testing.T) {
	w := newWorld(t, 1, 12)
	for i := range 10 {
		w.deploy(service{name: fmt.Sprint("s", i), replicas: 8, allows: 2})
	}
	w.addRollout("pool", 2, nil)
	w.untilPhase("pool", api.RolloutComplete)
	floor := stageTime + 6*(stopTime+rebootTime)
	if took := w.now.Sub(w.began); took > floor+floor/10 {
		t.Errorf("it took %s of virtual time, and the floor is %s", took, floor)
	}
	// Only the pods of the first two nodes have no upgraded node to go to.
	if w.moves > 80+2*7 {
		t.Errorf("%d moves for 80 pods", w.moves)
	}
}

func TestADrainDoesNotQueueBehindAnotherUntilItsDeadline(t *testing.T) {
	w := newWorld(t, 1, 8)
	w.deploy(service{name: "db", replicas: 5, allows: 1, stateful: true, start: 13 * time.Minute})
	w.addRollout("pool", 5, func(r *api.NodeRollout) { r.Spec.Drain.OnTimeout = api.TimeoutFail })
	w.untilPhase("pool", api.RolloutComplete)
	if len(w.cordoned) != 8 {
		t.Errorf("the cordons were %v", w.cordoned)
	}
}

func TestANodeUnderAZeroBudgetGoesLastAndIsReported(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.deploy(service{name: "stuck", replicas: 1, allows: 0, on: []string{"n00"}})
	w.deploy(service{name: "web", replicas: 2, allows: 1, on: []string{"n01", "n02"}})
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		r.Spec.Drain = api.Drain{Timeout: &metav1.Duration{Duration: time.Minute}, OnTimeout: api.TimeoutSkip}
	})
	w.cordonedAt("n00")
	w.until("the budget has answered", func() bool { return w.verdict("n00").Wait != nil && w.verdict("n00").Wait.Remedy != "" })
	w.requireWait("n00", api.ReasonBudgetAllowsNone)
	w.untilPhase("pool", api.RolloutIncomplete)
	w.requireWait("n00", api.ReasonDrainTimeout)
	w.requireClean()
	if slices.Index(w.cordoned, "n00") != 2 {
		t.Errorf("the order is %v", w.cordoned)
	}
}

func TestADrainDoesNotTakeTheOnlyRoomOfAnother(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.deploy(service{name: "web", replicas: 3, allows: 1, start: time.Minute, on: []string{"n00", "n00", "n00"}})
	w.addRollout("pool", 2, nil)
	// The empty node goes first, and the other must wait for it although a slot is free.
	if at := w.cordonedAt("n00"); at < stageTime+rebootTime {
		t.Errorf("n00 was cordoned after %s, with nowhere for its pods to go", at)
	}

	w = newWorld(t, 1, 2)
	w.deploy(service{name: "web", replicas: 3, allows: 1, start: time.Minute, on: []string{"n00", "n00", "n00"}})
	w.editNode("n01", func(n *fleet.Node) { n.Annotations = map[string]string{api.AnnotationHold: "for now"} })
	w.deploy(service{name: "local", replicas: 1, allows: noBudget, pinned: true, on: []string{"n01"}})
	w.addRollout("pool", 2, unstaged)
	w.cordonedAt("n00")
	w.editNode("n01", func(n *fleet.Node) { n.Annotations = nil })
	// n01 has only a pod that can wait for it, but it is all the room there is.
	w.cordonedAt("n01")
	if len(w.fleet.PodsOn("n00")) > 0 && w.fleet.Node("n00").Unschedulable {
		t.Error("n01 was cordoned while the pods of n00 needed it")
	}
}

func TestTwoRolloutsKeepBothLimitsAndTakeTurns(t *testing.T) {
	w := newWorld(t, 1, 6)
	w.addRollout("one", 1, nil)
	w.addRollout("three", 3, nil)
	w.untilPhase("one", api.RolloutComplete)
	w.untilPhase("three", api.RolloutComplete)
	w.requireClean()
	if len(w.cordoned) != 6 {
		t.Errorf("the cordons were %v", w.cordoned)
	}
}

func TestAnIdleEngineWritesNothing(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.addRollout("pool", 1, nil)
	w.untilPhase("pool", api.RolloutComplete)
	serial, end := w.serial, w.now.Add(time.Hour)
	w.until("an hour has passed", func() bool { return w.now.After(end) })
	if w.serial != serial {
		t.Errorf("%d writes in an idle hour", w.serial-serial)
	}
}

func TestANodeThatKeepsDriftingIsGivenUp(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.addRollout("pool", 1, nil)
	w.until("it is given up", func() bool {
		phase := w.fleet.Rollouts["pool"].Status.Phase
		if phase == api.RolloutComplete {
			w.machines["n00"].version = "1"
		}
		return phase == api.RolloutIncomplete
	})
	w.requireWait("n00", api.ReasonKeepsDrifting)
	if restarts := w.machines["n00"].restarts; restarts != 3 {
		t.Errorf("%d restarts", restarts)
	}
}

func TestANewTargetIsFollowedInMidRollout(t *testing.T) {
	w := newWorld(t, 1, 4)
	w.deploy(service{name: "web", replicas: 4, allows: 1})
	w.addRollout("pool", 1, nil)
	w.until("a second node drains", func() bool { return len(w.cordoned) == 2 })
	w.editRollout("pool", func(r *api.NodeRollout) { r.Spec.Target.Version = "3" })
	w.untilPhase("pool", api.RolloutComplete)
	w.requireClean()
	for name, m := range w.machines {
		if want := map[bool]int{true: 2, false: 1}[name == w.cordoned[0]]; m.version != "3" || m.restarts != want {
			t.Errorf("%s is at %s after %d restarts, want %d", name, m.version, m.restarts, want)
		}
	}
}

func TestANodeThatCannotBeCordonedDoesNotStarveTheRest(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.machines["n00"].guarded = true
	w.addRollout("pool", 1, unstaged)
	w.until("the others are done", func() bool { return w.fleet.Rollouts["pool"].Status.Nodes.Current == 2 })
	w.untilPhase("pool", api.RolloutBlocked)
	w.requireWait("n00", api.ReasonWriteFailed)

	w.machines["n00"].guarded = false
	w.untilPhase("pool", api.RolloutComplete)
	w.requireClean()
}

func TestAStatefulSetsPodLeavesAheadOfTheBurst(t *testing.T) {
	w := newWorld(t, 1, 4)
	w.deploy(service{name: "a-web", replicas: 4, allows: 4, on: []string{"n00", "n00", "n00", "n01"}})
	w.deploy(service{name: "db", replicas: 2, allows: 1, stateful: true, on: []string{"n00", "n01"}})
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		r.Spec.NodeSelector.MatchLabels = map[string]string{"kubernetes.io/hostname": "n00"}
	})
	w.until("an eviction is sent", func() bool { return len(w.last.Removals) > 0 })
	if first := w.last.Removals; len(first) != 1 || first[0].Pod.Owner.Name != "db" {
		t.Errorf("the first evictions are %+v", first)
	}
	began := w.now
	if w.until("another is sent", func() bool { return w.moves > 1 }); w.now.Sub(began) > 100*time.Millisecond {
		t.Errorf("that took %s, although the budget had seen the first", w.now.Sub(began))
	}
}

func TestASlowPodWaitsForAnUpgradedNodeAlthoughItsOwnIsStagedFirst(t *testing.T) {
	for seed := range uint64(10) {
		w := newWorld(t, seed, 3)
		w.deploy(service{name: "db", replicas: 2, allows: 1, stateful: true, start: 10 * time.Minute, on: []string{"n00", "n01"}})
		w.deploy(service{name: "web", replicas: 2, allows: 2, on: []string{"n02", "n02"}})
		w.addRollout("pool", 1, func(r *api.NodeRollout) { r.Spec.InPlace.MaxStaging = new(int32(3)) })
		if w.until("one has started", func() bool { return len(w.cordoned) > 0 }); w.cordoned[0] != "n02" {
			t.Errorf("seed %d: %s goes first", seed, w.cordoned[0])
		}
	}
}

func TestANodeThatHasEmptiedSinceItTimedOutGoesBeforeAStuckOne(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.machines["n02"].version = "2"
	w.deploy(service{name: "slow", replicas: 1, allows: noBudget, on: []string{"n00"}, stop: 90 * time.Second})
	w.deploy(service{name: "stuck", replicas: 1, on: []string{"n01"}})
	w.addRollout("pool", 1, func(r *api.NodeRollout) { r.Spec.Drain.Timeout = lasting(time.Minute) })
	w.elapse(2 * time.Hour)
	w.requireVersions("212")
}
