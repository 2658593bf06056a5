package view

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

func (r Rollout) stage(now time.Time) string {
	round := r.Round
	if round == nil || int(round.Stage) > r.Stages {
		return ""
	}
	return fmt.Sprintf("%d of %d, %s for %s", round.Stage, r.Stages, round.State, duration.HumanDuration(now.Sub(round.Since.Time)))
}

func (r Rollout) window(now time.Time, at timeFormat) string {
	switch w := r.Window; {
	case w == nil:
	case w.Opens != nil:
		return "closed; the next node may start at " + at(w.Opens.Time, now)
	case !w.Open:
		return "none is long enough for a node, which is expected to take " + w.NodeDuration.Duration.String()
	case w.Closes != nil:
		return "open until " + at(w.Closes.Time, now)
	}
	return ""
}

func (r Rollout) writeSteering(p *page, now time.Time) {
	if stage := r.stage(now); stage != "" {
		p.line(1, "Stage:  %s", stage)
	}
	if window := r.window(now, when); window != "" {
		p.line(1, "Window: %s", window)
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

// timeFormat words a time for a reader at now.
type timeFormat func(t, now time.Time) string

func when(t, now time.Time) string { return t.UTC().Format(time.RFC3339) + away(t, now) }

func away(t, now time.Time) string {
	if !t.After(now) {
		return ""
	}
	return " (in " + duration.HumanDuration(t.Sub(now)) + ")"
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
	for _, n := range spec.Notifications {
		p.line(1, "Tells:   the URL in the Secret %s/%s", n.SecretRef.Namespace, n.SecretRef.Name)
	}
}
