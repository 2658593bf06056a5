package input

import (
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxKeyLength is below the length at which YAML no longer takes a text for a key.
const maxKeyLength = 1000

// YAML is Parse. It reads by itself only the simplest form, which is that of snapshots: one document in block
// style, in printable ASCII, with each scalar on one line. All else, and every fault, is left to the library.
func (p *Parser) YAML(text string) ([]*yaml.Node, error) {
	if root := p.simple(text); root != nil {
		return []*yaml.Node{root}, nil
	}
	return Parse(text)
}

// simple and the functions below it return nil for a text that is not of the simplest form.
func (p *Parser) simple(text string) *yaml.Node {
	for i := range len(text) {
		if c := text[i]; (c < ' ' && c != '\n') || c > '~' {
			return nil
		}
	}
	if p.begin(text); !strings.HasSuffix(text, "\n") || p.indent() != 0 {
		return nil
	}
	if root := p.block(0, 1); p.offset == len(text) {
		return root
	}
	return nil
}

// indent goes to the first character of the next line that has one, and returns its column, or -1 at the end.
func (p *Parser) indent() int {
	for start := p.offset; p.offset < len(p.text); p.offset++ {
		switch p.text[p.offset] {
		case ' ':
		case '\n':
			start, p.line = p.offset+1, p.line+1
		default:
			return p.offset - start
		}
	}
	return -1
}

// column is that of the next character, or -1 at the end.
func (p *Parser) column() int {
	if p.offset == len(p.text) {
		return -1
	}
	return p.offset - strings.LastIndexByte(p.text[:p.offset], '\n') - 1
}

func (p *Parser) skip(prefix string) bool {
	found := strings.HasPrefix(p.text[p.offset:], prefix)
	if found {
		p.offset += len(prefix)
	}
	return found
}

func (p *Parser) atDash() bool { return strings.HasPrefix(p.text[p.offset:], "- ") }

// block reads the list or mapping that begins here, in this column.
func (p *Parser) block(column, depth int) *yaml.Node {
	n, first, list := p.node(yaml.MappingNode), len(p.open), p.atDash()
	for depth <= MaxDepth && p.column() == column && p.atDash() == list {
		var value *yaml.Node
		if list {
			n.Kind, value = yaml.SequenceNode, p.item(column, depth)
		} else if key := p.key(); key != nil {
			p.open = append(p.open, key)
			value = p.field(column, depth)
		}
		if value == nil {
			return nil
		}
		p.open = append(p.open, value)
	}
	if n.Content = p.close(first); n.Content == nil || p.column() > column {
		return nil
	}
	return n
}

func (p *Parser) item(column, depth int) *yaml.Node {
	p.skip("- ")
	start := p.offset
	nested := p.atDash() || p.key() != nil
	if p.offset = start; nested {
		return p.block(column+len("- "), depth+1)
	}
	return p.rest()
}

// key reads a key and its colon.
func (p *Parser) key() *yaml.Node {
	start := p.offset
	if key := p.scalar(); key != nil && p.offset-start < maxKeyLength && p.skip(":") && (p.text[p.offset] == ' ' || p.text[p.offset] == '\n') {
		return key
	}
	return nil
}

// field reads the value of a key in this column.
func (p *Parser) field(column, depth int) *yaml.Node {
	if p.skip(" ") {
		return p.rest()
	}
	if inner := p.indent(); inner > column || (inner == column && p.atDash()) {
		return p.block(inner, depth+1)
	}
	return nil
}

// rest reads a value that ends its line.
func (p *Parser) rest() (n *yaml.Node) {
	switch {
	case p.skip("{}"):
		n = p.node(yaml.MappingNode)
	case p.skip("[]"):
		n = p.node(yaml.SequenceNode)
	default:
		n = p.scalar()
	}
	if n == nil || p.text[p.offset] != '\n' {
		return nil
	}
	p.indent()
	return n
}

func (p *Parser) scalar() *yaml.Node {
	n, rest, end := p.node(yaml.ScalarNode), p.text[p.offset:], 0
	switch {
	case rest[0] == '"':
		return p.doubleQuoted(n)
	case !beginsPlain(rest):
		return nil
	}
	for ; rest[end] != '\n' && (rest[end] != ':' || (rest[end+1] != ' ' && rest[end+1] != '\n')); end++ {
		if rest[end] == '#' {
			return nil
		}
	}
	if rest[end-1] == ' ' {
		return nil
	}
	n.Value, p.offset = rest[:end], p.offset+end
	return n
}

func beginsPlain(text string) bool {
	c := text[0]
	digit := func(c byte) bool { return '0' <= c && c <= '9' }
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || digit(c) || c == '/' || c == '_' || c == '-' && digit(text[1])
}

// doubleQuoted knows only escapes that mean the same in Go.
func (p *Parser) doubleQuoted(n *yaml.Node) *yaml.Node {
	rest, end, escaped := p.text[p.offset:], 1, false
	for ; rest[end] != '"'; end++ {
		if rest[end] == '\n' {
			return nil
		}
		if rest[end] == '\\' {
			if end, escaped = end+1, true; !strings.ContainsRune(`"\nt`, rune(rest[end])) {
				return nil
			}
		}
	}
	n.Value, n.Style, p.offset = rest[1:end], yaml.DoubleQuotedStyle, p.offset+end+1
	if escaped {
		n.Value, _ = strconv.Unquote(rest[:end+1]) // The loop has checked it.
	}
	return n
}
