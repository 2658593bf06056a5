package input

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// ParseJSON returns each value in a text. Strings have the style of double quotes.
func ParseJSON(text string) ([]*yaml.Node, error) { return new(Parser).JSON(text) }

// JSON is ParseJSON. The YAML library refuses some JSON: surrogate pairs, and one object after another as jq prints them.
func (p *Parser) JSON(text string) ([]*yaml.Node, error) {
	if !json.Valid([]byte(text)) {
		if err := checkJSON(text); err != nil {
			return nil, err
		}
	}
	p.begin(text)
	return p.values(), nil
}

// checkJSON finds syntax errors. It also bounds the depth to which a Parser recurses, as json.Valid does.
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
func (p *Parser) values() []*yaml.Node {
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
	return p.close(first)
}

func (p *Parser) value() *yaml.Node {
	n := p.node(yaml.ScalarNode)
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

func (p *Parser) quoted() string {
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
