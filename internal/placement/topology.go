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
	// marked has a bit for each domain. With host names those are as many as the nodes, and each search makes its own.
	marked []uint64
}

func (t *topology) newArea() area { return area{t, make([]uint64, (t.size+63)/64)} }

// add marks the node's domain, and reports whether it has one.
func (a area) add(n *node) bool {
	if !a.covers(n) {
		return false
	}
	d := a.domain[n.index]
	a.marked[d/64] |= 1 << (d % 64)
	return true
}

func (a area) contains(n *node) bool {
	d := a.domain[n.index]
	return d != noDomain && a.marked[d/64]&(1<<(d%64)) != 0
}
