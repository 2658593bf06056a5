package placement

import (
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"refit.dev/refit/internal/fleet"
)

// appetite is the part of a demand that follows from a pod's requests, node selector, node affinity and tolerations.
type appetite struct {
	// sample is one such pod. While it is kept, nothing else can get the addresses in its taste.
	sample   *fleet.Pod
	requests []request
	size
	// extras are the requests that size leaves out, and devices means that few nodes tend to have one of them.
	extras  []request
	devices bool

	selector        *nodeTest
	tolerances      []tolerance
	toleratesCordon bool
	// mostDislikes is the most that a set of taints has.
	mostDislikes int
	unmodelled   corev1.TolerationOperator

	// shortlists are those of its pods with no ties and no spread, by dislikes. They are filled on demand.
	shortlists []*shortlist
}

// taste holds the addresses of all that an appetite is made from. Pods are never changed, and mostly share those parts.
type taste struct {
	requests, selector uintptr
	affinity           *corev1.NodeAffinity
	tolerations        *corev1.Toleration
	count              int
}

func tasteOf(p *fleet.Pod) taste {
	needs := &p.Needs
	t := taste{requests: reflect.ValueOf(needs.Requests).Pointer(), selector: reflect.ValueOf(needs.NodeSelector).Pointer(), count: len(needs.Tolerations)}
	if needs.Affinity != nil {
		t.affinity = needs.Affinity.NodeAffinity
	}
	if t.count > 0 {
		t.tolerations = &needs.Tolerations[0]
	}
	return t
}

func (m *Model) appetiteOf(p *fleet.Pod) *appetite {
	key := tasteOf(p)
	if a := m.appetites[key]; a != nil {
		return a
	}
	a := &appetite{
		sample: p, requests: m.requestsOf(p), selector: m.selectorOf(p),
		tolerances: m.tolerancesOf(p), toleratesCordon: p.ToleratesCordon(), unmodelled: unmodelledOperator(p),
	}
	for _, r := range a.requests {
		switch r.resource {
		case cpu:
			a.cpu = r.amount
		case memory:
			a.memory = r.amount
		default:
			a.extras, a.devices = append(a.extras, r), a.devices || strings.Contains(string(m.resources[r.resource]), "/")
		}
	}
	for _, t := range a.tolerances {
		a.mostDislikes = max(a.mostDislikes, t.dislikes)
	}
	a.shortlists, m.appetites[key] = make([]*shortlist, a.mostDislikes+1), a
	return a
}
