package e2e

import (
	"fmt"
	"testing"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

func TestNoNodeStartsUnderAHold(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	hold := func(c *cluster, node, reason string) {
		c.patchNode(node, fmt.Sprintf(`{"metadata":{"annotations":{%q:%s}}}`, api.AnnotationHold, reason))
	}

	c.slotCase("from the start", func(c *cluster) {
		nodes := c.slotPool("early", slotAlike(2, sandbox.NodeSpec{})...)
		hold(c, nodes[0], `"quarter close"`)
		history, file := c.newSlotHistory(), c.rolloutFile(forPool("early"))

		c.apply(file).wantExit(3).wantOutput("quarter close")
		c.wantUpgraded(nodes[1])
		c.wantNotRestarted(nodes[0])
		c.slotWantNotStaged(nodes[0])
		history.wantNeverMarked(nodes[0])

		hold(c, nodes[0], "null")
		c.apply(file).wantExit(0)
		c.wantUpgraded(nodes...)
	})

	c.slotCase("set while the node waits for its turn", func(c *cluster) {
		nodes := c.slotPool("queued", slotAlike(2, sandbox.NodeSpec{})...)
		gate := c.newStepGate()
		apply := c.startApply(c.rolloutFile(forPool("queued"), slotBefore(api.StepApply, gate.script())))
		waiting := slotsExcept(nodes, gate.await(1)...)[0]
		hold(c, waiting, `""`)
		c.eventually("the held node has lost its taint", func() error {
			if slotSteered(c.node(waiting)) {
				return fmt.Errorf("%s has it", waiting)
			}
			return nil
		})
		gate.open()
		apply.wantExit(3)
		c.wantNotRestarted(waiting)
		c.wantNoMarks(nodes...)
	})

	c.slotCase("set during the drain", func(c *cluster) {
		nodes := c.slotPool("draining", sandbox.NodeSpec{})
		app := workload.App{Name: "long", Labels: map[string]string{"cluster.x-k8s.io/drain": "wait-completed"}}
		c.deployOn(nodes, app.Deployment())
		apply := c.startApply(c.rolloutFile(forPool("draining")))
		c.awaitPhase(nodes[0], api.UpgradeDraining)
		hold(c, nodes[0], `"not now"`)
		apply.wantExit(3)
		c.wantNotRestarted(nodes...)
		c.slotWantState(api.NodeHeld, nodes...)
		c.wantNoMarks(nodes...)
	})
}

func TestNoNodeStartsAfterTheFailureLimit(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	// A node that falls back frees its slot, so only the limit stops the next one.
	nodes := c.slotPool(defaultPool, slotAlike(4, sandbox.NodeSpec{Faults: sandbox.Faults{FallsBack: true}})...)
	// Once this one has passed, the first wave is no limit either.
	c.addNodes(sandbox.NodeSpec{Name: "sound", Annotations: goesFirst})
	c.startJudge()
	history, file := c.newSlotHistory(), c.rolloutFile(slotFailures(2))

	c.apply(file).wantExit(1).wantOutput("Halted")
	failed := c.slotRestartOrder(nodes...)
	if len(failed) != 2 || failed[0] == failed[1] {
		t.Fatalf("the restarts were those of %v, want two nodes once each", failed)
	}
	rest := slotsExcept(nodes, failed...)
	c.wantUntouched(rest...)
	c.wantNoMarks()
	history.wantSteered(rest...)

	for _, node := range nodes {
		c.Machine(node).SetFaults(sandbox.Faults{})
	}
	history = c.newSlotHistory()
	c.apply(file).wantExit(1).wantOutput("Halted", "refit retry "+defaultPool)
	history.wantNeverMarked(nodes...)

	c.refit("retry", defaultPool, "-f", file).wantExit(0)
	c.wantUpgraded(rest...)
	c.slotWantState(api.NodeCurrent, nodes...)
	c.wantNoMarks()
	c.wantSafe(1)
}

func TestHaltGivesBackADrainAndFinishesARestart(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	nodes := c.slotPool(defaultPool, sandbox.NodeSpec{Name: "failing"}, sandbox.NodeSpec{Name: "draining"},
		sandbox.NodeSpec{Name: "restarting", Faults: sandbox.Faults{NeverReturns: true}})
	long := workload.App{Name: "long", Labels: map[string]string{"cluster.x-k8s.io/drain": "wait-completed"}}
	c.deployOn([]string{"draining"}, long.Deployment())
	gate := c.newStepGate()
	apply := c.startApply(c.rolloutFile(atOnce(3), slotBefore(api.StepApply, `if [ "$REFIT_NODE" = failing ]; then `+gate.script()+"exit 1; fi")))

	c.slotAwaitRestart(nodes...)
	c.awaitPhase("draining", api.UpgradeDraining)
	gate.await(1)
	gate.open()
	c.eventually("the draining node is given back", func() error {
		if marks := temporaryMarks(c.node("draining")); len(marks) > 0 {
			return fmt.Errorf("it has %v", marks)
		}
		return nil
	})
	c.Machine("restarting").Up()

	apply.wantExit(1)
	c.slotWantKept("failing")
	c.wantNotRestarted("draining")
	c.wantUpgraded("restarting")
	c.wantNoMarks("draining", "restarting")

	c.refit("abort", defaultPool).wantExit(0)
	c.wantNoMarks()
}
