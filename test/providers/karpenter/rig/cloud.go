package rig

import (
	"context"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"refit.dev/refit/test/kubebin"
	"refit.dev/refit/test/sandbox"
)

// cloud does what KWOK leaves out. It gives each Node a machine, ends that with the
// Node or its NodeClaim, and removes a Node whose machine is gone, as a cloud's controller does.
type cloud struct {
	cluster *sandbox.Cluster
	client  kubernetes.Interface
	claims  dynamic.ResourceInterface
	stop    context.CancelFunc
	tasks   sync.WaitGroup

	mu sync.Mutex
	// launched holds the NodePool of every machine that there has been, by provider ID.
	launched map[string]string
	// peak is the most machines that were alive at once.
	alive   map[string]bool
	peak    int
	failure error
}

func startCloud(ctx context.Context, c *sandbox.Cluster, claims dynamic.ResourceInterface) (*cloud, error) {
	client, err := kubernetes.NewForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	w := &cloud{cluster: c, client: client, claims: claims, stop: stop, launched: map[string]string{}, alive: map[string]bool{}}
	nodeSource := cache.NewListWatchFromClient(client.CoreV1().RESTClient(), "nodes", "", fields.Everything())
	nodes, nodesSynced := w.follow(life, nodeSource, &corev1.Node{}, cache.ResourceEventHandlerFuncs{
		AddFunc: handle(func(n *corev1.Node) { w.note(life, w.boot(life, n)) }),
		DeleteFunc: handle(func(n *corev1.Node) {
			if isKWOK(n) {
				w.terminate(n.Name)
			}
		}),
	})
	claimSource := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return claims.List(ctx, o) },
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			return claims.Watch(ctx, o)
		},
	}
	_, claimsSynced := w.follow(life, claimSource, &unstructured.Unstructured{}, cache.ResourceEventHandlerFuncs{
		AddFunc:    handle(w.countIn),
		UpdateFunc: func(_, claim any) { handle(w.countIn)(claim) },
		DeleteFunc: handle(func(claim *unstructured.Unstructured) {
			w.countOut(claim)
			for _, item := range nodes.List() {
				if n, ok := item.(*corev1.Node); ok && isKWOK(n) && n.Spec.ProviderID == providerID(claim) {
					w.note(life, w.remove(life, n))
				}
			}
		}),
	})
	if !cache.WaitForCacheSync(ctx.Done(), nodesSynced, claimsSynced) {
		return nil, errors.Join(fmt.Errorf("list Nodes and NodeClaims: %w", ctx.Err()), w.close())
	}
	return w, nil
}

func (w *cloud) follow(ctx context.Context, source cache.ListerWatcher, kind runtime.Object, handler cache.ResourceEventHandler) (cache.Store, cache.InformerSynced) {
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{ListerWatcher: source, ObjectType: kind, Handler: handler})
	w.tasks.Go(func() { informer.RunWithContext(ctx) })
	return store, informer.HasSynced
}

func handle[T any](do func(T)) func(any) {
	return func(item any) {
		if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = missed.Obj
		}
		if typed, ok := item.(T); ok {
			do(typed)
		}
	}
}

func (w *cloud) boot(ctx context.Context, n *corev1.Node) error {
	if !isKWOK(n) {
		return nil
	}
	// KWOK creates the Node after the boot time even if its NodeClaim, which it names as the host, has gone.
	if _, err := w.claims.Get(ctx, n.Labels[corev1.LabelHostname], metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return w.remove(ctx, n)
	} else if err != nil {
		return err
	}
	// KWOK reports the NodeClaim's requests as the capacity, and no version.
	has := n.Status.Allocatable
	status := fmt.Appendf(nil, `{"status":{"capacity":{"cpu":%q,"memory":%q,"pods":%q},"nodeInfo":{"kubeletVersion":"v%s"}}}`,
		has.Cpu(), has.Memory(), has.Pods(), kubebin.DefaultVersion)
	if _, err := w.client.CoreV1().Nodes().Patch(ctx, n.Name, types.MergePatchType, status, metav1.PatchOptions{}, "status"); err != nil {
		return err
	}
	_, err := w.cluster.Adopt(sandbox.NodeSpec{Name: n.Name})
	return err
}

func (w *cloud) remove(ctx context.Context, n *corev1.Node) error {
	w.terminate(n.Name)
	return w.client.CoreV1().Nodes().Delete(ctx, n.Name, metav1.DeleteOptions{})
}

func (w *cloud) terminate(node string) {
	if m := w.cluster.Machine(node); m != nil {
		m.Terminate()
	}
}

func (w *cloud) count(claim *unstructured.Unstructured) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if id := providerID(claim); id != "" {
		w.launched[id] = claim.GetLabels()[LabelNodePool]
	}
}

// countIn is count for the watch, which alone sees launches and ends in their order.
func (w *cloud) countIn(claim *unstructured.Unstructured) {
	w.count(claim)
	w.mu.Lock()
	defer w.mu.Unlock()
	if id := providerID(claim); id != "" {
		w.alive[id] = true
		w.peak = max(w.peak, len(w.alive))
	}
}

func (w *cloud) countOut(claim *unstructured.Unstructured) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.alive, providerID(claim))
}

func (w *cloud) born(pool string) (count int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, owner := range w.launched {
		if owner == pool {
			count++
		}
	}
	return count
}

// note keeps an error that has no caller to go to, for close.
func (w *cloud) note(ctx context.Context, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if ctx.Err() == nil && !apierrors.IsNotFound(err) {
		w.failure = errors.Join(w.failure, err)
	}
}

func (w *cloud) close() error {
	w.stop()
	w.tasks.Wait()
	return w.failure
}

func isKWOK(n *corev1.Node) bool { return n.Labels["kwok.x-k8s.io/node"] != "" }

func providerID(claim *unstructured.Unstructured) string {
	id, _, _ := unstructured.NestedString(claim.Object, "status", "providerID")
	return id
}
