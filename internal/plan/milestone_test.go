package plan

import (
	"testing"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

// Each new milestone is a write and a notification.
func TestUnchangedStatusReachesNoFurtherMilestone(t *testing.T) {
	p := &pass{World: &lifecycle.World{Clock: &fleet.Clock{}}}
	for _, phase := range []api.RolloutPhase{
		api.RolloutProgressing, api.RolloutWaiting, api.RolloutBlocked, api.RolloutPaused, api.RolloutHalted,
		api.RolloutComplete, api.RolloutIncomplete, api.RolloutAborted, api.RolloutRolledBack,
	} {
		for _, active := range [][]api.ActiveNode{nil, {{Name: "n1"}}} {
			pl := &pool{Rollout: fleet.NewRollout(&api.NodeRollout{})}
			pl.Status.Milestone = p.milestone(pl, &api.NodeRolloutStatus{Phase: api.RolloutProgressing, Active: []api.ActiveNode{{Name: "n1"}}})
			status := &api.NodeRolloutStatus{Phase: phase, Active: active}
			pl.Status.Milestone = p.milestone(pl, status)
			if again := p.milestone(pl, status); again != pl.Status.Milestone {
				t.Errorf("%s with %d active: %s is followed by %s", phase, len(active), pl.Status.Milestone.Kind, again.Kind)
			}
		}
	}
}
