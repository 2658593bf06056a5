package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

func TestNodesDownForAnyReasonCountTowardsTheLimit(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 4)
	outdated := c.nodeNames()
	c.addNodes(sandbox.NodeSpec{Name: "current", Version: newVersion})
	web := workload.App{Name: "web", Replicas: 4}
	c.deployOn(outdated, web.Deployment(), web.MaxUnavailable("2"))
	c.startJudge()
	gate := c.newStepGate()
	apply := c.startApply(c.rolloutFile(atOnce(2), slotBefore(api.StepApply, gate.script())))

	first := gate.await(2)
	c.slotStayCordoned(outdated, first...)
	c.slotWantPeak(defaultPool, 2)

	c.Machine("current").Down()
	c.awaitWhy(slotsExcept(outdated, first...)[0], api.ReasonNoSlot, "current is not Ready")
	gate.open(first[0])
	c.awaitUpgraded(first[0])
	c.slotStayCordoned(outdated, first[1])

	c.Machine("current").Up()
	gate.await(3)
	gate.open()
	apply.wantExit(0)
	c.wantUpgraded(outdated...)
	c.wantNoMarks()
}

func TestNodeThatHoldsASlotIsDeleted(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	// lose starts a rollout whose first node stays away.
	lose := func(c *cluster, pool string) (apply *process, lost string, nodes []string) {
		nodes = c.slotPool(pool, slotAlike(2, sandbox.NodeSpec{Faults: sandbox.Faults{NeverReturns: true}})...)
		apply = c.startApply(c.rolloutFile(forPool(pool)))
		lost = c.slotAwaitRestart(nodes...)
		c.Machine(slotsExcept(nodes, lost)[0]).SetFaults(sandbox.Faults{})
		return apply, lost, nodes
	}

	c.slotCase("for good", func(c *cluster) {
		apply, lost, nodes := lose(c, "gone")
		c.must(c.Machine(lost).DeleteNode(c.ctx()))
		apply.wantExit(0)
		c.wantUpgraded(slotsExcept(nodes, lost)...)
		c.wantNoMarks()
	})
	c.slotCase("and recreated at the target", func(c *cluster) {
		apply, lost, nodes := lose(c, "fresh")
		c.must(c.Machine(lost).RecreateNode(c.ctx()))
		apply.wantExit(0)
		c.wantUpgraded(nodes...)
		c.wantNoMarks()
	})
	c.slotCase("and recreated outdated", func(c *cluster) {
		apply, lost, nodes := lose(c, "stale")
		machine := c.Machine(lost)
		machine.SetVersion(oldVersion)
		machine.SetFaults(sandbox.Faults{})
		c.must(machine.RecreateNode(c.ctx()))
		// The new Node inherits neither the claim nor a failure for its old version.
		apply.wantExit(0)
		if restarts := len(machine.Restarts()); restarts != 2 || machine.Version() != newVersion {
			c.t.Errorf("%s runs %s after %d restarts, want one for each of its Nodes", lost, machine.Version(), restarts)
		}
		c.wantUpgraded(slotsExcept(nodes, lost)...)
		c.wantNoMarks()
	})
}

func TestNodeThatNeverComesBackKeepsItsSlot(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	// The Node reads Ready throughout, so only Refit's own claim holds the slot.
	nodes := c.slotPool(defaultPool, slotAlike(3, sandbox.NodeSpec{Faults: sandbox.Faults{NeverReturns: true}})...)
	c.startJudge()
	file := c.rolloutFile(slotFailures(3), slotRestartTimeout(time.Second))

	c.apply(file, "--wait", "3s").wantExit(1).wantOutput("did not come back")
	lost := c.slotAwaitRestart(nodes...)
	rest := slotsExcept(nodes, lost)
	c.slotWantKept(lost)
	c.wantUntouched(rest...)
	c.wantNoMarks(rest...)

	// Neither its return nor a new apply frees the slot: a person has to look.
	for _, node := range nodes {
		c.Machine(node).SetFaults(sandbox.Faults{})
	}
	c.Machine(lost).Up()
	c.apply(file, "--wait", "2s").wantExit(1)
	c.slotWantKept(lost)
	c.wantUntouched(rest...)

	c.refit("retry", defaultPool, "-f", c.rolloutFile()).wantExit(0)
	c.wantCleanFinish(1)
}

func TestManyNodesAreLabelledAtOnce(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	spares := c.slotPool("spare", slotAlike(7, sandbox.NodeSpec{})...)
	c.startJudge()
	gate := c.newStepGate()
	apply := c.startApply(c.rolloutFile(atOnce(3), slotBefore(api.StepApply, gate.script())))

	gate.await(1)
	for _, node := range spares {
		c.patchNode(node, fmt.Sprintf(`{"metadata":{"labels":{%q:%q}}}`, poolLabel, defaultPool))
	}
	c.slotStayCordoned(c.nodeNames(), gate.await(3)...)
	gate.open()
	apply.wantExit(0)
	c.wantCleanFinish(3)
}

