package manifest

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/input"
)

const (
	kindList        = "List"
	kindRolloutList = api.KindNodeRollout + kindList
)

func rolloutHeader() string {
	return fmt.Sprintf(`"apiVersion: %s" and "kind: %s"`, api.GroupVersion, api.KindNodeRollout)
}

// finder picks the NodeRollouts and RolloutPolicies out of one file.
type finder struct {
	rollouts, policies []*yaml.Node
	// stray is the first document that is no Kubernetes object.
	stray *yaml.Node
}

func find(documents []*yaml.Node) (*finder, error) {
	var f finder
	if err := f.visitAll(documents); err != nil {
		return nil, err
	}
	// A folder may hold any other file, such as a chart's values. But beside a
	// rollout, a stray document is likely a part of it that a --- has cut off.
	if f.stray != nil && len(f.rollouts)+len(f.policies) > 0 {
		return nil, input.Problemf(f.stray.Line, "", "this document has no apiVersion and kind: add them, or remove a --- that splits one document in two")
	}
	return &f, nil
}

func (f *finder) visitAll(nodes []*yaml.Node) error {
	for _, n := range nodes {
		var err error
		switch n = input.Resolve(n); {
		case n.Kind == yaml.MappingNode:
			err = f.visitObject(n)
		case n.Kind == yaml.SequenceNode:
			err = f.visitAll(n.Content)
		case !input.IsNull(n) && f.stray == nil:
			f.stray = n
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *finder) visitObject(n *yaml.Node) error {
	fields, err := input.EntriesOf(n, "")
	if err != nil {
		return err
	}
	version, kind := headerOf(n, fields, "apiVersion"), headerOf(n, fields, "kind")
	if isOurs(version.value, kind.value) {
		if err := checkHeader(version, kind); err != nil {
			return err
		}
	}
	switch {
	case kind.value == api.KindNodeRollout:
		f.rollouts = append(f.rollouts, n)
	case kind.value == api.KindRolloutPolicy && isOurs(version.value, kind.value):
		f.policies = append(f.policies, n)
	case kind.value == kindList, kind.value == kindRolloutList, kind.value == api.KindRolloutPolicy+kindList:
		return f.visitList(n, fields)
	case kind.value == "" && version.value == "":
		if _, ok := fields.Find("spec"); ok {
			return input.Problemf(n.Line, "", "this document has no apiVersion and kind: a rollout has %s", rolloutHeader())
		}
		if f.stray == nil && len(fields) > 0 {
			f.stray = n
		}
	}
	return nil
}

func (f *finder) visitList(n *yaml.Node, fields input.Entries) error {
	items, ok := fields.Find("items")
	switch {
	case !ok:
		return input.Problemf(n.Line, "items", "is required in a list")
	case items.Value.Kind != yaml.SequenceNode && !input.IsNull(items.Value):
		return input.Problemf(items.Key.Line, "items", "must be a list, not %s", input.Describe(items.Value))
	}
	return f.visitAll(items.Value.Content)
}

// header is a document's apiVersion or kind. If it is absent, line is the document's.
type header struct {
	value string
	line  int
}

func headerOf(document *yaml.Node, fields input.Entries, name string) header {
	if e, ok := fields.Find(name); ok {
		return header{e.Value.Value, e.Key.Line}
	}
	return header{line: document.Line}
}

// isOurs reports whether a document is meant for Refit, however it is misspelt.
func isOurs(apiVersion, kind string) bool {
	group, _, grouped := strings.Cut(strings.ToLower(apiVersion), "/")
	return group == api.GroupVersion.Group ||
		strings.EqualFold(kind, api.KindNodeRollout) || strings.EqualFold(kind, kindRolloutList) ||
		strings.HasPrefix(group, "refit") && nearest(kind, []string{api.KindNodeRollout, api.KindRolloutPolicy}) != "" ||
		(!grouped || group == "") && kind == api.KindRolloutPolicy
}

func checkHeader(version, kind header) error {
	kinds := knownKinds()
	switch {
	case version.value == "":
		return input.Problemf(version.line, "apiVersion", `is required: write "apiVersion: %s"`, api.GroupVersion)
	case version.value != api.GroupVersion.String():
		return input.Problemf(version.line, "apiVersion", "must be %s, not %s", api.GroupVersion, input.Quote(version.value))
	case kind.value == "":
		return input.Problemf(kind.line, "kind", `is required: write "kind: %s"`, api.KindNodeRollout)
	case slices.Contains(kinds, kind.value):
		return nil
	}
	if near := nearest(kind.value, kinds); near != "" {
		return input.Problemf(kind.line, "kind", "%s has no kind %s: did you mean %s?", api.GroupVersion.Group, input.Quote(kind.value), near)
	}
	return input.Problemf(kind.line, "kind", `%s has no kind %s: write "kind: %s"`, api.GroupVersion.Group, input.Quote(kind.value), api.KindNodeRollout)
}
