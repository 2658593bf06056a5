package manifest

import (
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// The limits of one file. They leave room for the largest Helm output around a rollout.
const (
	maxBytes = 8 << 20
	maxDepth = 100
	// Aliases may add this many values, and maxBytes of text.
	maxAliasValues = 100_000
)

func readLimited(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxBytes {
		return nil, fmt.Errorf("is larger than the limit of %d MiB: put the NodeRollouts in a file of their own", maxBytes>>20)
	}
	return data, nil
}

func tooDeep(line int) error {
	return problemf(line, "", "is nested deeper than the limit of %d levels", maxDepth)
}

// checkLimits makes it safe to follow aliases and to recurse in what it accepts.
func checkLimits(documents []*yaml.Node) error {
	var e expansion
	for _, document := range documents {
		if err := e.visit(document, 1, nil); err != nil {
			return err
		}
	}
	return nil
}

// expansion counts what aliases add to a file.
type expansion struct{ values, bytes int }

// visit follows every alias. alias is the outermost one that led to n, if any.
func (e *expansion) visit(n *yaml.Node, depth int, alias *yaml.Node) error {
	if n.Kind == yaml.AliasNode && alias == nil {
		alias = n
	}
	n = resolve(n)
	if alias != nil {
		e.values++
		e.bytes += len(n.Value)
	}
	switch {
	case e.values > maxAliasValues || e.bytes > maxBytes:
		return problemf(alias.Line, "", "aliases expand beyond the limit of %d values or %d MiB", maxAliasValues, maxBytes>>20)
	case depth > maxDepth && alias != nil:
		return problemf(alias.Line, "", "the alias *%s contains itself, or nests deeper than the limit of %d levels", clip(alias.Value), maxDepth)
	case depth > maxDepth:
		return tooDeep(n.Line)
	}
	for _, child := range n.Content {
		if err := e.visit(child, depth+1, alias); err != nil {
			return err
		}
	}
	return nil
}
