package fleet_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

func TestAStandInStragglesOnlyWhenNoNodeIsOwed(t *testing.T) {
	for _, c := range []struct {
		standing, claimant string
		phase              api.UpgradePhase
		want               bool
	}{
		{"other", "other", api.UpgradeRestarting, true},
		{"other", "gone", api.UpgradeRestarting, false},
		{"other", "gone", api.UpgradeFailed, true},
		{"other", "own", api.UpgradeDraining, false},
		{"own", "gone", api.UpgradeFailed, false},
	} {
		f := fleet.New()
		f.Rollouts[c.standing] = fleet.NewRollout(&api.NodeRollout{ObjectMeta: metav1.ObjectMeta{Name: c.standing}})
		claim := &api.Claim{Phase: c.phase}
		claim.Rollout = c.claimant
		f.SetNode(&fleet.Node{Name: "n", Claim: claim})
		f.SetPod(&fleet.Pod{NamespacedName: types.NamespacedName{Name: "extra"}, Labels: map[string]string{api.LabelStandIn: "web", api.LabelRollout: "own"}})
		if got := f.Straggler("own") != nil; got != c.want {
			t.Errorf("%+v: %t", c, got)
		}
	}
}
