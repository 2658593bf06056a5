package sandbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"refit.dev/refit/test/kubebin"
)

// OSImagePrefix and then the running version are a node's osImage.
const OSImagePrefix = "Sandbox OS "

// ProviderIDPrefix begins the provider ID of a node that is given none.
const ProviderIDPrefix = "sandbox://"

// NodeSpec describes a simulated node and its machine. Only Name is required.
type NodeSpec struct {
	Name        string
	Labels      map[string]string
	Annotations map[string]string
	Taints      []corev1.Taint
	// Zone becomes the label topology.kubernetes.io/zone.
	Zone string
	// ProviderID defaults to ProviderIDPrefix and the name.
	ProviderID string
	// Address defaults to a loopback address of its own.
	Address string
	// CPUs defaults to 8. Each comes with 4 GiB of memory.
	CPUs int64
	// CSIDrivers are registered in a CSINode object.
	CSIDrivers []string
	// Mutate may change the Node before it is created.
	Mutate func(*corev1.Node)

	// Version is what the machine runs at first. The default is "1".
	Version string
	// VersionIsKubelet reports the running version as kubeletVersion too.
	VersionIsKubelet bool
	// StageTime is how long the Stage step takes.
	StageTime time.Duration
	// RebootTime is how long a restart takes. The default is half a second.
	RebootTime time.Duration
	// Faults apply from the start. See Machine.SetFaults.
	Faults Faults
}

// Pool returns count copies of a spec, named after it: worker-1, worker-2 and
// so on, padded to equal width. They take turns at the zones, if any are given.
func Pool(count int, spec NodeSpec, zones ...string) []NodeSpec {
	specs := make([]NodeSpec, count)
	for i := range specs {
		specs[i] = spec
		specs[i].Name = fmt.Sprintf("%s-%0*d", spec.Name, len(strconv.Itoa(count)), i+1)
		specs[i].Labels = maps.Clone(spec.Labels)
		if len(zones) > 0 {
			specs[i].Zone = zones[i%len(zones)]
		}
	}
	return specs
}

// AddNodes starts a machine for each spec, and waits until their nodes can
// take pods. The machines are in the order of the specs.
func (c *Cluster) AddNodes(ctx context.Context, specs ...NodeSpec) ([]*Machine, error) {
	machines := make([]*Machine, len(specs))
	for i := range specs {
		m, err := c.kubelet.addMachine(specs[i])
		if err != nil {
			return nil, err
		}
		machines[i] = m
	}
	var group errgroup.Group
	group.SetLimit(nodeWorkers)
	for _, m := range machines {
		group.Go(func() error { return m.register(ctx) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return machines, c.Await(ctx, "new nodes", func(context.Context) error {
		for _, m := range machines {
			node, err := c.kubelet.nodes.Get(m.Name())
			if err != nil {
				return err
			}
			if slices.ContainsFunc(node.Spec.Taints, hasKey(corev1.TaintNodeNotReady)) {
				return fmt.Errorf("node %s is still tainted as not ready", node.Name)
			}
		}
		return nil
	})
}

// Machine returns the machine behind a node, or nil if it has none.
func (c *Cluster) Machine(node string) *Machine {
	return c.kubelet.machine(node)
}

// Machines returns all machines that have not been terminated, sorted by name.
func (c *Cluster) Machines() []*Machine {
	c.kubelet.mu.Lock()
	defer c.kubelet.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.kubelet.machines), func(a, b *Machine) int {
		return strings.Compare(a.Name(), b.Name())
	})
}

func (m *Machine) newNode() *corev1.Node {
	spec := &m.spec
	labels := map[string]string{corev1.LabelHostname: hostname(spec.Name), corev1.LabelOSStable: "linux"}
	if spec.Zone != "" {
		labels[corev1.LabelTopologyZone] = spec.Zone
	}
	maps.Copy(labels, spec.Labels)
	cpus := cmp.Or(spec.CPUs, 8)
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(cpus, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(cpus*(4<<30), resource.BinarySI),
		corev1.ResourcePods:   *resource.NewQuantity(110, resource.DecimalSI),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: spec.Name, Labels: labels, Annotations: maps.Clone(spec.Annotations)},
		Spec:       corev1.NodeSpec{ProviderID: cmp.Or(spec.ProviderID, ProviderIDPrefix+spec.Name), Taints: slices.Clone(spec.Taints)},
		Status: corev1.NodeStatus{
			Capacity:    capacity,
			Allocatable: capacity.DeepCopy(),
			Addresses:   []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: m.address}},
			NodeInfo: corev1.NodeSystemInfo{
				KubeletVersion:          "v" + kubebin.DefaultVersion,
				KernelVersion:           "6.12.0",
				ContainerRuntimeVersion: "sandbox://1.0.0",
				OperatingSystem:         "linux",
				Architecture:            "amd64",
			},
		},
	}
	m.report(node, m.snapshot())
	if spec.Mutate != nil {
		spec.Mutate(node)
	}
	return node
}

// hostname stands in for node names that are too long for a label.
func hostname(node string) string {
	if len(node) <= validation.LabelValueMaxLength {
		return node
	}
	return fmt.Sprintf("host-%.8x", sha256.Sum256([]byte(node)))
}

func hasKey(key string) func(corev1.Taint) bool {
	return func(taint corev1.Taint) bool { return taint.Key == key }
}
