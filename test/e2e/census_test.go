package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"refit.dev/refit/internal/kube"
	"refit.dev/refit/test/sandbox"
)

// slowLists delays the plain lists of a node's pods, as a large cluster would, and counts them.
type slowLists struct {
	next  http.RoundTripper
	plain *atomic.Int32
}

func (s slowLists) RoundTrip(r *http.Request) (*http.Response, error) {
	if query := r.URL.Query(); strings.HasPrefix(query.Get("fieldSelector"), "spec.nodeName=") && query.Get("resourceVersion") == "" {
		s.plain.Add(1)
		time.Sleep(time.Second)
	}
	return s.next.RoundTrip(r)
}

func TestACensusMissesNoPodWhenItUsesTheCache(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	var plain atomic.Int32
	config := c.ConfigFor(sandbox.Refit)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return slowLists{next, &plain} })
	client, err := kube.New(config)
	c.must(err)
	var census kube.Census
	pods, bound := c.Client.CoreV1().Pods("default"), 0
	bindAndCount := func() {
		t.Helper()
		bound++
		_, err := pods.Create(c.ctx(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("late-", bound)},
			Spec:       corev1.PodSpec{NodeName: "worker-1", Containers: []corev1.Container{{Name: "main", Image: "none"}}},
		}, metav1.CreateOptions{})
		c.must(err)
		list, err := census.PodsOn(c.ctx(), client, "worker-1")
		if c.must(err); len(list.Items) != bound {
			t.Fatalf("it finds %d of %d pods", len(list.Items), bound)
		}
	}
	bindAndCount()

	var churn sync.WaitGroup
	busy, rest := context.WithCancel(c.ctx())
	defer rest()
	churn.Go(func() {
		for i := 0; busy.Err() == nil; i++ {
			// One that fails only makes the cluster a little quieter.
			_, _ = pods.Patch(busy, "late-1", types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"labels":{"turn":"%d"}}}`, i), metav1.PatchOptions{})
			time.Sleep(10 * time.Millisecond)
		}
	})
	for range 20 {
		bindAndCount()
	}
	rest()
	if churn.Wait(); plain.Load() > 10 {
		t.Errorf("in a busy cluster, %d of %d lists were plain", plain.Load(), bound)
	}

	// Now etcd moves on and no pod does, so a cache may never catch up.
	c.adminKubectl("wait", "--for=condition=Ready", "pods", "--all", "-n", "default")
	c.adminKubectl("create", "configmap", "later", "-n", "default")
	list, err := census.PodsOn(c.ctx(), client, "worker-1")
	if c.must(err); len(list.Items) != bound {
		t.Errorf("in a quiet cluster it finds %d of %d pods", len(list.Items), bound)
	}
}
