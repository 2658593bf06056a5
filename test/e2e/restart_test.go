package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/audit"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

// restartOnlyService makes a rollout restart the kubelet and not the machine.
func (c *cluster) restartOnlyService(r *api.NodeRollout) {
	r.Spec.InPlace.Restart, r.Spec.InPlace.Steps.Apply = api.RestartService, c.Steps().RestartService
}

func TestRebootingNodeStillReadsReady(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	nodes := c.slotPool(defaultPool, slotAlike(2, sandbox.NodeSpec{Faults: sandbox.Faults{NeverReturns: true}})...)
	c.startJudge()
	// Like a package database, the version step gives the new version before the reboot.
	installed := c.newSlotJournal()
	apply := c.startApply(c.rolloutFile(
		slotBefore(api.StepApply, installed.add("$REFIT_NODE")),
		slotBefore(api.StepVersion, fmt.Sprintf(`if grep -qx "$REFIT_NODE" '%s'; then echo %s; exit; fi`, installed.path, newVersion))))

	first := c.slotAwaitRestart(nodes...)
	c.slotStayCordoned(nodes, first)
	c.Machine(slotsExcept(nodes, first)[0]).SetFaults(sandbox.Faults{})
	c.Machine(first).Up()
	apply.wantExit(0)
	c.wantCleanFinish(1)
	if slices.ContainsFunc(c.report().Nodes, func(n audit.NodeChange) bool { return n.NotReady }) {
		t.Error("a node read NotReady, so the test has proved nothing")
	}
}

func TestBootLoaderFellBack(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	wantOneRestart := func(c *cluster, node string) {
		if restarts := len(c.Machine(node).Restarts()); restarts != 1 {
			c.t.Errorf("%s was restarted %d times, want once", node, restarts)
		}
	}

	c.slotCase("the node is given back and counts as a failure", func(c *cluster) {
		nodes := c.slotPool("back", sandbox.NodeSpec{Faults: sandbox.Faults{FallsBack: true, NotReady: true}}, sandbox.NodeSpec{Annotations: goesFirst})
		file := c.rolloutFile(forPool("back"), slotFailures(5))
		c.apply(file).wantExit(1).wantOutput("fell back")
		c.apply(file).wantExit(1)
		wantOneRestart(c, nodes[0])
		c.slotWantState(api.NodeFailed, nodes[0])
		c.wantUpgraded(nodes[1])
		c.wantNoMarks(nodes...)
	})

	c.slotCase("but not before it is usable", func(c *cluster) {
		nodes := c.slotPool("slow", sandbox.NodeSpec{Faults: sandbox.Faults{FallsBack: true, StartupTaint: true}})
		apply := c.startApply(c.rolloutFile(forPool("slow")))
		c.awaitPhase(nodes[0], api.UpgradeFailed)
		c.slotStayCordoned(nodes, nodes...)
		c.must(c.Machine(nodes[0]).FinishStartup(c.ctx()))
		apply.wantExit(1)
		wantOneRestart(c, nodes[0])
		c.wantNoMarks(nodes...)
	})

	c.slotCase("a third version keeps the node cordoned", func(c *cluster) {
		nodes := c.slotPool("third", sandbox.NodeSpec{})
		c.apply(c.rolloutFile(forPool("third"), slotBefore(api.StepApply, "REFIT_VERSION=1.5"))).wantExit(1).wantOutput("version is 1.5")
		wantOneRestart(c, nodes[0])
		c.slotWantKept(nodes[0])

		c.refit("retry", "third", "-f", c.rolloutFile(forPool("third"))).wantExit(0)
		c.slotWantState(api.NodeCurrent, nodes...)
		c.wantNoMarks(nodes...)
	})
}

func TestOnlyStagingHappensBeforeTheDrain(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	nodes := c.nodeNames()
	web := workload.App{Name: "web", Replicas: 6, Stop: time.Second}
	c.deploy(web.Deployment(), web.MaxUnavailable("1"))
	c.startJudge()
	staging, applying := c.newStepGate(), c.newStepGate()
	apply := c.startApply(c.rolloutFile(slotBefore(api.StepStage, staging.script()), slotBefore(api.StepApply, applying.script())))

	staging.await(2)
	c.slotStayCordoned(nodes)
	c.wantUntouched(nodes...)
	staging.open()

	// The others are staged while they serve, and while the only slot is taken.
	first := applying.await(1)
	c.eventually("all nodes are staged", func() error {
		for _, m := range c.Machines() {
			if m.StagedVersion() != newVersion {
				return fmt.Errorf("%s is not", m.Name())
			}
		}
		return nil
	})
	c.wantUntouched(slotsExcept(nodes, first...)...)
	applying.open()
	apply.wantExit(0)
	c.wantCleanFinish(1)
	for _, m := range c.Machines() {
		if stages := len(m.Stages()); stages != 1 {
			t.Errorf("%s was staged %d times, want once", m.Name(), stages)
		}
	}
}

