// Package placement answers whether a node's pods would fit elsewhere. It models
// the filters of the default scheduler and places successors one by one. It is pure.
//
// A successor is the pod that a controller creates for an evicted one. It is
// represented by the pod that it replaces, so each pod is in at most one place.
package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"refit.dev/refit/internal/fleet"
)

// Model is the room in a fleet during one planning pass. It never changes the
// fleet, and is of no use once the fleet has changed.
type Model struct {
	fleet  *fleet.Fleet
	nodes  []node
	byName map[string]*node
	// taintSets holds each distinct list of taints once.
	taintSets [][]corev1.Taint

	// demands holds those of the pods that have been lifted, and so says where successors are.
	demands map[*fleet.Pod]*demand
	// strangers are pods that the caller brought and the fleet does not hold.
	strangers []*fleet.Pod
	journal   []change
	// releases counts the times that a node has opened again, or an open one has got room back.
	releases int

	// The rest is filled on demand.
	resources  []corev1.ResourceName
	appetites  map[taste]*appetite
	nodeTests  map[string]*nodeTest
	topologies map[string]*topology
	selections map[selection][]neighbour
	shortlists map[string]*shortlist
	// stock is indexed like resources, and then like nodes.
	stock [][]stock
}

// New returns a model of the fleet. The function closed names the nodes that
// take no new pod for now, besides what the Node itself says. It may be nil.
// The spare nodes are empty ones that the fleet does not have.
func New(f *fleet.Fleet, closed func(*fleet.Node) bool, spare ...*fleet.Node) *Model {
	nodes := append(slices.Clip(f.Nodes()), spare...)
	m := &Model{
		fleet:      f,
		nodes:      make([]node, len(nodes)),
		byName:     make(map[string]*node, len(nodes)),
		demands:    map[*fleet.Pod]*demand{},
		appetites:  map[taste]*appetite{},
		nodeTests:  map[string]*nodeTest{},
		topologies: map[string]*topology{},
		selections: map[selection][]neighbour{},
		shortlists: map[string]*shortlist{},
	}
	for i, n := range nodes {
		m.nodes[i] = node{Node: n, index: i, cordoned: n.Unschedulable, down: !n.Ready || n.Deleting, closed: closed != nil && closed(n)}
		m.byName[n.Name] = &m.nodes[i]
	}
	m.groupTaints()
	m.takeStock(corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods)
	return m
}

// Furnish gives a spare node the DaemonSet pods of a real one, as far as their node selectors and tolerations let
// them run there. They count for affinity, spread and ports, and take no resources. It must come before any placing.
func (m *Model) Furnish(spare, like *fleet.Node) {
	n := m.byName[spare.Name]
	n.portsRead = true
	for _, p := range m.fleet.PodsOn(like.Name) {
		if !p.Daemon() || p.Terminating() || p.Finished() {
			continue
		}
		twin := *p
		twin.Node = n.Name
		if a := p.Needs.Affinity; a != nil {
			// The controller has replaced the template's node affinity with the name of the pod's node.
			twin.Needs.Affinity = &corev1.Affinity{PodAffinity: a.PodAffinity, PodAntiAffinity: a.PodAntiAffinity}
		}
		if !m.demandOf(&twin).unsuited(n).blocks() {
			m.strangers, n.listeners = append(m.strangers, &twin), append(n.listeners, &twin)
		}
	}
}

// Expect charges pods that will compete for room anyway: unscheduled pods, and
// terminating pods in place of their successors. A pod that fits nowhere takes
// no room, but keeps its claim on a node that would take it once back in service.
// Gated pods are ignored.
func (m *Model) Expect(pods []*fleet.Pod) {
	pods = slices.DeleteFunc(slices.Clone(pods), func(p *fleet.Pod) bool { return p.Needs.Gated })
	_, left := m.placeAll(m.lift(pods))
	for _, d := range left {
		m.awaitNode(d)
	}
}

// lift takes pods from wherever they are, and returns what their successors ask for.
func (m *Model) lift(pods []*fleet.Pod) []*demand {
	demands := make([]*demand, len(pods))
	for i, p := range pods {
		p = m.adopt(p)
		if own := m.byName[p.Node]; own != nil {
			own.left = true
		}
		d := m.demandOf(p)
		m.move(d, spot{})
		d.position, demands[i] = i, d
	}
	return demands
}

// adopt returns the one pointer by which the model knows a pod.
func (m *Model) adopt(p *fleet.Pod) *fleet.Pod {
	// Its node's pods have just been read, which the index of all pods has not.
	if p.Node != "" && slices.Contains(m.fleet.PodsOn(p.Node), p) {
		return p
	}
	if known := m.fleet.Pod(p.NamespacedName); known != nil && known.UID == p.UID {
		return known
	}
	if !slices.Contains(m.strangers, p) {
		m.strangers = append(m.strangers, p)
		m.journal = append(m.journal, change{undo: func() { m.strangers = m.strangers[:len(m.strangers)-1] }})
	}
	return p
}
