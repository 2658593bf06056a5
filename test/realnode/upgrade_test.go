//go:build realnode && linux

package realnode_test

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"refit.dev/refit/test/realnode"
	"refit.dev/refit/test/sandbox"
)

func TestKubeletUpgradeKeepsServing(t *testing.T) {
	sysctls, err := realnode.ReadSysctls()
	must(t, err)
	c := realnode.New(t, realnode.Options{Nodes: 3, Kubelets: []string{oldKubelet, newKubelet}})
	for _, machine := range c.Machines {
		checkReported(t, getNode(t, c, machine), machine, oldKubelet)
	}
	deployDaemon(t, c)
	deployWeb(t, c)
	daemonPods := podNames(listPods(t, c, daemon))

	stopProber, stopWatch := startProber(t, c), watchUnusable(t, c)
	apply(t, c, "testdata/kubelet-upgrade.yaml")

	// No waiting here: when refit exits 0, the nodes must be done.
	for _, machine := range c.Machines {
		node := getNode(t, c, machine)
		checkReported(t, node, machine, newKubelet)
		checkReleased(t, node)
	}
	awaitNoTaints(t, c)
	awaitAnswering(t, c, web, webReplicas)
	awaitAnswering(t, c, daemon, len(c.Machines))

	report := stopProber()
	t.Logf("the prober made %d rounds", report.rounds)
	if len(report.outages) > 0 {
		first := report.outages[0]
		t.Errorf("%d rounds found fewer than %d replicas; the first, after %s, only %v", len(report.outages), minAvailable, first.after, first.answering)
	}
	if peak := stopWatch(); len(peak) != 1 {
		t.Errorf("the most nodes cordoned or not Ready at once were %v, want one", peak)
	}
	checkReboots(t, c)
	if now := podNames(listPods(t, c, daemon)); !slices.Equal(now, daemonPods) {
		t.Errorf("the DaemonSet's pods are %v, want the original %v", now, daemonPods)
	}
	must(t, sysctls.Verify())
}

// apply runs `refit apply` and requires that it succeeds.
func apply(t *testing.T, c *realnode.Cluster, manifest string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	refit, err := sandbox.BuildRefit(ctx)
	must(t, err)
	cmd := exec.CommandContext(ctx, refit, "apply", "-f", manifest, "--yes")
	cmd.Env = c.Env(sandbox.Refit)
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	cmd.WaitDelay = 5 * time.Second
	if err := cmd.Run(); err != nil {
		t.Fatalf("refit apply: %v", errors.Join(err, ctx.Err()))
	}
}

// checkReported checks what a node's kubelet says about itself.
func checkReported(t *testing.T, node *corev1.Node, machine *realnode.Node, version string) {
	t.Helper()
	info := node.Status.NodeInfo
	if info.KubeletVersion != version {
		t.Errorf("%s runs kubelet %s, want %s", node.Name, info.KubeletVersion, version)
	}
	if info.BootID != machine.BootID() {
		t.Errorf("%s reports boot %q, but is in boot %q", node.Name, info.BootID, machine.BootID())
	}
	if !sandbox.IsReady(node) {
		t.Errorf("%s is not Ready", node.Name)
	}
}

// checkReleased checks that Refit has marked a node as done and let go of it.
func checkReleased(t *testing.T, node *corev1.Node) {
	t.Helper()
	if state := node.Labels["refit.dev/state"]; state != "Current" {
		t.Errorf("%s has the state %q, want Current", node.Name, state)
	}
	if claim, ok := node.Annotations["refit.dev/claim"]; ok {
		t.Errorf("%s is still claimed: %s", node.Name, claim)
	}
	if node.Spec.Unschedulable {
		t.Errorf("%s is still cordoned", node.Name)
	}
	for _, taint := range node.Spec.Taints {
		// The control plane lifts its own taints a moment after their cause.
		if !strings.HasPrefix(taint.Key, "node.kubernetes.io/") {
			t.Errorf("%s still has the taint %s", node.Name, taint.ToString())
		}
	}
}

func awaitNoTaints(t *testing.T, c *realnode.Cluster) {
	t.Helper()
	await(t, "the nodes to have no taints", func(ctx context.Context) (bool, error) {
		nodes, err := c.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		return err == nil && !slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool { return len(node.Spec.Taints) > 0 }), err
	})
}

// checkReboots checks that each node rebooted once, alone and drained.
func checkReboots(t *testing.T, c *realnode.Cluster) {
	t.Helper()
	var rebooted, all []string
	for _, shutdown := range c.Shutdowns() {
		rebooted = append(rebooted, shutdown.Node)
		if len(shutdown.Unusable) > 1 {
			t.Errorf("when %s went down, %v were unusable at once", shutdown.Node, shutdown.Unusable)
		}
		if pods := undrained(shutdown); len(pods) > 0 {
			t.Errorf("%s went down with the pods %v on it", shutdown.Node, pods)
		}
	}
	for _, machine := range c.Machines {
		all = append(all, machine.Name)
		if boots := machine.BootIDs(); len(boots) != 2 || boots[0] == boots[1] {
			t.Errorf("%s had the boots %v, want two different ones", machine.Name, boots)
		}
	}
	if !slices.Equal(slices.Sorted(slices.Values(rebooted)), all) {
		t.Errorf("the reboots were %v, want one each of %v", rebooted, all)
	}
}

// undrained names the pods that should have left a node before it went down.
func undrained(shutdown realnode.Shutdown) []string {
	return podNames(slices.DeleteFunc(slices.Clone(shutdown.Pods), func(pod corev1.Pod) bool {
		return pod.Labels["app"] == daemon
	}))
}

func getNode(t *testing.T, c *realnode.Cluster, machine *realnode.Node) *corev1.Node {
	t.Helper()
	node, err := c.Client.CoreV1().Nodes().Get(t.Context(), machine.Name, metav1.GetOptions{})
	must(t, err)
	return node
}

func podNames(pods []corev1.Pod) []string {
	names := make([]string, 0, len(pods))
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	slices.Sort(names)
	return names
}
