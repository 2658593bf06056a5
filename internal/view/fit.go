package view

import (
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// minFit is the least width that is worth folding to.
const minFit = 40

var (
	// margin is a line's indent, and a label if the text after it is set in a column.
	margin = regexp.MustCompile(`^(\d\d:\d\d:\d\d  | +\w+:  +| *)`)
	// suggestion finds where a command begins. Nothing marks its end, so it takes the rest of the line.
	suggestion = regexp.MustCompile(`: (refit|kubectl) [a-z-]`)
)

// Fit folds long lines at spaces, under their own indent. It leaves a step's output
// as it is, and never breaks a command, which has to work when it is copied.
func Fit(text string, columns int) string {
	if columns < minFit {
		return text
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if ansi.StringWidth(line) > columns && !strings.HasPrefix(strings.TrimLeft(line, " "), "| ") {
			lines[i] = fitLine(line, columns)
		}
	}
	return strings.Join(lines, "\n")
}

func fitLine(line string, columns int) string {
	lead := margin.FindString(line)
	prose, command := line[len(lead):], ""
	if at := suggestion.FindStringIndex(prose); at != nil {
		prose, command = prose[:at[0]+1], prose[at[0]+2:]
	}
	words, hang := strings.Split(prose, " "), len(lead)
	if command != "" {
		words = append(words, command)
	}
	if strings.TrimSpace(lead) == "" {
		hang += 2
	}
	var out strings.Builder
	row := lead + words[0]
	for _, word := range words[1:] {
		if word != "" && ansi.StringWidth(row)+1+ansi.StringWidth(word) > columns {
			out.WriteString(strings.TrimRight(row, " ") + "\n")
			row = strings.Repeat(" ", hang) + word
		} else {
			row += " " + word
		}
	}
	return out.String() + row
}
