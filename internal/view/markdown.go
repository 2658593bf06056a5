package view

import (
	"fmt"
	"regexp"
	"strings"
)

// markdownRows keeps a report small enough for a comment or the summary of a CI job.
const markdownRows = 20

// markup matches whatever some dialect may take for more than text: all but the plainest
// characters, the start of a list, links that are found without brackets, and emoji codes.
var markup = regexp.MustCompile(`(?i)[^a-z0-9 ,.:;'"()/+-]|^[^a-z0-9].|^\d+[.)] |:[a-z/+-]|www\.`)

// Markdown is the report in GitHub's dialect.
func (r Report) Markdown() string {
	var out strings.Builder
	d := r.document(markdownRows)
	fmt.Fprintf(&out, "# %s\n\n", inline(d.Title))
	for _, f := range d.Facts {
		fmt.Fprintf(&out, "- **%s:** %s\n", f.Name, inline(f.Value))
	}
	for _, s := range d.Sections {
		fmt.Fprintf(&out, "\n## %s\n", s.Title)
		s.markdownTable(&out)
		for _, item := range s.Items {
			fmt.Fprintf(&out, "\n### %s\n", inline(item.Title))
			for _, line := range item.Lines {
				fmt.Fprintf(&out, "\n%s\n", inline(line))
			}
			if len(item.Output) > 0 {
				ticks := fence(strings.Join(item.Output, "\n"), 3)
				fmt.Fprintf(&out, "\n%stext\n", ticks)
				for _, line := range item.Output {
					fmt.Fprintln(&out, printable(line))
				}
				fmt.Fprintln(&out, ticks)
			}
		}
		if s.More > 0 {
			fmt.Fprintf(&out, "\n%s\n", s.Rest())
		}
	}
	return out.String()
}

func (s section) markdownTable(out *strings.Builder) {
	if len(s.Rows) == 0 {
		return
	}
	head, rule := "|", "|"
	for _, c := range s.Columns {
		if head += " " + c.Name + " |"; c.Figure {
			rule += " ---: |"
		} else {
			rule += " --- |"
		}
	}
	fmt.Fprintf(out, "\n%s\n%s\n", head, rule)
	for _, row := range s.Rows {
		for _, cell := range row {
			// Parsers differ on whether an escaped bar ends a cell, and with it the code span.
			fmt.Fprintf(out, "| %s ", inline(strings.ReplaceAll(cell, "|", "¦")))
		}
		out.WriteString("|\n")
	}
}

// inline keeps text from being markup. Backslashes would not do: they stop neither mentions nor links to addresses.
func inline(text string) string {
	if text = printable(text); !markup.MatchString(text) {
		return text
	}
	ticks := fence(text, 1)
	if len(ticks) > 1 {
		text = " " + text + " "
	}
	return ticks + text + ticks
}

// fence is a run of backticks that the text does not have.
func fence(text string, least int) string {
	run := 0
	for _, r := range text {
		if run++; r != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}
