package input

import "go.yaml.in/yaml/v3"

// BareTag is the tag of a value that follows a lone "!". To a shell and to CEL that is a negation.
const BareTag = "!"

// restoreBareTags puts back what the parser drops, so that "! pgrep backup" is not taken for "pgrep backup".
func restoreBareTags(documents []*yaml.Node, text string) {
	type place struct{ line, column int }
	marks, at := map[place]bool{}, place{1, 1}
	for _, r := range text {
		switch r {
		case '!':
			marks[at] = true
		case '\n', '\u0085', '\u2028', '\u2029':
			at = place{line: at.line + 1}
		}
		at.column++
	}
	var restore func([]*yaml.Node)
	restore = func(nodes []*yaml.Node) {
		for _, n := range nodes {
			start := place{n.Line, n.Column}
			if n.Anchor != "" {
				start.column += len("& ") + len(n.Anchor)
			}
			if n.Kind == yaml.ScalarNode && n.Style&yaml.TaggedStyle == 0 && marks[start] {
				n.Tag = BareTag
			}
			restore(n.Content)
		}
	}
	restore(documents)
}
