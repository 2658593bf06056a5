package scaffold

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"refit.dev/refit/internal/fleet"
)

const (
	commentWidth     = 80
	maxCommentLength = 1000
)

// page is YAML in the making. Foreign text enters it only through comment, field, scalar and list.
type page struct{ strings.Builder }

func (w *page) line(depth int, text string) {
	w.WriteString(strings.Repeat("  ", depth) + text + "\n")
}

func (w *page) blank() { w.WriteByte('\n') }

func (w *page) field(depth int, key, value string) { w.line(depth, scalar(key)+": "+scalar(value)) }

// script writes one of inPlace.steps or replace.command, which are equally deep.
func (w *page) script(key, text string) {
	const depth = 3
	w.line(depth, key+": |")
	for line := range strings.SplitSeq(text, "\n") {
		w.line(depth+1, line)
	}
}

// comment writes a wrapped paragraph, free of line breaks and escapes of its own.
func (w *page) comment(depth int, text string) {
	line := "#"
	for word := range strings.FieldsSeq(fleet.Text(text, maxCommentLength)) {
		if line != "#" && 2*depth+len(line)+1+len(word) > commentWidth {
			w.line(depth, line)
			line = "#"
		}
		line += " " + word
	}
	w.line(depth, line)
}

func (w *page) commentf(depth int, format string, args ...any) {
	w.comment(depth, fmt.Sprintf(format, args...))
}

var (
	plainForm = regexp.MustCompile(`^[A-Za-z][\w./+-]*$`)
	// notText has the words that YAML 1.1, which kubectl reads, takes for something else.
	notText = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
)

// scalar quotes all but plain words. Go's escapes are a subset of YAML's.
func scalar(s string) string {
	if plainForm.MatchString(s) && !notText.MatchString(s) {
		return s
	}
	return strconv.QuoteToASCII(s)
}

func list(values ...string) string {
	items := make([]string, len(values))
	for i, v := range values {
		items[i] = scalar(v)
	}
	return "[" + strings.Join(items, ", ") + "]"
}
