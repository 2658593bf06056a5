package cli

import (
	"io"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/manifest"
	"refit.dev/refit/internal/terminal"
)

// sighting is a cluster with one node, as a command that drives its rollout finds it.
type sighting struct {
	*fleet.Fleet
	stored *api.NodeRollout
	node   *fleet.Node
}

func (s sighting) labelled(revision string) {
	s.node.Labels = map[string]string{api.LabelState: string(api.NodeCurrent), api.LabelRevisionPrefix + "pool": revision}
}

func (s sighting) removed(phase api.UpgradePhase) {
	s.RemoveNode(s.node.Name)
	s.Upgrades["u"] = &api.NodeUpgrade{Spec: api.NodeUpgradeSpec{NodeUID: s.node.UID}, Status: api.NodeUpgradeStatus{Phase: phase, Replacement: &api.Replacement{}}}
}

func TestACommandExits0OnlyForItsOwnWork(t *testing.T) {
	target := api.Target{Versions: api.Versions{Version: "2"}}
	refuse := func(s sighting) {
		s.stored.Annotations = map[string]string{api.AnnotationRolledBack: fleet.Revision(target) + "/1"}
	}
	for name, c := range map[string]struct {
		back  bool
		phase api.RolloutPhase
		edit  func(sighting)
		want  exitCode
	}{
		"its node is upgraded":             {phase: api.RolloutPaused, edit: func(s sighting) { s.labelled(fleet.Revision(target)) }},
		"its node was current for another": {phase: api.RolloutBlocked, edit: func(s sighting) { s.labelled("earlier") }, want: exitFailed},
		"its node has registered again": {phase: api.RolloutPaused, edit: func(s sighting) {
			s.labelled(fleet.Revision(target))
			s.SetNode(&fleet.Node{Name: s.node.Name, UID: "again", Face: s.node.Face})
		}},
		"its node is replaced":               {phase: api.RolloutPaused, edit: func(s sighting) { s.removed(api.UpgradeSucceeded) }},
		"its node is gone with no successor": {phase: api.RolloutBlocked, edit: func(s sighting) { s.removed(api.UpgradeProvisioning) }, want: exitFailed},
		"the nodes are back":                 {back: true, phase: api.RolloutRolledBack, edit: refuse},
		"a retry has taken them forward":     {back: true, phase: api.RolloutComplete, edit: func(sighting) {}, want: exitFailed},
		"a new target has": {back: true, phase: api.RolloutComplete, want: exitFailed, edit: func(s sighting) {
			refuse(s)
			s.stored.Spec.Target.Version = "3"
		}},
	} {
		t.Run(name, func(t *testing.T) {
			file := &api.NodeRollout{ObjectMeta: metav1.ObjectMeta{Name: "pool", UID: "r"}, Spec: api.NodeRolloutSpec{Target: target}}
			s := sighting{fleet.New(), file.DeepCopy(), fleet.NewNode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", UID: "n"}})}
			s.SetNode(s.node)
			s.stored.Status.Phase = c.phase
			c.edit(s)
			s.Rollouts["pool"] = fleet.NewRollout(s.stored)
			out := new(terminal.Screen).Stream(io.Discard)
			d := driver{display: &display{out: out, faults: out}, rollouts: []manifest.Rollout{{NodeRollout: file}}, back: c.back}
			if !c.back {
				d.only = []*fleet.Node{s.node}
			}
			if ended := d.look(s.Fleet, time.Now()); !ended || d.end.code != c.want {
				t.Errorf("it has ended: %t, with %d, want %d", ended, d.end.code, c.want)
			}
		})
	}
}

func TestTheHintResumesTheSameWork(t *testing.T) {
	rollouts := []manifest.Rollout{{NodeRollout: &api.NodeRollout{ObjectMeta: metav1.ObjectMeta{Name: "pool"}}}}
	for want, options := range map[string]driveOptions{
		"apply": {}, "rollback pool": {back: true}, "upgrade a b": {only: []*fleet.Node{{Name: "a"}, {Name: "b"}}},
	} {
		options.files = []string{"f.yaml"}
		if hint := resumeHint(rollouts, options, ""); !strings.HasPrefix(hint, "To resume, run: refit "+want+" -f f.yaml\n") {
			t.Errorf("the hint for %s is %q", want, hint)
		}
	}
}

func TestAFileThatFollowsAList(t *testing.T) {
	file := &api.NodeRollout{Spec: api.NodeRolloutSpec{Target: api.Target{Follow: &api.Follow{Constraint: "~1", URL: "https://example.com/a"}}}}
	stored, mirrored := file.DeepCopy(), file.DeepCopy()
	stored.Status.Followed = &api.Followed{Version: "1.2", For: fleet.FollowTag(file.Spec.Target.Follow)}
	mirrored.Spec.Target.Follow.URL = "https://example.com/b"
	if !sameTarget(file.Spec.Target, stored.Spec.Target) || sameTarget(mirrored.Spec.Target, stored.Spec.Target) {
		t.Error("only a file with the same list has the same target")
	}
	n := &fleet.Node{Face: fleet.Face{Annotations: map[string]string{api.AnnotationUpgrade: fleet.UpgradeRequest([]*fleet.Rollout{fleet.NewRollout(file)})}}}
	if !fleet.NewRollout(stored).Requests(n) {
		t.Error("its request does not hold for the version that was taken")
	}
}
