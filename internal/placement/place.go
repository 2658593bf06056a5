package placement

import "slices"

// placeAll places lifted pods, hardest first. It returns those that fit, in the
// order in which they were placed, and the rest. Like the scheduler, it tries a
// pod again when another one's place may have opened a node for it.
func (m *Model) placeAll(demands []*demand) (placed, left []*demand) {
	left = slices.SortedStableFunc(slices.Values(demands), hardestFirst)
	for again := false; ; again = true {
		before := len(placed)
		var failed []*demand
		for _, d := range left {
			if (!again || d.dependsOnOthers()) && m.place(d) {
				placed = append(placed, d)
			} else {
				failed = append(failed, d)
			}
		}
		if left = failed; len(placed) == before {
			return placed, left
		}
	}
}

func (m *Model) place(d *demand) bool {
	n := m.newSearch(d, now, nil).best()
	if n != nil {
		m.move(d, spot{n, staying})
	}
	return n != nil
}

// outlast places a pod that only the emptied domain of a doomed node keeps off the others, and reports whether it is one.
// No other doomed node is left out, so that two drains cannot wait for each other.
func (m *Model) outlast(d *demand, old *node) bool {
	if !old.doomed || len(d.spreadRules) == 0 || d.doubt != "" {
		return false
	}
	n := m.newSearch(d, afterwards, old).best()
	if n != nil {
		m.move(d, spot{n, staying})
	}
	return n != nil
}

// await lets a pod wait for a node: to come back, or to go.
func (m *Model) await(d *demand, n *node) {
	if !m.outlast(d, n) {
		m.move(d, spot{n, waiting})
	}
}

// awaitNode lets a pod that fits nowhere claim the node that it will get in the
// end: its own, or else one that is out of service. Without this, a node that is
// being upgraded would look like a spare one to the pod's siblings.
func (m *Model) awaitNode(d *demand) {
	s := m.newSearch(d, eventually, nil)
	if own := m.byName[d.pod.Node]; own != nil && !s.check(own).blocks() {
		m.await(d, own)
		return
	}
	for i := range m.nodes {
		if n := &m.nodes[i]; d.outOfService(n).blocks() && !s.check(n).blocks() && m.largeEnough(n, d) {
			m.await(d, n)
			return
		}
	}
}
