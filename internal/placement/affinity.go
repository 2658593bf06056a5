package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"refit.dev/refit/internal/fleet"
)

// attraction is where a pod's required pod affinity lets it go.
type attraction struct {
	// areas holds, for each term, the domains of the pods that meet all the terms.
	areas []area
	// first means that the pod starts a series: no pod meets its terms but itself.
	first bool
}

func affinityOf(p *fleet.Pod) []corev1.PodAffinityTerm {
	if a := p.Needs.Affinity; a != nil && a.PodAffinity != nil {
		return a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

// attractionOf leaves terminating pods out, although the scheduler counts
// them: they may be gone by the time that the successor is created.
func (s *search) attractionOf() attraction {
	terms := affinityOf(s.pod)
	if len(terms) == 0 {
		return attraction{}
	}
	meetsAll := func(other *fleet.Pod) bool {
		return !slices.ContainsFunc(terms, func(t corev1.PodAffinityTerm) bool { return !s.model.targets(s.pod, &t, other) })
	}
	a := attraction{first: meetsAll(s.pod)}
	for _, t := range terms {
		a.areas = append(a.areas, s.model.topologyOf(t.TopologyKey).newArea())
	}
	for other, at := range s.model.selected(s.pod.ScopeOf(&terms[0]), terms[0].LabelSelector) {
		if !s.sees(at) || at.presence == leaving || !meetsAll(other) {
			continue
		}
		for _, near := range a.areas {
			if near.add(at.node) {
				a.first = false
			}
		}
	}
	return a
}

func (a attraction) admits(n *node) bool {
	for _, near := range a.areas {
		if !near.covers(n) || (!a.first && !near.contains(n)) {
			return false
		}
	}
	return true
}
