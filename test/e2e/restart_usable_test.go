package e2e

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/audit"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

// restartSetReady makes a pod stay unready, or lets it become ready.
func (c *cluster) restartSetReady(pod corev1.Pod, ready bool) {
	c.t.Helper()
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"%t"}}}`, sandbox.NeverReadyAnnotation, !ready)
	_, err := c.Client.CoreV1().Pods(pod.Namespace).Patch(c.ctx(), pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	c.must(err)
}

// restartWithDaemon takes a new node with a DaemonSet's pod as far as its reboot, where it stays.
func (c *cluster) restartWithDaemon(pool string) (apply *process, node string, agent workload.App) {
	c.t.Helper()
	node = c.slotPool(pool, sandbox.NodeSpec{Faults: sandbox.Faults{NeverReturns: true}})[0]
	agent = workload.App{Name: pool, NodeSelector: map[string]string{poolLabel: pool}}
	set := agent.DaemonSet()
	set.Spec.UpdateStrategy.Type = appsv1.OnDeleteDaemonSetStrategyType
	c.deploy(set)
	apply = c.startApply(c.rolloutFile(forPool(pool)))
	c.slotAwaitRestart(node)
	return apply, node, agent
}

// restartWantWait checks that a node which is back stays cordoned, and says why.
func (c *cluster) restartWantWait(node, cause string) {
	c.t.Helper()
	c.awaitPhase(node, api.UpgradeVerifying)
	c.slotStayCordoned([]string{node}, node)
	c.awaitWhy(node, api.ReasonNotUsable, cause)
}

func TestUsableMeansCSIDriversAndStartupTaints(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	for pool, fault := range map[string]struct {
		sandbox.Faults
		cause string
	}{
		"driver": {sandbox.Faults{MissingCSIDrivers: true}, "disk.sandbox.test"},
		"taint":  {sandbox.Faults{StartupTaint: true}, sandbox.StartupTaintKey},
	} {
		c.slotCase(pool, func(c *cluster) {
			node := c.slotPool(pool, sandbox.NodeSpec{CSIDrivers: []string{"disk.sandbox.test"}, Faults: fault.Faults})[0]
			apply := c.startApply(c.rolloutFile(forPool(pool)))
			c.restartWantWait(node, fault.cause)
			c.must(c.Machine(node).FinishStartup(c.ctx()))
			apply.wantExit(0)
			c.wantUpgraded(node)
			c.wantNoMarks(node)
		})
	}

	c.slotCase("a node that never gets there fails", func(c *cluster) {
		nodes := c.slotPool("never", slotAlike(2, sandbox.NodeSpec{Faults: sandbox.Faults{StartupTaint: true}})...)
		c.apply(c.rolloutFile(forPool("never"), slotFailures(2), func(r *api.NodeRollout) {
			r.Spec.Verify.Timeout = &metav1.Duration{Duration: time.Second}
		}), "--wait", "2s").wantExit(1).wantOutput(sandbox.StartupTaintKey)
		failed := c.slotAwaitRestart(nodes...)
		c.slotWantKept(failed)
		c.wantNotRestarted(slotsExcept(nodes, failed)...)
	})
}

func TestUsableMeansDaemonSets(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)

	c.slotCase("the pod is not ready", func(c *cluster) {
		apply, node, agent := c.restartWithDaemon("unready")
		pod := c.pods(agent)[0]
		c.restartSetReady(pod, false)
		c.Machine(node).Up()
		c.restartWantWait(node, pod.Name)
		c.restartSetReady(pod, true)
		apply.wantExit(0)
	})

	c.slotCase("the pod still reads ready from before the reboot", func(c *cluster) {
		const lag = 4 * time.Second
		apply, node, _ := c.restartWithDaemon("stale")
		c.startJudge()
		c.Machine(node).SetFaults(sandbox.Faults{PodStatusLag: lag})
		usable := time.Now().Add(lag)
		c.Machine(node).Up()
		apply.wantExit(0)
		c.restartWantCordonedUntil(node, usable)
	})

	c.slotCase("the pod is being replaced", func(c *cluster) {
		apply, node, agent := c.restartWithDaemon("replaced")
		unready := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{%q:"true"}}}}}`, sandbox.NeverReadyAnnotation)
		_, err := c.Client.AppsV1().DaemonSets("default").Patch(c.ctx(), agent.Name, types.MergePatchType, unready, metav1.PatchOptions{})
		c.must(err)
		c.eventually("the controller has seen the new template", func() error {
			set, err := c.Client.AppsV1().DaemonSets("default").Get(c.ctx(), agent.Name, metav1.GetOptions{})
			if err == nil && set.Status.ObservedGeneration != set.Generation {
				return errors.New("it has not")
			}
			return err
		})
		old := c.pods(agent)[0]
		c.must(c.Client.CoreV1().Pods("default").Delete(c.ctx(), old.Name, metav1.DeleteOptions{}))
		c.Machine(node).SetFaults(sandbox.Faults{PodStatusLag: 2 * time.Second})
		c.Machine(node).Up()

		c.eventually("the pod has a successor", func() error {
			if pods := c.pods(agent); len(pods) != 1 || pods[0].UID == old.UID {
				return errors.New("it has none")
			}
			return nil
		})
		c.slotStayCordoned([]string{node}, node)
		c.restartSetReady(c.pods(agent)[0], true)
		apply.wantExit(0)
	})

	c.slotCase("a DaemonSet that can make no pod is waited for while it selects the node", func(c *cluster) {
		apply, node, agent := c.restartWithDaemon("refused")
		edit := func(spec string) {
			c.adminKubectl("patch", "daemonset", agent.Name, "--type", "merge", "-p", `{"spec":{"template":{"spec":`+spec+`}}}`)
		}
		// Admission refuses a pod of a class that does not exist.
		edit(`{"priorityClassName":"missing"}`)
		c.adminKubectl("delete", "pod", c.pods(agent)[0].Name, "--force")
		c.Machine(node).Up()
		c.restartWantWait(node, "default/refused has made no pod")
		edit(`{"nodeSelector":{"another":"pool"}}`)
		apply.wantExit(0)
	})

	c.slotCase("a DaemonSet that was deleted is not waited for", func(c *cluster) {
		apply, node, agent := c.restartWithDaemon("deleted")
		c.must(c.Client.AppsV1().DaemonSets("default").Delete(c.ctx(), agent.Name, metav1.DeleteOptions{}))
		c.Machine(node).Up()
		apply.wantExit(0)
		c.wantNoMarks(node)
	})
}

