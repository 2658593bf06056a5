//go:build providers

package clusterapi

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/providers/contract"
	"refit.dev/refit/test/sandbox"
)

const waitLimit = 2 * time.Minute

var serial atomic.Int32

// pool is a MachineDeployment, as its owner sees and changes it.
type pool struct {
	t               *testing.T
	namespace, name string
	workload        *sandbox.Cluster
	// rollout is the name that its providers act under.
	rollout string
	// also names further MachineDeployments for them.
	also []string
}

func unique(prefix string) string { return fmt.Sprint(prefix, "-", serial.Add(1)) }

// newPool starts a MachineDeployment in the namespace's own Cluster, and waits for its nodes.
func newPool(t *testing.T, namespace string, size int) pool {
	t.Helper()
	return newPoolIn(t, namespace, namespace, shared.Cluster, size)
}

func newPoolIn(t *testing.T, namespace, cluster string, workload *sandbox.Cluster, size int) pool {
	t.Helper()
	p := pool{t: t, namespace: namespace, name: unique("pool"), workload: workload, rollout: "workers"}
	t.Cleanup(func() {
		if t.Failed() {
			p.dump()
		}
	})
	p.must(shared.create(t.Context(), fmt.Sprintf(deploymentManifest, namespace, cluster, p.name, size)))
	p.settle(size)
	return p
}

func (p pool) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p pool) eventually(what string, check func(context.Context) error) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), waitLimit)
	defer cancel()
	p.must(shared.Await(ctx, what, func(context.Context) error { return check(p.t.Context()) }))
}

func (p pool) resource(resource schema.GroupVersionResource) dynamic.ResourceInterface {
	return shared.dynamic.Resource(resource).Namespace(p.namespace)
}

func (p pool) owned(ctx context.Context, resource schema.GroupVersionResource) ([]unstructured.Unstructured, error) {
	options := metav1.ListOptions{LabelSelector: labelDeployment + "=" + p.name}
	if resource == deployments {
		options = metav1.ListOptions{FieldSelector: "metadata.name=" + p.name}
	}
	list, err := p.resource(resource).List(ctx, options)
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

func (p pool) get(resource schema.GroupVersionResource, name string) *unstructured.Unstructured {
	p.t.Helper()
	object, err := p.resource(resource).Get(p.t.Context(), name, metav1.GetOptions{})
	p.must(err)
	return object
}

// patch takes a merge patch in YAML.
func (p pool) patch(resource schema.GroupVersionResource, name, patch string) {
	p.t.Helper()
	data, err := yaml.YAMLToJSON([]byte(patch))
	p.must(err)
	_, err = p.resource(resource).Patch(p.t.Context(), name, types.MergePatchType, data, metav1.PatchOptions{})
	p.must(err)
}

// annotate takes the value in YAML, so null removes the key.
func (p pool) annotate(resource schema.GroupVersionResource, name, key, value string) {
	p.t.Helper()
	p.patch(resource, name, fmt.Sprintf("metadata: {annotations: {%s: %s}}", key, value))
}

func (p pool) setImage(image string) {
	p.t.Helper()
	p.patch(deployments, p.name, "spec: {template: {spec: {infrastructureRef: {name: image-"+image+"}}}}")
}

func (p pool) scale(replicas int) {
	p.t.Helper()
	p.patch(deployments, p.name, fmt.Sprintf("spec: {replicas: %d}", replicas))
}

func (p pool) starve() (feed func()) {
	shared.cloud.starved.Store(p.name, true)
	return func() { shared.cloud.starved.Delete(p.name) }
}

// nodes returns the nodes of the Machines that are not being deleted.
func (p pool) nodes(ctx context.Context) (all []api.Machine, _ error) {
	owned, err := p.owned(ctx, machines)
	if err != nil {
		return nil, err
	}
	nodes, err := p.workload.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: "pool=" + p.name})
	if err != nil {
		return nil, err
	}
	for _, n := range nodes.Items {
		if slices.ContainsFunc(owned, func(m unstructured.Unstructured) bool {
			return m.GetDeletionTimestamp() == nil && text(m.Object, "status", "nodeRef", "name") == n.Name
		}) {
			all = append(all, api.Machine{Node: n.Name, NodeUID: n.UID, ProviderID: n.Spec.ProviderID, Zone: n.Labels[corev1.LabelTopologyZone]})
		}
	}
	return all, nil
}

