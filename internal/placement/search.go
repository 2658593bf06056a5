package placement

// horizon is the state of the cluster that a search assumes.
type horizon uint8

const (
	// now is the cluster as the scheduler will find it.
	now horizon = iota
	// eventually, every node but the drained one is in service and has endless
	// resources, terminating pods are gone, and waiting pods are on their nodes.
	eventually
	// afterwards is like now, but the drained node has been deleted.
	afterwards
)

// enoughChoice is how many equally welcome nodes are compared for one pod. The
// scheduler also stops early in a large cluster, and never before this many.
const enoughChoice = 100

// search judges nodes for one pod. It is good until the next pod is moved.
type search struct {
	*demand
	model   *Model
	horizon horizon
	// drained is the node that the pod must leave, or nil.
	drained *node

	attraction attraction
	repulsion  repulsion
	spreads    []spread
}

func (m *Model) newSearch(d *demand, h horizon, drained *node) *search {
	s := &search{demand: d, model: m, horizon: h, drained: drained}
	s.attraction, s.repulsion = s.attractionOf(), s.repulsionOf()
	for i := range d.spreadRules {
		s.spreads = append(s.spreads, s.spreadOf(&d.spreadRules[i]))
	}
	return s
}

// sees reports whether a pod on this spot is there at the search's horizon.
func (s *search) sees(at spot) bool {
	if s.horizon == eventually {
		return at.node != nil && at.presence != leaving
	}
	return at.node != nil && at.presence != waiting && !s.deleted(at.node)
}

func (s *search) deleted(n *node) bool {
	return s.horizon == afterwards && n == s.drained
}

// check returns the first thing that keeps the pod off a node. Lasting causes
// come first, so that a node is said to lack room only if room would help.
func (s *search) check(n *node) obstacle {
	if o := s.unsuited(n); o.blocks() {
		return o
	}
	if s.horizon == eventually {
		return s.conflict(n)
	}
	if o := s.outOfService(n); o.blocks() {
		return o
	}
	if o := s.conflict(n); o.blocks() {
		return o
	}
	if r := s.model.lacking(n.index, s.requests); r >= 0 {
		return obstacle{byResource, string(s.model.resources[r])}
	}
	return obstacle{}
}

// conflict says how other pods' places keep the pod off a node that suits it.
func (s *search) conflict(n *node) obstacle {
	switch {
	case !s.attraction.admits(n):
		return obstacle{cause: byAffinity}
	case s.repulsion.forbids(n):
		return obstacle{cause: byAntiAffinity}
	case len(s.pod.Needs.HostPorts) > 0 && s.portTaken(n):
		return obstacle{cause: byPort}
	}
	for i := range s.spreads {
		if !s.spreads[i].admits(n) {
			return obstacle{bySpread, s.spreads[i].key}
		}
	}
	return obstacle{}
}

// best returns the node that the scheduler would roughly choose, or nil: the
// least allocated of those with the fewest untolerated PreferNoSchedule taints.
func (s *search) best() *node {
	for dislikes := range s.mostDislikes + 1 {
		if n := s.bestOf(s.model.shortlistFor(s.demand, dislikes)); n != nil {
			return n
		}
	}
	return nil
}

// bestOf makes those of check's tests that a shortlist has not, the cheapest first.
func (s *search) bestOf(list *shortlist) (best *node) {
	m, want, extras := s.model, s.size, s.extras
	cpus, memories, rivals, mostSpare := m.stock[cpu], m.stock[memory], 0, int64(-1)
	alone := len(s.attraction.areas)+len(s.repulsion)+len(s.pod.Needs.HostPorts)+len(s.spreads) == 0
	for i := list.firstWithRoom(want); rivals < enoughChoice && (i < len(list.nodes) || list.grow()); i++ {
		index := int(list.nodes[i])
		if !cpus[index].meets(want.cpu) || !memories[index].meets(want.memory) || m.lacking(index, extras) >= 0 {
			continue
		}
		n := &m.nodes[index]
		if n.closed || (!alone && s.conflict(n).blocks()) {
			continue
		}
		if spare := cpus[index].shareLeft(want.cpu) + memories[index].shareLeft(want.memory); spare > mostSpare {
			best, mostSpare = n, spare
		}
		rivals++
	}
	return best
}
