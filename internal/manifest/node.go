package manifest

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// The tags that YAML gives to values.
const (
	tagString    = "!!str"
	tagBool      = "!!bool"
	tagInt       = "!!int"
	tagFloat     = "!!float"
	tagNull      = "!!null"
	tagTimestamp = "!!timestamp"
	tagMerge     = "!!merge"
)

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == tagNull }

// entry is a key and its value, neither of them an alias.
type entry struct{ key, value *yaml.Node }

// entries are the content of a mapping.
type entries []entry

func (es entries) find(key string) (entry, bool) {
	i := slices.IndexFunc(es, func(e entry) bool { return e.key.Value == key })
	if i < 0 {
		return entry{}, false
	}
	return es[i], true
}

// entriesOf lists a mapping with its merge keys (<<) expanded. A key of the
// mapping itself wins over a merged one, and an earlier merge over a later.
func entriesOf(n *yaml.Node, at path) (entries, error) {
	var all entries
	var sources []*yaml.Node
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value, line := resolve(pair[0]), resolve(pair[1]), pair[0].Line
		if key.Kind != yaml.ScalarNode {
			return nil, problemf(line, at, "a key must be plain text: if this is a template, render it first")
		}
		if first, ok := seen[key.Value]; ok {
			return nil, duplicateKey(at, key.Value, first, line)
		}
		seen[key.Value] = line
		switch {
		case key.ShortTag() != tagMerge:
			all = append(all, entry{key, value})
		case value.Kind == yaml.SequenceNode:
			sources = value.Content
		default:
			sources = []*yaml.Node{value}
		}
	}
	for _, source := range sources {
		if source = resolve(source); source.Kind != yaml.MappingNode {
			return nil, problemf(seen["<<"], at, "<< must merge a mapping, such as *name, or a list of them")
		}
		merged, err := entriesOf(source, at)
		if err != nil {
			return nil, err
		}
		for _, e := range merged {
			if _, ok := seen[e.key.Value]; !ok {
				seen[e.key.Value] = e.key.Line
				all = append(all, e)
			}
		}
	}
	return all, nil
}

func duplicateKey(at path, key string, first, second int) error {
	advice := "keep one"
	if at == "" && (key == "apiVersion" || key == "kind") {
		advice = "separate documents with a line of ---"
	}
	return problemf(second, at.field(clip(key)), "is already given on line %d: %s", first, advice)
}
