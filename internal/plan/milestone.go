package plan

import (
	"slices"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

// milestone is the latest one that a pool with this status has reached. It is stored, because the phase cannot
// tell what is news: a stale view, or a new engine that reads the versions again, takes it through Progressing and back.
func (p *pass) milestone(pl *pool, status *api.NodeRolloutStatus) *api.Milestone {
	last := pl.Status.Milestone
	next := api.Milestone{Aim: fleet.Digest(pl.Revision, pl.Rollback())}
	open := last != nil && last.Kind != api.MilestoneFinished
	// A node that is still listed at the end must not start it anew, or the two would take turns for ever.
	ended := slices.Contains([]api.RolloutPhase{api.RolloutComplete, api.RolloutIncomplete, api.RolloutAborted, api.RolloutRolledBack}, status.Phase)
	switch phase, round := status.Phase, status.Round; {
	case phase == api.RolloutHalted:
		next.Kind, next.For = api.MilestoneHalted, pl.Retry()
	case round != nil && round.State == api.StageAwaitingApproval && round.Approval != "" && phase != api.RolloutAborted:
		next.Kind, next.For = api.MilestoneApprovalNeeded, round.Approval
	case len(status.Active) > 0 && !ended && (!open || last.Kind == api.MilestoneHalted || last.Aim != next.Aim):
		next.Kind = api.MilestoneStarted
	case open && ended,
		// What was left may have reached the target by other means.
		last != nil && phase == api.RolloutComplete && last.For != string(phase):
		next.Kind, next.For = api.MilestoneFinished, string(phase)
	default:
		return last
	}
	if last != nil && last.Kind == next.Kind && last.Aim == next.Aim && last.For == next.For {
		return last
	}
	next.At = lifecycle.Stamp(p.Clock.Now)
	return &next
}