func (p pool) census(ctx context.Context) (census contract.Census, _ error) {
	var names []string
	inSets := 0
	for _, resource := range []schema.GroupVersionResource{deployments, machineSets, machines} {
		objects, err := p.owned(ctx, resource)
		if err != nil {
			return census, err
		}
		for _, o := range objects {
			replicas, _, _ := unstructured.NestedInt64(o.Object, "spec", "replicas")
			switch resource {
			case deployments:
				census.Wanted = int(replicas)
			case machineSets:
				inSets += int(replicas)
			default:
				names = append(names, o.GetName())
			}
			for key, value := range o.GetAnnotations() {
				// Cluster API copies a MachineDeployment's annotations to its MachineSets, and removes the copies a moment later.
				copied := resource == machineSets && key == "refit.dev/requests"
				if !copied && strings.Contains(key+value, "refit.dev") {
					census.Marks = append(census.Marks, fmt.Sprintf("%s %s: %s=%s", o.GetKind(), o.GetName(), key, value))
				}
			}
		}
	}
	// MachineSets that want more would still make a Machine.
	census.Wanted = max(census.Wanted, inSets)
	census.Machines, census.Born = len(names), shared.cloud.count(p.name, names...)
	return census, nil
}

// settle waits until the pool has, and wants, exactly this many Machines, each with a node.
func (p pool) settle(size int) (nodes []api.Machine) {
	p.t.Helper()
	p.eventually(fmt.Sprint(size, " machines"), func(ctx context.Context) error {
		census, err := p.census(ctx)
		if err != nil {
			return err
		}
		if nodes, err = p.nodes(ctx); err == nil && (len(nodes) != size || census.Machines != size || census.Wanted != size) {
			return fmt.Errorf("the pool has %d nodes, and is %+v", len(nodes), census)
		}
		return err
	})
	return nodes
}

// wantEnd checks that the pool settles on these nodes, has ever had so many Machines, and has none of Refit's marks.
func (p pool) wantEnd(born int, want ...api.Machine) {
	p.t.Helper()
	p.wantEndOf(len(want), born, want...)
}

// wantEndOf is like wantEnd for a pool of some size, of which only some nodes are known.
func (p pool) wantEndOf(size, born int, want ...api.Machine) {
	p.t.Helper()
	nodes := p.settle(size)
	for _, w := range want {
		if !slices.ContainsFunc(nodes, func(n api.Machine) bool { return n.Node == w.Node }) {
			p.t.Errorf("%s is not among %+v", w.Node, nodes)
		}
	}
	p.eventually("the MachineSets to follow", func(ctx context.Context) error {
		sets, err := p.owned(ctx, machineSets)
		for _, s := range sets {
			if marks := fmt.Sprint(s.GetAnnotations()); strings.Contains(marks, "refit.dev") {
				return fmt.Errorf("%s has %s", s.GetName(), marks)
			}
		}
		return err
	})
	census, err := p.census(p.t.Context())
	p.must(err)
	if census.Born != born || census.Machines != size || census.Wanted != size || len(census.Marks) > 0 {
		p.t.Errorf("the pool is %+v, want %d Machines of %d ever, and no marks", census, size, born)
	}
}

func (p pool) dump() {
	for _, resource := range []schema.GroupVersionResource{deployments, machineSets, machines} {
		objects, _ := p.owned(context.Background(), resource)
		for _, o := range objects {
			replicas, _, _ := unstructured.NestedInt64(o.Object, "spec", "replicas")
			p.t.Logf("%s %s: replicas %d, phase %q, annotations %v", o.GetKind(), o.GetName(), replicas, text(o.Object, "status", "phase"), o.GetAnnotations())
		}
	}
}
