package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// jsonParser builds YAML nodes from JSON. The YAML parser refuses some JSON:
// surrogate pairs, and one object after another as jq prints them.
type jsonParser struct {
	text    string
	decoder *json.Decoder
	// line is the line of offset, which is the end of the latest token.
	offset, line int
}

func parseJSON(text string) ([]*yaml.Node, error) {
	if err := checkJSON(text); err != nil {
		return nil, err
	}
	p := jsonParser{text: text, decoder: json.NewDecoder(strings.NewReader(text)), line: 1}
	p.decoder.UseNumber()
	var documents []*yaml.Node
	for p.decoder.More() {
		document, err := p.value()
		if err != nil {
			return nil, fmt.Errorf("invalid JSON: %w", err)
		}
		documents = append(documents, document)
	}
	return documents, nil
}

// checkJSON finds syntax errors, whose offsets are not reliable when reading
// tokens. It also bounds the depth to which value recurses.
func checkJSON(text string) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	lineAt := func(end int) int { return 1 + strings.Count(strings.TrimRight(text[:end], "\n"), "\n") }
	for {
		var syntax *json.SyntaxError
		switch err := decoder.Decode(new(json.RawMessage)); {
		case errors.Is(err, io.EOF):
			return nil
		case errors.As(err, &syntax):
			return problemf(lineAt(min(int(syntax.Offset), len(text))), "", "invalid JSON: %v", err)
		case err != nil:
			return problemf(lineAt(len(text)), "", "invalid JSON: the file ends before every bracket and quote is closed")
		}
	}
}

func (p *jsonParser) value() (*yaml.Node, error) {
	token, err := p.decoder.Token()
	if err != nil {
		return nil, err
	}
	end := int(p.decoder.InputOffset())
	p.line += strings.Count(p.text[p.offset:end], "\n")
	p.offset = end

	n := &yaml.Node{Kind: yaml.ScalarNode, Line: p.line}
	switch token := token.(type) {
	case json.Delim:
		n.Kind = yaml.SequenceNode
		if token == '{' {
			n.Kind = yaml.MappingNode
		}
		return n, p.fill(n)
	case string:
		n.Value, n.Style = token, yaml.DoubleQuotedStyle
	case nil:
		n.Value = "null"
	default:
		n.Value = fmt.Sprint(token)
	}
	return n, nil
}

// fill reads the content of an object or array, and its closing bracket.
func (p *jsonParser) fill(n *yaml.Node) error {
	for p.decoder.More() {
		child, err := p.value()
		if err != nil {
			return err
		}
		n.Content = append(n.Content, child)
	}
	_, err := p.decoder.Token()
	return err
}
