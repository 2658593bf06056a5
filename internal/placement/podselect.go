package placement

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"refit.dev/refit/internal/fleet"
)

// anyNamespace widens a search to the whole fleet.
const anyNamespace = ""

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
	if scope := scopeOf(owner, term); scope != anyNamespace {
		return other.Namespace == scope
	}
	return slices.Contains(term.Namespaces, other.Namespace) || selects(term.NamespaceSelector, m.fleet.Namespaces[other.Namespace].Labels)
}

// scopeOf returns the one namespace that a term looks at, or else anyNamespace.
func scopeOf(owner *fleet.Pod, term *corev1.PodAffinityTerm) string {
	switch {
	case term.NamespaceSelector != nil || len(term.Namespaces) > 1:
		return anyNamespace
	case len(term.Namespaces) == 1:
		return term.Namespaces[0]
	}
	return owner.Namespace
}

// requiredLabel returns a label that every selected pod has, with one of the
// returned values. The key is empty if the selector requires no such label.
func requiredLabel(s *metav1.LabelSelector) (key string, values []string) {
	if s == nil {
		return "", nil
	}
	for k := range s.MatchLabels {
		if key == "" || k < key {
			key = k
		}
	}
	if key != "" {
		return key, []string{s.MatchLabels[key]}
	}
	for _, e := range s.MatchExpressions {
		if e.Operator == metav1.LabelSelectorOpIn {
			return e.Key, slices.Compact(slices.Sorted(slices.Values(e.Values)))
		}
	}
	return "", nil
}

// candidates returns, once each, the pods that a selector may select and some more.
func (m *Model) candidates(namespace string, s *metav1.LabelSelector) []*fleet.Pod {
	pods := slices.Clone(m.strangers)
	key, values := requiredLabel(s)
	if key == "" {
		return slices.AppendSeq(pods, m.podsIn(namespace))
	}
	index := m.byLabel(labelScope{namespace, key})
	for _, value := range values {
		pods = append(pods, index[value]...)
	}
	return pods
}

// labelScope is a label's key within a namespace.
type labelScope struct{ namespace, key string }

func (m *Model) byLabel(scope labelScope) map[string][]*fleet.Pod {
	index := m.labelled[scope]
	if index == nil {
		index = map[string][]*fleet.Pod{}
		for p := range m.podsIn(scope.namespace) {
			if value, ok := p.Labels[scope.key]; ok {
				index[value] = append(index[value], p)
			}
		}
		m.labelled[scope] = index
	}
	return index
}

func (m *Model) podsIn(namespace string) iter.Seq[*fleet.Pod] {
	if namespace != anyNamespace {
		return slices.Values(m.fleet.PodsIn(namespace))
	}
	return func(yield func(*fleet.Pod) bool) {
		yieldAll := func(node string) bool {
			return !slices.ContainsFunc(m.fleet.PodsOn(node), func(p *fleet.Pod) bool { return !yield(p) })
		}
		for _, n := range m.fleet.Nodes() {
			if !yieldAll(n.Name) {
				return
			}
		}
		yieldAll("")
	}
}
