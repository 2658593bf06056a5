package fleet

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AnyNamespace widens a search to the whole fleet.
const AnyNamespace = ""

// AntiAffinity returns the pod's required terms.
func (p *Pod) AntiAffinity() []corev1.PodAffinityTerm {
	if a := p.Needs.Affinity; a != nil && a.PodAntiAffinity != nil {
		return a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

// ScopeOf returns the one namespace that a term of the pod looks at, or else AnyNamespace.
func (p *Pod) ScopeOf(term *corev1.PodAffinityTerm) string {
	switch {
	case term.NamespaceSelector != nil || len(term.Namespaces) > 1:
		return AnyNamespace
	case len(term.Namespaces) == 1:
		return term.Namespaces[0]
	}
	return p.Namespace
}

// RequiredLabel returns a label that every selected pod has, with one of the
// returned values. The key is empty if the selector requires no such label.
func RequiredLabel(s *metav1.LabelSelector) (key string, values []string) {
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

// fileRepeller keeps a pod under a label that all targets of each of its terms have, or else under an empty key.
func (f *Fleet) fileRepeller(p *Pod, w way) {
	terms := p.AntiAffinity()
	for i := range terms {
		key, values := RequiredLabel(terms[i].LabelSelector)
		if key == "" {
			values = []string{""}
		}
		scope, repellers := p.ScopeOf(&terms[i]), f.repellers
		if scope == AnyNamespace {
			repellers = f.wideRepellers
		}
		for _, value := range values {
			repellers.file(label{scope, key, value}, p, w)
		}
		if f.repelKeys[key] += int(w); f.repelKeys[key] == 0 {
			delete(f.repelKeys, key)
		}
	}
}

// Repellers returns the pods whose required anti-affinity may be about this one, in no order and some more than once.
func (f *Fleet) Repellers(p *Pod) (found []*Pod) {
	for key := range f.repelKeys {
		if value, has := p.Labels[key]; has || key == "" {
			found = append(found, f.repellers[label{p.Namespace, key, value}]...)
			found = append(found, f.wideRepellers[label{AnyNamespace, key, value}]...)
		}
	}
	return found
}
