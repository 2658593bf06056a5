package input

import (
	"regexp"

	"go.yaml.in/yaml/v3"
)

// BareTag is the tag of a value that follows a lone "!". To a shell and to CEL that is a negation.
const BareTag = "!"

// tagStart matches a "!" at the start of a value, which may have an anchor before it.
var tagStart = regexp.MustCompile(`^(&[\w-]+(\s|#.*\n)+)?!`)

// restoreBareTags puts back what the parser drops, so that "! pgrep backup" is not taken for "pgrep backup".
func restoreBareTags(documents []*yaml.Node, text string) {
	type place struct{ line, column int }
	marks, at := map[place]int{}, place{1, 1}
	for i, r := range text {
		switch r {
		case '!', '&':
			marks[at] = i
		case '\n', '\u0085', '\u2028', '\u2029':
			at = place{line: at.line + 1}
		}
		at.column++
	}
	var restore func([]*yaml.Node)
	restore = func(nodes []*yaml.Node) {
		for _, n := range nodes {
			start, marked := marks[place{n.Line, n.Column}]
			if marked && n.Kind == yaml.ScalarNode && n.Style&yaml.TaggedStyle == 0 && tagStart.MatchString(text[start:]) {
				n.Tag = BareTag
			}
			restore(n.Content)
		}
	}
	restore(documents)
}
