package fleet

import (
	"encoding/json"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
)

const (
	defaultHistoryLimit = 10
	// TimedRecords is how many of the latest NodeUpgrades a forecast takes a timing from.
	TimedRecords = 25
	maxUserName  = 253
)

// HistoryLimit is how many rounds are kept.
func (r *Rollout) HistoryLimit() int {
	if r.Spec.HistoryLimit == nil {
		return defaultHistoryLimit
	}
	return max(int(*r.Spec.HistoryLimit), 1)
}

// Approval describes the approval of the round's present stage, or is nil if there is none. It is dated now if it tells no time.
func (r *Rollout) Approval(round *api.Round, now time.Time) *api.Approved {
	if round == nil || round.Approval == "" || !r.Approved(round.Approval) {
		return nil
	}
	a := &api.Approved{Stage: round.Stage, Token: round.Approval, InSpec: r.Annotations[api.AnnotationApproved] != round.Approval, At: metav1.NewTime(now.Truncate(time.Second))}
	// The name of an earlier stage's approver stays behind when somebody sets only the token.
	var by api.Approved
	if !a.InSpec && json.Unmarshal([]byte(r.Annotations[api.AnnotationApprovedBy]), &by) == nil && by.Token == a.Token && !by.At.IsZero() {
		a.User, a.At = Text(by.User, maxUserName), metav1.NewTime(by.At.Truncate(time.Second))
	}
	return a
}

// RoundOf returns the ID of an attempt's round. A record that ended before its round was stored belongs to
// the next one of its revision. Those from before rounds were recorded count as one round for each revision.
func RoundOf(u *api.NodeUpgrade, history []api.RoundRecord) string {
	if u.Status.Round != "" {
		return u.Status.Round
	}
	const lag = time.Minute
	if i := slices.IndexFunc(history, func(r api.RoundRecord) bool {
		moved := LastMoved(u)
		return r.Revision == u.Spec.Revision && moved.Add(lag).After(r.Started.Time) && (!r.Closed || !moved.After(r.Counted.Time))
	}); i >= 0 {
		return history[i].ID
	}
	return Digest(string(u.Spec.RolloutUID), u.Spec.Revision)
}

// LastMoved is when an attempt last entered a phase.
func LastMoved(u *api.NodeUpgrade) time.Time {
	if times := u.Status.Timeline; len(times) > 0 {
		return times[len(times)-1].At.Time
	}
	return u.CreationTimestamp.Time
}

// Work is a part of an attempt whose time tells how long the next will take.
type Work string

// The kinds of work.
const (
	WorkStage   Work = "stage"
	WorkRestart Work = "restart"
	WorkCreate  Work = "create"
	WorkDelete  Work = "delete"
)

// Took returns how long some work took in an attempt, if it was done there.
func Took(u *api.NodeUpgrade, w Work) (time.Duration, bool) {
	var from, until time.Time
	switch r := u.Status.Replacement; {
	case w == WorkStage:
		from, until = EnteredAt(u, api.UpgradeStaging), EnteredAt(u, api.UpgradeStaged)
	case w == WorkRestart && r == nil && u.Spec.Rollback == "":
		from, until = EnteredAt(u, api.UpgradeRestarting), EnteredAt(u, api.UpgradeSettling, api.UpgradeSucceeded)
	case w == WorkCreate && r != nil && r.Way == api.WayDeleteFirst:
		from, until = EnteredAt(u, api.UpgradeProvisioning), EnteredAt(u, api.UpgradeSucceeded)
	case w == WorkCreate:
		from, until = EnteredAt(u, api.UpgradeProvisioning), EnteredAt(u, api.UpgradeProvisioned, api.UpgradeDraining)
	case w == WorkDelete && r != nil && r.Way == api.WayDeleteFirst:
		from, until = EnteredAt(u, api.UpgradeRemoving), EnteredAt(u, api.UpgradeProvisioning)
	case w == WorkDelete:
		from, until = EnteredAt(u, api.UpgradeRemoving), EnteredAt(u, api.UpgradeSucceeded)
	}
	return until.Sub(from), !from.IsZero() && !until.Before(from)
}
