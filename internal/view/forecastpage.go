package view

import (
	"cmp"
	"fmt"
	"strings"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/sim"
)

type pageRow struct {
	sim.Node
	Pieces []piece
}

// ForecastPage is a forecast as one HTML page, without scripts or anything from outside.
func ForecastPage(f sim.Forecast) ([]byte, error) {
	data := struct {
		sim.Forecast
		Headline, Figures, From, Until string
		Rows                           []pageRow
		Gaps                           []piece
		Waits, Sources                 []string
		Groups                         []api.WaitGroup
	}{Forecast: f, Headline: forecastHeadline(f), Figures: forecastFigures(f), From: clock(f, 0), Until: clock(f, f.Duration), Sources: timingLines(f), Groups: leftGroups(f)}
	a := newAxis(f)
	place := func(class, title string, s sim.Span) piece {
		left := 100 * a.position(s.Start)
		return piece{Class: class, Title: fmt.Sprintf("%s: %s, from %s", title, s.End-s.Start, clock(f, s.Start)), Left: left, Width: 100*a.position(s.End) - left}
	}
	for _, gap := range a.gaps {
		data.Gaps = append(data.Gaps, place("gap", "No node is under way", gap))
	}
	for _, n := range f.Nodes {
		row := pageRow{Node: n}
		for _, phase := range phasesOf(n) {
			name := cmp.Or(string(phase.Phase), "Estimated")
			row.Pieces = append(row.Pieces, place(strings.ToLower(name), name, phase.Span))
		}
		data.Rows = append(data.Rows, row)
	}
	for _, pause := range f.Pauses {
		data.Waits = append(data.Waits, pauseLine(f, pause))
	}
	return render("forecast.html", data)
}
