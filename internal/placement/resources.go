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
type stock struct{ free, total int64 }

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

// takeStock adds resources to those that the model counts.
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
			free := total - taken[name]
			for _, p := range n.guests {
				free -= p.Needs.Requests[name]
			}
			m.stock[first+r][i] = stock{free, total}
		}
	}
}

func (m *Model) charge(n *node, p *fleet.Pod, times int64) {
	if times < 0 && !n.closed {
		m.releases++
	}
	for r, name := range m.resources {
		m.stock[r][n.index].free -= times * p.Needs.Requests[name]
	}
}

// lacking returns the first resource of which the node with an index has too little, or -1.
func (m *Model) lacking(node int, d *demand) int {
	for _, r := range d.requests {
		if r.amount > m.stock[r.resource][node].free {
			return r.resource
		}
	}
	return -1
}

// holds reports whether the node with an index is open, and has the CPU and memory for a pod.
func (m *Model) holds(node int, s size) bool {
	return s.cpu <= max(m.stock[cpu][node].free, 0) && s.memory <= max(m.stock[memory][node].free, 0) && !m.nodes[node].closed
}

// largeEnough reports whether the node would hold the pod if it were empty.
func (m *Model) largeEnough(n *node, d *demand) bool {
	return !slices.ContainsFunc(d.requests, func(r request) bool { return r.amount > n.Allocatable[m.resources[r.resource]] })
}

// spare is the scheduler's "least allocated" score, in thousandths for each of
// CPU and memory. Integers keep it the same on every architecture.
func (m *Model) spare(node int, d *demand) int64 {
	return m.stock[cpu][node].shareLeft(d.cpu) + m.stock[memory][node].shareLeft(d.memory)
}

func (s stock) shareLeft(request int64) int64 {
	if s.free <= request {
		return 0
	}
	return (s.free - request) * 1000 / s.total
}
