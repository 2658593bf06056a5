package main

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

const (
	podsPerNode, daemonSets, zones = 30, 3, 3
	largeNamespaces                = 4
	oldKubelet, newKubelet         = "v1.33.4", "v1.34.3"
	driver                         = "disk.csi.example.com"
)

// epoch is the present of every model cluster.
var epoch = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// cluster makes the objects of a model cluster: for each node 30 pods and one budget.
type cluster struct {
	nodes  int
	random *rand.Rand
	emit   func(runtime.Object)
	// decks hold the nodes that have yet to get a pod in this round, by zone.
	decks [zones][]int
}

// objects yields the same cluster for the same size and seed.
func objects(nodes int, seed uint64) iter.Seq[runtime.Object] {
	return func(yield func(runtime.Object) bool) {
		more := true
		c := &cluster{nodes: nodes, random: rand.New(rand.NewPCG(seed, 0)), emit: func(o runtime.Object) { more = more && yield(o) }}
		c.machines()
		c.workloads()
	}
}

func nodeName(i int) string  { return fmt.Sprintf("worker-%05d.eu-1.compute.internal", i) }
func zoneOf(node int) string { return fmt.Sprintf("eu-1%c", 'a'+node%zones) }

func (c *cluster) uid() types.UID {
	a, b := c.random.Uint64(), c.random.Uint64()
	return types.UID(fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", a>>32, a>>16&0xffff, a&0xffff, b>>48, b&(1<<48-1)))
}

func (c *cluster) meta(namespace, name string, labels map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: namespace, Name: name, UID: c.uid(), Labels: labels, Generation: 1,
		ResourceVersion: fmt.Sprint(c.random.Int32()), CreationTimestamp: metav1.NewTime(epoch.Add(-48 * time.Hour)),
	}
}

func (c *cluster) between(least, most int) int { return least + c.random.IntN(most-least+1) }
func (c *cluster) chance(percent int) bool     { return c.random.IntN(100) < percent }

// deal returns a random node of a zone, and each once before any comes again.
func (c *cluster) deal(zone int) int {
	deck := c.decks[zone]
	if len(deck) == 0 {
		for i := zone; i < c.nodes; i += zones {
			deck = append(deck, i)
		}
		c.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	}
	c.decks[zone] = deck[1:]
	return deck[0]
}

func (c *cluster) machines() {
	size := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("16"), corev1.ResourceMemory: resource.MustParse("64Gi"),
		corev1.ResourcePods: resource.MustParse("110"), corev1.ResourceEphemeralStorage: resource.MustParse("200Gi"),
	}
	for i := range c.nodes {
		n := &corev1.Node{ObjectMeta: c.meta("", nodeName(i), map[string]string{
			"pool": "workers", corev1.LabelHostname: nodeName(i), corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
			corev1.LabelTopologyRegion: "eu-1", corev1.LabelTopologyZone: zoneOf(i), corev1.LabelInstanceTypeStable: "general-16",
		})}
		n.Annotations = map[string]string{"node.alpha.kubernetes.io/ttl": "0", "volumes.kubernetes.io/controller-managed-attach-detach": "true"}
		n.Spec.ProviderID = "example:///" + string(c.uid())
		n.Status = corev1.NodeStatus{
			Capacity: size, Allocatable: size,
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: fmt.Sprintf("10.0.%d.%d", i/250, i%250+1)}},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.NewTime(epoch), LastTransitionTime: n.CreationTimestamp}},
			NodeInfo: corev1.NodeSystemInfo{
				BootID: string(c.uid()), KubeletVersion: oldKubelet, OSImage: "Debian GNU/Linux 13 (trixie)", KernelVersion: "6.12.41", ContainerRuntimeVersion: "containerd://2.1.4",
			},
		}
		c.emit(n)
		c.emit(&storagev1.CSINode{ObjectMeta: c.meta("", n.Name, nil), Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: driver, NodeID: n.Name}}}})
	}
}

// volume gives a claim a disk in the zone of a node, and attaches it there.
func (c *cluster) volume(namespace, claim string, node int) {
	pv := &corev1.PersistentVolume{ObjectMeta: c.meta("", "pvc-"+string(c.uid()), nil)}
	pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: pv.Name}
	pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zoneOf(node)}}},
	}}}}
	c.emit(pv)
	c.emit(&corev1.PersistentVolumeClaim{ObjectMeta: c.meta(namespace, claim, nil), Spec: corev1.PersistentVolumeClaimSpec{VolumeName: pv.Name}})
	c.emit(&storagev1.VolumeAttachment{
		ObjectMeta: c.meta("", "csi-"+pv.Name, nil), Status: storagev1.VolumeAttachmentStatus{Attached: true},
		Spec: storagev1.VolumeAttachmentSpec{Attacher: driver, NodeName: nodeName(node), Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &pv.Name}},
	})
}
