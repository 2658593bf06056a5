package main

import (
	"fmt"
	"regexp"
	"strings"
)

// page is a Markdown file under construction.
type page struct{ strings.Builder }

// block adds a heading or a paragraph.
func (p *page) block(format string, args ...any) {
	if p.Len() > 0 {
		p.WriteByte('\n')
	}
	fmt.Fprintf(&p.Builder, format+"\n", args...)
}

// table begins a table, to which row adds.
func (p *page) table(columns ...string) {
	p.block("| %s |\n|%s", strings.Join(columns, " | "), strings.Repeat(" --- |", len(columns)))
}

func (p *page) row(cells ...string) {
	for _, cell := range cells {
		fmt.Fprintf(&p.Builder, "| %s ", strings.ReplaceAll(cell, "|", `\|`))
	}
	p.WriteString("|\n")
}

var markup = strings.NewReplacer(`\`, `\\`, "*", `\*`, "<", `\<`, "[", `\[`, "$", `\$`)

// prose makes one line of plain text that Markdown shows as it is, but for what is in backticks.
func prose(text string) string {
	parts := strings.Split(strings.Join(strings.Fields(text), " "), "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = markup.Replace(parts[i])
	}
	return strings.Join(parts, "`")
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

var notInAnchor = regexp.MustCompile(`[^a-z0-9 _-]`)

// link points to a heading of the same page.
func link(text, heading string) string {
	return fmt.Sprintf("[%s](#%s)", text, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
}
