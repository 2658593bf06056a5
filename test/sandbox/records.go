package sandbox

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Stage records one run of the Stage step.
type Stage struct {
	Version string
	// End is zero while it runs, and if the machine went down under it.
	Start, End time.Time
}

// Restart records one restart or removal, and how things stood when it was asked for.
type Restart struct {
	Node string
	// Back is zero while the machine is away.
	Time, Back time.Time
	// From is the running version, To the one asked for, Staged the one staged.
	From, To, Staged string
	// Service is true if the machine did not reboot.
	Service bool
	// Removed is true if it was terminated.
	Removed bool
	// Cordoned is the node's spec.unschedulable.
	Cordoned bool
	// Pods are all that were bound to the node, terminating ones included.
	Pods []*corev1.Pod
	// ReadErr is set if the API server did not answer. Cordoned and Pods then
	// come from a cache.
	ReadErr error
}

// Undrained names, as namespace/name, the pods that a drain should have removed.
func (r Restart) Undrained() []string {
	var names []string
	for _, pod := range r.Pods {
		if Drainable(pod) {
			names = append(names, pod.Namespace+"/"+pod.Name)
		}
	}
	return names
}

// Drainable reports whether a pod has to leave before its node restarts: it is
// not a DaemonSet's, not a mirror pod, and has not finished.
func Drainable(pod *corev1.Pod) bool {
	if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == "DaemonSet" {
		return false
	}
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return !mirror && !finished(pod)
}

// witness fills in what the cluster shows, and returns the Node's resource version.
func (k *kubelet) witness(r *Restart) string {
	ctx, cancel := context.WithTimeout(k.ctx, 30*time.Second)
	defer cancel()
	r.Pods = k.podsOn(r.Node)
	node, err := k.client.CoreV1().Nodes().Get(ctx, r.Node, metav1.GetOptions{})
	if err != nil {
		r.ReadErr = err
		cached, err := k.nodes.Get(r.Node)
		r.Cordoned = err == nil && cached.Spec.Unschedulable
		return ""
	}
	r.Cordoned = node.Spec.Unschedulable
	// A cache may lag, so it can acquit but never convict.
	if !k.cachedPods || len(r.Undrained()) > 0 {
		r.ReadErr = k.listPods(ctx, r)
	}
	return node.ResourceVersion
}

func (k *kubelet) listPods(ctx context.Context, r *Restart) error {
	list, err := k.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + r.Node})
	if err != nil {
		return err
	}
	r.Pods = make([]*corev1.Pod, len(list.Items))
	for i := range list.Items {
		r.Pods[i] = &list.Items[i]
	}
	return nil
}
