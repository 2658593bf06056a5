package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/view"
	"refit.dev/refit/test/audit"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

// writesBesideLease returns the refit user's writes since a time, less those to the Lease.
func (c *cluster) writesBesideLease(since time.Time) audit.Requests {
	c.t.Helper()
	return slices.DeleteFunc(c.requests().Since(since).Writes(), func(r audit.Request) bool { return r.Resource == "leases" })
}

func TestTwoEnginesShareOneRollout(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 5)
	web := workload.App{Name: "web", Replicas: 5, MilliCPU: 100}
	c.deploy(web.Deployment(), web.MaxUnavailable("2"))
	c.startJudge()
	gate := c.newStepGate()
	args := applyArgs([]string{c.rolloutFile(atOnce(2), beforeApplyStep(gate.script()))})

	// They also race to install the CRDs and to create the rollout.
	engines := []*process{c.start(args...), c.launch(invocation{args: args, user: rivalUser})}
	first := gate.await(2)[0]
	for _, engine := range engines {
		engine.awaitOutput(first + "  Restarting")
	}
	gate.open()

	for _, engine := range engines {
		engine.wantExit(0).wantOutput("workers: Complete", "5 of 5 current")
		for _, node := range c.nodeNames() {
			engine.wantOutput(node + "  Succeeded")
		}
	}
	c.wantCleanFinish(2)
}

func TestFrozenLeaderDoesNothingOnWaking(t *testing.T) {
	t.Parallel()
	c := newClusterWith(t, sandbox.Options{}, sandbox.NodeSpec{Name: "worker"}, soleNodeOf("spare"))
	release := c.lingerOn("worker")
	c.startJudge()
	gate := c.newStepGate()
	args := applyArgs([]string{c.rolloutFile(beforeApplyStep(journalLine, gate.script()))})
	sleeper := c.launch(invocation{args: args, env: []string{"ENGINE=sleeper"}})
	c.awaitWhy("worker", api.ReasonPodTerminating)

	sleeper.signal(syscall.SIGSTOP)
	old := c.engineLease()
	// The first news that it wakes to is that the node is drained.
	release()
	successor := c.launch(invocation{args: args, user: rivalUser, env: []string{"ENGINE=successor"}})
	taken := c.awaitSuccessor(old)
	gate.await(1)
	woken := time.Now()
	sleeper.signal(syscall.SIGCONT)

	sleeper.awaitOutput("the Lease is lost")
	if writes := c.writesBesideLease(woken); len(writes) > 0 {
		t.Errorf("the woken engine wrote: %v", writes)
	}
	if holder := *c.engineLease().HolderIdentity; holder != *taken.HolderIdentity {
		t.Errorf("the Lease went from %s to %q", *taken.HolderIdentity, holder)
	}
	gate.open()
	successor.wantExit(0)
	sleeper.wantExit(0)
	if runs := c.journalOf("worker"); !slices.Equal(runs, []string{"successor"}) {
		t.Errorf("the apply step was run by %v", runs)
	}
	c.wantUpgraded("worker")
	c.wantNoMarks()
}

// Freeing a Lease that has passed to another engine would let a third act beside that one.
func TestEngineGivesUpOnlyItsOwnLease(t *testing.T) {
	t.Parallel()
	c := newClusterWith(t, sandbox.Options{NoControllerManager: true, NoScheduler: true})
	controller := c.start("controller")
	controller.awaitOutput("holds the Lease")

	_, err := c.Client.CoordinationV1().Leases(api.LeaseNamespace).Patch(c.ctx(), api.LeaseName, types.MergePatchType,
		[]byte(`{"spec":{"holderIdentity":"other","leaseDurationSeconds":3600}}`), metav1.PatchOptions{})
	c.must(err)
	controller.signal(syscall.SIGTERM)

	controller.wantExit(0)
	if holder := *c.engineLease().HolderIdentity; holder != "other" {
		t.Errorf("the Lease's holder is %q", holder)
	}
}

func TestNothingStartsWhileAWatchFails(t *testing.T) {
	t.Parallel()
	const hidden = "poddisruptionbudgets"
	c := newCluster(t, 2)
	c.installKinds()
	c.grantExampleRoles()
	c.startJudge()
	gate := c.newStepGate()
	run := c.launch(invocation{args: applyArgs([]string{c.rolloutFile(beforeStageStep(gate.script()))}), user: sandbox.Limited})
	gate.await(2)

	roles := c.Client.RbacV1().ClusterRoles()
	role, err := roles.Get(c.ctx(), "refit", metav1.GetOptions{})
	c.must(err)
	granted := slices.Clone(role.Rules)
	role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, hidden) })
	role, err = roles.Update(c.ctx(), role, metav1.UpdateOptions{})
	c.must(err)
	// A watch that is open keeps its permission.
	c.must(c.StopAPIServer())
	c.must(c.StartAPIServer(c.ctx()))
	c.awaitStatus("the status names the watch", func(r view.Rollout) bool {
		return len(r.Waits) == 1 && r.Waits[0].Reason == api.ReasonStaleView && strings.Contains(r.Waits[0].Message, hidden)
	})
	gate.open()

	c.awaitWhy("worker-1", api.ReasonStaleView, hidden, "forbidden")
	run.awaitOutput(hidden)
	c.consistently("no node is claimed", 3*time.Second, func() error {
		if i := slices.IndexFunc(c.nodeNames(), func(node string) bool { return c.claim(node) != nil }); i >= 0 {
			return fmt.Errorf("%s is", c.nodeNames()[i])
		}
		return nil
	})
	c.wantUntouched(c.nodeNames()...)

	role.Rules = granted
	_, err = roles.Update(c.ctx(), role, metav1.UpdateOptions{})
	c.must(err)
	run.wantExit(0)
	c.wantCleanFinish(1)
}
