package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"unicode"
)

// problem is a fault at a line of a file.
type problem struct {
	line int
	text string
}

func (p *problem) Error() string { return p.text }

func problemf(line int, at path, format string, args ...any) error {
	text := fmt.Sprintf(format, args...)
	if at != "" {
		text = string(at) + ": " + text
	}
	return &problem{line: line, text: visible(text)}
}

// inFile puts the file, and the line if there is one, in front of an error.
func inFile(file string, err error) error {
	line := 0
	var p *problem
	var pathErr *fs.PathError
	if errors.As(err, &p) {
		line = p.line
	} else if errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", position(file, line), err)
}

// visible spells out the characters that would break the line or not show.
func visible(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// clip shortens a user's text for a message.
func clip(text string) string {
	const limit = 80
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit]) + "..."
	}
	return text
}

// quote shortens and quotes a user's text for a message.
func quote(text string) string { return strconv.Quote(clip(text)) }

// series joins words as "a, b or c".
func series(words []string, conjunction string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}
