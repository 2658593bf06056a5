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

// WaitReady waits until workloads have all their pods ready, and then until
// budgets' statuses agree with the pods. Pods that are annotated never to become
// ready need only run, and a Job's may have finished.
func WaitReady(ctx context.Context, c *sandbox.Cluster, objects ...Object) error {
	var budgets []*policyv1.PodDisruptionBudget
	for _, object := range objects {
		if budget, ok := object.(*policyv1.PodDisruptionBudget); ok {
			budgets = append(budgets, budget)
		} else if err := awaitPods(ctx, c, object, settled); err != nil {
			return err
		}
	}
	for _, budget := range budgets {
		if err := c.Await(ctx, describe(budget), func(ctx context.Context) error { return checkBudget(ctx, c.Client, budget) }); err != nil {
			return err
		}
	}
	return nil
}

// Pods lists an app's pods, terminating ones included.
func Pods(ctx context.Context, c *sandbox.Cluster, app App) ([]corev1.Pod, error) {
	return list(ctx, c.Client, app.meta().Namespace, app.Selector())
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

func awaitPods(ctx context.Context, c *sandbox.Cluster, object Object, good func(*corev1.Pod) bool) error {
	return c.Await(ctx, describe(object), func(ctx context.Context) error {
		pods, want, err := podsOf(ctx, c.Client, object)
		if err != nil {
			return err
		}
		pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil || !good(&pod) })
		if len(pods) < int(want) {
			return fmt.Errorf("%d of %d pods", len(pods), want)
		}
		return nil
	})
}

// podsOf returns a workload's pods, and how many it should have.
func podsOf(ctx context.Context, client kubernetes.Interface, object Object) (pods []corev1.Pod, want int32, err error) {
	var selector *metav1.LabelSelector
	switch o := object.(type) {
	case *appsv1.Deployment:
		selector, want = o.Spec.Selector, *o.Spec.Replicas
	case *appsv1.StatefulSet:
		selector, want = o.Spec.Selector, *o.Spec.Replicas
	case *batchv1.Job:
		selector, want = &metav1.LabelSelector{MatchLabels: o.Spec.Template.Labels}, *o.Spec.Parallelism
	case *appsv1.DaemonSet:
		live, err := client.AppsV1().DaemonSets(o.Namespace).Get(ctx, o.Name, metav1.GetOptions{})
		if err != nil {
			return nil, 0, err
		}
		if live.Status.ObservedGeneration != live.Generation {
			return nil, 0, errors.New("its status is not current")
		}
		selector, want = o.Spec.Selector, live.Status.DesiredNumberScheduled
	case *corev1.Pod:
		live, err := client.CoreV1().Pods(o.Namespace).Get(ctx, o.Name, metav1.GetOptions{})
		if err != nil {
			return nil, 0, err
		}
		return []corev1.Pod{*live}, 1, nil
	case *policyv1.PodDisruptionBudget:
		return nil, 0, nil
	default:
		return nil, 0, errUnknownKind
	}
	pods, err = list(ctx, client, object.GetNamespace(), selector)
	return pods, want, err
}

func checkBudget(ctx context.Context, client kubernetes.Interface, budget *policyv1.PodDisruptionBudget) error {
	live, err := client.PolicyV1().PodDisruptionBudgets(budget.Namespace).Get(ctx, budget.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(live.Status.Conditions, func(c metav1.Condition) bool { return c.Reason == policyv1.SyncFailedReason }) {
		// The controller cannot count these pods, and has said all that it will.
		return nil
	}
	pods, err := list(ctx, client, live.Namespace, live.Spec.Selector)
	if err != nil {
		return err
	}
	serving := len(slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !sandbox.Serving(&pod) }))
	if live.Status.ObservedGeneration != live.Generation || int(live.Status.CurrentHealthy) != serving {
		return fmt.Errorf("its status counts %d of %d ready pods", live.Status.CurrentHealthy, serving)
	}
	return nil
}

func list(ctx context.Context, client kubernetes.Interface, namespace string, selector *metav1.LabelSelector) ([]corev1.Pod, error) {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil || labels.MatchesNothing(parsed) {
		return nil, err
	}
	pods, err := client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: parsed.String()})
	if err != nil {
		return nil, err
	}
	return pods.Items, nil
}
