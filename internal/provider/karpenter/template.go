package karpenter

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"refit.dev/refit/internal/fleet"
)

// template is a NodePool's template. Its spec stays untyped, so that fields unknown to Refit reach the NodeClaim.
type template struct {
	Metadata struct {
		Labels      map[string]string `json:"labels,omitempty"`
		Annotations map[string]string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec map[string]any `json:"spec"`
}

func (t template) text(path ...string) string {
	value, _, _ := unstructured.NestedString(t.Spec, path...)
	return value
}

func (t template) classGroup() string { return t.text("nodeClassRef", "group") }

// requirements includes the labels, which bind a machine just as well.
func (t template) requirements() requirements {
	var all requirements
	items, _, _ := unstructured.NestedSlice(t.Spec, "requirements")
	for _, item := range items {
		fields, _ := item.(map[string]any)
		key, _, _ := unstructured.NestedString(fields, "key")
		operator, _, _ := unstructured.NestedString(fields, "operator")
		values, _, _ := unstructured.NestedStringSlice(fields, "values")
		all = append(all, requirement{Key: currentKey(key), Operator: operator, Values: values})
	}
	for _, key := range slices.Sorted(maps.Keys(t.Metadata.Labels)) {
		all = append(all, exactly(currentKey(key), t.Metadata.Labels[key]))
	}
	return all
}

// digest disregards the order of lists, as Karpenter does.
func (t template) digest() string {
	return fleet.Digest(encode(t.Metadata), encode(unordered(t.Spec)))
}

func unordered(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			fields[key] = unordered(field)
		}
		return fields
	case []any:
		items := make([]string, len(value))
		for i, item := range value {
			items[i] = encode(unordered(item))
		}
		slices.Sort(items)
		return items
	}
	return value
}

// encode is for plain data, which always encodes.
func encode(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("encode %T: %v", value, err))
	}
	return string(text)
}
