package placement

// noDomain is the domain of a node that lacks the label.
const noDomain = -1

// topology numbers the values of one node label.
type topology struct {
	key string
	// domain is indexed like Model.nodes.
	domain []int32
	size   int
}

func (m *Model) topologyOf(key string) *topology {
	if t := m.topologies[key]; t != nil {
		return t
	}
	t := &topology{key: key, domain: make([]int32, len(m.nodes))}
	numbers := map[string]int32{}
	for i := range m.nodes {
		value, ok := m.nodes[i].Labels[key]
		if !ok {
			t.domain[i] = noDomain
			continue
		}
		number, known := numbers[value]
		if !known {
			number = int32(len(numbers))
			numbers[value] = number
		}
		t.domain[i] = number
	}
	t.size = len(numbers)
	m.topologies[key] = t
	return t
}

// covers reports whether the node has the label.
func (t *topology) covers(n *node) bool { return t.domain[n.index] != noDomain }

// area is a set of domains of one topology.
type area struct {
	*topology
	marked []bool
}

func (t *topology) newArea() area { return area{t, make([]bool, t.size)} }

// add marks the node's domain, and reports whether it has one.
func (a area) add(n *node) bool {
	if !a.covers(n) {
		return false
	}
	a.marked[a.domain[n.index]] = true
	return true
}

func (a area) contains(n *node) bool { return a.covers(n) && a.marked[a.domain[n.index]] }