// restartWantCordonedUntil checks that the judge saw no uncordon of a node before a time.
func (c *cluster) restartWantCordonedUntil(node string, until time.Time) {
	c.t.Helper()
	changes := slices.DeleteFunc(slices.Clone(c.report().Nodes), func(n audit.NodeChange) bool { return n.Node != node })
	cordon := slices.IndexFunc(changes, func(n audit.NodeChange) bool { return n.Cordoned })
	if cordon < 0 {
		c.t.Fatalf("%s was never cordoned", node)
	}
	for _, change := range changes[cordon:] {
		if !change.Cordoned && change.Time.Before(until) {
			c.t.Fatalf("%s was uncordoned %s too early", node, until.Sub(change.Time))
		}
	}
}

func TestMinReadyCountsFromWhenTheNodeIsUsable(t *testing.T) {
	t.Parallel()
	const minReady = 4 * time.Second
	c := newClusterWith(t, sandbox.Options{}, sandbox.NodeSpec{Name: "worker", Faults: sandbox.Faults{StartupTaint: true}})
	c.startJudge()
	apply := c.startApply(c.rolloutFile(func(r *api.NodeRollout) { r.Spec.Verify.MinReady = &metav1.Duration{Duration: minReady} }))

	c.restartWantWait("worker", sandbox.StartupTaintKey)
	usable := time.Now()
	c.must(c.Machine("worker").FinishStartup(c.ctx()))
	apply.wantExit(0)
	c.restartWantCordonedUntil("worker", usable.Add(minReady))
	c.wantCleanFinish(1)
}