func TestRestartOfAService(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)

	c.slotCase("needs no new boot ID and no new containers", func(c *cluster) {
		nodes := c.slotPool("kubelet", slotAlike(2, sandbox.NodeSpec{Version: "v1.33.4", VersionIsKubelet: true})...)
		c.deploy(workload.App{Name: "agent"}.DaemonSet(), workload.App{Name: "web", Replicas: 2}.Deployment())
		c.startJudge()
		c.apply(c.rolloutFile(forPool("kubelet"), c.restartOnlyService, func(r *api.NodeRollout) {
			r.Spec.Target.Versions, r.Spec.InPlace.Steps.Version = api.Versions{KubeletVersion: "v1.34.1"}, ""
		})).wantExit(0)
		for _, node := range nodes {
			if m := c.Machine(node); m.Version() != "v1.34.1" || len(m.Restarts()) != 1 || !m.Restarts()[0].Cordoned {
				c.t.Errorf("%s runs %s after %d restarts, want v1.34.1 after one under a cordon", node, m.Version(), len(m.Restarts()))
			}
		}
		c.wantSafe(1)
		c.wantNoMarks()
	})

	c.slotCase("is done only at the target", func(c *cluster) {
		nodes := c.slotPool("slow", sandbox.NodeSpec{Faults: sandbox.Faults{NeverReturns: true}})
		apply := c.startApply(c.rolloutFile(forPool("slow"), c.restartOnlyService))
		c.slotAwaitRestart(nodes...)
		c.slotStayCordoned(nodes, nodes...)
		c.Machine(nodes[0]).Up()
		apply.wantExit(0)
		c.wantUpgraded(nodes...)
	})

	c.slotCase("fails if the version stays", func(c *cluster) {
		nodes := c.slotPool("same", sandbox.NodeSpec{Faults: sandbox.Faults{FallsBack: true}})
		c.apply(c.rolloutFile(forPool("same"), c.restartOnlyService, slotRestartTimeout(2*time.Second))).wantExit(1).wantOutput("version is 1")
		c.slotWantKept(nodes[0])
	})

	c.slotCase("is not the reboot that was asked for", func(c *cluster) {
		nodes := c.slotPool("reboot", sandbox.NodeSpec{})
		c.apply(c.rolloutFile(forPool("reboot"), slotRestartTimeout(3*time.Second), func(r *api.NodeRollout) {
			r.Spec.InPlace.Steps.Apply = c.Steps().RestartService
		})).wantExit(1).wantOutput(string(api.ReasonRestartTimeout))
		c.slotWantKept(nodes[0])
	})
}

func TestHealthIsJudgedAgainstTheBaselineWithinThePool(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	dedicated := corev1.Taint{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}
	nodes := c.slotPool(defaultPool, sandbox.NodeSpec{Taints: []corev1.Taint{dedicated}}, sandbox.NodeSpec{}, sandbox.NodeSpec{})
	crashing := map[string]string{sandbox.CrashLoopAnnotation: "true"}
	c.deploy(
		workload.App{Name: "agent", Annotations: crashing}.DaemonSet(),
		workload.App{Name: "web", Replicas: 2, Annotations: crashing}.Deployment())
	others := c.slotPool("other", slotAlike(2, sandbox.NodeSpec{})...)
	c.Machine(others[0]).Down()
	c.patchNode(others[1], `{"spec":{"unschedulable":true}}`)
	c.startJudge()

	c.apply(c.rolloutFile(func(r *api.NodeRollout) { r.Spec.Verify.Timeout = &metav1.Duration{Duration: time.Minute} })).wantExit(0)
	c.wantUpgraded(nodes...)
	c.wantNoMarks(nodes...)
	c.slotWantPeak(defaultPool, 1)
	if !slices.Contains(c.node(nodes[0]).Spec.Taints, dedicated) {
		t.Errorf("%s has lost its own taint", nodes[0])
	}
	if writes := c.requests().Writes().Where(audit.Filter{Resource: "nodes"}); slices.ContainsFunc(writes, func(r audit.Request) bool {
		return slices.Contains(others, r.Name)
	}) {
		t.Error("refit wrote to a node of another pool")
	}
}
