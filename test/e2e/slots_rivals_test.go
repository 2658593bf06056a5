package e2e

import (
	"fmt"
	"slices"
	"testing"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/sandbox"
)

func slotNamed(name string) func(*api.NodeRollout) {
	return func(r *api.NodeRollout) { r.Name = name }
}

func TestTwoRolloutsSelectOneNode(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)

	c.slotCase("the tighter limit holds and a node has one owner", func(c *cluster) {
		nodes := c.slotPool("shared", slotAlike(3, sandbox.NodeSpec{})...)
		c.startJudge()
		loose := c.rolloutFile(forPool("shared"), slotNamed("loose"), atOnce(3))
		c.apply(loose, "-f", c.rolloutFile(forPool("shared"), slotNamed("tight"))).wantExit(0)
		c.wantUpgraded(nodes...)
		c.slotWantPeak("shared", 1)
		c.wantNoMarks(nodes...)
	})

	c.slotCase("one sees what the other did without a reboot", func(c *cluster) {
		nodes := c.slotPool("service", sandbox.NodeSpec{})
		unstaged := func(r *api.NodeRollout) { r.Spec.InPlace.Steps.Stage = "" }
		one := c.rolloutFile(forPool("service"), slotNamed("one"), c.restartOnlyService, unstaged)
		c.apply(one, "-f", c.rolloutFile(forPool("service"), slotNamed("two"), c.restartOnlyService, unstaged)).wantExit(0)
		c.wantUpgraded(nodes...)
	})

	c.slotCase("one does not restart a node that the other is staging", func(c *cluster) {
		nodes := c.slotPool("staging", sandbox.NodeSpec{})
		gate := c.newStepGate()
		slow := c.rolloutFile(forPool("staging"), slotNamed("a-slow"), slotBefore(api.StepStage, gate.script()))
		// The quick one learns that the node is outdated only once the slow one is staging it.
		late := c.newStepGate()
		quick := c.rolloutFile(forPool("staging"), slotNamed("b-quick"), slotBefore(api.StepVersion, late.script()))
		apply := c.startApply(slow, "-f", quick)
		gate.await(1)
		late.open()
		c.slotStayCordoned(nodes)
		c.slotWantNotStaged(nodes...)
		gate.open()
		apply.wantExit(0)
		c.wantUpgraded(nodes...)
	})

	c.slotCase("targets that contradict each other are reported", func(c *cluster) {
		nodes := c.slotPool("split", sandbox.NodeSpec{Labels: map[string]string{"gpu": "true"}}, sandbox.NodeSpec{})
		c.startJudge()
		gpu := c.rolloutFile(slotNamed("gpu"), func(r *api.NodeRollout) {
			r.Spec.NodeSelector.MatchLabels = map[string]string{"gpu": "true"}
			r.Spec.Target.Version = "3"
		})
		c.apply(c.rolloutFile(forPool("split")), "-f", gpu, "--wait", "1s").wantExit(1).
			wantOutput("the rollout gpu selects the node too", "the rollout split selects the node too")
		c.wantUntouched(nodes[0])
		c.slotWantNotStaged(nodes[0])
		c.wantUpgraded(nodes[1])
		c.wantNoMarks(nodes...)
	})
}

func TestStateLabelIsOverAllRollouts(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	c.slotPool(defaultPool,
		sandbox.NodeSpec{Name: "outdated", Annotations: goesFirst},
		sandbox.NodeSpec{Name: "current", Version: newVersion},
		sandbox.NodeSpec{Name: "held", Annotations: map[string]string{api.AnnotationHold: "audit"}},
		sandbox.NodeSpec{Name: "failing", Faults: sandbox.Faults{FallsBack: true}})
	c.slotPool("other", sandbox.NodeSpec{Name: "unselected"})
	history := c.newSlotHistory()
	wantStates := func(node string, want ...api.NodeState) {
		t.Helper()
		var states []api.NodeState
		for _, version := range history.of(node) {
			if state, ok := version.Labels[api.LabelState]; ok {
				states = append(states, api.NodeState(state))
			}
		}
		if states = slices.Compact(states); !slices.Equal(states, want) {
			t.Errorf("%s had the states %v, want %v", node, states, want)
		}
	}

	c.apply(c.rolloutFile(slotFailures(2))).wantExit(1)
	wantStates("outdated", api.NodeOutdated, api.NodeUpgrading, api.NodeCurrent)
	wantStates("current", api.NodeCurrent)
	wantStates("held", api.NodeHeld)
	wantStates("failing", api.NodeOutdated, api.NodeUpgrading, api.NodeFailed)
	wantStates("unselected")

	// A node that is current in one rollout and outdated in another is outdated.
	kernel := c.rolloutFile(slotNamed("kernel"), func(r *api.NodeRollout) {
		r.Spec.Target.Versions, r.Spec.Paused = api.Versions{KernelVersion: "7.0.0"}, true
	})
	c.apply(kernel).wantExit(3)
	wantStates("current", api.NodeCurrent, api.NodeOutdated)

	c.patchNode("current", fmt.Sprintf(`{"metadata":{"labels":{%q:"other"}}}`, poolLabel))
	c.apply(kernel).wantExit(3)
	if state, ok := c.node("current").Labels[api.LabelState]; ok {
		t.Errorf("a node that has left every pool still has the state %s", state)
	}
}
