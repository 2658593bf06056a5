package plan

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

// What is counted here is for reports. It is added to a write that is due for another
// cause, from what the object last said, so it costs no request and outlasts any engine.

// The most waits of an attempt and of a round, and the most approvals of a round.
const maxAttemptWaits, maxRoundWaits, maxApprovals = 6, 12, 20

// attemptKey identifies an attempt, whose target may change.
type attemptKey struct {
	rollout, node types.UID
	number        int32
}

func keyOf(spec api.NodeUpgradeSpec) attemptKey {
	return attemptKey{spec.RolloutUID, spec.NodeUID, spec.Attempt}
}

func (p *pass) noteMoves(c *api.Claim) {
	key := keyOf(c.NodeUpgradeSpec)
	p.moves[key] = max(p.moves[key], c.Moves)
}

// costs tells a wait from the work itself, and from standing in line for it.
func costs(w *api.Wait) bool {
	return w != nil && !slices.Contains([]api.Reason{
		api.ReasonReadingVersion, api.ReasonAskingProvider, api.ReasonStaging, api.ReasonEvicting, api.ReasonApplying, api.ReasonRestarting,
		api.ReasonProvisioning, api.ReasonRemoving, api.ReasonReturning, api.ReasonBorrowed,
		api.ReasonGoesLater, api.ReasonLaterStage, api.ReasonFirstWave,
	}, w.Reason)
}

// occupies reports whether an attempt in this phase is under way, so that its waits are its own.
func occupies(phase api.UpgradePhase) bool {
	return slices.Contains([]api.UpgradePhase{
		api.UpgradeProvisioning, api.UpgradeDraining, api.UpgradeRestarting, api.UpgradeRemoving, api.UpgradeVerifying, api.UpgradeSettling,
	}, phase)
}

// account brings the figures of a record that is about to be written up to date.
func (p *pass) account(u *api.NodeUpgrade) {
	s, now := &u.Status, lifecycle.Stamp(p.Clock.Now)
	s.PodMoves = max(s.PodMoves, p.moves[keyOf(u.Spec)])
	if s.Counted != nil {
		s.Waits = fleet.Charge(s.Waits, s.Counted.Time, now.Time, false)
	}
	var open []api.WaitCost
	if s.Counted = nil; occupies(s.Phase) && costs(s.Cause) {
		open, s.Counted = []api.WaitCost{{Reason: s.Cause.Reason, Object: s.Cause.Object}}, &now
		if s.Cause.Object == "node "+u.Spec.Node {
			open[0].Object = ""
		}
	}
	s.Waits = fleet.Reopen(s.Waits, open, maxAttemptWaits)
	s.Took = nil
	if began := fleet.EnteredAt(u, api.UpgradeProvisioning, api.UpgradeDraining); s.Phase.Ended() && !began.IsZero() {
		s.Took = &metav1.Duration{Duration: max(fleet.EnteredAt(u, api.UpgradeSucceeded, s.Phase).Sub(began), 0).Round(time.Second)}
	}
	p.assign(u)
}

// assign puts an attempt into the round that is stored as open. One that was only staged in an earlier round moves on.
func (p *pass) assign(u *api.NodeUpgrade) {
	r, stored := p.Fleet.Rollouts[u.Spec.Rollout], p.Fleet.Upgrades[u.Name]
	if r == nil || r.UID != u.Spec.RolloutUID || (stored != nil && stored.Status.Phase.Ended()) {
		return
	}
	byRequest := u.Spec.Rollback != "" && u.Spec.Rollback != api.RollbackAutomatic
	if round := openRecord(r.Status.History); round != nil && round.Revision == u.Spec.Revision && round.Rollback == byRequest {
		if u.Status.Round, u.Status.Approved = round.ID, nil; len(round.Approvals) > 0 {
			u.Status.Approved = new(round.Approvals[len(round.Approvals)-1])
		}
	}
}

