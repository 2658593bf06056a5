//go:build realnode && linux

package realnode_test

import (
	"context"
	"os"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"refit.dev/refit/test/realnode"
)

// TestHarness shows that the nodes are isolated, and that the observers which
// judge an upgrade notice the faults that they are there for.
func TestHarness(t *testing.T) {
	sysctls, err := realnode.ReadSysctls()
	must(t, err)
	c := realnode.New(t, realnode.Options{Nodes: 2, Kubelets: []string{oldKubelet}, Prepare: func(node *realnode.Node) error {
		return node.WriteFile("/etc/services.d/extra", []byte("#!/bin/sh\necho started\nexec sleep 1d\n"), 0o755)
	}})
	deployWeb(t, c)

	t.Run("a node's writes stay in it", func(t *testing.T) { testIsolation(t, c, sysctls) })
	t.Run("a service restarts without a reboot", func(t *testing.T) { testService(t, c.Machines[0]) })
	t.Run("deleting past the budget is an outage", func(t *testing.T) { testDeletion(t, c) })
	t.Run("rebooting undrained nodes is seen", func(t *testing.T) { testRecklessReboot(t, c) })
	t.Run("two cordons at once are seen", func(t *testing.T) { testCordons(t, c) })
}

func testIsolation(t *testing.T, c *realnode.Cluster, sysctls realnode.Sysctls) {
	const file = "/etc/written-by-a-test-node"
	run(t, c.Machines[0], "touch "+file)
	run(t, c.Machines[1], "test ! -e "+file)
	if _, err := os.Stat(file); !os.IsNotExist(err) {
		t.Errorf("%s is on the machine (stat: %v)", file, err)
	}
	if got := run(t, c.Machines[0], "cat /proc/sys/kernel/panic"); got != "10" {
		t.Errorf("the node's kernel.panic is %s, want the kubelet's 10", got)
	}
	run(t, c.Machines[0], "test ! -w /proc/sys/vm/swappiness")
	must(t, sysctls.Verify())
}

func testService(t *testing.T, node *realnode.Node) {
	run(t, node, "systemctl restart extra.service")
	await(t, "a second start in the log", func(ctx context.Context) (bool, error) {
		log, err := node.Exec(ctx, "cat /var/log/extra.log")
		return log == "started\nstarted", err
	})
	if boots := node.BootIDs(); len(boots) != 1 {
		t.Errorf("the node had the boots %v, want one", boots)
	}
}

// testDeletion causes the smallest outage: one replica too few, until the first replacement starts.
func testDeletion(t *testing.T, c *realnode.Cluster) {
	stopProber := startProber(t, c)
	for _, pod := range listPods(t, c, web)[:webReplicas-minAvailable+1] {
		must(t, c.Client.CoreV1().Pods(namespace).Delete(t.Context(), pod.Name, metav1.DeleteOptions{}))
	}
	await(t, "the deleted pods to go", func(ctx context.Context) (bool, error) {
		pods, err := c.Client.CoreV1().Pods(namespace).List(ctx, podsOf(web))
		return err == nil && len(pods.Items) == webReplicas && !slices.ContainsFunc(pods.Items, isTerminating), err
	})
	awaitAnswering(t, c, web, webReplicas)
	checkOutageSeen(t, stopProber())
}

// testRecklessReboot causes an outage that the pods' status does not show.
func testRecklessReboot(t *testing.T, c *realnode.Cluster) {
	stopProber := startProber(t, c)
	for _, machine := range c.Machines {
		run(t, machine, "touch /etc/kept /run/lost && reboot")
	}
	await(t, "both nodes to go down", func(context.Context) (bool, error) { return len(c.Shutdowns()) == 2, nil })
	must(t, c.AwaitReady(t.Context()))
	awaitAnswering(t, c, web, webReplicas)
	checkOutageSeen(t, stopProber())

	first, second := c.Shutdowns()[0], c.Shutdowns()[1]
	if pods := append(undrained(first), undrained(second)...); len(pods) != webReplicas {
		t.Errorf("the undrained pods were %v, want all %d", pods, webReplicas)
	}
	if len(second.Unusable) != 2 {
		t.Errorf("the unusable nodes were %v, want both", second.Unusable)
	}
	run(t, c.Machines[0], "test -e /etc/kept && test ! -e /run/lost")
}

func testCordons(t *testing.T, c *realnode.Cluster) {
	stopWatch := watchUnusable(t, c)
	for _, patch := range []string{`{"spec":{"unschedulable":true}}`, `{"spec":{"unschedulable":false}}`} {
		for _, machine := range c.Machines {
			patchNode(t, c, machine, patch)
		}
	}
	if peak := stopWatch(); len(peak) != 2 {
		t.Errorf("the watch saw %v unusable at once, want both nodes", peak)
	}
}

func checkOutageSeen(t *testing.T, report probeReport) {
	t.Helper()
	t.Logf("%d of %d rounds found too few replicas", len(report.outages), report.rounds)
	if len(report.outages) == 0 {
		t.Error("the prober missed the outage")
	}
}

func isTerminating(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }
