package sandbox

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const (
	podWorkers  = 16
	nodeWorkers = 4
	// Real kubelets do not queue behind each other. With too few of these, a busy API server makes healthy nodes NotReady.
	leaseWorkers = 32
	retryDelay   = 200 * time.Millisecond
	byNode       = "node"
	// policyDenial is the type of cause that an admission policy gives.
	policyDenial = ""
)

type queue = workqueue.TypedDelayingInterface[cache.ObjectName]

// kubelet plays the kubelets of all machines. It leaves alone the nodes that
// have no machine, and their pods.
type kubelet struct {
	client     kubernetes.Interface
	stepsDir   string
	cachedPods bool

	// ctx ends at Close. It is kept because machines start work at any time.
	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup

	factory                         informers.SharedInformerFactory
	pods                            cache.Indexer
	nodes                           corelisters.NodeLister
	podQueue, nodeQueue, leaseQueue queue

	// clouds holds each *Cloud by its name.
	clouds sync.Map

	mu        sync.Mutex
	machines  map[string]*Machine
	born      int
	removals  []Restart
	lives     map[types.UID]*podLife
	listeners []func(Outage)
	failure   error
}

func (c *Cluster) startKubelet(ctx context.Context) error {
	client, err := kubernetes.NewForConfig(c.protobufConfig(kubeletUser))
	if err != nil {
		return err
	}
	k := &kubelet{
		client:     client,
		stepsDir:   c.path("steps"),
		cachedPods: c.options.CachedRestartPods,
		factory:    informers.NewSharedInformerFactory(client, 0),
		machines:   map[string]*Machine{},
		lives:      map[types.UID]*podLife{},
	}
	k.ctx, k.cancel = context.WithCancel(context.WithoutCancel(ctx))
	c.kubelet = k
	c.own(k)
	k.podQueue = k.startWorkers(podWorkers, k.syncPod)
	k.nodeQueue = k.startWorkers(nodeWorkers, k.syncNode)
	k.leaseQueue = k.startWorkers(leaseWorkers, k.renewLease)
	if err := k.watch(ctx); err != nil {
		return err
	}
	return k.serveSteps()
}

func (k *kubelet) watch(ctx context.Context) error {
	pods, nodes := k.factory.Core().V1().Pods().Informer(), k.factory.Core().V1().Nodes()
	k.pods, k.nodes = pods.GetIndexer(), nodes.Lister()
	indexErr := pods.AddIndexers(cache.Indexers{byNode: func(object any) ([]string, error) {
		pod, ok := object.(*corev1.Pod)
		if !ok {
			return nil, fmt.Errorf("%T is not a pod", object)
		}
		return []string{pod.Spec.NodeName}, nil
	}})
	_, podErr := pods.AddEventHandler(k.enqueueTo(k.podQueue))
	_, nodeErr := nodes.Informer().AddEventHandler(k.enqueueTo(k.nodeQueue))
	if err := errors.Join(indexErr, podErr, nodeErr); err != nil {
		return err
	}
	k.factory.Start(k.ctx.Done())
	ctx, cancel := context.WithTimeout(ctx, awaitTimeout)
	defer cancel()
	if !cache.WaitForCacheSync(ctx.Done(), pods.HasSynced, nodes.Informer().HasSynced) {
		return fmt.Errorf("fill the simulated kubelet's cache: %w", ctx.Err())
	}
	return nil
}

func (k *kubelet) enqueueTo(q queue) cache.ResourceEventHandler {
	add := func(object any) {
		name, err := cache.ObjectToName(object)
		if err != nil {
			k.fail(err)
			return
		}
		q.Add(name)
	}
	return cache.ResourceEventHandlerFuncs{AddFunc: add, UpdateFunc: func(_, object any) { add(object) }}
}

func (k *kubelet) startWorkers(count int, work func(context.Context, cache.ObjectName) error) queue {
	q := workqueue.NewTypedDelayingQueue[cache.ObjectName]()
	context.AfterFunc(k.ctx, q.ShutDown)
	for range count {
		k.tasks.Go(func() {
			for name, closed := q.Get(); !closed; name, closed = q.Get() {
				if k.worthRetrying(work(k.ctx, name)) {
					q.AddAfter(name, retryDelay)
				}
				q.Done(name)
			}
		})
	}
	return q
}

// worthRetrying is true of conflicts, outages and denials, all of which tests
// cause on purpose. An invalid object is the simulation's own fault, though an
// admission policy's denial has the same status.
func (k *kubelet) worthRetrying(err error) bool {
	if apierrors.IsInvalid(err) && !apierrors.HasStatusCause(err, policyDenial) {
		k.fail(err)
	}
	return err != nil && !apierrors.IsNotFound(err)
}

// retry repeats an act until it succeeds or the sandbox stops.
func (k *kubelet) retry(act func(context.Context) error) {
	for k.worthRetrying(act(k.ctx)) {
		if !k.sleep(retryDelay) {
			return
		}
	}
}

// sleep returns false if the sandbox stopped first.
func (k *kubelet) sleep(d time.Duration) bool {
	select {
	case <-k.ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// fail keeps the first error that has no caller to go to, for Close.
func (k *kubelet) fail(err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err != nil && k.failure == nil && k.ctx.Err() == nil {
		k.failure = fmt.Errorf("simulated kubelet: %w", err)
	}
}

func (k *kubelet) machine(name string) *Machine {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.machines[name]
}

func (k *kubelet) podsOn(node string) []*corev1.Pod {
	objects, err := k.pods.ByIndex(byNode, node)
	k.fail(err)
	pods := make([]*corev1.Pod, 0, len(objects))
	for _, object := range objects {
		if pod, ok := object.(*corev1.Pod); ok {
			pods = append(pods, pod)
		}
	}
	return pods
}

// refresh has a node and its pods looked at again.
func (k *kubelet) refresh(node string) {
	k.nodeQueue.Add(cache.ObjectName{Name: node})
	for _, pod := range k.podsOn(node) {
		k.podQueue.Add(cache.MetaObjectToName(pod))
	}
}

// Close stops the simulation.
func (k *kubelet) Close() error {
	k.cancel()
	k.tasks.Wait()
	k.factory.Shutdown()
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.failure
}
