package window_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/window"
)

// These move their clocks at midnight, by half an hour, twice for Ramadan, or never.
var zones = []string{
	"UTC", "Europe/Berlin", "America/New_York", "America/Santiago", "America/Havana", "Australia/Lord_Howe",
	"Africa/Casablanca", "Asia/Kathmandu", "Pacific/Chatham", "Pacific/Kiritimati", "Europe/Dublin",
}

var week = []api.Day{"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"}

func calendar(t rapid.TB, windows ...api.Window) window.Calendar {
	var c window.Calendar
	for _, w := range windows {
		parsed, err := window.Parse(w)
		if err != nil {
			t.Fatal(err)
		}
		c.Windows = append(c.Windows, parsed)
	}
	return c
}

func at(t rapid.TB, text string) time.Time {
	moment, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return moment
}

func TestExamples(t *testing.T) {
	friday := api.Window{Days: []api.Day{"Fri"}, Start: "21:00", End: "05:00"}
	berlin := func(start, end string) api.Window {
		return api.Window{Days: []api.Day{"Sun"}, Start: start, End: end, TimeZone: "Europe/Berlin"}
	}
	for name, c := range map[string]struct {
		window          api.Window
		now, start, end string
	}{
		"Saturday at 01:00":         {friday, "2027-01-02T01:00:00Z", "2027-01-01T21:00:00Z", "2027-01-02T05:00:00Z"},
		"Friday at 01:00":           {friday, "2027-01-08T01:00:00Z", "2027-01-08T21:00:00Z", "2027-01-09T05:00:00Z"},
		"02:30 is skipped":          {berlin("02:30", "04:00"), "2027-03-27T12:00:00Z", "2027-03-28T01:00:00Z", "2027-03-28T02:00:00Z"},
		"all of it is skipped":      {berlin("02:10", "02:50"), "2027-03-27T12:00:00Z", "2027-04-04T00:10:00Z", "2027-04-04T00:50:00Z"},
		"it starts at 02:30, twice": {berlin("02:30", "04:00"), "2027-10-30T12:00:00Z", "2027-10-31T00:30:00Z", "2027-10-31T03:00:00Z"},
		"it ends at 02:30, twice":   {berlin("01:00", "02:30"), "2027-10-30T12:00:00Z", "2027-10-30T23:00:00Z", "2027-10-31T00:30:00Z"},
		"the end of a leap year":    {berlin("21:00", "05:00"), "2040-12-29T12:00:00Z", "2040-12-30T20:00:00Z", "2040-12-31T04:00:00Z"},
	} {
		now, start := at(t, c.now), at(t, c.start)
		o := calendar(t, c.window).Look(now, time.Minute, 0)
		if !o.Next.From.Equal(start) || !o.Next.End.Equal(at(t, c.end)) || (o.Open != nil) == now.Before(start) {
			t.Errorf("%s: open is %v, and next %+v", name, o.Open, o.Next)
		}
	}
}

func TestWindowsThatTouchAreOne(t *testing.T) {
	now := at(t, "2027-01-02T23:59:00Z")
	weekend := calendar(t, api.Window{Days: []api.Day{"Sat", "Sun"}, Start: "00:00", End: "24:00"}).Look(now, 20*time.Hour, 0)
	if weekend.Open == nil || weekend.Open.Length() != 48*time.Hour || weekend.Next.From.After(now) {
		t.Errorf("the weekend is %+v", weekend)
	}
	if always := calendar(t, api.Window{Start: "06:00", End: "06:00"}).Look(now, time.Hour, time.Hour); !always.Next.End.IsZero() || always.Next.From.After(now) {
		t.Errorf("a window that never closes is %+v", always.Next)
	}
}

func TestAWindowThatIsTooShortHasNoSlot(t *testing.T) {
	if o := calendar(t, api.Window{Start: "02:00", End: "02:05"}).Look(at(t, "2027-01-02T00:00:00Z"), 10*time.Minute, 0); o.Next != nil || o.Longest != 5*time.Minute {
		t.Errorf("it is %+v", o)
	}
}

func TestFaultsNameTheRightForm(t *testing.T) {
	for want, w := range map[string]api.Window{
		`start: "9:00" is not a time: write one from "00:00"`: {Start: "9:00", End: "10:00"},
		`start: "24:00"`:                 {Start: "24:00", End: "10:00"},
		`end: "10:60"`:                   {Start: "09:00", End: "10:60"},
		`days: "Monday" is not a day`:    {Days: []api.Day{"Monday"}, Start: "09:00", End: "10:00"},
		`timeZone: "Europe/Atlantis" is`: {Start: "09:00", End: "10:00", TimeZone: "Europe/Atlantis"},
		`timeZone: "Local" is`:           {Start: "09:00", End: "10:00", TimeZone: "Local"},
	} {
		if _, err := window.Parse(w); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v, want %s", w, err, want)
		}
	}
}

