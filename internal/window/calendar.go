package window

import (
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
)

const (
	// horizon holds two of every weekly window, one of which no change of the clocks has touched.
	horizon = 15 * day
	// longAgo is how far back the start of a span is looked for.
	longAgo = 8 * day
)

// Span is the time from Start up to, but not including, End. A zero End means never.
type Span struct{ Start, End time.Time }

// Length is that of a span with an end.
func (s Span) Length() time.Duration { return s.End.Sub(s.Start) }

func (s Span) over(now time.Time) bool { return !s.End.IsZero() && !now.Before(s.End) }

// Calendar is open within any of its windows, or always if it has none, except during its freezes.
type Calendar struct {
	Windows []Weekly
	Freezes []api.Freeze
}

// Slot is a span in which a piece of work fits.
type Slot struct {
	// From and Last are the first and the last moment at which it may start. Last is zero if End is.
	From, Last, End time.Time
}

// Outlook is a calendar's answer at one moment.
type Outlook struct {
	// Open is the span that holds the moment, if there is one.
	Open *Span
	// Next is the first slot that has not passed. It is nil if no span is long enough, the longest being Longest.
	Next    *Slot
	Longest time.Duration
}

// Look finds when work of some length can start. Each opening is delayed by jitter, as far as the work still fits.
func (c Calendar) Look(now time.Time, need, jitter time.Duration) Outlook {
	var o Outlook
	for from := now; ; {
		for _, s := range c.open(from) {
			if s.over(now) {
				continue
			}
			if !s.Start.After(now) {
				o.Open = &s
			}
			if o.Next = s.slot(now, need, jitter); o.Next != nil {
				return o
			}
			o.Longest = max(o.Longest, s.Length())
		}
		// The weeks repeat, so only what follows a freeze can be different.
		next := time.Time{}
		for _, f := range c.Freezes {
			if f.Until.After(from) && (next.IsZero() || f.Until.Time.Before(next)) {
				next = f.Until.Time
			}
		}
		if from = next; from.IsZero() {
			return o
		}
	}
}

func (s Span) slot(now time.Time, need, jitter time.Duration) *Slot {
	if s.End.IsZero() {
		return &Slot{From: s.Start.Add(jitter)}
	}
	last := s.End.Add(-need)
	if !last.After(s.Start) || !now.Before(last) {
		return nil
	}
	if room := last.Sub(s.Start); jitter > room/2 {
		jitter %= room/2 + 1
	}
	return &Slot{From: s.Start.Add(jitter), Last: last, End: s.End}
}

// open returns the spans that begin within the horizon around a moment, in order.
func (c Calendar) open(around time.Time) []Span {
	spans := []Span{{}}
	if len(c.Windows) > 0 {
		spans = c.merged(around.Add(-longAgo), around.Add(horizon))
	}
	for _, f := range c.Freezes {
		spans = without(spans, Span{f.From.Time, f.Until.Time})
	}
	return slices.DeleteFunc(spans, func(s Span) bool { return s.Start.After(around.Add(horizon)) })
}

// merged joins windows that touch. Those that leave no gap in the whole period never close.
func (c Calendar) merged(from, to time.Time) []Span {
	var all, joined []Span
	for _, w := range c.Windows {
		all = append(all, w.spans(from.Add(-2*day), to.Add(longAgo))...)
	}
	slices.SortFunc(all, func(a, b Span) int { return a.Start.Compare(b.Start) })
	for _, s := range all {
		switch last := len(joined) - 1; {
		case last < 0 || s.Start.After(joined[last].End):
			joined = append(joined, s)
		case s.End.After(joined[last].End):
			joined[last].End = s.End
		}
	}
	for i, s := range joined {
		if !s.Start.After(from) && s.End.After(to) {
			return []Span{{}}
		}
		joined[i] = Span{s.Start.UTC(), s.End.UTC()}
	}
	return joined
}

func without(spans []Span, gap Span) []Span {
	var left []Span
	for _, s := range spans {
		if s.over(gap.Start) || !s.Start.Before(gap.End) {
			left = append(left, s)
			continue
		}
		if s.Start.Before(gap.Start) {
			left = append(left, Span{s.Start, gap.Start})
		}
		if !s.over(gap.End) {
			left = append(left, Span{gap.End, s.End})
		}
	}
	return left
}
