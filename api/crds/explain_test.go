package crds_test

import (
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"refit.dev/refit/api/crds"
)

func TestKubectlCanExplainEveryField(t *testing.T) {
	var walk func(path string, schema *apiextensionsv1.JSONSchemaProps)
	walk = func(path string, schema *apiextensionsv1.JSONSchemaProps) {
		for name, field := range schema.Properties {
			// The API server describes an object's metadata itself.
			if field.Description == "" && name != "metadata" {
				t.Errorf("%s.%s has no description", path, name)
			}
			walk(path+"."+name, &field)
		}
		if schema.Items != nil {
			walk(path, schema.Items.Schema)
		}
		if more := schema.AdditionalProperties; more != nil && more.Schema != nil {
			walk(path, more.Schema)
		}
	}
	for _, crd := range crds.All() {
		schema := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
		if schema.Description == "" {
			t.Errorf("%s has no description", crd.Name)
		}
		walk(crd.Spec.Names.Singular, schema)
	}
}
