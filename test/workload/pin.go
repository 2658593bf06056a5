package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"refit.dev/refit/test/sandbox"
)

// A taint of its own, unlike a cordon, also keeps away pods that tolerate
// cordons, and leaves other people's cordons as they are.
const fenceKey = "sandbox.test/fence"

// schedulerLag allows for the scheduler's cache, which cannot be observed.
const schedulerLag = 100 * time.Millisecond

// RunOn is like Run, but the pods start on the given nodes. Nothing holds them
// there afterwards. Calls on one cluster must not overlap.
func RunOn(ctx context.Context, c *sandbox.Cluster, nodes []string, objects ...Object) error {
	if err := CreateOn(ctx, c, nodes, objects...); err != nil {
		return err
	}
	return WaitReady(ctx, c, objects...)
}

// CreateOn is like RunOn, but waits only until the pods are scheduled.
func CreateOn(ctx context.Context, c *sandbox.Cluster, nodes []string, objects ...Object) (err error) {
	defer func() {
		err = errors.Join(err, fence(context.WithoutCancel(ctx), c, func(string) bool { return false }))
	}()
	if err := fence(ctx, c, func(node string) bool { return !slices.Contains(nodes, node) }); err != nil {
		return err
	}
	time.Sleep(schedulerLag)
	if err := Create(ctx, c, objects...); err != nil {
		return err
	}
	if err := awaitAll(ctx, c, objects, func(ctx context.Context, v *view, object Object) error {
		return v.checkPods(ctx, object, func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
	}); err != nil {
		return err
	}
	v := newView(c)
	for _, object := range objects {
		pods, _, err := v.podsOf(ctx, object)
		if err != nil {
			return err
		}
		for i := range pods {
			if node := pods[i].Spec.NodeName; !slices.Contains(nodes, node) {
				return fmt.Errorf("pod %s went to %s, not to one of %v", pods[i].Name, node, nodes)
			}
		}
	}
	return nil
}

// fence taints exactly the nodes that are closed.
func fence(ctx context.Context, c *sandbox.Cluster, closed func(node string) bool) error {
	isFence := func(taint corev1.Taint) bool { return taint.Key == fenceKey }
	backoff := retry.DefaultRetry
	backoff.Steps = 50
	return retry.RetryOnConflict(backoff, func() error {
		nodes, err := c.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for i := range nodes.Items {
			node := &nodes.Items[i]
			if slices.ContainsFunc(node.Spec.Taints, isFence) == closed(node.Name) {
				continue
			}
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isFence)
			if closed(node.Name) {
				node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: fenceKey, Effect: corev1.TaintEffectNoSchedule})
			}
			if _, err := c.Client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{}); err != nil {
				return err
			}
		}
		return nil
	})
}
