package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"refit.dev/refit/internal/fleet"
)

// repulsion is where required anti-affinity forbids a pod, with one area for each topology.
type repulsion []area

// repeller is one required anti-affinity term of a pod.
type repeller struct {
	pod  *fleet.Pod
	term *corev1.PodAffinityTerm
}

// anchor is a label that all of a term's targets have. Terms that require no
// label are kept under an empty key.
type anchor struct {
	labelScope
	value string
}

func antiAffinityOf(p *fleet.Pod) []corev1.PodAffinityTerm {
	if a := p.Needs.Affinity; a != nil && a.PodAntiAffinity != nil {
		return a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

// repulsionOf applies the pod's terms to other pods, and theirs to it.
func (s *search) repulsionOf() repulsion {
	var r repulsion
	avoid := func(other *fleet.Pod, key string) {
		if at := s.model.spotOf(other); s.sees(at) {
			r = r.with(s.model.topologyOf(key), at.node)
		}
	}
	terms := antiAffinityOf(s.pod)
	for i := range terms {
		for _, other := range s.model.candidates(scopeOf(s.pod, &terms[i]), terms[i].LabelSelector) {
			if s.model.targets(s.pod, &terms[i], other) {
				avoid(other, terms[i].TopologyKey)
			}
		}
	}
	for _, other := range s.model.repellersOf(s.pod) {
		if s.model.targets(other.pod, other.term, s.pod) {
			avoid(other.pod, other.term.TopologyKey)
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

// repellersOf returns the terms that may target a pod, in no particular order.
func (m *Model) repellersOf(p *fleet.Pod) []repeller {
	if m.repellers == nil {
		m.indexRepellers()
	}
	var found []repeller
	for _, stranger := range m.strangers {
		terms := antiAffinityOf(stranger)
		for i := range terms {
			found = append(found, repeller{stranger, &terms[i]})
		}
	}
	if len(m.repellers) == 0 {
		return found
	}
	for _, namespace := range [...]string{p.Namespace, anyNamespace} {
		found = append(found, m.repellers[anchor{labelScope{namespace, ""}, ""}]...)
		for key, value := range p.Labels {
			found = append(found, m.repellers[anchor{labelScope{namespace, key}, value}]...)
		}
	}
	return found
}

func (m *Model) indexRepellers() {
	m.repellers = map[anchor][]repeller{}
	for p := range m.podsIn(anyNamespace) {
		terms := antiAffinityOf(p)
		for i := range terms {
			key, values := requiredLabel(terms[i].LabelSelector)
			if key == "" {
				values = []string{""}
			}
			for _, value := range values {
				a := anchor{labelScope{scopeOf(p, &terms[i]), key}, value}
				m.repellers[a] = append(m.repellers[a], repeller{p, &terms[i]})
			}
		}
	}
}
