package view

import (
	"math"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"refit.dev/refit/internal/fleet"
)

// Frame is the room that a live view has.
type Frame struct {
	Columns, Rows int
	Colour        bool
}

// tone is a parameter of the terminal's SGR sequence. Colour only ever repeats what words say.
type tone string

const (
	tonePlain  tone = ""
	toneStrong tone = "1"
	toneFaint  tone = "2"
	toneBad    tone = "31"
	toneGood   tone = "32"
	toneWary   tone = "33"
	toneBusy   tone = "36"
)

type stroke struct {
	tone tone
	text string
}

func (t tone) of(text string) stroke { return stroke{tone: t, text: text} }

// canvas builds lines that fit a frame. As on a page, whatever goes into one stays text.
type canvas struct {
	Frame
	lines []string
}

// row adds one line, cut to fit.
func (c *canvas) row(strokes ...stroke) {
	var line strings.Builder
	for _, s := range strokes {
		text := fleet.Text(s.text, math.MaxInt)
		if c.Colour && s.tone != tonePlain && text != "" {
			text = "\x1b[" + string(s.tone) + "m" + text + ansi.ResetStyle
		}
		line.WriteString(text)
	}
	c.lines = append(c.lines, ansi.Truncate(strings.TrimRight(line.String(), " "), c.Columns, "…"))
}

// paragraph folds text beside a label, into at most so many lines.
func (c *canvas) paragraph(label, text stroke, limit int) {
	margin := ansi.StringWidth(label.text)
	lines := fold(fleet.Text(text.text, math.MaxInt), max(c.Columns-margin, 20), limit)
	for _, line := range lines {
		c.row(label, text.tone.of(line))
		label = tonePlain.of(strings.Repeat(" ", margin))
	}
}

// fold breaks only at spaces, so that a name with hyphens can be copied. The last line takes all that is left.
func fold(text string, columns, limit int) []string {
	var lines []string
	for _, word := range strings.Fields(text) {
		last := len(lines) - 1
		if last < 0 || (len(lines) < limit && ansi.StringWidth(lines[last])+1+ansi.StringWidth(word) > columns) {
			lines = append(lines, word)
		} else {
			lines[last] += " " + word
		}
	}
	return lines
}

// cell pads a name to a width, or cuts out its middle: names differ at their ends.
func cell(name string, columns int) string {
	runes := []rune(name)
	if len(runes) > columns {
		head := (columns - 1) / 2
		return string(runes[:head]) + "…" + string(runes[len(runes)-(columns-1-head):])
	}
	return name + strings.Repeat(" ", columns-len(runes))
}
