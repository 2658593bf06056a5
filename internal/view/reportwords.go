package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/sim"
)

// document puts a report into words. It lists at most this many failures, attempts and waits.
func (r Report) document(rows int) document {
	return document{Title: r.headline(), Facts: r.facts(), Sections: slices.DeleteFunc([]section{
		r.failureSection(rows), r.poolWaitSection(), r.nodeWaitSection(rows), r.stepSection(), r.approvalSection(), r.slowestSection(rows), r.roundSection(rows),
	}, section.empty)}
}

func length(seconds float64) string { return sim.Seconds(lengthOf(seconds)).String() }

func instant(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.UTC().Format("2006-01-02 15:04:05 UTC")
}

func (r Report) headline() string {
	took := length(r.DurationSeconds)
	switch {
	case r.Phase == "":
		return fmt.Sprintf("%s: %s in %s", r.Rollout, plural(len(r.Attempts), "attempt"), took)
	case r.End.IsZero():
		return fmt.Sprintf("%s: %s, %s so far", r.Rollout, r.outcome(), took)
	}
	return fmt.Sprintf("%s: %s after %s", r.Rollout, r.outcome(), took)
}

func (r Round) outcome() string {
	if r.Phase != "" && !r.End.IsZero() && r.Phase != api.RolloutComplete && r.Phase != api.RolloutRolledBack {
		return "Superseded while " + string(r.Phase)
	}
	return cmp.Or(string(r.Phase), "-")
}

func (r Round) aim() string {
	if r.Rollback {
		return "what the nodes ran before"
	}
	return cmp.Or(fleet.Describe(r.Target, r.Target), "-")
}

func (o Outcomes) String() string {
	text := fmt.Sprintf("%d succeeded", o.Succeeded)
	for i, n := range []int{o.Failed, o.Skipped, o.Cancelled, o.Open} {
		if n > 0 {
			text += fmt.Sprintf(", %d %s", n, []string{"failed", "skipped", "cancelled", "open"}[i])
		}
	}
	return text
}

func (r Report) facts() []fact {
	facts := []fact{{"Round", r.ID}, {"Target", r.aim()}, {"Started", instant(r.Start)}}
	if !r.End.IsZero() {
		facts = append(facts, fact{"Ended", instant(r.End)})
	}
	facts = append(facts, fact{"Attempts", r.Outcomes.String()}, fact{"Pod moves", strconv.Itoa(r.PodMoves)})
	if d := r.DeadTime; d != nil {
		facts = append(facts, fact{"Dead time", fmt.Sprintf("median %s of %s, longest %s (%s)", length(d.MedianSeconds), plural(d.Count, "restart"), length(d.MaxSeconds), d.MaxNode)})
	}
	switch {
	case r.Deleted:
		facts = append(facts, fact{"Note", "The rollout was deleted, and with it the waits before a start."})
	case r.Phase == "":
		facts = append(facts, fact{"Note", "Only some of the records of this round may be left."})
	}
	return facts
}

func (a Attempt) label() string {
	switch {
	case a.Rollback:
		return a.Node + " (rollback)"
	case a.Borrowed:
		return a.Node + " (borrowed machine)"
	}
	return a.Node
}

func (r Report) failureSection(rows int) section {
	s := section{Title: "Failures", More: max(len(r.Failures)-rows, 0)}
	for _, a := range r.Failures[:len(r.Failures)-s.More] {
		item := item{Title: fmt.Sprintf("%s, attempt %d: %s at %s", a.label(), a.Attempt, a.Phase, instant(a.End))}
		if a.Cause != nil {
			item.Lines = append(item.Lines, fmt.Sprintf("%s: %s", a.Cause.Reason, a.Cause.Message))
		}
		if step := a.LastStep; step != nil && step.Output != "" {
			item.Lines = append(item.Lines, fmt.Sprintf("The end of the %s step's output:", step.Step))
			item.Output = strings.Split(strings.TrimSuffix(step.Output, "\n"), "\n")
		}
		s.Items = append(s.Items, item)
	}
	return s
}

// noticeable leaves out of the text what every rollout waits for in passing.
func noticeable(seconds float64) bool { return seconds >= 1 }

func (r Report) poolWaitSection() section {
	s := section{Title: "Waits before a start", Columns: []column{{"Reason", false}, {"Time", true}, {"Standstill", true}, {"Nodes", true}, {"For", false}}}
	for _, w := range r.PoolWaits {
		if reason := string(w.Reason); noticeable(w.Seconds) {
			if w.Open {
				reason += " (goes on)"
			}
			s.Rows = append(s.Rows, []string{reason, length(w.Seconds), length(w.IdleSeconds), fmt.Sprint(w.Nodes), w.Object})
		}
	}
	return s
}

func (r Report) nodeWaitSection(rows int) section {
	s := section{Title: "Waits of nodes under way", Columns: []column{{"Reason", false}, {"Total", true}, {"Longest", true}, {"Nodes", true}, {"For", false}}}
	for _, w := range r.NodeWaits {
		if noticeable(w.TotalSeconds) {
			s.Rows = append(s.Rows, []string{string(w.Reason), length(w.TotalSeconds), length(w.MaxSeconds), fmt.Sprint(w.Count), w.Object})
		}
	}
	return s.cut(rows)
}

func (r Report) stepSection() section {
	s := section{Title: "Time in each step", Columns: []column{{"Step", false}, {"Runs", true}, {"Total", true}, {"Median", true}, {"Longest", true}, {"On", false}}}
	for _, t := range r.Steps {
		s.Rows = append(s.Rows, []string{string(t.Phase), fmt.Sprint(t.Count), length(t.TotalSeconds), length(t.MedianSeconds), length(t.MaxSeconds), t.MaxNode})
	}
	return s
}

func (r Report) approvalSection() section {
	s := section{Title: "Approvals", Columns: []column{{"Stage", true}, {"When", false}, {"By", false}}}
	for _, a := range r.Approvals {
		by := cmp.Or(a.User, "unknown, with the annotation")
		if a.InSpec {
			by = "spec.approvals, as " + a.Token
		}
		s.Rows = append(s.Rows, []string{fmt.Sprint(a.Stage), instant(a.At.Time), by})
	}
	return s
}

func (r Report) slowestSection(rows int) section {
	s := section{Title: "Slowest nodes", Columns: []column{{"Took", true}, {"Moves", true}, {"Phase", false}, {"Node", false}}}
	slowest := slices.SortedStableFunc(slices.Values(r.Attempts), func(a, b Attempt) int { return cmp.Compare(b.Seconds, a.Seconds) })
	for _, a := range slowest {
		if a.Seconds > 0 {
			s.Rows = append(s.Rows, []string{length(a.Seconds), fmt.Sprint(a.PodMoves), string(a.Phase), a.label()})
		}
	}
	return s.cut(min(rows, textRows))
}

func (r Report) roundSection(rows int) section {
	s := section{Title: "Other rounds, for --round", Columns: []column{{"Round", false}, {"Started", false}, {"Took", true}, {"Outcome", false}, {"Target", false}}}
	for _, other := range r.OtherRounds {
		s.Rows = append(s.Rows, []string{other.ID, other.Start.Format(time.DateOnly), length(other.DurationSeconds), other.outcome(), other.aim()})
	}
	return s.cut(rows)
}
