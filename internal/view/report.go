package view

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// Report is the answer of "refit report": what happened in one round.
type Report struct {
	Rollout string `json:"rollout"`
	// Deleted means that the rollout is gone, and only its NodeUpgrades are left.
	Deleted bool `json:"deleted,omitempty"`
	Round
	PodMoves int `json:"podMoves"`
	// DeadTime is nil if none was measured.
	DeadTime *Spread    `json:"deadTime,omitempty"`
	Steps    []StepTime `json:"steps"`
	// PoolWaits are those of nodes that were not under way, and NodeWaits those of nodes that were. The costliest come first.
	PoolWaits []PoolWait     `json:"poolWaits"`
	NodeWaits []NodeWait     `json:"nodeWaits"`
	Approvals []api.Approved `json:"approvals"`
	// Failures are the attempts that failed or were skipped, even if a later one succeeded.
	Failures []Attempt `json:"failures"`
	Attempts []Attempt `json:"attempts"`
	// OtherRounds are the rest of those that are kept, the latest first.
	OtherRounds []Round `json:"otherRounds"`
}

// Round sums up a round or a rollback.
type Round struct {
	ID       string    `json:"round"`
	Rollback bool      `json:"rollback,omitempty"`
	Target   api.Facts `json:"target,omitzero"`
	// Phase is the rollout's latest in it. It is empty if the rollout no longer has the round's own record, and some attempts may then be gone too.
	Phase api.RolloutPhase `json:"phase,omitempty"`
	Start time.Time        `json:"start,omitzero"`
	// End is zero while it is open, and DurationSeconds then counts until now.
	End             time.Time `json:"end,omitzero"`
	DurationSeconds float64   `json:"durationSeconds"`
	Outcomes        Outcomes  `json:"outcomes"`
}

// Outcomes counts attempts.
type Outcomes struct {
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	Skipped   int `json:"skipped"`
	Cancelled int `json:"cancelled"`
	Open      int `json:"open"`
}

// History is what is kept under a rollout's name.
type History struct {
	Name string
	// Rollout is nil if it is gone.
	Rollout  *fleet.Rollout
	Upgrades []*api.NodeUpgrade
	Now      time.Time
}

// PreviousRound chooses the round before the latest.
const PreviousRound = "previous"

// ErrNoRounds means that nothing has happened that a report could tell.
var ErrNoRounds = errors.New("no round is on record")

// keptRound is all that is left of a round. Its record may be nil.
type keptRound struct {
	Round
	record   *api.RoundRecord
	upgrades []*api.NodeUpgrade
}

// Report reports on the round with this ID, on PreviousRound or, given "", on the latest.
func (h History) Report(which string) (Report, error) {
	rounds := h.rounds()
	i := slices.IndexFunc(rounds, func(r keptRound) bool { return which == "" || r.ID == which })
	switch {
	case len(rounds) == 0:
		return Report{}, ErrNoRounds
	case which == PreviousRound && len(rounds) > 1:
		i = 1
	case i < 0:
		var ids []string
		for _, r := range rounds {
			ids = append(ids, r.ID)
		}
		return Report{}, fmt.Errorf("the rollout %s has no round %q; it has kept, the latest first: %s", h.Name, which, fleet.Sample(ids, 10))
	}
	round := rounds[i]
	r := Report{Rollout: h.Name, Deleted: h.Rollout == nil, Round: round.Round, Failures: []Attempt{}, Attempts: []Attempt{}, OtherRounds: []Round{}}
	for _, u := range round.upgrades {
		a := NewAttempt(u, h.Now)
		r.Attempts, r.PodMoves = append(r.Attempts, a), r.PodMoves+int(a.PodMoves)
		if a.Phase == api.UpgradeFailed || a.Phase == api.UpgradeSkipped {
			r.Failures = append(r.Failures, a)
		}
	}
	r.DeadTime, r.Steps, r.NodeWaits = deadTimes(r.Attempts), stepTimes(r.Attempts), nodeWaits(r.Attempts)
	r.PoolWaits, r.Approvals = poolWaits(round.record, h.Now), h.approvals(round)
	for _, other := range slices.Delete(rounds, i, i+1) {
		r.OtherRounds = append(r.OtherRounds, other.Round)
	}
	return r, nil
}

