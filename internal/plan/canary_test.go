package plan_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// These are about ways in which a canary, a soak or an approval could be passed over.

func (w *world) elapse(d time.Duration) {
	end := w.now.Add(d)
	w.until("time passes", func() bool { return w.now.After(end) })
}

func rebooting(r *api.NodeRollout) {
	r.Spec.Target.Detect, r.Spec.InPlace.Steps.RebootRequired = []api.Sign{api.SignRebootRequired}, "ask"
}

func TestAFailedRebootUndoesNoUpgradeOfARoundThatIsHeldOpen(t *testing.T) {
	for _, end := range []api.RolloutPhase{api.RolloutComplete, api.RolloutIncomplete} {
		t.Run(string(end), func(t *testing.T) {
			w := newWorld(t, 1, 3)
			if end == api.RolloutIncomplete {
				w.annotateNode("n02", api.AnnotationHold, "driver")
			}
			w.addRollout("pool", 1, func(r *api.NodeRollout) { rebooting(r); gated(r); withRollback(r) })
			w.untilStill(end)
			w.now = w.now.Add(30 * 24 * time.Hour)
			w.machines["n00"].pending, w.finding = true, says(fleet.Failed)
			w.untilStill(api.RolloutHalted)
			if v := w.machines["n00"].version; v != "2" {
				t.Errorf("n00 runs %s: %+v", v, w.verdict("n00").Wait)
			}
		})
	}
}

func TestARetrySoaksAfresh(t *testing.T) {
	for _, limit := range []int32{1, 2} {
		w := newWorld(t, 1, 4)
		w.addRollout("pool", 3, func(r *api.NodeRollout) {
			gated(r)
			r.Spec.Stages, r.Spec.MaxFailures = []api.Stage{{Nodes: []string{"n01"}, Soak: lasting(time.Hour)}}, new(limit)
		})
		w.untilStill(api.RolloutWaiting)
		w.finding = says(fleet.Failed)
		w.elapse(2 * time.Hour)
		w.finding = nil
		w.annotate(api.AnnotationRetry, "1")
		w.elapse(5 * time.Minute)
		w.requireVersions("1211")
	}
}

func TestACanaryThatCouldNotGoBackSoaksAgain(t *testing.T) {
	w := newWorld(t, 1, 4)
	w.addRollout("pool", 3, func(r *api.NodeRollout) {
		gated(r)
		r.Spec.Stages = []api.Stage{{Nodes: []string{"n01"}, Soak: lasting(time.Hour)}}
	})
	w.untilStill(api.RolloutWaiting)
	w.finding = says(fleet.Failed)
	w.untilStill(api.RolloutHalted)
	w.annotate(api.AnnotationRolledBack, w.status().Revision)
	w.elapse(time.Minute)
	w.finding = nil
	w.editRollout("pool", func(r *api.NodeRollout) {
		r.Annotations[api.AnnotationRetry] = "1"
		delete(r.Annotations, api.AnnotationRolledBack)
	})
	w.elapse(5 * time.Minute)
	w.requireVersions("1211")
}

func TestAStageSoaksNodesThatWentEarlier(t *testing.T) {
	for name, stages := range map[string][]api.Stage{
		"named":   {{UpTo: upTo(1)}, {Nodes: []string{"n00"}, Soak: lasting(time.Hour)}},
		"percent": {{UpTo: upTo(1)}, {UpTo: new(intstr.FromString("25%")), Soak: lasting(time.Hour)}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 7)
			w.annotateNode("n00", api.AnnotationWeight, "1")
			w.addRollout("pool", 3, func(r *api.NodeRollout) { r.Spec.Stages = stages })
			w.elapse(5 * time.Minute)
			w.requireUpgraded(1)
		})
	}
}

func TestASoakOutlastsItsRecords(t *testing.T) {
	w := newWorld(t, 1, 4)
	w.addRollout("pool", 3, func(r *api.NodeRollout) {
		r.Spec.Stages = []api.Stage{{Nodes: []string{"n01"}, Soak: lasting(time.Hour)}}
	})
	w.untilStill(api.RolloutWaiting)
	clear(w.fleet.Upgrades)
	w.elapse(5 * time.Minute)
	w.requireVersions("1211")
}

