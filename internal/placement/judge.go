package placement

import "slices"

// judgePlaced gives the verdict on a pod that has found a node.
func (m *Model) judgePlaced(d *demand) Result {
	if d.doubt != "" {
		return Result{Verdict: Unknown, Detail: d.doubt}
	}
	return Result{Verdict: Fits, Node: d.at.node.Name}
}

// judgeLeft writes the verdicts on the pods that found no node, and lets them wait.
func (m *Model) judgeLeft(left []*demand, drained *node, results []Result) {
	// A pod is bound if it must be near one that is, so each find may lead to more.
	for found := drained != nil; found; {
		found = false
		left = slices.DeleteFunc(left, func(d *demand) bool {
			if m.outlast(d, drained) {
				results[d.position] = Result{Verdict: Bound, Outlasts: true, Detail: "the emptied node counts for its topology spread"}
				found = true
				return true
			}
			check, bound := m.bound(d, drained)
			if bound {
				results[d.position] = Result{Verdict: Bound, Detail: m.explain(drained, check)}
				m.move(d, spot{drained, waiting})
				found = true
			}
			return bound
		})
	}
	for _, d := range left {
		results[d.position] = m.judgeHomeless(d, drained)
	}
	for _, d := range left {
		m.awaitNode(d)
	}
}

// bound reports whether the drained node, and no other, could ever take the
// pod. It also returns the check that says so.
func (m *Model) bound(d *demand, drained *node) (func(*node) obstacle, bool) {
	check := d.outOfReach
	if d.doubt == "" {
		check = m.newSearch(d, eventually, drained).check
	}
	for i := range m.nodes {
		if n := &m.nodes[i]; n != drained && !check(n).blocks() {
			return check, false
		}
	}
	// A pod whose data goes with the node has nothing to come back to.
	return check, (drained.doomed && m.fleet.HasLocalVolume(d.pod)) || !m.comeback(d, drained).blocks()
}

// comeback says why the pod's own node would not take it again. Rules are
// checked only when a pod is scheduled, so it may be running where it could not return.
func (m *Model) comeback(d *demand, own *node) obstacle {
	if d.doubt != "" {
		return d.outOfReach(own)
	}
	// By then no node is drained: this one is in service, with the pods that wait for it.
	return m.newSearch(d, eventually, nil).check(own)
}

// judgeHomeless gives the verdict on a pod that neither fits nor is bound.
func (m *Model) judgeHomeless(d *demand, drained *node) Result {
	if d.doubt != "" {
		return Result{Verdict: Unknown, Detail: d.doubt}
	}
	detail := m.explain(drained, m.newSearch(d, now, nil).check)
	if drained != nil {
		if o := m.comeback(d, drained); o.blocks() {
			detail += "; its own node " + o.phrase(1)
		}
	}
	return Result{Verdict: NoRoom, Detail: detail}
}
