package kube

import (
	"context"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// slowList is the time from which a list of one node's pods is taken to have read all pods.
const slowList = 50 * time.Millisecond

// Census lists a node's pods as they are now.
//
// Before Kubernetes 1.31, and with an old etcd, such a list reads every pod of the cluster from etcd. The API server's
// cache has an index, and is as good once it has come as far as etcd was when asked. It gets there with the next
// change to any pod, so that is waited for, but no longer than the plain list has last taken.
type Census struct {
	plain atomic.Int64
}

// PodsOn shows every change that was stored before the call.
func (c *Census) PodsOn(ctx context.Context, client *Client, node string) (*corev1.PodList, error) {
	pods, options := client.Core.CoreV1().Pods(""), metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String()}
	if patience := time.Duration(c.plain.Load()); patience >= slowList {
		if now, err := pods.List(ctx, metav1.ListOptions{Limit: 1}); err == nil {
			brief, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			cached := options
			cached.ResourceVersion, cached.ResourceVersionMatch = now.ResourceVersion, metav1.ResourceVersionMatchNotOlderThan
			if list, err := pods.List(brief, cached); err == nil {
				return list, nil
			}
		}
	}
	began := time.Now()
	list, err := pods.List(ctx, options)
	if err == nil {
		c.plain.Store(int64(time.Since(began)))
	}
	return list, err
}
