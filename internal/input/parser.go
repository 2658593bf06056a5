package input

import "go.yaml.in/yaml/v3"

// Parser builds the YAML library's nodes several times as fast as that does, which a dump of hundreds
// of megabytes needs. Each call overwrites the nodes of the one before.
type Parser struct {
	text         string
	offset, line int
	// nodes and lists are the memory of the results, of which so much is used. It is most of what reading costs.
	nodes                []yaml.Node
	lists                []*yaml.Node
	usedNodes, usedLists int
	// open holds the entries of the lists and mappings that have not been closed.
	open []*yaml.Node
}

func (p *Parser) begin(text string) {
	p.text, p.offset, p.line, p.usedNodes, p.usedLists, p.open = text, 0, 1, 0, 0, p.open[:0]
}

// node returns an empty node on the present line.
func (p *Parser) node(kind yaml.Kind) *yaml.Node {
	n := &take(&p.nodes, &p.usedNodes, 1)[0]
	n.Kind, n.Line, n.Style, n.Value, n.Content = kind, p.line, 0, "", nil
	return n
}

// close returns the open entries from the index first on.
func (p *Parser) close(first int) []*yaml.Node {
	if len(p.open) == first {
		return nil
	}
	all := take(&p.lists, &p.usedLists, len(p.open)-first)
	copy(all, p.open[first:])
	p.open = p.open[:first]
	return all
}

// take returns the next n items of a store, which is replaced by a larger one if it has too few.
func take[T any](store *[]T, used *int, n int) []T {
	if *used+n > len(*store) {
		*store, *used = make([]T, max(2*len(*store), n, 64)), 0
	}
	*used += n
	return (*store)[*used-n : *used : *used]
}
