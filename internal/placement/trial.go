package placement

import (
	"slices"

	"refit.dev/refit/internal/fleet"
)

// Trial is the outcome of one drain. Unless it is undone, its pods stay charged
// and its node stays closed.
type Trial struct {
	// Results are in the order of the pods.
	Results []Result
	// Order lists the indexes of the Results that fit, in the order in which they were placed.
	Order []int
	// Stranded holds pods of earlier drains, and terminating ones, whose
	// successors had been given this node and fit on no other. Their verdict is NoRoom.
	Stranded []Result

	// model is nil once the trial is undone.
	model *Model
	mark  int
}

// Drain treats a node as cordoned, and places the successors of these of its
// pods one by one on other nodes, against all that was kept so far. Successors
// that had been given this node are placed again first.
func (m *Model) Drain(node *fleet.Node, pods []*fleet.Pod) *Trial { return m.drain(node, pods, false) }

// Retire is Drain for a node that is deleted afterwards.
func (m *Model) Retire(node *fleet.Node, pods []*fleet.Pod) *Trial { return m.drain(node, pods, true) }

// Doom closes a node whose drain for good has begun, so that the pods which wait for its deletion keep their room.
// It must come before any placing.
func (m *Model) Doom(node *fleet.Node) {
	n := m.byName[node.Name]
	n.closed, n.doomed = true, true
}

func (m *Model) drain(node *fleet.Node, pods []*fleet.Pod, forGood bool) *Trial {
	t := &Trial{Results: make([]Result, len(pods)), model: m, mark: len(m.journal)}
	m.journal = append(m.journal, change{undo: func() { t.model = nil }})
	demands := m.lift(pods)
	drained := m.byName[node.Name]
	if drained != nil {
		t.Stranded = m.close(drained, forGood)
	}
	placed, left := m.placeAll(demands)
	for _, d := range placed {
		t.Results[d.position] = m.judgePlaced(d)
		if t.Results[d.position].Verdict == Fits {
			t.Order = append(t.Order, d.position)
		}
	}
	m.judgeLeft(left, drained, t.Results)
	for i, p := range pods {
		t.Results[i].Pod = p
	}
	return t
}

// Undo takes the trial back, and with it whatever was done to the model since.
// A second call does nothing.
func (t *Trial) Undo() {
	m := t.model
	if m == nil {
		return
	}
	for _, c := range slices.Backward(m.journal[t.mark:]) {
		m.revert(c)
	}
	m.journal = m.journal[:t.mark]
}

// close shuts a node, sends its guests elsewhere, and returns the stranded ones.
func (m *Model) close(n *node, forGood bool) []Result {
	closed, doomed := n.closed, n.doomed
	n.closed, n.doomed = true, forGood
	m.journal = append(m.journal, change{undo: func() { n.closed, n.doomed, m.releases = closed, doomed, m.releases+1 }})

	var stranded []Result
	_, left := m.placeAll(m.lift(slices.Clone(n.guests)))
	for _, d := range left {
		// An unscheduled pod was promised nothing. It may even be pending for a
		// cause that the model does not see, and would hold this node up for good.
		if own := m.byName[d.pod.Node]; own != nil && own != n && d.doubt == "" {
			detail := m.explain(own, m.newSearch(d, now, nil).check)
			stranded = append(stranded, Result{Pod: d.pod, Verdict: NoRoom, Detail: detail})
		}
		m.awaitNode(d)
	}
	return stranded
}
