package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"refit.dev/refit/internal/sim"
)

// pageRows is the most rows of a list on a page. Its timeline has every attempt.
const pageRows = 200

type attemptRow struct {
	Label, Phase, Cause, Took, Dead string
	Moves                           int32
	Pieces                          []piece
}

// Page is the report as one HTML page, without scripts or anything from outside.
func (r Report) Page() ([]byte, error) {
	data := struct {
		document
		From, Until string
		Attempts    []attemptRow
		Gaps        []piece
	}{document: r.document(pageRows), From: instant(r.Start), Until: instant(r.Start.Add(lengthOf(r.DurationSeconds)))}
	a := r.axis()
	place := func(class, title string, s sim.Span) piece {
		left := 100 * a.position(s.Start)
		return piece{Class: class, Title: printable(fmt.Sprintf("%s: %s", title, s.End-s.Start)), Left: left, Width: 100*a.position(s.End) - left}
	}
	for _, gap := range a.gaps {
		data.Gaps = append(data.Gaps, place("gap", "No node is under way", gap))
	}
	for _, attempt := range r.Attempts {
		row := attemptRow{Label: attempt.label(), Phase: string(attempt.Phase), Moves: attempt.PodMoves}
		if attempt.Cause != nil {
			row.Cause = fmt.Sprintf("%s: %s", attempt.Cause.Reason, attempt.Cause.Message)
		}
		if attempt.Seconds > 0 {
			row.Took = length(attempt.Seconds)
		}
		if attempt.DeadTimeSeconds > 0 {
			row.Dead = length(attempt.DeadTimeSeconds)
		}
		for _, span := range attempt.work() {
			row.Pieces = append(row.Pieces, place(strings.ToLower(string(span.Phase)), string(span.Phase), r.span(span.Start, span.Seconds)))
		}
		data.Attempts = append(data.Attempts, row)
	}
	return render("report.html", data)
}

func (a Attempt) work() []PhaseSpan {
	return slices.DeleteFunc(slices.Clone(a.Spans), func(s PhaseSpan) bool { return !slices.Contains(workPhases, s.Phase) })
}

func (r Report) span(start time.Time, seconds float64) sim.Span {
	offset := start.Sub(r.Start)
	return sim.Span{Start: sim.Seconds(offset), End: sim.Seconds(offset + lengthOf(seconds))}
}

// axis may shorten any time in which no attempt did anything.
func (r Report) axis() axis {
	whole := r.span(r.Start, r.DurationSeconds)
	f := sim.Forecast{Duration: whole.End, Pauses: []sim.Pause{{Span: whole}}}
	for _, a := range r.Attempts {
		for _, span := range a.work() {
			f.Nodes = append(f.Nodes, sim.Node{Span: r.span(span.Start, span.Seconds)})
		}
	}
	slices.SortFunc(f.Nodes, func(a, b sim.Node) int { return cmp.Compare(a.Start, b.Start) })
	return newAxis(f)
}
