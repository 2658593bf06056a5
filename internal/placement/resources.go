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
			m.resources = append(m.resources, name)
		}
		requests = append(requests, request{slices.Index(m.resources, name), amount})
	}
	slices.SortFunc(requests, func(a, b request) int { return cmp.Compare(m.resources[a.resource], m.resources[b.resource]) })
	return requests
}

// stockOf returns the node's stock of every resource that has been asked for.
func (m *Model) stockOf(n *node) []stock {
	if len(n.stock) < len(m.resources) {
		m.takeStock(n)
	}
	return n.stock
}

func (m *Model) takeStock(n *node) {
	n.stock = make([]stock, len(m.resources))
	for i, name := range m.resources {
		total := n.Allocatable[name]
		n.stock[i] = stock{free: total, total: total}
	}
	for _, p := range m.fleet.PodsOn(n.Name) {
		if !p.Finished() {
			m.charge(n, p, 1)
		}
	}
	for _, p := range n.guests {
		m.charge(n, p, 1)
	}
}

func (m *Model) charge(n *node, p *fleet.Pod, times int64) {
	for i := range n.stock {
		n.stock[i].free -= times * p.Needs.Requests[m.resources[i]]
	}
}

// lacking names the first resource of which the node has too little, if any.
func (m *Model) lacking(n *node, d *demand) corev1.ResourceName {
	have := m.stockOf(n)
	for _, r := range d.requests {
		if r.amount > have[r.resource].free {
			return m.resources[r.resource]
		}
	}
	return ""
}

// largeEnough reports whether the node would hold the pod if it were empty.
func (m *Model) largeEnough(n *node, d *demand) bool {
	return !slices.ContainsFunc(d.requests, func(r request) bool { return r.amount > n.Allocatable[m.resources[r.resource]] })
}

// spare is the scheduler's "least allocated" score, in thousandths for each of
// CPU and memory. Integers keep it the same on every architecture.
func (m *Model) spare(n *node, d *demand) int64 {
	have := m.stockOf(n)
	return have[cpu].shareLeft(d.cpu) + have[memory].shareLeft(d.memory)
}

func (s stock) shareLeft(request int64) int64 {
	if s.free <= request {
		return 0
	}
	return (s.free - request) * 1000 / s.total
}
