//go:build realnode && linux

package realnode

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Shutdown is the state of the cluster just after a node went down to reboot.
type Shutdown struct {
	// Node is the node's name.
	Node string
	// Pods are all that were bound to it, terminating ones included. Its kubelet
	// was dead by then, so it cannot have finished one off in the meantime.
	Pods []corev1.Pod
	// Unusable names the nodes, this one included, that were off, cordoned or
	// not Ready, or had not yet reported their latest boot.
	Unusable []string
}

// Shutdowns returns a record of each reboot so far, oldest first.
func (c *Cluster) Shutdowns() []Shutdown {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.shutdowns)
}

func (c *Cluster) recordShutdown(ctx context.Context, down *Node) error {
	// The end of the test is no reason to leave a record half made.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	pods, err := c.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + down.Name})
	if err != nil {
		return fmt.Errorf("list its pods: %w", err)
	}
	shutdown := Shutdown{Node: down.Name, Pods: pods.Items}
	for _, machine := range c.Machines {
		node, err := c.Client.CoreV1().Nodes().Get(ctx, machine.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if !machine.isUp(node) || node.Spec.Unschedulable {
			shutdown.Unusable = append(shutdown.Unusable, machine.Name)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shutdowns = append(c.shutdowns, shutdown)
	return nil
}
