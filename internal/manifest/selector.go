package manifest

import (
	"fmt"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"refit.dev/refit/internal/input"
)

// The fields of a label selector.
const (
	matchLabels      = "matchLabels"
	matchExpressions = "matchExpressions"
)

func isSelector(s *schema) bool {
	_, ok := s.Properties[matchLabels]
	return ok
}

// selector reads a label selector, whose rules a CRD's schema does not carry.
func (w *walker) selector(n *yaml.Node, s *schema, at path) (map[string]any, error) {
	object, err := w.object(n, s, at)
	if err != nil {
		return nil, err
	}
	var selector metav1.LabelSelector
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object, &selector); err != nil {
		return nil, fmt.Errorf("%s: %w", at, err)
	}
	for _, field := range []string{matchExpressions, matchLabels} {
		if _, given := object[field]; given && len(selector.MatchExpressions)+len(selector.MatchLabels) == 0 {
			return nil, w.lines.problem(at.Field(field), "is empty, which would choose everything: add a requirement, or write the selector as {} if you mean all")
		}
	}
	if err := checkLabels(selector.MatchLabels, at.Field(matchLabels), w.lines); err != nil {
		return nil, err
	}
	for i, requirement := range selector.MatchExpressions {
		if err := checkRequirement(requirement, at.Field(matchExpressions).Index(i), w.lines); err != nil {
			return nil, err
		}
	}
	return object, nil
}

func checkRequirement(r metav1.LabelSelectorRequirement, at path, l lines) error {
	if err := checkKey(r.Key, at.Field("key"), l); err != nil {
		return err
	}
	values := at.Field("values")
	switch r.Operator {
	case metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn:
		if len(r.Values) == 0 {
			return l.problem(values, "needs at least one value with the operator %s", r.Operator)
		}
	case metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist:
		if len(r.Values) > 0 {
			return l.problem(values, "must be left out with the operator %s", r.Operator)
		}
	default:
		return l.problem(at.Field("operator"), "must be In, NotIn, Exists or DoesNotExist, not %s", input.Quote(string(r.Operator)))
	}
	for i, value := range r.Values {
		if err := checkLabelValue(value, values.Index(i), l); err != nil {
			return err
		}
	}
	return nil
}
