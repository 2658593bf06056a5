package engine

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/lifecycle"
	"refit.dev/refit/internal/plan"
)

func (e *engine) writeLease(w plan.LeaseWrite) {
	l, leases := w.Lease, e.writer.Core.CoordinationV1().Leases(w.Lease.Namespace)
	e.write(w.Sent(e.pending), fleet.Write{}, true, func(s sender) outcome {
		if w.Delete {
			return deletion(s, func(ctx context.Context) error {
				return leases.Delete(ctx, l.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &l.ResourceVersion}})
			})
		}
		return conditional(s, func(ctx context.Context) (*coordinationv1.Lease, error) {
			if l.ResourceVersion == "" {
				return leases.Create(ctx, l, metav1.CreateOptions{FieldManager: kube.FieldManager})
			}
			return leases.Update(ctx, l, metav1.UpdateOptions{FieldManager: kube.FieldManager})
		})
	})
}

func (e *engine) createStandIn(in lifecycle.StandIn) {
	e.write(fleet.Object{Kind: fleet.PodKind, NamespacedName: in.Name}, fleet.Write{}, true, func(s sender) outcome {
		return conditional(s, func(ctx context.Context) (*corev1.Pod, error) {
			set, err := s.Core.AppsV1().ReplicaSets(in.Name.Namespace).Get(ctx, in.Like.Owner.Name, metav1.GetOptions{})
			if err != nil {
				return nil, fmt.Errorf("read its template: %w", err)
			}
			return s.Core.CoreV1().Pods(in.Name.Namespace).Create(ctx, standIn(in, set), metav1.CreateOptions{FieldManager: kube.FieldManager})
		})
	})
}

// standIn is made from the template, and not from the pod, which admission has changed already.
func standIn(s lifecycle.StandIn, set *appsv1.ReplicaSet) *corev1.Pod {
	template := set.Spec.Template
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: s.Name.Namespace, Name: s.Name.Name, Labels: template.Labels, Annotations: template.Annotations,
		// An owner that is no controller: the pod goes with its Deployment, and no budget expects it.
		OwnerReferences: []metav1.OwnerReference{{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: "ReplicaSet", Name: set.Name, UID: set.UID}},
	}}
	// With this label the ReplicaSet would adopt it, and then delete one pod as surplus.
	delete(pod.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, api.LabelStandIn, string(s.Workload))
	metav1.SetMetaDataLabel(&pod.ObjectMeta, api.LabelRollout, s.Rollout)
	return pod
}

// serverEvery is how often the API server is asked for its version, which only warnings need.
const serverEvery = 5 * time.Minute

func (e *engine) watchServer(ctx context.Context) {
	for {
		if version, err := e.Client.ServerVersion(ctx); err == nil {
			e.inbox.post(func() { e.pending.Engine.Server = version })
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(serverEvery):
		}
	}
}
