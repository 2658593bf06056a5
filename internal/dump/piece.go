package dump

import (
	"cmp"
	"fmt"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"refit.dev/refit/internal/input"
)

type role int

const (
	wholeDocument role = iota
	// batch is some items of a large list, under a key "items" of their own.
	batch
	// envelope is a large list with one stand-in for its items.
	envelope
)

// piece is a text that parses by itself.
type piece struct {
	role role
	text string
	json bool
	// line is the file's line at the start of text. After the file's line gapAfter, gap lines are left out.
	line, gapAfter, gap int
	// itemType is for a batch's items that have none of their own.
	itemType metav1.TypeMeta
	// padded means that a batch's last item is only there to follow a comma.
	padded bool
	// inNotes means that it may be prose.
	inNotes bool
}

func newBatch(items []byte, line int, json, final bool) piece {
	switch {
	case !json:
		return piece{role: batch, text: "items:\n" + string(items), line: line - 1}
	case final:
		return piece{role: batch, text: `{"items":[` + string(items) + "]}", json: true, line: line}
	}
	return piece{role: batch, text: `{"items":[` + string(items) + "{}]}", json: true, line: line, padded: true}
}

func (p piece) with(text string) piece {
	p.text = text
	return p
}

var parsers = sync.Pool{New: func() any { return new(input.Parser) }}

func (p piece) decode(l limits) (*found, error) {
	f := &found{line: p.line}
	// Nothing that is found refers to a node.
	parser := parsers.Get().(*input.Parser)
	defer parsers.Put(parser)
	roots, aliases, err := p.parseWith(parser, l)
	f.aliases = aliases
	switch {
	case err != nil:
	case p.role == wholeDocument:
		err = f.documents(roots)
	case p.role == batch:
		err = p.decodeBatch(f, roots)
	default:
		err = p.decodeEnvelope(f, roots)
	}
	if err != nil && p.inNotes && p.role == wholeDocument && !objectStart.MatchString(p.text) {
		return &found{line: p.line}, nil
	}
	return f, err
}

func (p piece) decodeBatch(f *found, roots []*yaml.Node) error {
	items, err := p.items(roots)
	if err != nil {
		return err
	}
	return f.items(items, p.itemType)
}

func (p piece) decodeEnvelope(f *found, roots []*yaml.Node) error {
	o, err := p.outline(roots)
	switch {
	case err != nil:
		return err
	case !o.isList():
		return o.brokenList()
	}
	f.noteList(o)
	return nil
}

// parse returns nodes that have the file's lines and are within the limits.
func (p piece) parse(l limits) ([]*yaml.Node, input.Expansion, error) {
	return p.parseWith(new(input.Parser), l)
}

func (p piece) parseWith(parser *input.Parser, l limits) ([]*yaml.Node, input.Expansion, error) {
	parse := input.Parse
	if !p.json {
		parse = parser.YAML
	} else if p.role != wholeDocument {
		parse = parser.JSON
	}
	roots, err := parse(p.text)
	if err != nil {
		return nil, input.Expansion{}, p.explain(err, l)
	}
	p.renumber(roots)
	aliases, err := input.CheckLimits(roots, l.aliases)
	return roots, aliases, err
}

func (p piece) explain(err error, l limits) error {
	if !p.json {
		err = cmp.Or(input.CheckCharacters(p.text), err)
	}
	err = input.Relocate(err, p.lineOf)
	if p.role != wholeDocument && strings.Contains(err.Error(), "unknown anchor") {
		return fmt.Errorf("%w (in a list above %d MiB, an anchor reaches only within its item)", err, l.whole>>20)
	}
	return err
}

func (p piece) lineOf(line int) int {
	if line += p.line - 1; line > p.gapAfter {
		line += p.gap
	}
	return line
}

func (p piece) renumber(nodes []*yaml.Node) {
	for _, n := range nodes {
		n.Line = p.lineOf(n.Line)
		p.renumber(n.Content)
	}
}

// outline checks that the parser sees a list where the scan saw one.
func (p piece) outline(roots []*yaml.Node) (outline, error) {
	if len(roots) != 1 || roots[0].Kind != yaml.MappingNode {
		return outline{}, p.miscut()
	}
	o, err := outlineOf(roots[0])
	if err == nil && (!o.hasItems() || p.role == envelope && len(o.items.Content) != 1 || p.role == batch && o.keys != 1) {
		err = p.miscut()
	}
	return o, err
}

func (p piece) miscut() error {
	return input.Problemf(p.line, "", "a list of this size must be laid out as kubectl does it: %s", howToDump)
}

func (p piece) items(roots []*yaml.Node) ([]*yaml.Node, error) {
	o, err := p.outline(roots)
	if err != nil {
		return nil, err
	}
	items := o.items.Content
	if p.padded {
		items = items[:len(items)-1]
	}
	return items, nil
}

// typeOfItems is what an envelope says about its items' type, if anything.
func (p piece) typeOfItems(l limits) (metav1.TypeMeta, error) {
	roots, _, err := p.parse(l)
	if err != nil {
		return metav1.TypeMeta{}, err
	}
	o, err := p.outline(roots)
	return o.itemType(), err
}

// lacksKinds reports whether a batch starts with an object that has no kind. It leaves faults to decode.
func (p piece) lacksKinds(l limits) bool {
	roots, _, err := p.parse(l)
	if err != nil {
		return false
	}
	items, err := p.items(roots)
	if err != nil || len(items) == 0 || items[0].Kind != yaml.MappingNode {
		return false
	}
	o, err := outlineOf(items[0])
	return err == nil && o.Kind == "" && o.metadata != nil
}
