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
