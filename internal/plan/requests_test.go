package plan_test

import (
	"slices"
	"strings"
	"testing"

	api "refit.dev/refit/api/v1alpha1"
)

// A host's journal and a hook's receiver answer an ID that they know with its old result, and do nothing.
func TestNoRequestIDComesAgainAfterTheRecordsAreDeleted(t *testing.T) {
	for name, c := range map[string]struct {
		begin func(*storm)
		ends  api.RolloutPhase
		next  func(*api.NodeRolloutSpec)
		// acts is how many requests a turn of the node makes.
		acts int
	}{
		"steps and hooks for a new target": {
			begin: func(w *storm) { w.addRollout("pool", 1, hooked("")) },
			ends:  api.RolloutComplete, acts: 7,
			next: func(spec *api.NodeRolloutSpec) { spec.Target.Version = "3" },
		},
		"the control plane for a new target": {
			begin: func(w *storm) { w.masters("n00"); w.addRollout("pool", 1, kubeadm) },
			ends:  api.RolloutComplete, acts: 3,
			next: func(spec *api.NodeRolloutSpec) { spec.Target.KubeletVersion = "v1.34.4" },
		},
		"a stage step that has failed": {
			begin: func(w *storm) { w.machines["n00"].stageExit = 1; w.addRollout("pool", 1, nil) },
			ends:  api.RolloutHalted, acts: 1,
			next: func(*api.NodeRolloutSpec) {},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := &storm{world: newWorld(t, 1, 1)}
			c.begin(w)
			w.untilStill(c.ends)
			w.deleteRecords(nil, nil)
			w.editSpec("pool", c.next)
			w.until("the node has had its second turn", func() bool { return len(w.requests) >= 2*c.acts })
			for i, id := range w.requests {
				if id == "" || slices.Contains(w.requests[:i], id) {
					t.Errorf("%q comes again in %s", id, strings.Join(w.requests, " "))
				}
			}
		})
	}
}

func TestAHookKeepsItsIDWhenItsRecordIsMadeAnew(t *testing.T) {
	w := &storm{world: newWorld(t, 1, 1)}
	w.machines["n00"].applyExit = 1
	w.addRollout("pool", 1, func(r *api.NodeRollout) { r.Spec.Hooks.AfterNode = api.HookList{{Name: "one"}} })
	w.untilStill(api.RolloutHalted)
	w.deleteRecords(nil, nil)
	w.crash()
	w.until("the hook is repeated", func() bool { return len(w.hooks) == 2 })
	if ids := w.requests[len(w.requests)-2:]; ids[0] != ids[1] {
		t.Errorf("its IDs are %v", ids)
	}
}
