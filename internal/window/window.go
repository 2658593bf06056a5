// Package window says when weekly windows and freezes let work go on. It is pure.
package window

import (
	"fmt"
	"slices"
	"time"

	// A container image may have no zone files.
	_ "time/tzdata"

	api "refit.dev/refit/api/v1alpha1"
)

const day = 24 * time.Hour

// Weekly is a window that opens on some days of each week.
type Weekly struct {
	// days is indexed by time.Weekday.
	days [7]bool
	// start and end count from the midnight before the opening, on the wall clock.
	start, end time.Duration
	zone       *time.Location
}

// FieldError is a fault in one field of a window.
type FieldError struct{ Field, Problem string }

func (e *FieldError) Error() string { return e.Field + ": " + e.Problem }

// Parse reads a window.
func Parse(w api.Window) (Weekly, *FieldError) {
	var out Weekly
	for _, name := range w.Days {
		i := slices.Index([]api.Day{"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"}, name)
		if i < 0 {
			return out, &FieldError{"days", fmt.Sprintf("%q is not a day: write Mon, Tue, Wed, Thu, Fri, Sat or Sun", name)}
		}
		out.days[i] = true
	}
	if len(w.Days) == 0 {
		out.days = [7]bool{true, true, true, true, true, true, true}
	}
	var ok bool
	if out.start, ok = clock(w.Start); !ok || out.start == day {
		return out, &FieldError{"start", fmt.Sprintf(`%q is not a time: write one from "00:00" to "23:59"`, w.Start)}
	}
	if out.end, ok = clock(w.End); !ok {
		return out, &FieldError{"end", fmt.Sprintf(`%q is not a time: write one from "00:00" to "24:00"`, w.End)}
	}
	if out.end <= out.start {
		out.end += day
	}
	var err error
	// Local would be the zone of whichever machine runs the engine.
	if out.zone, err = time.LoadLocation(w.TimeZone); err != nil || w.TimeZone == "Local" {
		return out, &FieldError{"timeZone", fmt.Sprintf("%q is not a time zone: write its IANA name, such as Europe/Berlin or UTC", w.TimeZone)}
	}
	return out, nil
}

func clock(text string) (time.Duration, bool) {
	const layout = "15:04"
	if text == "24:00" {
		return day, true
	}
	t, err := time.Parse(layout, text)
	return time.Duration(t.Hour())*time.Hour + time.Duration(t.Minute())*time.Minute, err == nil && len(text) == len(layout)
}

// spans returns the openings on the days from one moment's to another's.
func (w Weekly) spans(from, to time.Time) []Span {
	var spans []Span
	y, m, d := from.In(w.zone).Date()
	for date := time.Date(y, m, d, 0, 0, 0, 0, time.UTC); date.Before(to.Add(day)); date = date.Add(day) {
		if !w.days[date.Weekday()] {
			continue
		}
		if s := (Span{w.first(date.Add(w.start)), w.first(date.Add(w.end))}); s.Length() > 0 {
			spans = append(spans, s)
		}
	}
	return spans
}

// first returns the first moment at which the zone's clocks show a time or a later one.
// The time is given as if in UTC. time.Date does not say what it does at a change of the clocks.
func (w Weekly) first(wall time.Time) time.Time {
	for at := wall.Add(-day).In(w.zone); ; {
		_, offset := at.Zone()
		_, change := at.ZoneBounds()
		if !change.IsZero() && !change.After(at) {
			// Beyond a zone's table, ZoneBounds ends a leap year a day early.
			change = at.Add(time.Hour)
		}
		switch moment := wall.Add(-time.Duration(offset) * time.Second); {
		case moment.Before(at):
			return at.UTC()
		case change.IsZero() || moment.Before(change):
			return moment
		}
		at = change
	}
}