func TestOneBlockedNodeDoesNotStarveTheRest(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.deployOn([]string{"worker-1"}, workload.App{Name: "bare"}.Pod())
	c.deployOn([]string{"worker-2", "worker-3"}, workload.App{Name: "web", Replicas: 4}.Deployment())
	c.startJudge()

	c.apply(c.rolloutFile()).wantExit(3).wantOutput("worker-1", "default/bare")
	c.wantUpgraded("worker-2", "worker-3")
	for _, restart := range c.report().Restarts {
		if waited := time.Since(restart.Back); waited < 15*time.Second {
			t.Errorf("apply gave up %s after %s was back, want 15s for the block to clear", waited, restart.Node)
		}
	}
	c.wantUntouched("worker-1")
	c.slotWantState(api.NodeOutdated, "worker-1")
	c.wantNoMarks()
	c.wantSafe(1)
}

func TestPercentageAllowsAtLeastOneNode(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	for pool, want := range map[string]struct {
		percent      string
		size, atOnce int
	}{"tenth": {"10%", 3, 1}, "half": {"50%", 5, 2}} {
		c.slotCase(fmt.Sprintf("%s of %d", want.percent, want.size), func(c *cluster) {
			nodes := c.slotPool(pool, slotAlike(want.size, sandbox.NodeSpec{})...)
			c.startJudge()
			gate := c.newStepGate()
			apply := c.startApply(c.rolloutFile(forPool(pool), slotBefore(api.StepApply, gate.script()), func(r *api.NodeRollout) {
				r.Spec.MaxUnavailable = new(intstr.FromString(want.percent))
			}))
			gate.await(want.atOnce)
			gate.open()
			apply.wantExit(0).wantOutput(fmt.Sprintf("maxUnavailable %d of %d", want.atOnce, want.size))
			c.wantUpgraded(nodes...)
			c.slotWantPeak(pool, want.atOnce)
		})
	}
}

func TestAdministratorsCordonCountsAndStays(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.patchNode("worker-3", `{"spec":{"unschedulable":true}}`)
	c.startJudge()
	wantOnlyTheCordon := func() {
		t.Helper()
		if marks := temporaryMarks(c.node("worker-3")); len(marks) != 1 || marks[0] != "cordon" {
			t.Errorf("worker-3 has %v, want just its cordon", marks)
		}
		c.wantNoMarks("worker-1", "worker-2")
	}

	// It uses the only slot, and needs no other for its own upgrade.
	c.apply(c.rolloutFile(), "--wait", "1s").wantExit(3).wantOutput("worker-3 is cordoned")
	c.wantUpgraded("worker-3")
	c.wantUntouched("worker-1", "worker-2")
	wantOnlyTheCordon()

	c.apply(c.rolloutFile(atOnce(2))).wantExit(0)
	c.wantUpgraded(c.nodeNames()...)
	c.wantSafe(2)
	wantOnlyTheCordon()
}

func TestLongNodeNames(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	// All have 253 characters, and two differ only in the last. Wherever they are cut, one ends in a dot or a dash.
	pool := strings.Repeat("p", 63)
	dotted := strings.Repeat("a.", 126)
	nodes := c.slotPool(pool,
		sandbox.NodeSpec{Name: dotted + "a"}, sandbox.NodeSpec{Name: dotted + "b"},
		sandbox.NodeSpec{Name: "b" + strings.Repeat("b-", 125) + "bb"})
	c.deploy(workload.App{Name: "web", Replicas: 3}.Deployment())
	c.startJudge()

	c.apply(c.rolloutFile(forPool(pool))).wantExit(0)
	c.wantCleanFinish(1)
	records := map[string]bool{}
	for _, node := range nodes {
		standing := c.why(node).Rollouts[0]
		if standing.Phase != api.UpgradeSucceeded || records[standing.Upgrade] {
			t.Errorf("%s has the record %q in the phase %q, want one of its own that has succeeded", node, standing.Upgrade, standing.Phase)
		}
		records[standing.Upgrade] = true
	}
}

func TestNodesBeingRemovedAreSkipped(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	staying := c.nodeNames()
	leaving := c.slotPool(defaultPool, sandbox.NodeSpec{Name: "autoscaler"}, sandbox.NodeSpec{Name: "karpenter"},
		sandbox.NodeSpec{Name: "deleted", Mutate: func(n *corev1.Node) { n.Finalizers = []string{"sandbox.test/termination"} }})
	c.patchNode("autoscaler", `{"spec":{"taints":[{"key":"ToBeDeletedByClusterAutoscaler","effect":"NoSchedule"}]}}`)
	c.patchNode("karpenter", `{"spec":{"taints":[{"key":"karpenter.sh/disrupted","effect":"NoSchedule"}]}}`)
	c.must(c.Client.CoreV1().Nodes().Delete(c.ctx(), "deleted", metav1.DeleteOptions{}))
	c.startJudge()

	c.apply(c.rolloutFile(atOnce(4)), "--wait", "1s").wantExit(3).wantOutput("somebody else is removing the node")
	c.wantUpgraded(staying...)
	c.wantUntouched(leaving...)
	c.slotWantNotStaged(leaving...)
	c.wantNoMarks()
	// The three use slots, which leaves one.
	c.slotWantPeak(defaultPool, 1)
}
