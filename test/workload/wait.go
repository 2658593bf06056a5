package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	"refit.dev/refit/test/sandbox"
)

var errUnknownKind = errors.New("not a kind that App builds")

// WaitReady waits until workloads have all their pods ready, and
// budgets' statuses agree with the pods. Pods that are annotated never to become
// ready need only run, and a Job's may have finished.
func WaitReady(ctx context.Context, c *sandbox.Cluster, objects ...Object) error {
	return awaitAll(ctx, c, objects, func(ctx context.Context, v *view, object Object) error {
		if budget, ok := object.(*policyv1.PodDisruptionBudget); ok {
			return v.checkBudget(ctx, budget)
		}
		return v.checkPods(ctx, object, settled)
	})
}

// Pods lists an app's pods, terminating ones included.
func Pods(ctx context.Context, c *sandbox.Cluster, app App) ([]corev1.Pod, error) {
	return newView(c).list(ctx, app.meta().Namespace, app.Selector())
}

func settled(pod *corev1.Pod) bool {
	switch pod.Status.Phase {
	case corev1.PodSucceeded, corev1.PodFailed:
		return true
	case corev1.PodRunning:
		return sandbox.Serving(pod) || pod.Annotations[sandbox.NeverReadyAnnotation] == "true" || pod.Annotations[sandbox.CrashLoopAnnotation] == "true"
	default:
		return false
	}
}

// awaitAll waits until all objects pass a check against one view.
func awaitAll(ctx context.Context, c *sandbox.Cluster, objects []Object, check func(context.Context, *view, Object) error) error {
	return c.Await(ctx, "workloads", func(ctx context.Context) error {
		v := newView(c)
		for _, object := range objects {
			if err := check(ctx, v, object); err != nil {
				return fmt.Errorf("%s: %w", describe(object), err)
			}
		}
		return nil
	})
}

// view lists each namespace's pods once. A list with a selector costs the
// server as much as one without, and there may be hundreds of objects to check.
type view struct {
	client kubernetes.Interface
	pods   map[string][]corev1.Pod
}

func newView(c *sandbox.Cluster) *view {
	return &view{client: c.Client, pods: map[string][]corev1.Pod{}}
}

func (v *view) checkPods(ctx context.Context, object Object, good func(*corev1.Pod) bool) error {
	pods, want, err := v.podsOf(ctx, object)
	if err != nil {
		return err
	}
	pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil || !good(&pod) })
	if len(pods) < int(want) {
		return fmt.Errorf("%d of %d pods", len(pods), want)
	}
	return nil
}

// podsOf returns a workload's pods, and how many it should have.
func (v *view) podsOf(ctx context.Context, object Object) (pods []corev1.Pod, want int32, err error) {
	var selector *metav1.LabelSelector
	switch o := object.(type) {
	case *appsv1.Deployment:
		selector, want = o.Spec.Selector, *o.Spec.Replicas
	case *appsv1.StatefulSet:
		selector, want = o.Spec.Selector, *o.Spec.Replicas
	case *batchv1.Job:
		selector, want = &metav1.LabelSelector{MatchLabels: o.Spec.Template.Labels}, *o.Spec.Parallelism
	case *appsv1.DaemonSet:
		live, err := v.client.AppsV1().DaemonSets(o.Namespace).Get(ctx, o.Name, metav1.GetOptions{})
		if err != nil {
			return nil, 0, err
		}
		if live.Status.ObservedGeneration != live.Generation {
			return nil, 0, errors.New("its status is not current")
		}
		selector, want = o.Spec.Selector, live.Status.DesiredNumberScheduled
	case *corev1.Pod:
		live, err := v.client.CoreV1().Pods(o.Namespace).Get(ctx, o.Name, metav1.GetOptions{})
		if err != nil {
			return nil, 0, err
		}
		return []corev1.Pod{*live}, 1, nil
	case *policyv1.PodDisruptionBudget:
		return nil, 0, nil
	default:
		return nil, 0, errUnknownKind
	}
	pods, err = v.list(ctx, object.GetNamespace(), selector)
	return pods, want, err
}

func (v *view) checkBudget(ctx context.Context, budget *policyv1.PodDisruptionBudget) error {
	live, err := v.client.PolicyV1().PodDisruptionBudgets(budget.Namespace).Get(ctx, budget.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(live.Status.Conditions, func(c metav1.Condition) bool { return c.Reason == policyv1.SyncFailedReason }) {
		// The controller cannot count these pods, and has said all that it will.
		return nil
	}
	pods, err := v.list(ctx, live.Namespace, live.Spec.Selector)
	if err != nil {
		return err
	}
	serving := len(slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !sandbox.Serving(&pod) }))
	if live.Status.ObservedGeneration != live.Generation || int(live.Status.CurrentHealthy) != serving {
		return fmt.Errorf("its status counts %d of %d ready pods", live.Status.CurrentHealthy, serving)
	}
	return nil
}

func (v *view) list(ctx context.Context, namespace string, selector *metav1.LabelSelector) ([]corev1.Pod, error) {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return nil, err
	}
	all, listed := v.pods[namespace]
	if !listed {
		list, err := v.client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		all, v.pods[namespace] = list.Items, list.Items
	}
	var pods []corev1.Pod
	for i := range all {
		if parsed.Matches(labels.Set(all[i].Labels)) {
			pods = append(pods, all[i])
		}
	}
	return pods, nil
}
