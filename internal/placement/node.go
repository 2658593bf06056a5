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
	if d := m.demands[p]; d != nil && d.moved {
		return d.at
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

// change is an entry of the journal: the move of a successor, or else the inverse of something rarer.
type change struct {
	successor *demand
	from      spot
	moved     bool
	undo      func()
}

// move puts a pod's successor on a spot. The pod itself keeps its resources and
// ports until it is really gone, but no longer counts for affinity or spread.
func (m *Model) move(d *demand, to spot) {
	m.journal = append(m.journal, change{successor: d, from: d.at, moved: d.moved})
	m.put(d, to, true)
}

func (m *Model) revert(c change) {
	if c.undo != nil {
		c.undo()
	} else {
		m.put(c.successor, c.from, c.moved)
	}
}

func (m *Model) put(d *demand, to spot, moved bool) {
	same := func(other *fleet.Pod) bool { return other == d.pod }
	switch n := d.at.node; {
	case n == nil:
	case d.at.presence == waiting:
		n.waiters = slices.DeleteFunc(n.waiters, same)
	default:
		n.guests = slices.DeleteFunc(n.guests, same)
		m.charge(n, d, -1)
	}
	d.at, d.moved = to, moved
	switch n := to.node; {
	case n == nil:
	case to.presence == waiting:
		n.waiters = append(n.waiters, d.pod)
	default:
		n.guests = append(n.guests, d.pod)
		m.charge(n, d, 1)
	}
}
