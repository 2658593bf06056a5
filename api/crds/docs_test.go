package crds_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"refit.dev/refit/api/crds"
)

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// fieldPaths lists a schema's fields down to those that the page describes as a whole.
func fieldPaths(prefix string, schema apiextensionsv1.JSONSchemaProps, page string) []string {
	var paths []string
	for name, field := range schema.Properties {
		if path := prefix + name; len(field.Properties) == 0 || strings.Contains(page, "| `"+path+"`") || strings.Contains(page, "`"+path+"` |") {
			paths = append(paths, path)
		} else {
			paths = append(paths, fieldPaths(path+".", field, page)...)
		}
	}
	return paths
}

func TestEveryFieldIsOnItsReferencePage(t *testing.T) {
	for _, crd := range crds.All() {
		page := readText(t, "../../docs/"+crd.Spec.Names.Singular+".md")
		for _, part := range []string{"spec", "status"} {
			prefix := ""
			if strings.Contains(page, "| `spec.") {
				prefix = part + "."
			}
			for _, path := range fieldPaths(prefix, crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties[part], page) {
				if !strings.Contains(page, "`"+path+"`") {
					t.Errorf("the page of %s lacks %s", crd.Spec.Names.Kind, path)
				}
			}
		}
	}
}

func TestEveryReasonIsExplained(t *testing.T) {
	page := readText(t, "../../docs/reasons.md")
	reasons := regexp.MustCompile(`Reason = "(\w+)"`).FindAllStringSubmatch(readText(t, "../v1alpha1/reasons.go"), -1)
	if len(reasons) == 0 {
		t.Fatal("found no reason")
	}
	for _, reason := range reasons {
		if !strings.Contains(page, "`"+reason[1]+"`") {
			t.Errorf("the page lacks %s", reason[1])
		}
	}
}