func drawWindow(t *rapid.T) api.Window {
	clock := func(label string) string {
		// Clocks change in the small hours.
		quarter := rapid.OneOf(rapid.IntRange(0, 16), rapid.IntRange(0, 95)).Draw(t, label)
		return fmt.Sprintf("%02d:%02d", quarter/4, quarter%4*15)
	}
	return api.Window{
		Days:  rapid.SliceOfDistinct(rapid.SampledFrom(week), rapid.ID).Draw(t, "days"),
		Start: clock("start"), End: clock("end"), TimeZone: rapid.SampledFrom(zones).Draw(t, "zone"),
	}
}

// drawMoment is within a day of a change of the zone's clocks, if it has any.
func drawMoment(t *rapid.T, name string) (time.Time, *time.Location) {
	zone, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	moment := time.Date(2027, 1, rapid.IntRange(1, 6000).Draw(t, "day"), 0, 0, 0, 0, time.UTC)
	if _, change := moment.In(zone).ZoneBounds(); !change.IsZero() && change.Year() < 2100 {
		moment = change
	}
	return moment.Add(time.Duration(rapid.OneOf(rapid.IntRange(-24, 24), rapid.IntRange(-288, 288)).Draw(t, "offset")) * 5 * time.Minute), zone
}

// openByTheClock is the rule in other words: a window goes by the latest time that the clock has shown.
func openByTheClock(w api.Window, now time.Time, zone *time.Location) bool {
	latest := ""
	for back := time.Duration(0); back <= 3*time.Hour; back += time.Minute {
		latest = max(latest, now.Add(time.Second-back).In(zone).Format(time.DateTime))
	}
	// A clock that is put back from 03:00 has not shown 03:00.
	shown, _ := time.Parse(time.DateTime, latest)
	opensOn := func(d time.Time) bool { return len(w.Days) == 0 || slices.Contains(w.Days, week[d.Weekday()]) }
	clock := shown.Format("15:04")
	if w.Start < w.End {
		return opensOn(shown) && w.Start <= clock && clock < w.End
	}
	return (opensOn(shown) && w.Start <= clock) || (opensOn(shown.AddDate(0, 0, -1)) && clock < w.End)
}

func TestAWindowFollowsItsZonesClock(t *testing.T) {
	for range 20 {
		rapid.Check(t, func(t *rapid.T) {
			w := drawWindow(t)
			now, zone := drawMoment(t, w.TimeZone)
			if got, want := calendar(t, w).Look(now, time.Minute, 0).Open != nil, openByTheClock(w, now, zone); got != want {
				t.Fatalf("at %v it is open: %t", now.In(zone), got)
			}
		})
	}
}

func TestWorkThatStartsInASlotEndsBeforeItCloses(t *testing.T) {
	for range 5 {
		rapid.Check(t, func(t *rapid.T) {
			windows := rapid.SliceOfN(rapid.Custom(drawWindow), 0, 3).Draw(t, "windows")
			now, _ := drawMoment(t, rapid.SampledFrom(zones).Draw(t, "zone"))
			c := calendar(t, windows...)
			for range rapid.IntRange(0, 2).Draw(t, "freezes") {
				from := now.Add(time.Duration(rapid.IntRange(-48, 200).Draw(t, "from")) * time.Hour)
				until := from.Add(time.Duration(rapid.IntRange(1, 1000).Draw(t, "hours")) * time.Hour)
				c.Freezes = append(c.Freezes, api.Freeze{From: metav1.NewTime(from), Until: metav1.NewTime(until)})
			}
			need := time.Duration(rapid.IntRange(1, 300).Draw(t, "need")) * time.Minute
			jitter := time.Duration(rapid.IntRange(0, 120).Draw(t, "jitter")) * time.Minute
			o := c.Look(now, need, jitter)
			if o.Next == nil {
				if o.Longest > need && o.Open == nil {
					t.Fatalf("no slot for %s, although a span lasts %s", need, o.Longest)
				}
				return
			}
			start := slices.MaxFunc([]time.Time{now, o.Next.From}, time.Time.Compare)
			if again := c.Look(start, need, jitter); again.Next.From.After(start) {
				t.Fatalf("the slot %+v has become %+v when it is due", o.Next, again.Next)
			}
			for _, moment := range []time.Time{start, start.Add(need / 2), start.Add(need - time.Second)} {
				frozen := slices.ContainsFunc(c.Freezes, func(f api.Freeze) bool { return !moment.Before(f.From.Time) && moment.Before(f.Until.Time) })
				inside := len(windows) == 0 || slices.ContainsFunc(windows, func(w api.Window) bool {
					zone, _ := time.LoadLocation(w.TimeZone)
					return openByTheClock(w, moment.Truncate(time.Minute), zone)
				})
				if frozen || !inside {
					t.Fatalf("work from %v runs at %v; frozen: %t", start, moment, frozen)
				}
			}
		})
	}
}