func TestRemovingAFinishedStageSkipsNoApproval(t *testing.T) {
	w := newWorld(t, 1, 6)
	w.addRollout("pool", 3, func(r *api.NodeRollout) {
		r.Spec.Stages = []api.Stage{{UpTo: upTo(1)}, {UpTo: upTo(2), Approval: api.ApprovalManual}}
	})
	w.untilStill(api.RolloutIncomplete)
	w.editRollout("pool", func(r *api.NodeRollout) { r.Spec.Stages = r.Spec.Stages[1:] })
	w.elapse(5 * time.Minute)
	w.requireUpgraded(2)
}

func TestTheNextPatchesPassTheStagesBesideAHeldNode(t *testing.T) {
	w := newWorld(t, 1, 5)
	w.annotateNode("n04", api.AnnotationHold, "driver")
	w.addRollout("pool", 3, func(r *api.NodeRollout) {
		rebooting(r)
		r.Spec.Stages = []api.Stage{{UpTo: upTo(1), Soak: lasting(time.Hour), Approval: api.ApprovalManual}}
	})
	w.untilStill(api.RolloutIncomplete)
	w.annotate(api.AnnotationApproved, w.status().Round.Approval)
	w.elapse(10 * time.Minute)
	w.now = w.now.Add(7 * 24 * time.Hour)
	before := w.restarts()
	for _, m := range w.machines {
		m.pending = true
	}
	w.elapse(30 * time.Minute)
	if n := w.restarts() - before; n != 1 {
		t.Errorf("%d nodes rebooted, round %+v", n, w.status().Round)
	}
}

func TestAFailedCanaryEndsNoStage(t *testing.T) {
	w := newWorld(t, 1, 5)
	for _, m := range w.machines {
		m.version = "2"
	}
	w.machines["n00"].pending = true
	w.addRollout("pool", 4, func(r *api.NodeRollout) {
		rebooting(r)
		gated(r)
		r.Spec.MaxFailures = new(int32(2))
		r.Spec.Stages = []api.Stage{{UpTo: upTo(1), Soak: lasting(time.Hour), Approval: api.ApprovalManual}}
	})
	w.untilStill(api.RolloutWaiting)
	w.finding = says(fleet.Failed)
	w.elapse(10 * time.Minute)
	w.finding = nil
	for _, n := range []string{"n01", "n02", "n03", "n04"} {
		w.machines[n].pending = true
	}
	w.elapse(30 * time.Minute)
	if n := w.restarts(); n > 2 {
		t.Errorf("%d nodes rebooted", n)
	}
}

func TestACanaryMayAskForAnotherReboot(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		rebooting(r)
		withRollback(r)
		r.Spec.Stages = []api.Stage{{UpTo: upTo(1), Soak: lasting(12 * time.Hour)}}
	})
	w.untilStill(api.RolloutWaiting)
	c := w.cordoned[0]
	w.machines[c].pending = true
	w.elapse(30 * time.Minute)
	if w.status().Failures > 0 {
		t.Errorf("%s, %s: %+v", w.status().Phase, w.versions(), w.verdict(c).Wait)
	}
}

func TestACanaryThatAsksAgainVoidsNoApproval(t *testing.T) {
	w := newWorld(t, 1, 5)
	w.addRollout("pool", 3, func(r *api.NodeRollout) {
		rebooting(r)
		r.Spec.Stages = []api.Stage{{UpTo: upTo(1), Approval: api.ApprovalManual}}
	})
	w.untilStill(api.RolloutIncomplete)
	w.machines[w.cordoned[0]].pending = true
	w.elapse(30 * time.Minute)
	w.annotate(api.AnnotationApproved, w.status().Round.Approval)
	w.elapse(30 * time.Minute)
	w.requireVersions("22222")
}

