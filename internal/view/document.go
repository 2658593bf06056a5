package view

import (
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"refit.dev/refit/internal/fleet"
)

// textRows is the most rows of a list in the terminal.
const textRows = 10

// document is what the text, the Markdown and the HTML of a report share, so that they cannot disagree. None of its strings is escaped.
type document struct {
	Title    string
	Facts    []fact
	Sections []section
}

type fact struct{ Name, Value string }

// section has a table or items. More counts those that are left out.
type section struct {
	Title   string
	Columns []column
	Rows    [][]string
	Items   []item
	More    int
}

type column struct {
	Name   string
	Figure bool
}

type item struct {
	Title         string
	Lines, Output []string
}

func (s section) empty() bool { return len(s.Rows)+len(s.Items) == 0 }

func (s section) cut(rows int) section {
	s.More = max(len(s.Rows)-rows, 0)
	s.Rows = s.Rows[:len(s.Rows)-s.More]
	return s
}

// Rest says what is left out.
func (s section) Rest() string { return fmt.Sprintf("And %d more, which -o json lists.", s.More) }

// printable is text as one line without control characters.
func printable(text string) string { return fleet.Text(text, math.MaxInt) }

// Text is the report for a terminal.
func (r Report) Text() string {
	var p page
	d := r.document(textRows)
	p.line(0, "%s", d.Title)
	for _, f := range d.Facts {
		p.line(1, "%-10s %s", f.Name+":", f.Value)
	}
	for _, s := range d.Sections {
		p.line(0, "")
		p.line(0, "%s", s.Title)
		s.writeTable(&p)
		for _, item := range s.Items {
			p.line(1, "%s", item.Title)
			for _, line := range item.Lines {
				p.line(2, "%s", line)
			}
			for _, line := range item.Output {
				p.line(3, "| %s", line)
			}
		}
		if s.More > 0 {
			p.line(1, "%s", s.Rest())
		}
	}
	return p.String()
}

func (s section) writeTable(p *page) {
	if len(s.Rows) == 0 {
		return
	}
	var head []string
	for _, c := range s.Columns {
		head = append(head, strings.ToUpper(c.Name))
	}
	rows, widths := append([][]string{head}, s.Rows...), make([]int, len(head))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = fmt.Sprintf("%-*s", widths[i], cell); s.Columns[i].Figure {
				cells[i] = fmt.Sprintf("%*s", widths[i], cell)
			}
		}
		p.line(1, "%s", strings.TrimRight(strings.Join(cells, "  "), " "))
	}
}
