package placement

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"refit.dev/refit/internal/fleet"
)

// selects evaluates a selector without parsing it: a pass meets thousands of
// selectors, and asks most of them about a few pods. Nil selects nothing.
func selects(s *metav1.LabelSelector, labels map[string]string) bool {
	if s == nil {
		return false
	}
	for key, want := range s.MatchLabels {
		if value, ok := labels[key]; !ok || value != want {
			return false
		}
	}
	return !slices.ContainsFunc(s.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool { return !meets(e, labels) })
}

func meets(e metav1.LabelSelectorRequirement, labels map[string]string) bool {
	value, ok := labels[e.Key]
	switch e.Operator {
	case metav1.LabelSelectorOpIn:
		return ok && slices.Contains(e.Values, value)
	case metav1.LabelSelectorOpNotIn:
		return !ok || !slices.Contains(e.Values, value)
	case metav1.LabelSelectorOpExists:
		return ok
	case metav1.LabelSelectorOpDoesNotExist:
		return !ok
	}
	return false
}

// targets reports whether one of the owner's affinity terms is about the other
// pod. The API server has already merged the term's matchLabelKeys into its selector.
func (m *Model) targets(owner *fleet.Pod, term *corev1.PodAffinityTerm, other *fleet.Pod) bool {
	if !selects(term.LabelSelector, other.Labels) {
		return false
	}
	if scope := owner.ScopeOf(term); scope != fleet.AnyNamespace {
		return other.Namespace == scope
	}
	return slices.Contains(term.Namespaces, other.Namespace) || selects(term.NamespaceSelector, m.fleet.Namespaces[other.Namespace].Labels)
}

// selection is a pod's selector, or one of its terms, in a namespace. Siblings mostly share theirs.
type selection struct {
	namespace string
	selector  *metav1.LabelSelector
}

// neighbour is a pod, and where it is unless the model has moved it.
type neighbour struct {
	pod  *fleet.Pod
	home spot
}

// selected yields the pods of a namespace that a selector selects, and their spots.
func (m *Model) selected(namespace string, s *metav1.LabelSelector) iter.Seq2[*fleet.Pod, spot] {
	matches := func(p *fleet.Pod) bool {
		return (namespace == fleet.AnyNamespace || p.Namespace == namespace) && selects(s, p.Labels)
	}
	found, known := m.selections[selection{namespace, s}]
	if !known {
		candidates, sure := m.candidates(namespace, s), asksOneLabel(s)
		found = make([]neighbour, 0, min(len(candidates), 512))
		for _, p := range candidates {
			if sure || matches(p) {
				found = append(found, neighbour{p, m.homeOf(p)})
			}
		}
		m.selections[selection{namespace, s}] = found
	}
	return func(yield func(*fleet.Pod, spot) bool) {
		for _, other := range found {
			at := other.home
			if at.node == nil || at.node.left {
				at = m.spotOf(other.pod)
			}
			if !yield(other.pod, at) {
				return
			}
		}
		for _, p := range m.strangers {
			if matches(p) && !yield(p, m.spotOf(p)) {
				return
			}
		}
	}
}

// asksOneLabel reports whether a selector selects all of its candidates.
func asksOneLabel(s *metav1.LabelSelector) bool {
	key, _ := fleet.RequiredLabel(s)
	return key != "" && len(s.MatchLabels)+len(s.MatchExpressions) == 1
}

// candidates returns, once each, the fleet's pods that a selector may select and some more.
func (m *Model) candidates(namespace string, s *metav1.LabelSelector) (pods []*fleet.Pod) {
	if namespace == fleet.AnyNamespace {
		for _, each := range m.fleet.Inhabited() {
			pods = append(pods, m.candidatesIn(each, s)...)
		}
		return pods
	}
	return m.candidatesIn(namespace, s)
}

func (m *Model) candidatesIn(namespace string, s *metav1.LabelSelector) (pods []*fleet.Pod) {
	key, values := fleet.RequiredLabel(s)
	if key == "" {
		return m.fleet.PodsIn(namespace)
	}
	if len(values) == 1 {
		return m.fleet.PodsLabelled(namespace, key, values[0])
	}
	for _, value := range values {
		pods = append(pods, m.fleet.PodsLabelled(namespace, key, value)...)
	}
	return pods
}
