package view

import (
	"cmp"
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// Attempt is one NodeUpgrade as it is shown to people. Its text is the cluster's, and not escaped.
type Attempt struct {
	// Name is the NodeUpgrade's.
	Name    string `json:"name"`
	Node    string `json:"node"`
	Attempt int32  `json:"attempt"`
	Rollout string `json:"rollout"`
	// Rollback means that Target is what the node ran earlier.
	Rollback bool `json:"rollback,omitempty"`
	// Borrowed means that it only borrowed a machine like the node's.
	Borrowed bool             `json:"borrowed,omitempty"`
	From     api.Facts        `json:"from,omitzero"`
	Target   api.Facts        `json:"target"`
	Phase    api.UpgradePhase `json:"phase"`
	// Start is when its first phase began, which may be long before its drain. End is zero while it is open.
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`
	// Seconds is the time from its drain, or from the order of its machine, to its end or until now.
	Seconds float64 `json:"seconds"`
	// Spans are its phases in order, without the one that ends it.
	Spans []PhaseSpan `json:"spans"`
	// Cause is what it waits for or, at the end, why it did not succeed.
	Cause    *api.Wait       `json:"cause,omitempty"`
	LastStep *api.StepResult `json:"lastStep,omitempty"`
	// DeadTimeSeconds is how long the node sent no heartbeat, or 0 if that was not measured.
	DeadTimeSeconds float64 `json:"deadTimeSeconds,omitempty"`
	PodMoves        int32   `json:"podMoves"`
	// Waits are its costliest while it was under way.
	Waits []AttemptWait `json:"waits,omitempty"`
}

// AttemptWait is how long an attempt waited for one cause.
type AttemptWait struct {
	Reason  api.Reason `json:"reason"`
	Object  string     `json:"object,omitempty"`
	Seconds float64    `json:"seconds"`
}

// PhaseSpan is the time that an attempt spent in one phase.
type PhaseSpan struct {
	Phase api.UpgradePhase `json:"phase"`
	Start time.Time        `json:"start"`
	// End is zero while the attempt is in the phase, and Seconds then counts until now.
	End     time.Time `json:"end,omitzero"`
	Seconds float64   `json:"seconds"`
}

// NewAttempt describes a NodeUpgrade.
func NewAttempt(u *api.NodeUpgrade, now time.Time) Attempt {
	s := u.Status
	a := Attempt{
		Name: u.Name, Node: u.Spec.Node, Attempt: u.Spec.Attempt, Rollout: u.Spec.Rollout, Rollback: u.Spec.Rollback != "",
		From: s.From, Target: u.Spec.Target, Phase: s.Phase, Spans: []PhaseSpan{}, Cause: s.Cause, LastStep: s.LastStep,
		Borrowed: u.Spec.NodeUID == "", PodMoves: s.PodMoves,
	}
	waits := s.Waits
	if s.Counted != nil {
		waits = fleet.Charge(waits, s.Counted.Time, now, false)
	}
	for _, w := range waits {
		a.Waits = append(a.Waits, AttemptWait{Reason: w.Reason, Object: w.Object, Seconds: seconds(w.Time.Duration)})
	}
	if s.DeadTime != nil {
		a.DeadTimeSeconds = s.DeadTime.Seconds()
	}
	if s.Phase.Ended() {
		a.End = fleet.EnteredAt(u, s.Phase).UTC()
	}
	if began := fleet.EnteredAt(u, api.UpgradeProvisioning, api.UpgradeDraining); !began.IsZero() {
		// One that fails after its success was over by then.
		a.Seconds = seconds(cmp.Or(fleet.EnteredAt(u, api.UpgradeSucceeded), a.End, now).Sub(began))
	}
	// Engines with different clocks may have written it.
	times := slices.Clone(s.Timeline)
	slices.SortStableFunc(times, func(a, b api.PhaseTime) int { return a.At.Compare(b.At.Time) })
	for i, t := range times {
		if i == 0 {
			a.Start = t.At.UTC()
		}
		if t.Phase.Ended() {
			continue
		}
		span, until := PhaseSpan{Phase: t.Phase, Start: t.At.UTC()}, now
		if i+1 < len(times) {
			until = times[i+1].At.UTC()
			span.End = until
		}
		span.Seconds = seconds(until.Sub(span.Start))
		a.Spans = append(a.Spans, span)
	}
	return a
}

// seconds is a duration for programs, to the millisecond.
func seconds(d time.Duration) float64 {
	return float64(max(d, 0).Round(time.Millisecond).Milliseconds()) / 1000
}
