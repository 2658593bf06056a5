package input

import "go.yaml.in/yaml/v3"

// MaxDepth is the limit of nesting.
const MaxDepth = 100

// TooDeep is the problem of nesting beyond MaxDepth.
func TooDeep(line int) error {
	return Problemf(line, "", "is nested deeper than the limit of %d levels", MaxDepth)
}

// Expansion is what aliases add to a text.
type Expansion struct{ Values, Bytes int }

// Check refuses an expansion beyond a limit.
func (e Expansion) Check(limit Expansion, line int) error {
	if e.Values > limit.Values || e.Bytes > limit.Bytes {
		return Problemf(line, "", "aliases expand beyond the limit of %d values or %d MiB", limit.Values, limit.Bytes>>20)
	}
	return nil
}

// Documents decodes and parses a whole file, and checks its limits.
func Documents(data []byte, limit Expansion) ([]*yaml.Node, error) {
	text, err := DecodeText(data)
	if err != nil {
		return nil, err
	}
	documents, err := Parse(text)
	if err != nil {
		return nil, err
	}
	if _, err := CheckLimits(documents, limit); err != nil {
		return nil, err
	}
	restoreBareTags(documents, text)
	return documents, nil
}

// CheckLimits makes it safe to follow aliases and to recurse in what it accepts.
func CheckLimits(documents []*yaml.Node, limit Expansion) (Expansion, error) {
	e := expander{limit: limit}
	for _, document := range documents {
		if err := e.visit(document, 1, nil); err != nil {
			return Expansion{}, err
		}
	}
	return e.added, nil
}

type expander struct{ added, limit Expansion }

// visit follows every alias. alias is the outermost one that led to n, if any.
func (e *expander) visit(n *yaml.Node, depth int, alias *yaml.Node) error {
	if n.Kind == yaml.AliasNode && alias == nil {
		alias = n
	}
	n = Resolve(n)
	if alias != nil {
		e.added.Values++
		e.added.Bytes += len(n.Value)
		if err := e.added.Check(e.limit, alias.Line); err != nil {
			return err
		}
	}
	switch {
	case depth > MaxDepth && alias != nil:
		return Problemf(alias.Line, "", "the alias *%s contains itself, or nests deeper than the limit of %d levels", Clip(alias.Value), MaxDepth)
	case depth > MaxDepth:
		return TooDeep(n.Line)
	}
	for _, child := range n.Content {
		if err := e.visit(child, depth+1, alias); err != nil {
			return err
		}
	}
	return nil
}
