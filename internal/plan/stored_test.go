package plan_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
	"refit.dev/refit/internal/plan"
)

// Clusters hold these values, so no release may compute others.
func TestStoredNamesNeverChange(t *testing.T) {
	if got := fleet.Revision(api.Target{Versions: api.Versions{Version: "1877.2", KubeletVersion: "v1.34.3+k3s1"}}); got != "b7a45ce5c301" {
		t.Errorf("the revision is %s", got)
	}
	spec := api.NodeUpgradeSpec{Rollout: "workers", RolloutUID: "r", Node: "node-1", NodeUID: "n", Attempt: 2}
	if got := plan.RecordName(spec); got != "workers-node-1-f43f1882" {
		t.Errorf("the record's name is %s", got)
	}
	// A new engine asks the host's journal for the outcome of a restart by this ID, and an agent admits no other.
	occasion := fleet.Occasion(time.UnixMicro(1_900_000_000_000_001))
	if got := fleet.RequestID(spec, string(api.StepApply), occasion); got != "f43f1882c27b-apply-bfccbd17" {
		t.Errorf("the ID of the apply step is %s", got)
	}
}

func TestRecordNamesAreValidWhereverANameIsCut(t *testing.T) {
	for at := 1; at < 252; at++ {
		for _, separator := range []string{".", "-"} {
			node := strings.Repeat("a", at) + separator + strings.Repeat("b", 252-at)
			name := plan.RecordName(api.NodeUpgradeSpec{Rollout: strings.Repeat("r", 63), Node: node})
			if faults := validation.IsDNS1123Subdomain(name); len(faults) > 0 {
				t.Fatalf("%s: %v", name, faults)
			}
		}
	}
}

func claimedNode(claim string) *fleet.Node {
	return fleet.NewNode(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Labels:      map[string]string{corev1.LabelNodeExcludeBalancers: "true", fleet.KeyExcludeFromRemediation: "theirs"},
			Annotations: map[string]string{api.AnnotationClaim: claim, fleet.KeyScaleDownDisabled: "true"},
		},
		Spec: corev1.NodeSpec{Unschedulable: true},
	})
}

func TestAClaimOfFormat1OpensWholeAndIsUndone(t *testing.T) {
	stored, err := os.ReadFile("testdata/claim-format-1.json")
	if err != nil {
		t.Fatal(err)
	}
	n := claimedNode(string(stored))
	if n.Claim == nil {
		t.Fatal(n.ClaimError)
	}
	again, err := json.MarshalIndent(n.Claim, "", "  ")
	if err != nil || string(again)+"\n" != string(stored) {
		t.Errorf("it reads back as %s (%v)", again, err)
	}
	face := lifecycle.Shed(n.Face, *n.Claim)
	if face.Unschedulable || len(face.Labels) != 1 || face.Labels[fleet.KeyExcludeFromRemediation] != "theirs" ||
		len(face.Annotations) != 1 || face.Annotations[fleet.KeyScaleDownDisabled] != "false" {
		t.Errorf("undone, the node is %+v", face)
	}
}

func TestAnUnreadableClaimKeepsItsNodeAndItsSlot(t *testing.T) {
	for _, claim := range []string{`{"format":2}`, "{", ""} {
		w := newWorld(t, 1, 3)
		w.editNode("n00", func(n *fleet.Node) {
			n.Annotations = map[string]string{api.AnnotationClaim: claim, fleet.KeyDoNotDisrupt: "true"}
		})
		w.addRollout("pool", 1, nil)
		w.untilPhase("pool", api.RolloutBlocked)
		w.requireWait("n00", api.ReasonUnreadableClaim)
		w.requireWait("n01", api.ReasonNoSlot)
		if len(w.cordoned) > 0 || w.fleet.Node("n00").Annotations[api.AnnotationClaim] != claim {
			t.Errorf("with the claim %q, %v were cordoned", claim, w.cordoned)
		}
	}
}