// rounds sorts the history into rounds, the latest first.
func (h History) rounds() []keptRound {
	byID := map[string]keptRound{}
	var records []api.RoundRecord
	if h.Rollout != nil {
		records = h.Rollout.Status.History
	}
	for i := range records {
		byID[records[i].ID] = keptRound{record: &records[i]}
	}
	for _, u := range h.Upgrades {
		own := records
		if h.Rollout != nil && u.Spec.RolloutUID != h.Rollout.UID {
			own = nil
		}
		// One that only notes why a node cannot start is no attempt yet.
		if id := fleet.RoundOf(u, own); u.Status.Phase != api.UpgradePending && u.Status.Phase != "" {
			round := byID[id]
			round.upgrades = append(round.upgrades, u)
			byID[id] = round
		}
	}
	var rounds []keptRound
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		round := byID[id]
		slices.SortFunc(round.upgrades, func(a, b *api.NodeUpgrade) int {
			return cmp.Or(turnOf(a).Compare(turnOf(b)), strings.Compare(a.Name, b.Name))
		})
		round.Round = h.sumUp(id, round)
		rounds = append(rounds, round)
	}
	slices.SortStableFunc(rounds, func(a, b keptRound) int { return b.Start.Compare(a.Start) })
	return rounds
}

// turnOf is when an attempt got under way or, failing that, last moved.
func turnOf(u *api.NodeUpgrade) time.Time {
	return cmp.Or(fleet.EnteredAt(u, api.UpgradeProvisioning, api.UpgradeDraining), fleet.LastMoved(u))
}

func (h History) sumUp(id string, kept keptRound) Round {
	r := Round{ID: id, Rollback: len(kept.upgrades) > 0}
	for _, u := range kept.upgrades {
		if r.Outcomes.add(u.Status.Phase); u.Spec.Rollback == "" {
			r.Target, r.Rollback = u.Spec.Target, false
		}
		for _, t := range u.Status.Timeline {
			if r.Start.IsZero() || t.At.Time.Before(r.Start) {
				r.Start = t.At.UTC()
			}
			if t.At.After(r.End) {
				r.End = t.At.UTC()
			}
		}
	}
	if record := kept.record; record != nil {
		r.Rollback, r.Phase, r.Start, r.End = record.Rollback, record.Phase, record.Started.UTC(), time.Time{}
		if record.Closed {
			r.End = record.Counted.UTC()
		}
		if len(kept.upgrades) == 0 && !record.Rollback && record.Revision == h.Rollout.Revision {
			r.Target = h.Rollout.Want
		}
	}
	if !r.Start.IsZero() {
		r.DurationSeconds = seconds(cmp.Or(r.End, h.Now).Sub(r.Start))
	}
	return r
}

func (o *Outcomes) add(phase api.UpgradePhase) {
	switch phase {
	case api.UpgradeSucceeded:
		o.Succeeded++
	case api.UpgradeFailed:
		o.Failed++
	case api.UpgradeSkipped:
		o.Skipped++
	case api.UpgradeCancelled:
		o.Cancelled++
	default:
		o.Open++
	}
}

// approvals gathers what the round and its attempts have noted, and one that no engine has acted on yet.
func (h History) approvals(round keptRound) []api.Approved {
	all := []api.Approved{}
	add := func(a *api.Approved) {
		if a != nil && !slices.ContainsFunc(all, func(other api.Approved) bool { return other.Token == a.Token }) {
			all = append(all, *a)
		}
	}
	if round.record != nil {
		for i := range round.record.Approvals {
			add(&round.record.Approvals[i])
		}
		if open := h.Rollout.Status.Round; open != nil && open.ID == round.ID {
			add(h.Rollout.Approval(open, time.Time{}))
		}
	}
	for _, u := range round.upgrades {
		add(u.Status.Approved)
	}
	slices.SortStableFunc(all, func(a, b api.Approved) int { return cmp.Compare(a.Stage, b.Stage) })
	return all
}
