package e2e

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

// orderApplyFrom starts apply as if it ran in this pod.
func (c *cluster) orderApplyFrom(pod corev1.Pod, files ...string) *process {
	c.t.Helper()
	args := []string{"apply", "--yes"}
	for _, file := range files {
		args = append(args, "-f", file)
	}
	return c.launch(invocation{args: args, env: []string{"NODE_NAME=" + pod.Spec.NodeName, "POD_NAME=" + pod.Name}})
}

func TestRefitsOwnNodeGoesLast(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	self := workload.App{Name: "refit"}
	c.deployOn([]string{"worker-1"}, self.Pod())
	c.deployOn([]string{"worker-2", "worker-3"}, workload.App{Name: "web", Replicas: 4}.Deployment())
	gate := c.newStepGate()
	// There are slots for all, and the own node has the fewest pods.
	apply := c.orderApplyFrom(c.pods(self)[0], c.rolloutFile(atOnce(3), slotBefore(api.StepApply, gate.script())))

	gate.await(2)
	c.slotStayCordoned(c.nodeNames(), "worker-2", "worker-3")
	gate.open()
	apply.wantExit(0)
	if order := c.slotRestartOrder(c.nodeNames()...); len(order) != 3 || order[2] != "worker-1" {
		t.Errorf("the restarts were those of %v, want each node once and worker-1 last", order)
	}
	if pods := c.pods(self); len(pods) != 1 {
		t.Error("Refit removed its own pod, which nothing brings back")
	}
	c.wantNoMarks()
}

func TestRefitsOwnNodeGoesAfterOtherPools(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	own := c.slotPool("control", sandbox.NodeSpec{})
	gate := c.newStepGate()
	workers := c.rolloutFile(slotBefore(api.StepApply, gate.script()))
	apply := c.orderApplyFrom(corev1.Pod{Spec: corev1.PodSpec{NodeName: own[0]}}, c.rolloutFile(forPool("control")), workers)

	c.slotStayCordoned(c.nodeNames(), gate.await(1)...)
	gate.open()
	apply.wantExit(0)
	if order := c.slotRestartOrder(c.nodeNames()...); len(order) != 3 || order[2] != own[0] {
		t.Errorf("the restarts were those of %v, want %s last, since its restart ends the engine", order, own[0])
	}
}

func TestOneNodeClusterRestartsOnceAndEndsUncordoned(t *testing.T) {
	t.Parallel()
	c := newClusterWith(t, sandbox.Options{}, sandbox.NodeSpec{Name: "only", Faults: sandbox.Faults{NeverReturns: true}})
	self, web := workload.App{Name: "refit"}, workload.App{Name: "web", Replicas: 2}
	c.deploy(self.Deployment(), web.Deployment())
	pod, file, machine := c.pods(self)[0], c.rolloutFile(), c.Machine("only")

	// The reboot takes the engine with it, and the next one starts on the way up.
	apply := c.orderApplyFrom(pod, file)
	c.slotAwaitRestart("only")
	apply.kill()
	machine.Up()
	c.orderApplyFrom(pod, file).wantExit(0)

	restarts := machine.Restarts()
	if len(restarts) != 1 || machine.Version() != newVersion {
		t.Errorf("the node runs %s after %d restarts, want %s after one", machine.Version(), len(restarts), newVersion)
	}
	if left, want := restarts[0].Undrained(), []string{"default/" + pod.Name}; !slices.Equal(left, want) {
		t.Errorf("the node restarted under %v, want just Refit's own %v", left, want)
	}
	c.wantNoMarks()
	c.must(workload.WaitReady(c.ctx(), c.Cluster, web.Deployment()))
}

func TestEmptyNodeThatJoinsOutdatedGoesFirst(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	old := c.nodeNames()
	for _, node := range old {
		c.deployOn([]string{node}, workload.App{Name: "on-" + node}.Deployment())
	}
	staging, applying := c.newStepGate(), c.newStepGate()
	staging.open(old...)
	apply := c.startApply(c.rolloutFile(slotBefore(api.StepStage, staging.script()), slotBefore(api.StepApply, applying.script())))

	first := applying.await(1)[0]
	// No pod may be left to land on the new node.
	c.must(workload.WaitReady(c.ctx(), c.Cluster, workload.App{Name: "on-" + first}.Deployment()))
	c.addNodes(sandbox.NodeSpec{Name: "worker-9"})
	staging.await(4)
	applying.open()
	c.awaitUpgraded(first)
	// The slot waits for it even while it is still being staged.
	c.slotStayCordoned(c.nodeNames())
	staging.open()

	apply.wantExit(0)
	c.wantUpgraded(c.nodeNames()...)
	if order := c.slotRestartOrder(c.nodeNames()...); slices.Index(order, "worker-9") != 1 {
		t.Errorf("the restarts were those of %v, want worker-9 second", order)
	}
}

func TestBrokenNodeGoesFirstAndNeedsNoSlot(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	broken := c.Machine("worker-3")
	broken.Down()
	c.eventually("the node is not Ready", func() error {
		if sandbox.IsReady(c.node("worker-3")) {
			return fmt.Errorf("%s is", broken.Name())
		}
		return nil
	})
	c.startJudge()
	// The steps reach the broken machine out of band, and the test plays that part.
	gate := c.newStepGate()
	apply := c.startApply(c.rolloutFile(slotBefore(api.StepApply, `if [ "$REFIT_NODE" = worker-3 ]; then `+gate.script()+"exit 0; fi"),
		func(r *api.NodeRollout) {
			r.Spec.Target.Versions = api.Versions{OSImage: sandbox.OSImagePrefix + newVersion}
			r.Spec.InPlace.Steps.Version, r.Spec.InPlace.Steps.Stage = "", ""
		}))

	gate.await(1)
	c.wantUntouched("worker-1", "worker-2")
	broken.SetVersion(newVersion)
	broken.Up()
	gate.open()
	apply.wantExit(0)
	c.wantUpgraded("worker-1", "worker-2")
	c.wantNoMarks()
	c.wantSafe(1)
}

func TestMaxStagingBoundsTheStageSteps(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	for pool, want := range map[string]struct {
		maxStaging *int32
		atOnce     int
	}{"default": {nil, 2}, "given": {new(int32(3)), 3}} {
		c.slotCase(pool, func(c *cluster) {
			nodes := c.slotPool(pool, slotAlike(want.atOnce+2, sandbox.NodeSpec{})...)
			gate := c.newStepGate()
			apply := c.startApply(c.rolloutFile(forPool(pool), slotBefore(api.StepStage, gate.script()), func(r *api.NodeRollout) {
				r.Spec.InPlace.MaxStaging = want.maxStaging
			}))
			wantBegun := func(count int) {
				gate.await(count)
				c.consistently("no further stage step begins", slotQuiet/2, func() error {
					if begun := gate.reached(); len(begun) > count {
						return fmt.Errorf("those of %v have, want %d", begun, count)
					}
					return nil
				})
			}
			wantBegun(want.atOnce)
			gate.open(gate.reached()[0])
			wantBegun(want.atOnce + 1)
			gate.open()
			apply.wantExit(0)
			c.wantUpgraded(nodes...)
		})
	}
}
