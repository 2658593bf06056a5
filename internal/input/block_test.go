package input

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const simplest = `
apiVersion: v1
metadata:
  name: web-1
  "a b": "say \"no\"\n\\"
  time: 2030-01-01T00:00:00Z

  empty: {}
spec:
  none: []
  containers:
  - name: a plain text, with [brackets]
    args:
    - "--flag"
    - -1
    - - null
      - true
    image: host/web:1.10
  - "x":
      - /y
  last: ""
`

// outline spells out all that readers use of a node.
func outline(nodes ...*yaml.Node) string {
	var text strings.Builder
	for _, n := range nodes {
		fmt.Fprintf(&text, "(%d line %d style %d %s %q %s)", n.Kind, n.Line, n.Style&^yaml.FlowStyle, n.ShortTag(), n.Value, outline(n.Content...))
	}
	return text.String()
}

// agrees reports whether the text was of the simplest form.
func agrees(t *testing.T, p *Parser, text string) bool {
	t.Helper()
	root := p.simple(text)
	if root == nil {
		return false
	}
	if want, err := parseYAML(text); err != nil || outline(root) != outline(want...) {
		t.Fatalf("%q reads as\n%s\nand the library has\n%s, %v", text, outline(root), outline(want...), err)
	}
	return true
}

func TestTheSimplestFormReadsAsInTheLibrary(t *testing.T) {
	var p Parser
	if !agrees(t, &p, simplest) {
		t.Fatal("the form of snapshots is left to the library")
	}
	pieces := []string{"", " ", "  ", "\n", "\n  ", "- ", "-", ":", ": ", "#", " #", `"`, `\`, "'", "{}", "[]", "a", "1", "? ", "&a ", "*a", "!", "|", "<<", "---\n", "...\n", "\t", "é", ",", "%"}
	random, read := rand.New(rand.NewPCG(1, 0)), 0
	for range 30_000 {
		text := simplest
		for range 1 + random.IntN(3) {
			at := random.IntN(len(text))
			text = text[:at] + pieces[random.IntN(len(pieces))] + text[min(at+random.IntN(2)*random.IntN(12), len(text)):]
		}
		if agrees(t, &p, text) {
			read++
		}
	}
	if read < 1000 {
		t.Errorf("only %d of the garbled texts were compared", read)
	}
}

func FuzzSimplestForm(f *testing.F) {
	f.Add(simplest)
	f.Add(strings.Repeat("- ", 2*MaxDepth) + "a\n")
	f.Add(strings.Repeat("k", 2*maxKeyLength) + ": a\n")
	f.Fuzz(func(t *testing.T, text string) { agrees(t, new(Parser), text) })
}
