// Package crds embeds the CustomResourceDefinitions that controller-gen
// generates from the API's types.
package crds

import (
	"embed"
	"fmt"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

//go:embed *.yaml
var files embed.FS

var parsed = sync.OnceValues(parse)

// All returns a fresh copy of every definition, ordered by name. It panics only
// if the embedded files are broken, which this package's tests exclude.
func All() []*apiextensionsv1.CustomResourceDefinition {
	originals, err := parsed()
	if err != nil {
		panic(err)
	}
	copies := make([]*apiextensionsv1.CustomResourceDefinition, len(originals))
	for i, crd := range originals {
		copies[i] = crd.DeepCopy()
	}
	return copies
}

func parse() ([]*apiextensionsv1.CustomResourceDefinition, error) {
	entries, err := files.ReadDir(".")
	if err != nil {
		return nil, fmt.Errorf("list the embedded CRDs: %w", err)
	}
	all := make([]*apiextensionsv1.CustomResourceDefinition, len(entries))
	for i, entry := range entries {
		data, err := files.ReadFile(entry.Name())
		if err != nil {
			return nil, fmt.Errorf("read an embedded CRD: %w", err)
		}
		if err := yaml.UnmarshalStrict(data, &all[i]); err != nil {
			return nil, fmt.Errorf("parse the embedded CRD %s: %w", entry.Name(), err)
		}
	}
	return all, nil
}
