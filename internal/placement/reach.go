package placement

import "refit.dev/refit/internal/fleet"

// Reach is the nodes that a pod selects and whose lasting taints it tolerates. Pods with the same rules have equal ones.
type Reach struct {
	model    *Model
	selector *nodeTest
	// tolerated has a byte for each of the model's sets of taints.
	tolerated string
}

// ReachOf returns a pod's reach.
func (m *Model) ReachOf(p *fleet.Pod) Reach {
	tolerated := make([]byte, len(m.taintSets))
	for i, t := range m.tolerancesOf(p) {
		tolerated[i] = bit(t.lasting == "")
	}
	return Reach{m, m.selectorOf(p), string(tolerated)}
}

// Includes is for the model's own nodes.
func (r Reach) Includes(n *fleet.Node) bool {
	known := r.model.byName[n.Name]
	return r.tolerated[known.taintSet] != 0 && r.selector.admits(known)
}
