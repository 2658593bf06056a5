package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"refit.dev/refit/api/crds"
	api "refit.dev/refit/api/v1alpha1"
)

type schema = apiextensions.JSONSchemaProps

// The types of a schema.
const (
	typeObject  = "object"
	typeArray   = "array"
	typeString  = "string"
	typeInteger = "integer"
	typeNumber  = "number"
	typeBoolean = "boolean"
)

const timeForm = "a time with its offset, such as 2030-12-20T00:00:00Z"

// knownKinds are the kinds of the API, each with its list.
var knownKinds = sync.OnceValue(func() []string {
	var kinds []string
	for _, crd := range crds.All() {
		kinds = append(kinds, crd.Spec.Names.Kind, crd.Spec.Names.ListKind)
	}
	return kinds
})

// schemaOf returns the part of a kind's schema that users write.
func schemaOf(kind string) (*schema, error) {
	for _, crd := range crds.All() {
		for _, version := range crd.Spec.Versions {
			if crd.Spec.Names.Kind != kind || version.Name != api.GroupVersion.Version {
				continue
			}
			var s schema
			err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(version.Schema.OpenAPIV3Schema, &s, nil)
			if err != nil {
				return nil, fmt.Errorf("convert the built-in schema: %w", err)
			}
			delete(s.Properties, "status")
			s.Properties["metadata"] = metadataSchema()
			s.Required = append([]string{"metadata"}, s.Required...)
			return &s, nil
		}
	}
	return nil, fmt.Errorf("no built-in schema for %s", kind)
}

// property returns the schema of an object's field, or nil if it has none of that name.
func property(s *schema, name string) *schema {
	if p, ok := s.Properties[name]; ok {
		return &p
	}
	return nil
}

func isTime(s *schema) bool { return s.Format == "date-time" }

// isDuration goes by the field's rule, since a CRD types a duration as any string.
func isDuration(s *schema) bool {
	return slices.ContainsFunc(s.XValidations, func(v apiextensions.ValidationRule) bool {
		return strings.Contains(v.Rule, "duration(self)")
	})
}

func enumOf(s *schema) []string {
	values := make([]string, len(s.Enum))
	for i, value := range s.Enum {
		values[i] = fmt.Sprint(value)
	}
	return values
}

// expected names the form that a value must have.
func expected(s *schema) string {
	switch {
	case len(s.Enum) > 0:
		return series(enumOf(s), "or")
	case isDuration(s):
		return "a duration such as 90s, 30m or 2h"
	case isTime(s):
		return timeForm
	case isSelector(s):
		return "a selector such as {matchLabels: {pool: workers}}, or {} for all"
	case s.XIntOrString:
		return "a whole number or a percentage"
	case s.Type == typeObject && len(s.Required) > 0:
		return "a mapping with " + series(s.Required, "and")
	case len(s.Properties) > 0:
		return "a mapping with fields from " + series(slices.Sorted(maps.Keys(s.Properties)), "and")
	}
	return map[string]string{
		typeObject:  "a mapping of keys to values",
		typeArray:   "a list",
		typeString:  "a string",
		typeInteger: "a whole number",
		typeNumber:  "a number",
		typeBoolean: "true or false",
	}[s.Type]
}
