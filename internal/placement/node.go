package placement

import (
	"slices"

	"refit.dev/refit/internal/fleet"
)

// node is a fleet node and what the model has put on it. The fields that every
// search reads are copied here, so that a scan stays within one slice.
type node struct {
	*fleet.Node
	index, taintSet int
	// cordoned is the Node's own flag, which a pod may tolerate. No pod goes to
	// a node that is down, or closed by the caller or a trial.
	cordoned, down, closed bool
	// doomed means that it is closed, and will be deleted once it is empty.
	doomed bool
	// left means that some pod of its own has been lifted. The others' pods are all at home.
	left bool

	// guests are the successors placed here, and waiters those that wait for this node.
	guests, waiters []*fleet.Pod
	// listeners are the node's own pods that hold host ports, once portsRead is set.
	listeners []*fleet.Pod
	portsRead bool
}

// presence is the way in which a pod is on a node.
type presence uint8

const (
	// staying pods run there, or have been placed there.
	staying presence = iota
	// leaving pods are terminating.
	leaving
	// waiting pods fit nowhere, and will take the node when it is back in service.
	waiting
)

// spot is where a pod is. The zero value is nowhere.
type spot struct {
	node     *node
	presence presence
}

func (m *Model) spotOf(p *fleet.Pod) spot {
	if s, ok := m.moved[p]; ok {
		return s
	}
	return m.homeOf(p)
}

// homeOf is where the fleet has a pod.
func (m *Model) homeOf(p *fleet.Pod) spot {
	switch {
	case p.Finished():
		return spot{}
	case p.Terminating():
		return spot{m.byName[p.Node], leaving}
	}
	return spot{m.byName[p.Node], staying}
}

// move puts a pod's successor on a spot. The pod itself keeps its resources and
// ports until it is really gone, but no longer counts for affinity or spread.
func (m *Model) move(p *fleet.Pod, to spot) {
	from, moved := m.moved[p]
	m.leave(p, from)
	m.enter(p, to)
	m.journal = append(m.journal, func() {
		m.leave(p, to)
		if moved {
			m.enter(p, from)
		}
	})
}

func (m *Model) enter(p *fleet.Pod, s spot) {
	m.moved[p] = s
	switch {
	case s.node == nil:
	case s.presence == waiting:
		s.node.waiters = append(s.node.waiters, p)
	default:
		s.node.guests = append(s.node.guests, p)
		m.charge(s.node, p, 1)
	}
}

func (m *Model) leave(p *fleet.Pod, s spot) {
	delete(m.moved, p)
	same := func(other *fleet.Pod) bool { return other == p }
	switch {
	case s.node == nil:
	case s.presence == waiting:
		s.node.waiters = slices.DeleteFunc(s.node.waiters, same)
	default:
		s.node.guests = slices.DeleteFunc(s.node.guests, same)
		m.charge(s.node, p, -1)
	}
}
