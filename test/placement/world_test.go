package placement

import (
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	gpu corev1.ResourceName = "refit.test/gpu"
	// open is a resource of the nodes that are not drained. It keeps successors
	// that tolerate a cordon off the others, which the model never offers them.
	open corev1.ResourceName = "refit.test/open"

	dedicated = "refit.test/dedicated"
	// leaving labels the terminating pods. No pod affinity selects them, because
	// there the model is deliberately more careful than the scheduler.
	leaving = "leaving"
)

var (
	zones      = []string{"a", "b", "c"}
	apps       = []string{"web", "db", "cache", "queue"}
	namespaces = []string{"red", "green", "blue"}
	// teams gives each namespace's label "team".
	teams = map[string]string{"red": "warm", "green": "cold", "blue": "cold"}
)

// pin is a resource that only this node has. Requesting it forces a pod onto the
// node and, unlike node affinity, leaves the domains of its spread as they are.
func pin(node string) corev1.ResourceName { return corev1.ResourceName("refit.test/" + node) }

// world is one seed's cluster.
type world struct {
	dice
	seed uint64
	// roomy worlds have no requests or ports, which would hide the later filters, and more rules between pods.
	roomy bool
	nodes []*corev1.Node
	// victims are drained in this order. All are cordoned from the start.
	victims []string
	volumes []*corev1.PersistentVolume
	claims  []*corev1.PersistentVolumeClaim
	// pods are bound at random, whatever their rules say, so that many could not be scheduled again.
	pods []*corev1.Pod
}

func newWorld(seed uint64) *world {
	w := &world{dice: newDice(seed), seed: seed, roomy: seed%2 == 0}
	victims := 1 + w.IntN(2)
	for i := range victims + 2 + w.IntN(4) {
		w.addNode(fmt.Sprintf("s%d-n%d", seed, i), i < victims)
	}
	for range 7 + w.IntN(4) {
		w.addWorkload()
	}
	return w
}

func (w *world) addNode(name string, victim bool) {
	n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: w.nodeLabels(name)}}
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	n.Status.Allocatable = corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse(pick(w.dice, "2", "4", "8")),
		corev1.ResourceMemory:           resource.MustParse(pick(w.dice, "4Gi", "8Gi", "16Gi")),
		corev1.ResourceEphemeralStorage: resource.MustParse(pick(w.dice, "1Gi", "10Gi")),
		corev1.ResourcePods:             resource.MustParse(pick(w.dice, "4", "6", "110", "110", "110")),
		gpu:                             resource.MustParse(pick(w.dice, "0", "1", "4")),
	}
	if w.roomy {
		n.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("110")
	}
	taint := func(key, value string, effect corev1.TaintEffect) {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Value: value, Effect: effect})
	}
	if victim {
		w.victims = append(w.victims, name)
	} else {
		n.Status.Allocatable[open], n.Status.Allocatable[pin(name)] = resource.MustParse("1k"), resource.MustParse("1k")
	}
	if n.Spec.Unschedulable = victim || w.chance(10); n.Spec.Unschedulable {
		// In a whole cluster, the node lifecycle controller adds this.
		taint(corev1.TaintNodeUnschedulable, "", corev1.TaintEffectNoSchedule)
	}
	if w.chance(25) {
		taint(dedicated, pick(w.dice, "x", "y"), pick(w.dice, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute, corev1.TaintEffectPreferNoSchedule))
	}
	if w.chance(5) {
		taint(corev1.TaintNodeDiskPressure, "", corev1.TaintEffectNoSchedule)
	}
	n.Status.Capacity = n.Status.Allocatable
	w.nodes = append(w.nodes, n)
}

func (w *world) nodeLabels(name string) map[string]string {
	labels := map[string]string{corev1.LabelHostname: name, "generation": strconv.Itoa(w.IntN(4))}
	if w.chance(70) {
		labels["disk"] = pick(w.dice, "ssd", "hdd")
	}
	if w.chance(90) {
		labels[corev1.LabelTopologyZone], labels[corev1.LabelTopologyRegion] = pick(w.dice, zones...), pick(w.dice, "north", "south")
	}
	if w.chance(20) {
		labels[corev1.LabelFailureDomainBetaZone] = pick(w.dice, zones...)
	}
	return labels
}

func (w *world) anyNode() string { return pick(w.dice, w.nodes...).Name }

// addWorkload adds pods of one template, the first of them on a victim.
func (w *world) addWorkload() {
	namespace, app, stateful := pick(w.dice, "red", "red", "red", "green", "blue"), pick(w.dice, apps...), w.chance(25)
	spec := w.podSpec(app)
	for i := range 1 + w.IntN(4) {
		p := &corev1.Pod{Spec: *spec.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace,
			Name:      fmt.Sprintf("s%d-%s-%d", w.seed, app, len(w.pods)),
			Labels:    map[string]string{"app": app, "hash": pick(w.dice, "old", "new")},
		}}
		p.Spec.NodeName = w.anyNode()
		switch roll := w.IntN(100); {
		case i == 0:
			p.Spec.NodeName = pick(w.dice, w.victims...)
		case roll < 10:
			p.Labels[leaving] = "true"
		case roll < 20:
			p.Status.Phase = pick(w.dice, corev1.PodSucceeded, corev1.PodFailed)
		}
		if stateful {
			w.addVolume(p)
		}
		w.pods = append(w.pods, p)
	}
}

func (w *world) addVolume(p *corev1.Pod) {
	pv, pvc := boundVolume(p.Namespace, p.Name)
	require := func(term corev1.NodeSelectorTerm) {
		pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}}
	}
	switch w.IntN(6) {
	case 0:
		require(labelTerm(corev1.LabelHostname, corev1.NodeSelectorOpIn, p.Spec.NodeName))
	case 1:
		require(w.nodeTerm())
	case 2:
		pv.Labels = map[string]string{pick(w.dice, corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion): pick(w.dice, "north", "south")}
	default:
		pv.Labels = map[string]string{pick(w.dice, corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone): strings.Join(some(w.dice, 2, zones...), "__")}
	}
	mount(p, pvc.Name)
	w.volumes, w.claims = append(w.volumes, pv), append(w.claims, pvc)
}

// boundVolume returns a volume and its claim as the volume controller leaves them.
func boundVolume(namespace, name string) (*corev1.PersistentVolume, *corev1.PersistentVolumeClaim) {
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
		Capacity:               size,
		AccessModes:            modes,
		ClaimRef:               &corev1.ObjectReference{Namespace: namespace, Name: name},
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "refit.test", VolumeHandle: name}},
	}}
	pvc := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"}},
		Spec:       corev1.PersistentVolumeClaimSpec{AccessModes: modes, VolumeName: name, Resources: corev1.VolumeResourceRequirements{Requests: size}},
	}
	return pv, pvc
}

func mount(p *corev1.Pod, claim string) {
	source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}
	p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: "data", VolumeSource: source})
}
