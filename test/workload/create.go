package workload

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"refit.dev/refit/test/sandbox"
)

// Object is something that one of App's methods returned.
type Object = metav1.Object

// Run creates objects and waits until they are ready.
func Run(ctx context.Context, c *sandbox.Cluster, objects ...Object) error {
	if err := Create(ctx, c, objects...); err != nil {
		return err
	}
	return WaitReady(ctx, c, objects...)
}

// Create creates objects, and their namespaces where those are missing.
func Create(ctx context.Context, c *sandbox.Cluster, objects ...Object) error {
	exists := map[string]bool{metav1.NamespaceDefault: true}
	for _, object := range objects {
		if name := object.GetNamespace(); !exists[name] {
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
			if _, err := c.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
				return fmt.Errorf("create namespace %s: %w", name, err)
			}
			exists[name] = true
		}
		if err := create(ctx, c.Client, object); err != nil {
			return fmt.Errorf("create %s: %w", describe(object), err)
		}
	}
	return nil
}

func create(ctx context.Context, client kubernetes.Interface, object Object) (err error) {
	var options metav1.CreateOptions
	switch o := object.(type) {
	case *appsv1.Deployment:
		_, err = client.AppsV1().Deployments(o.Namespace).Create(ctx, o, options)
	case *appsv1.StatefulSet:
		_, err = client.AppsV1().StatefulSets(o.Namespace).Create(ctx, o, options)
	case *appsv1.DaemonSet:
		_, err = client.AppsV1().DaemonSets(o.Namespace).Create(ctx, o, options)
	case *batchv1.Job:
		_, err = client.BatchV1().Jobs(o.Namespace).Create(ctx, o, options)
	case *corev1.Pod:
		_, err = client.CoreV1().Pods(o.Namespace).Create(ctx, o, options)
	case *policyv1.PodDisruptionBudget:
		_, err = client.PolicyV1().PodDisruptionBudgets(o.Namespace).Create(ctx, o, options)
	default:
		err = errUnknownKind
	}
	return err
}

func describe(object Object) string {
	return fmt.Sprintf("%T %s/%s", object, object.GetNamespace(), object.GetName())
}
