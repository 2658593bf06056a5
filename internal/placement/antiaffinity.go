package placement

import "slices"

// repulsion is where required anti-affinity forbids a pod, with one area for each topology.
type repulsion []area

// repulsionOf applies the pod's terms to other pods, and theirs to it.
func (s *search) repulsionOf() repulsion {
	var r repulsion
	avoid := func(at spot, key string) {
		if s.sees(at) {
			r = r.with(s.model.topologyOf(key), at.node)
		}
	}
	terms := s.pod.AntiAffinity()
	for i := range terms {
		for other, at := range s.model.selected(s.pod.ScopeOf(&terms[i]), terms[i].LabelSelector) {
			if s.model.targets(s.pod, &terms[i], other) {
				avoid(at, terms[i].TopologyKey)
			}
		}
	}
	for _, other := range append(s.model.fleet.Repellers(s.pod), s.model.strangers...) {
		terms := other.AntiAffinity()
		for i := range terms {
			if s.model.targets(other, &terms[i], s.pod) {
				avoid(s.model.spotOf(other), terms[i].TopologyKey)
			}
		}
	}
	return r
}

func (r repulsion) with(t *topology, n *node) repulsion {
	i := slices.IndexFunc(r, func(a area) bool { return a.topology == t })
	if i < 0 {
		i, r = len(r), append(r, t.newArea())
	}
	r[i].add(n)
	return r
}

func (r repulsion) forbids(n *node) bool {
	for _, a := range r {
		if a.contains(n) {
			return true
		}
	}
	return false
}
