package input

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// JSONParser builds YAML nodes from JSON. The YAML parser is several times slower,
// and refuses some JSON: surrogate pairs, and one object after another as jq prints them.
type JSONParser struct {
	text         string
	offset, line int
	// nodes and lists are the memory of the results, of which so much is used. It is most of what reading costs.
	nodes                []yaml.Node
	lists                []*yaml.Node
	usedNodes, usedLists int
	// open holds the entries of the lists and mappings that have not been closed.
	open []*yaml.Node
}

// ParseJSON returns each value in a text. Strings have the style of double quotes.
func ParseJSON(text string) ([]*yaml.Node, error) { return new(JSONParser).Parse(text) }

// Parse is ParseJSON, but overwrites the nodes that it returned before.
func (p *JSONParser) Parse(text string) ([]*yaml.Node, error) {
	if !json.Valid([]byte(text)) {
		if err := checkJSON(text); err != nil {
			return nil, err
		}
	}
	p.text, p.offset, p.line, p.usedNodes, p.usedLists = text, 0, 1, 0, 0
	return p.values(), nil
}

// take returns the next n items of a store, which is replaced by a larger one if it has too few.
func take[T any](store *[]T, used *int, n int) []T {
	if *used+n > len(*store) {
		*store, *used = make([]T, max(2*len(*store), n, 64)), 0
	}
	*used += n
	return (*store)[*used-n : *used : *used]
}

// checkJSON finds syntax errors. It also bounds the depth to which a JSONParser recurses, as json.Valid does.
func checkJSON(text string) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	lineAt := func(end int) int { return 1 + strings.Count(strings.TrimRight(text[:end], "\n"), "\n") }
	for {
		var syntax *json.SyntaxError
		switch err := decoder.Decode(new(json.RawMessage)); {
		case errors.Is(err, io.EOF):
			return nil
		case errors.As(err, &syntax):
			return Problemf(lineAt(min(int(syntax.Offset), len(text))), "", "invalid JSON: %v", err)
		case err != nil:
			return Problemf(lineAt(len(text)), "", "invalid JSON: the file ends before every bracket and quote is closed")
		}
	}
}

// values reads up to a closing bracket, or the end of the text.
func (p *JSONParser) values() []*yaml.Node {
	first := len(p.open)
	for closed := false; !closed && p.offset < len(p.text); {
		switch p.text[p.offset] {
		case '\n':
			p.line++
			p.offset++
		case ' ', '\t', '\r', ',', ':':
			p.offset++
		case '}', ']':
			p.offset++
			closed = true
		default:
			n := p.value()
			p.open = append(p.open, n)
		}
	}
	if len(p.open) == first {
		return nil
	}
	all := take(&p.lists, &p.usedLists, len(p.open)-first)
	copy(all, p.open[first:])
	p.open = p.open[:first]
	return all
}

func (p *JSONParser) value() *yaml.Node {
	n := &take(&p.nodes, &p.usedNodes, 1)[0]
	n.Kind, n.Line, n.Style, n.Value, n.Content = yaml.ScalarNode, p.line, 0, "", nil
	switch rest := p.text[p.offset:]; rest[0] {
	case '{':
		p.offset++
		n.Kind, n.Content = yaml.MappingNode, p.values()
	case '[':
		p.offset++
		n.Kind, n.Content = yaml.SequenceNode, p.values()
	case '"':
		n.Value, n.Style = p.quoted(), yaml.DoubleQuotedStyle
	default:
		end := strings.IndexAny(rest, " \t\r\n,[]{}\"")
		if end < 0 {
			end = len(rest)
		}
		n.Value = rest[:end]
		p.offset += end
	}
	return n
}

func (p *JSONParser) quoted() string {
	end, escaped := p.offset+1, false
	for ; p.text[end] != '"'; end++ {
		if p.text[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	literal := p.text[p.offset : end+1]
	p.offset = end + 1
	if !escaped && utf8.ValidString(literal) {
		return literal[1 : len(literal)-1]
	}
	var value string
	_ = json.Unmarshal([]byte(literal), &value) // checkJSON has accepted it.
	return value
}
