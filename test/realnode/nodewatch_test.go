//go:build realnode && linux

package realnode_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"refit.dev/refit/test/realnode"
	"refit.dev/refit/test/sandbox"
)

const markerKey = "test.invalid/marker"

// watchUnusable follows every change to the Nodes, in order, until the returned
// function is called. That gives the largest set that was cordoned or not Ready at once.
func watchUnusable(t *testing.T, c *realnode.Cluster) func() []string {
	t.Helper()
	nodes, err := c.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	must(t, err)
	watch, err := c.Client.CoreV1().Nodes().Watch(t.Context(), metav1.ListOptions{ResourceVersion: nodes.ResourceVersion})
	must(t, err)

	var peak []string
	unusable := map[string]bool{}
	observe := func(node *corev1.Node) {
		delete(unusable, node.Name)
		if node.Spec.Unschedulable || !sandbox.IsReady(node) {
			unusable[node.Name] = true
		}
		if len(unusable) > len(peak) {
			peak = slices.Sorted(maps.Keys(unusable))
		}
	}
	for i := range nodes.Items {
		observe(&nodes.Items[i])
	}

	var caughtUp atomic.Bool
	marker := rand.Text()
	stop := background(t, func(ctx context.Context) error {
		context.AfterFunc(ctx, watch.Stop)
		for event := range watch.ResultChan() {
			node, ok := event.Object.(*corev1.Node)
			if !ok {
				return fmt.Errorf("the watch on nodes sent %v", event.Object)
			}
			observe(node)
			if node.Annotations[markerKey] == marker {
				caughtUp.Store(true)
			}
		}
		return errors.New("the watch on nodes ended")
	})
	return func() []string {
		// Once the watch has delivered this change, it has delivered all before it.
		patchNode(t, c, c.Machines[0], fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, markerKey, marker))
		await(t, "the watch on nodes to catch up", func(context.Context) (bool, error) { return caughtUp.Load(), nil })
		stop()
		return peak
	}
}

func patchNode(t *testing.T, c *realnode.Cluster, machine *realnode.Node, patch string) {
	t.Helper()
	_, err := c.Client.CoreV1().Nodes().Patch(t.Context(), machine.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	must(t, err)
}