func openRecord(history []api.RoundRecord) *api.RoundRecord {
	if n := len(history); n > 0 && !history[n-1].Closed {
		return &history[n-1]
	}
	return nil
}

// chronicle returns the history for a status that is about to be written.
func (p *pass) chronicle(pl *pool, status api.NodeRolloutStatus) []api.RoundRecord {
	history, now := slices.Clone(status.History), lifecycle.Stamp(p.Clock.Now)
	present := p.presentRound(pl, status)
	if r := openRecord(history); r != nil {
		r.Waits, r.Counted = fleet.Charge(r.Waits, r.Counted.Time, now.Time, r.Idle), now
		if len(pl.approvals) > 0 {
			r.Approvals = slices.Concat(r.Approvals, pl.approvals)
			r.Approvals = r.Approvals[max(len(r.Approvals)-maxApprovals, 0):]
		}
		if present == nil || present.ID != r.ID {
			r.Waits, r.Closed, r.Idle = fleet.Reopen(r.Waits, nil, maxRoundWaits), true, false
			if r.Revision == status.Revision && (status.Phase == api.RolloutComplete || (r.Rollback && status.Phase == api.RolloutRolledBack)) {
				r.Phase = status.Phase
			}
		}
	}
	if present != nil && !slices.ContainsFunc(history, func(r api.RoundRecord) bool { return r.ID == present.ID }) {
		history = append(history, *present)
	}
	if r := openRecord(history); r != nil {
		open, idle := p.poolWaits(pl, status)
		r.Phase, r.Idle, r.Waits = status.Phase, idle, fleet.Reopen(r.Waits, open, maxRoundWaits)
	}
	return history[max(len(history)-pl.HistoryLimit(), 0):]
}

// presentRound returns a new record of the round or the rollback that goes on, if one does.
func (p *pass) presentRound(pl *pool, status api.NodeRolloutStatus) *api.RoundRecord {
	now := lifecycle.Stamp(p.Clock.Now)
	switch round := status.Round; {
	case pl.Rollback() != "" && status.Phase != api.RolloutRolledBack:
		return &api.RoundRecord{ID: fleet.Digest(string(pl.UID), pl.Rollback(), pl.Retry()), Revision: status.Revision, Rollback: true, Started: now, Counted: now}
	case pl.Rollback() == "" && round != nil:
		return &api.RoundRecord{ID: round.ID, Revision: round.Revision, Started: round.Started, Counted: now}
	}
	return nil
}

// poolWaits returns what the nodes that are not under way wait for, and whether that is all of them.
func (p *pass) poolWaits(pl *pool, status api.NodeRolloutStatus) (open []api.WaitCost, idle bool) {
	if p.Pending.Stale != "" {
		return []api.WaitCost{{Reason: api.ReasonStaleView}}, len(status.Active) == 0
	}
	idle = true
	waiting := map[api.WaitCost]int32{}
	for _, m := range pl.speakers() {
		c, s := m.claim(), m.swap()
		switch {
		case (c != nil && !c.Phase.Ended()) || (s != nil && occupies(s.record.Status.Phase)):
			idle = false
		case costs(m.wait) && m.node.order == nil && m.state() != api.NodeFailed:
			w := api.WaitCost{Reason: m.wait.Reason}
			// Single nodes and pods would crowd out all else.
			if kind, _, _ := strings.Cut(m.wait.Object, " "); kind != "node" && kind != "pod" && m.wait.Object != "noderollout "+pl.Name {
				w.Object = m.wait.Object
			}
			// A voice of the whole pool has no name, and is no node.
			waiting[w] += int32(min(len(m.node.Name), 1))
		}
	}
	for w, nodes := range waiting {
		// Waiting for a slot is standing in line, unless the slots are lost to nodes that are not being upgraded.
		if w.Nodes = nodes; idle || !slices.Contains([]api.Reason{api.ReasonNoSlot, api.ReasonNoSurge, api.ReasonWeight}, w.Reason) {
			open = append(open, w)
		}
	}
	return open, idle
}
