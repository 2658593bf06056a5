//go:build providers

package clusterapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"refit.dev/refit/test/sandbox"
)

const (
	cloudFinalizer = "infrastructure.cluster.x-k8s.io/sandbox"
	noCapacity     = "the zone has no capacity for this size"
	cloudWorkers   = 4
)

type fields = map[string]any

// cloud is an infrastructure provider. It runs a sandbox machine for each SandboxMachine.
type cloud struct {
	client dynamic.Interface
	store  cache.Store
	queue  workqueue.TypedRateLimitingInterface[string]
	// workloads holds a *sandbox.Cluster for each Cluster's name.
	workloads sync.Map
	// starved has the names of the MachineDeployments that get no machines.
	starved sync.Map

	mu sync.Mutex
	// born has the names of all Machines there have been, by MachineDeployment.
	born map[string]map[string]bool
}

func startCloud(ctx context.Context, config *rest.Config) (*cloud, error) {
	c := &cloud{
		client: dynamic.NewForConfigOrDie(config),
		queue:  workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](10*time.Millisecond, time.Second)),
		born:   map[string]map[string]bool{},
	}
	factory := dynamicinformer.NewDynamicSharedInformerFactory(c.client, 0)
	own := factory.ForResource(sandboxMachines).Informer()
	c.store = own.GetStore()
	enqueue := func(object any) { c.queue.Add(cache.MetaObjectToName(object.(metav1.Object)).String()) }
	_, err := own.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, object any) { enqueue(object) }})
	if err != nil {
		return nil, err
	}
	_, err = factory.ForResource(machines).Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(object any) {
		machine := object.(metav1.Object)
		c.count(machine.GetLabels()[labelDeployment], machine.GetName())
	}})
	factory.Start(ctx.Done())
	context.AfterFunc(ctx, c.queue.ShutDown)
	for range cloudWorkers {
		go c.work(ctx)
	}
	return c, err
}

// count notes Machines of a MachineDeployment, and returns how many it has ever had.
func (c *cloud) count(deployment string, names ...string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.born[deployment] == nil {
		c.born[deployment] = map[string]bool{}
	}
	for _, name := range names {
		c.born[deployment][name] = true
	}
	return len(c.born[deployment])
}

func (c *cloud) work(ctx context.Context) {
	for {
		key, over := c.queue.Get()
		if over {
			return
		}
		object, exists, err := c.store.GetByKey(key)
		if exists {
			err = c.reconcile(ctx, object.(*unstructured.Unstructured))
		}
		if err != nil && !apierrors.IsNotFound(err) {
			c.queue.AddRateLimited(key)
		}
		c.queue.Done(key)
	}
}

func (c *cloud) reconcile(ctx context.Context, o *unstructured.Unstructured) error {
	found, ok := c.workloads.Load(o.GetLabels()[labelCluster])
	if !ok {
		return nil
	}
	workload := found.(*sandbox.Cluster)
	machine := workload.Machine(o.GetName())
	_, starved := c.starved.Load(o.GetLabels()[labelDeployment])
	switch {
	case o.GetDeletionTimestamp() != nil:
		if machine != nil {
			machine.Terminate()
		}
		return c.patch(ctx, o, fields{"metadata": fields{"finalizers": nil}})
	case !slices.Contains(o.GetFinalizers(), cloudFinalizer):
		return c.patch(ctx, o, fields{"metadata": fields{"finalizers": []string{cloudFinalizer}}})
	case text(o.Object, "spec", "providerID") != "":
		return nil
	case starved && machine == nil:
		return errors.Join(errors.New(noCapacity), c.patch(ctx, o, fields{"status": readiness(o, metav1.ConditionFalse, noCapacity)}))
	case machine == nil:
		if _, err := workload.AddNodes(ctx, nodeOf(o)); err != nil {
			return err
		}
	}
	return c.patch(ctx, o, fields{"spec": fields{"providerID": sandbox.ProviderIDPrefix + o.GetName()}, "status": readiness(o, metav1.ConditionTrue, "")})
}

func nodeOf(o *unstructured.Unstructured) sandbox.NodeSpec {
	spec := sandbox.NodeSpec{Name: o.GetName(), Version: text(o.Object, "spec", "image"), Zone: "a"}
	if pool := o.GetLabels()["pool"]; pool != "" {
		spec.Labels = map[string]string{"pool": pool}
	} else {
		spec.Taints = []corev1.Taint{{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule}}
	}
	return spec
}

func readiness(o *unstructured.Unstructured, ready metav1.ConditionStatus, message string) fields {
	return fields{
		"initialization": fields{"provisioned": ready == metav1.ConditionTrue},
		"conditions":     []metav1.Condition{{Type: "Ready", Status: ready, Reason: "Sandbox", Message: message, LastTransitionTime: o.GetCreationTimestamp()}},
	}
}

func (c *cloud) patch(ctx context.Context, o *unstructured.Unstructured, patch fields) error {
	data, err := json.Marshal(patch)
	if err != nil {
		return fmt.Errorf("encode a patch: %w", err)
	}
	_, err = c.client.Resource(sandboxMachines).Namespace(o.GetNamespace()).Patch(ctx, o.GetName(), types.MergePatchType, data, metav1.PatchOptions{})
	return err
}