func TestPatchesOnOtherNodesPassTheStagesToo(t *testing.T) {
	w := newWorld(t, 1, 6)
	for _, m := range w.machines {
		m.version = "2"
	}
	w.annotateNode("n05", api.AnnotationHold, "driver")
	w.machines["n00"].pending, w.machines["n05"].pending = true, true
	w.addRollout("pool", 4, func(r *api.NodeRollout) {
		rebooting(r)
		r.Spec.Stages = []api.Stage{{UpTo: upTo(1), Soak: lasting(time.Hour)}}
	})
	w.elapse(2 * time.Hour)
	w.now = w.now.Add(7 * 24 * time.Hour)
	before := w.restarts()
	for _, n := range []string{"n01", "n02", "n03", "n04"} {
		w.machines[n].pending = true
	}
	if w.elapse(30 * time.Minute); w.restarts()-before != 1 {
		t.Errorf("%d nodes rebooted", w.restarts()-before)
	}
}

func TestACanaryThatRebootedAgainIsRolledBack(t *testing.T) {
	for _, again := range []bool{false, true} {
		w := newWorld(t, 1, 3)
		w.addRollout("pool", 1, func(r *api.NodeRollout) {
			rebooting(r)
			gated(r)
			withRollback(r)
			r.Spec.Stages = []api.Stage{{Nodes: []string{"n00"}, Soak: lasting(12 * time.Hour)}}
		})
		w.untilStill(api.RolloutWaiting)
		w.machines["n00"].pending = again
		w.elapse(30 * time.Minute)
		w.finding = says(fleet.Failed)
		w.elapse(2 * time.Hour)
		if w.versions() != "111" {
			t.Errorf("again %t: %s %s %+v", again, w.versions(), w.status().Phase, w.verdict("n00").Wait)
		}
	}
}

func TestAnOldUpgradeIsNotSoakedAgain(t *testing.T) {
	w := newWorld(t, 1, 4)
	w.annotateNode("n03", api.AnnotationHold, "driver")
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		rebooting(r)
		gated(r)
		withRollback(r)
		r.Spec.Stages = []api.Stage{{Nodes: []string{"n00"}, Soak: lasting(time.Hour)}}
	})
	w.elapse(3 * time.Hour)
	w.requireVersions("2221")
	w.now = w.now.Add(30 * 24 * time.Hour)
	w.machines["n01"].pending, w.finding = true, says(fleet.Failed)
	w.elapse(2 * time.Hour)
	w.requireVersions("2221")
}

func TestDailyPatchesLetTheRestFollowTheCanary(t *testing.T) {
	w := newWorld(t, 1, 4)
	w.addRollout("pool", 3, func(r *api.NodeRollout) {
		rebooting(r)
		r.Spec.Stages = []api.Stage{{UpTo: upTo(1), Soak: lasting(2 * time.Hour)}}
	})
	for range 3 {
		w.elapse(time.Hour)
		for _, m := range w.machines {
			m.pending = true
		}
	}
	w.requireVersions("2222")
}

func TestACanaryFailsItsSoakUnderPressure(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		r.Spec.Stages = []api.Stage{{UpTo: upTo(1), Soak: lasting(10 * time.Minute)}}
	})
	w.untilStill(api.RolloutWaiting)
	w.editNode(w.cordoned[0], func(n *fleet.Node) {
		n.Taints = []corev1.Taint{{Key: corev1.TaintNodeDiskPressure, Effect: corev1.TaintEffectNoSchedule, TimeAdded: new(metav1.NewTime(w.now))}}
	})
	w.untilPhase("pool", api.RolloutHalted)
	w.requireUpgraded(1)
}

func TestTheNextPatchesDoNotBeginAtASecondStage(t *testing.T) {
	w := newWorld(t, 1, 8)
	for _, m := range w.machines {
		m.version = "2"
	}
	w.annotateNode("n07", api.AnnotationHold, "driver")
	w.machines["n00"].pending, w.machines["n07"].pending = true, true
	w.addRollout("pool", 4, func(r *api.NodeRollout) {
		rebooting(r)
		r.Spec.Stages = []api.Stage{{UpTo: upTo(1), Soak: lasting(time.Hour)}, {UpTo: upTo(5)}}
	})
	w.elapse(2 * time.Hour)
	w.now = w.now.Add(7 * 24 * time.Hour)
	before := w.restarts()
	for _, m := range w.machines {
		m.pending = true
	}
	if w.elapse(30 * time.Minute); w.restarts()-before != 1 {
		t.Errorf("%d nodes rebooted", w.restarts()-before)
	}
}
