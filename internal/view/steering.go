package view

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

func (r Rollout) writeSteering(p *page, now time.Time) {
	if round := r.Round; round != nil && int(round.Stage) <= r.Stages {
		p.line(1, "Stage:  %d of %d, %s for %s", round.Stage, r.Stages, round.State, duration.HumanDuration(now.Sub(round.Since.Time)))
	}
	switch w := r.Window; {
	case w == nil:
	case w.Opens != nil:
		p.line(1, "Window: closed; the next node may start at %s", when(w.Opens.Time, now))
	case !w.Open:
		p.line(1, "Window: none is long enough for a node, which is expected to take %s", w.NodeDuration.Duration)
	case w.Closes != nil:
		p.line(1, "Window: open until %s", when(w.Closes.Time, now))
	}
	for _, h := range r.Holds {
		text := "held"
		if h.Since != nil {
			text += " for " + duration.HumanDuration(now.Sub(h.Since.Time))
		}
		if h.Until != nil {
			text += " and until " + when(h.Until.Time, now)
		}
		if h.Behind != "" {
			text += ", and " + h.Behind
		}
		p.line(1, "%s: %s (%s)", h.Name, text, h.Reason)
	}
}

func when(t, now time.Time) string {
	text := t.UTC().Format(time.RFC3339)
	if t.After(now) {
		text += " (in " + duration.HumanDuration(t.Sub(now)) + ")"
	}
	return text
}

// previewSteering lists the controls that a rollout uses.
func previewSteering(p *page, r *fleet.Rollout, size int) {
	spec := &r.Spec
	if len(spec.After) > 0 {
		p.line(1, "After:   %s", strings.Join(spec.After, ", "))
	}
	for i, s := range spec.Stages {
		var text string
		switch {
		case s.UpTo != nil:
			text = fmt.Sprintf("up to %d of %d", r.StageSize(i, size), size)
		case s.Selector != nil:
			text = "the nodes of its selector"
		default:
			text = fleet.Sample(s.Nodes, 5)
		}
		if s.Soak != nil {
			text += ", soak " + s.Soak.Duration.String()
		}
		if s.Approval == api.ApprovalManual {
			text += ", then an approval"
		}
		if s.HoldRest {
			text += "; the rest is held"
		}
		p.line(1, "Stage %d: %s", i+1, text)
	}
	for _, w := range spec.Windows {
		days, zone := "daily", "UTC"
		if len(w.Days) > 0 {
			days = strings.Trim(fmt.Sprint(w.Days), "[]")
		}
		if w.TimeZone != "" {
			zone = w.TimeZone
		}
		p.line(1, "Window:  %s from %s to %s, %s", days, w.Start, w.End, zone)
	}
	if hooks, gates := len(spec.AllHooks()), len(spec.Verify.Gates); hooks+gates > 0 {
		p.line(1, "Calls:   %d hooks and %d gates, from this machine", hooks, gates)
	}
}
