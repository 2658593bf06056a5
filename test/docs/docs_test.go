package docs_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"refit.dev/refit/api/crds"
	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/docs"
)

func readAll(t *testing.T) []docs.Page {
	t.Helper()
	pages, err := docs.ReadAll("../..")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found %d pages: %v", len(pages), err)
	}
	return pages
}

var notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

// anchors names headings as GitHub does, which numbers those that repeat.
func anchors(page docs.Page) []string {
	var all []string
	for _, heading := range page.Headings {
		stem := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
		anchor := stem
		for n := 1; slices.Contains(all, anchor); n++ {
			anchor = fmt.Sprintf("%s-%d", stem, n)
		}
		all = append(all, anchor)
	}
	return all
}

func TestRelativeLinksResolve(t *testing.T) {
	pages, anchorsOf := readAll(t), map[string][]string{}
	for _, page := range pages {
		anchorsOf[page.Path] = anchors(page)
	}
	for _, page := range pages {
		for _, link := range page.Links {
			to, err := url.Parse(link)
			if err != nil {
				t.Errorf("%s: %v", page.Path, err)
			}
			if err != nil || to.IsAbs() {
				continue
			}
			file := page.Path
			if to.Path != "" {
				file = filepath.Join(filepath.Dir(page.Path), to.Path)
			}
			if _, err := os.Stat(file); err != nil {
				t.Errorf("%s links to %s: %v", page.Path, link, err)
			} else if to.Fragment != "" && !slices.Contains(anchorsOf[file], to.Fragment) {
				t.Errorf("%s links to %s, where there is no such heading", page.Path, link)
			}
		}
	}
}

// A server cannot judge a part of a rollout. Whole manifests go to one in test/e2e.
func TestExcerptsOfRolloutsHaveOnlyKnownFields(t *testing.T) {
	all := crds.All()
	rollout := all[slices.IndexFunc(all, func(crd *apiextensionsv1.CustomResourceDefinition) bool {
		return crd.Spec.Names.Kind == api.KindNodeRollout
	})]
	known, checked := rollout.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties, 0
	for _, page := range readAll(t) {
		for _, block := range page.Blocks {
			if block.Language != "yaml" {
				continue
			}
			text, fields := []byte(block.Text), map[string]json.RawMessage{}
			err := yaml.Unmarshal(text, &fields)
			if spec := fields["spec"]; len(fields) == 1 && spec != nil {
				text, err = spec, json.Unmarshal(spec, &fields)
			}
			for name := range fields {
				if _, ours := known[name]; ours && err == nil {
					checked++
					err = yaml.UnmarshalStrict(text, new(api.NodeRolloutSpec))
				}
			}
			if err != nil {
				t.Errorf("%s: %v", block.Place, err)
			}
		}
	}
	if checked == 0 {
		t.Error("found no excerpt")
	}
}
