package placement

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"refit.dev/refit/internal/fleet"
)

// The resources that scoring needs come first in Model.resources.
const (
	cpu = iota
	memory
)

// stock is a node's amount of one resource. An overcommitted node has less than none free.
type stock struct {
	free int64
	// perMille is the thousandths of the total that one unit is, as a fixed-point number. It spares each search hundreds of divisions.
	perMille int64
}

// fraction is the number of perMille's binary places.
const fraction = 52

// request is a positive amount of the resource with this index.
type request struct {
	resource int
	amount   int64
}

// requestsOf lists a pod's requests by name. As in the scheduler, a request of
// zero is met even by an overcommitted node.
func (m *Model) requestsOf(p *fleet.Pod) []request {
	requests := make([]request, 0, len(p.Needs.Requests))
	for name, amount := range p.Needs.Requests {
		if amount <= 0 {
			continue
		}
		if !slices.Contains(m.resources, name) {
			m.takeStock(name)
		}
		requests = append(requests, request{slices.Index(m.resources, name), amount})
	}
	slices.SortFunc(requests, func(a, b request) int { return cmp.Compare(m.resources[a.resource], m.resources[b.resource]) })
	return requests
}

// takeStock adds resources to those that the model counts. No successor that has a place asks for them.
func (m *Model) takeStock(names ...corev1.ResourceName) {
	first := len(m.resources)
	for _, name := range names {
		m.resources, m.stock = append(m.resources, name), append(m.stock, make([]stock, len(m.nodes)))
	}
	for i := range m.nodes {
		n := &m.nodes[i]
		taken := m.fleet.LoadOf(n.Name).Requests
		for r, name := range names {
			total := n.Allocatable[name]
			m.stock[first+r][i] = stock{total - taken[name], (1000<<fraction-1)/max(total, 1) + 1}
		}
	}
}

func (m *Model) charge(n *node, d *demand, times int64) {
	if times < 0 && !n.closed {
		m.releases++
	}
	for _, r := range d.requests {
		m.stock[r.resource][n.index].free -= times * r.amount
	}
}

// lacking returns the first requested resource of which the node with an index has too little, or -1.
func (m *Model) lacking(node int, requests []request) int {
	for _, r := range requests {
		if r.amount > m.stock[r.resource][node].free {
			return r.resource
		}
	}
	return -1
}

// holds reports whether the node with an index is open, and has the CPU and memory for a pod.
func (m *Model) holds(node int, s size) bool {
	return m.stock[cpu][node].meets(s.cpu) && m.stock[memory][node].meets(s.memory) && !m.nodes[node].closed
}

func (s stock) meets(request int64) bool { return request <= max(s.free, 0) }

// largeEnough reports whether the node would hold the pod if it were empty.
func (m *Model) largeEnough(n *node, d *demand) bool {
	return !slices.ContainsFunc(d.requests, func(r request) bool { return r.amount > n.Allocatable[m.resources[r.resource]] })
}

// shareLeft is the scheduler's "least allocated" score for one resource, in thousandths. Integers keep it the same on every architecture.
func (s stock) shareLeft(request int64) int64 {
	return max(s.free-request, 0) * s.perMille >> fraction
}
