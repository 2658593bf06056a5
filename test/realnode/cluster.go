//go:build realnode && linux

package realnode

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"refit.dev/refit/test/sandbox"
)

// Options configures a cluster.
type Options struct {
	// Nodes is how many nodes there are, named node-1 and so on.
	Nodes int
	// Kubelets lists the versions in each node's /mnt/releases, such as
	// "v1.34.3". A new node runs the first, through the link /opt/kubernetes/current.
	Kubelets []string
	// Prepare, if set, can add files and services to a node before its first boot.
	Prepare func(*Node) error
	// ControlPlane configures the control plane. Its Address is ignored.
	ControlPlane sandbox.Options
}

// Cluster is the sandbox's control plane with real nodes.
type Cluster struct {
	*sandbox.Cluster
	// Machines are the nodes, in the order of their names' numbers.
	Machines []*Node

	mu        sync.Mutex
	shutdowns []Shutdown
}

// New starts a cluster, waits until its nodes are ready, and stops it when the
// test ends. It shows the nodes' logs if the test failed. A test run has room
// for one cluster at a time, so tests that call New cannot be parallel.
func New(t testing.TB, options Options) *Cluster {
	t.Helper()
	if !isolated() {
		t.Fatal("realnode.New needs a TestMain that calls realnode.Main")
	}
	if options.Nodes < 1 || options.Nodes > maxNodes || len(options.Kubelets) == 0 {
		t.Fatalf("realnode.New needs 1 to %d nodes and a kubelet version", maxNodes)
	}
	ctx := t.Context()
	must(t, createBridge(ctx))
	cleanup(t, func() error { return deleteBridge(context.WithoutCancel(ctx)) })

	options.ControlPlane.Address = gateway
	c := &Cluster{Cluster: sandbox.New(t, options.ControlPlane)}
	material, err := gatherMaterial(ctx, c.Kubeconfig(sandbox.Admin), options.Kubelets)
	must(t, err)
	for i := range options.Nodes {
		node := newNode(t, port(i+1), material)
		if options.Prepare != nil {
			must(t, options.Prepare(node))
		}
		c.Machines = append(c.Machines, node)
	}
	for _, node := range c.Machines {
		powerOff, err := node.powerOn(ctx, c.recordShutdown)
		must(t, err)
		cleanup(t, powerOff)
	}
	must(t, c.AwaitReady(ctx))
	return c
}

func newNode(t testing.TB, p port, material material) *Node {
	t.Helper()
	name := fmt.Sprintf("node-%d", p)
	node := &Node{Name: name, Address: p.address(), port: p, disk: disk(filepath.Join(stateDir, "nodes", name)), cgroup: runCgroup()}
	cleanup(t, node.disk.discard)
	must(t, node.disk.create())
	must(t, material.provision(node))
	t.Cleanup(func() {
		if t.Failed() {
			for _, log := range []string{"console", "containerd", "kubelet"} {
				t.Logf("--- %s of %s\n%s", log, name, node.logTail(log))
			}
		}
	})
	return node
}

// AwaitReady waits until each node is on, has reported its boot ID, is Ready and
// has no taint that the control plane puts on nodes which are not.
func (c *Cluster) AwaitReady(ctx context.Context) error {
	for _, machine := range c.Machines {
		var lastErr error
		err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
			var node *corev1.Node
			node, lastErr = c.Client.CoreV1().Nodes().Get(ctx, machine.Name, metav1.GetOptions{})
			return lastErr == nil && machine.isUp(node) && !hasNotReadyTaint(node), nil
		})
		if err != nil {
			return fmt.Errorf("wait for %s to be ready: %w", machine.Name, errors.Join(err, lastErr))
		}
	}
	return nil
}

// isUp tells whether the Node object is Ready, and says so about the running boot.
func (n *Node) isUp(node *corev1.Node) bool {
	return node.Status.NodeInfo.BootID == n.BootID() && sandbox.IsReady(node)
}

func hasNotReadyTaint(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func cleanup(t testing.TB, release func() error) {
	t.Cleanup(func() {
		if err := release(); err != nil {
			t.Error(err)
		}
	})
}
