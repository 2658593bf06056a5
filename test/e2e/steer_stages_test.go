package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/view"
	"refit.dev/refit/test/audit"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

func lasting(d time.Duration) *metav1.Duration { return &metav1.Duration{Duration: d} }

func upTo(nodes int32) *intstr.IntOrString { return new(intstr.FromInt32(nodes)) }

func inStages(stages ...api.Stage) func(*api.NodeRollout) {
	return func(r *api.NodeRollout) { r.Spec.Stages = stages }
}

func withRollbackStep(r *api.NodeRollout) {
	r.Spec.InPlace.Steps.Rollback = `REFIT_VERSION=$REFIT_PREVIOUS_VERSION; ` + r.Spec.InPlace.Steps.Apply
}

// running returns the nodes whose machines run a version.
func (c *cluster) running(version string) []string {
	return slices.DeleteFunc(c.nodeNames(), func(name string) bool { return c.Machine(name).Version() != version })
}

func (c *cluster) wantRunning(version string, count int) {
	c.t.Helper()
	if nodes := c.running(version); len(nodes) != count {
		c.t.Fatalf("%v run %s, want %d nodes", nodes, version, count)
	}
}

func TestABadImageStopsAtTheCanary(t *testing.T) {
	t.Parallel()
	c := newClusterWith(t, sandbox.Options{}, sandbox.Pool(4, sandbox.NodeSpec{Name: "worker", Faults: sandbox.Faults{BadVersion: newVersion}})...)
	web := workload.App{Name: "web", Replicas: 8, MilliCPU: 500}
	c.deploy(web.Deployment(), web.MaxUnavailable("2"))
	c.startJudge()
	file := c.rolloutFile(atOnce(2), withRollbackStep, inStages(api.Stage{UpTo: upTo(1), Soak: lasting(2 * time.Second)}), func(r *api.NodeRollout) {
		r.Spec.Verify.Timeout = lasting(15 * time.Second)
	})

	c.apply(file).wantExit(1).wantOutput(`the gate "pods" failed`, "rollback Succeeded")
	canaries := slices.DeleteFunc(c.nodeNames(), func(name string) bool { return len(c.Machine(name).Restarts()) == 0 })
	if len(canaries) != 1 {
		t.Fatalf("%v were restarted", canaries)
	}
	canary, others := canaries[0], slotsExcept(c.nodeNames(), canaries...)
	if restarts := c.Machine(canary).Restarts(); len(restarts) != 2 || restarts[0].To != newVersion || restarts[1].To != oldVersion {
		t.Errorf("the canary's restarts are %+v", restarts)
	}
	c.wantRunning(oldVersion, 4)
	for _, change := range c.report().Nodes {
		if change.Node != canary && (change.Down() || len(c.Machine(change.Node).Stages()) > 0) {
			t.Errorf("%s was staged or taken out of service", change.Node)
		}
	}
	c.awaitWhy(canary, api.ReasonGateFailed, `the gate "pods" failed`, "rolled back to version 1")
	c.awaitWhy(others[0], api.ReasonHalted)
	c.wantNoMarks()
	c.wantNoPodDeletes()
	c.wantSafe(1)

	c.apply(file).wantExit(1)
	if c.wantNotRestarted(others...); len(c.Machine(canary).Restarts()) != 2 {
		t.Error("applying again has restarted the canary")
	}
}

func TestStagesAreApprovedWithoutAnEngineOrThroughGit(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 4)
	web := workload.App{Name: "web", Replicas: 4}
	c.deploy(web.Deployment(), web.MaxUnavailable("1"))
	c.startJudge()
	stages := inStages(api.Stage{Nodes: []string{"worker-3"}, Soak: lasting(time.Second), Approval: api.ApprovalManual}, api.Stage{UpTo: upTo(2), Approval: api.ApprovalManual})
	file := c.rolloutFile(atOnce(3), stages)

	c.apply(file).wantExit(3).wantOutput("refit approve workers", "Stage:  1 of 2, AwaitingApproval")
	c.wantUpgraded("worker-3")
	c.wantRunning(newVersion, 1)
	if !slices.ContainsFunc(c.report().Moves, func(m audit.Move) bool { return m.Node != "worker-3" }) || len(c.status(defaultPool).Warnings) > 0 {
		t.Error("no pod was moved onto the canary")
	}
	c.wantNoMarks()
	c.awaitWhy("worker-1", api.ReasonAwaitingApproval, "stage 1 of 2")

	// The second one is for the same stage.
	c.refit("approve", defaultPool).wantExit(0).wantOutput("stage 1 approved", "No engine is running")
	c.refit("approve", defaultPool).wantExit(0)
	c.apply(file).wantExit(3).wantOutput("Stage:  2 of 2")
	c.wantRunning(newVersion, 2)

	token := c.status(defaultPool).Round.Approval
	approved := c.rolloutFile(atOnce(3), stages, func(r *api.NodeRollout) { r.Spec.Approvals = []string{token} })
	c.apply(approved).wantExit(0)
	c.wantCleanFinish(2)
	c.refit("approve", defaultPool).wantExit(1).wantOutput("no stage")
}

func TestApplyingAgainUndoesNoPauseAndNoRollback(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	web := workload.App{Name: "web", Replicas: 3}
	c.deploy(web.Deployment(), web.MaxUnavailable("1"))
	c.startJudge()
	file := c.rolloutFile(withRollbackStep)
	reapply := func() {
		c.adminKubectl("apply", "-f", file)
		c.adminKubectl("apply", "--server-side", "--force-conflicts", "--field-manager=gitops", "-f", file)
	}

	c.refit("upgrade", "worker-2", "worker-3", "-f", file).wantExit(0).wantOutput("stored paused")
	c.wantUpgraded("worker-2", "worker-3")
	reapply()
	c.apply(file).wantExit(3).wantOutput("Paused")
	c.wantUntouched("worker-1")

	c.refit("rollback", defaultPool, "-f", c.rolloutFile(withRollbackStep, func(r *api.NodeRollout) { r.Spec.Target.Version = "3" })).wantExit(2).wantOutput("spec.target differs")
	c.refit("rollback", defaultPool).wantExit(0).wantOutput("No engine is running")
	reapply()
	c.refit("rollback", defaultPool, "-f", file).wantExit(0).wantOutput("workers: RolledBack")
	c.wantRunning(oldVersion, 3)

	c.refit("resume", defaultPool).wantExit(0).wantOutput("rolled back")
	reapply()
	c.apply(file).wantExit(1).wantOutput("stays refused")
	c.wantRunning(oldVersion, 3)
	c.wantUntouched("worker-1")

	c.refit("retry", defaultPool, "-f", file).wantExit(0)
	c.wantRunning(newVersion, 3)
	c.wantNoMarks()
	c.wantSafe(1)
}

func TestRollbackOfAReplacementNamesWhatToRestore(t *testing.T) {
	t.Parallel()
	c := newClusterWith(t, sandbox.Options{})
	p := c.addCloudPool(defaultPool, 3)
	p.serve(3, 500)
	file := p.file(inStages(api.Stage{UpTo: upTo(1), Soak: lasting(time.Second), HoldRest: true}))
	c.apply(file).wantExit(3).wantOutput("holds the rest")
	c.refit("rollback", defaultPool).wantExit(0).wantOutput("osImage is Sandbox OS 1")
	c.apply(p.file()).wantExit(1).wantOutput("Restore that template")
	p.wantEnd(1, "1", "1", "2")
}

func TestHoldsAndRequests(t *testing.T) {
	t.Parallel()
	c := newClusterWith(t, sandbox.Options{}, sandbox.Pool(4, sandbox.NodeSpec{Name: "worker", Version: "v1.31.0", VersionIsKubelet: true})...)
	c.startJudge()
	file := c.rolloutFile(func(r *api.NodeRollout) { r.Spec.Target.Version = "v1.32.0" })
	c.refit("hold", "worker-1").wantExit(2).wantOutput("--reason")
	c.refit("hold", "worker-1", "nobody", "--reason", "x").wantExit(2).wantOutput(`no node named "nobody"`)
	c.refit("hold", "worker-1", "--reason", "a driver", "--for", "72h").wantExit(0).wantOutput("until")
	c.patchNode("worker-2", `{"metadata":{"annotations":{"refit.dev/weight":"1.5"}}}`)

	c.apply(file).wantExit(3).wantOutput("worker-1: held for", "version is v1.31.0, the target is v1.32.0 (a driver)", "oldest that a control plane of 1.34 supports")
	c.awaitWhy("worker-2", api.ReasonBadAnnotation, `"1.5"`, "whole number")
	c.refit("upgrade", "worker-1", "-f", file).wantExit(3)
	c.wantUntouched("worker-1", "worker-2")

	c.patchNode("worker-2", `{"metadata":{"annotations":{"refit.dev/weight":null}}}`)
	holds, err := askJSON[view.Holds](c, "release", "worker-1")
	if c.must(err); holds.Nodes[0].Hold != nil {
		t.Errorf("after the release: %+v", holds)
	}
	c.refit("upgrade", "worker-1", "-f", file).wantExit(0)
	c.wantRunning("v1.32.0", 3)
	c.wantUntouched("worker-2")
	for key := range c.node("worker-1").Annotations {
		if strings.HasPrefix(key, "refit.dev/") {
			t.Errorf("worker-1 is left with %s", key)
		}
	}
}
