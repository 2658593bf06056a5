package plan_test

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/plan"
)

func TestKubeadmMakesTwoPassesBeforeAnyWorker(t *testing.T) {
	for seed := range uint64(20) {
		w := newWorld(t, seed, 6)
		w.masters("n03", "n04", "n05")
		w.addRollout("pool", 3, kubeadm)
		down := w.trulyDown()
		w.until("it is complete", func() bool {
			if seed > 0 && w.random.IntN(80) == 0 {
				w.crash()
			}
			running := 0
			for _, u := range w.fleet.Upgrades {
				if u.Status.Phase == api.UpgradeControlPlane {
					running++
				}
			}
			if running > 1 || (len(w.cordoned) > 0 && (running > 0 || len(w.passes) < 3)) || (down() > 1 && len(w.cordoned) <= 3) {
				t.Fatalf("seed %d: %d passes run after %v, with %v cordoned and %d down", seed, running, w.passes, w.cordoned, down())
			}
			return w.status().Phase == api.RolloutComplete
		})
		w.requirePasses("n03* n04 n05")
		if first := slices.Sorted(slices.Values(w.cordoned[:3])); !slices.Equal(first, []string{"n03", "n04", "n05"}) || w.restarts() != 6 {
			t.Errorf("seed %d: the order was %v, with %d restarts", seed, w.cordoned, w.restarts())
		}
		w.requireClean()
	}
}

func TestAPassThatFailsIsFinishedBeforeAnother(t *testing.T) {
	w := newWorld(t, 1, 4)
	w.masters("n00", "n01", "n02")
	w.annotateNode("n01", api.AnnotationWeight, "1")
	w.machines["n01"].passExit = 1
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		kubeadm(r)
		r.Spec.MaxFailures = new(int32(5))
	})
	w.untilStill(api.RolloutBlocked)
	w.requirePasses("n01*")
	w.requireCordoned()

	w.machines["n01"].passExit, w.passes = 0, nil
	w.annotateNode("n01", api.AnnotationWeight, "-1")
	w.annotate(api.AnnotationRetry, "again")
	w.untilPhase("pool", api.RolloutComplete)
	w.requirePasses("n01* n00 n02")
}

func TestNoPassBeginsThatCouldNotBeFinished(t *testing.T) {
	w := newWorld(t, 1, 4)
	w.masters("n00", "n01", "n02")
	w.annotateNode("n02", api.AnnotationHold, "not today")
	w.addRollout("pool", 1, kubeadm)
	w.untilStill(api.RolloutBlocked)
	w.requirePasses("")
	w.requireWait("n00", api.ReasonControlPlane)
	w.requireCordoned()
}

func TestControlPlaneNodesGoOnlyWhileTheRestIsWell(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.masters("n00", "n01", "n02")
	etcd := func(node string, ready bool) {
		w.editPod(component(fleet.Etcd, node), func(p *fleet.Pod) { p.Ready, p.Changed = ready, w.now })
	}
	w.unready = w.now
	w.addRollout("pool", 3, nil)
	w.untilStill(api.RolloutProgressing)
	w.requireCordoned()

	w.unready = never
	w.annotateNode("n02", api.AnnotationHold, "it is being repaired")
	etcd("n02", false)
	w.untilStill(api.RolloutBlocked)
	w.requireCordoned()

	// A member that fails during the drain still stops the restart.
	etcd("n02", true)
	w.until("a node is cordoned", func() bool { return len(w.cordoned) > 0 })
	etcd("n02", false)
	w.untilStill(api.RolloutProgressing)
	w.requireVersions("111")

	etcd("n02", true)
	down := w.trulyDown()
	w.until("two are done", func() bool {
		if down() > 1 {
			t.Fatal("two members of etcd are down")
		}
		return w.status().Nodes.Current == 2
	})
}

func TestAManualStageLeavesNoControlPlaneHalfUpgraded(t *testing.T) {
	canary := []api.Stage{{UpTo: new(intstr.FromInt32(1)), Approval: api.ApprovalManual}}
	w := newWorld(t, 1, 5)
	w.masters("n00", "n01", "n02")
	w.addRollout("pool", 1, func(r *api.NodeRollout) { r.Spec.Stages = canary })
	w.untilStill(api.RolloutIncomplete)
	w.requireVersions("22211")
	w.requireWait("n03", api.ReasonAwaitingApproval)

	w = newWorld(t, 1, 5)
	w.masters("n02", "n03", "n04")
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		kubeadm(r)
		r.Spec.Stages = []api.Stage{{Nodes: []string{"n01"}, Approval: api.ApprovalManual}}
	})
	w.untilStill(api.RolloutIncomplete)
	w.requireCordoned("n02", "n03", "n04", "n01")
}

func TestNoKubeletGetsAheadOfAnAPIServer(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.masters("n00", "n01")
	w.label("n02", "pool", "workers")
	upgrade := func(node string) {
		w.editPod(component(fleet.APIServer, node), func(p *fleet.Pod) { p.Component.Version = newKubernetes })
	}
	upgrade("n00")
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		kubeadm(r)
		r.Spec.NodeSelector.MatchLabels = map[string]string{"pool": "workers"}
	})
	w.untilStill(api.RolloutBlocked)
	w.requireWait("n02", api.ReasonKubeletSkew)
	upgrade("n01")
	w.untilPhase("pool", api.RolloutComplete)
}

func TestKubernetesIsNotRolledBackOnTheControlPlaneUnasked(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.masters("n00")
	w.machines["n00"].booted = func(name string) { w.editNode(name, func(n *fleet.Node) { n.Ready = false }) }
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		kubeadm(r)
		r.Spec.InPlace.Steps.Rollback, r.Spec.Verify.Timeout = "rollback", lasting(passTime)
	})
	w.untilStill(api.RolloutHalted)
	if w.restarts() != 1 {
		t.Errorf("it was restarted %d times", w.restarts())
	}
}

func TestAMemberThatIsMissingOrSilentStillCounts(t *testing.T) {
	for name, harm := range map[string]func(*world){
		"no mirror pod": func(w *world) { w.fleet.RemovePod(component(fleet.Etcd, "n02")) },
		"two silent kubelets": func(w *world) {
			for _, name := range []string{"n00", "n02"} {
				w.editNode(name, func(n *fleet.Node) { n.Ready = false })
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 3)
			w.masters("n00", "n01", "n02")
			w.annotateNode("n02", api.AnnotationHold, "it is being repaired")
			harm(w)
			w.addRollout("pool", 3, nil)
			w.untilStill(api.RolloutBlocked)
			w.requireCordoned()
		})
	}
}

func TestNothingOverlapsAPassThatIsNoLongerWanted(t *testing.T) {
	for name, end := range map[string]func(*api.NodeRollout){
		"abort":       func(r *api.NodeRollout) { r.Annotations[api.AnnotationAborted] = fleet.Revision(r.Spec.Target) },
		"delete":      func(r *api.NodeRollout) { r.DeletionTimestamp = new(metav1.Unix(1, 0)) },
		"a new pool":  func(r *api.NodeRollout) { r.Spec.NodeSelector.MatchLabels = map[string]string{"no": "node"} },
		"a new patch": func(r *api.NodeRollout) { r.Spec.Target.KubeletVersion = "v1.34.4" },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 3)
			w.masters("n00", "n01", "n02")
			w.addRollout("pool", 1, kubeadm)
			w.until("a pass runs", func() bool { return len(w.passes) > 0 })
			over := w.now.Add(passTime)
			w.crashFor(time.Second)
			w.editRollout("pool", end)
			w.addRollout("os", 1, func(r *api.NodeRollout) { r.Spec.InPlace.Steps.Stage = "" })
			w.until("something else begins", func() bool { return len(w.cordoned) > 0 || len(w.passes) > 1 })
			if w.now.Before(over) {
				t.Errorf("that was %s before the step had ended", over.Sub(w.now))
			}
		})
	}
}

func TestARollbackTakesTheWorkersBackFirst(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.masters("n00")
	w.addRollout("pool", 3, func(r *api.NodeRollout) {
		kubeadm(r)
		r.Spec.InPlace.Steps.Rollback = "rollback"
	})
	w.untilPhase("pool", api.RolloutComplete)
	w.cordoned = nil
	w.annotate(api.AnnotationRolledBack, w.fleet.Rollouts["pool"].Refusable())
	if w.untilPhase("pool", api.RolloutRolledBack); len(w.cordoned) != 3 || w.cordoned[2] != "n00" {
		t.Errorf("the order was %v", w.cordoned)
	}
}

func TestANewEngineAsksTheHostAboutAPassBeforeItStartsOne(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.masters("n00")
	w.addRollout("pool", 1, func(r *api.NodeRollout) { kubeadm(r); r.Spec.InPlace.Transport = api.TransportSSH })
	for _, resumes := range []bool{false, true} {
		w.until("the step is sent", func() bool {
			return slices.ContainsFunc(w.last.Steps, func(s plan.Step) bool { return s.Name == api.StepControlPlane })
		})
		if step := w.last.Steps[len(w.last.Steps)-1]; step.Resume != resumes {
			t.Errorf("the step is %+v", step)
		}
		w.crash()
		w.last = plan.Decision{}
	}
	w.untilPhase("pool", api.RolloutComplete)
}

func TestAPassOutlastsARolloutThatIsDeletedByForce(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.masters("n00", "n01", "n02")
	w.addRollout("pool", 1, kubeadm)
	w.until("a pass runs", func() bool { return len(w.passes) > 0 })
	w.annotateNode("n02", api.AnnotationWeight, "1")
	// The world judges an overlap.
	w.addRollout("pool", 1, kubeadm)
	w.untilPhase("pool", api.RolloutComplete)
}

func TestAPassWhoseIntentGetsNoReplyKeepsItsTurn(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.masters("n00")
	w.addRollout("pool", 1, kubeadm)
	w.lag()
	intent := func(f *fleet.Fleet) string {
		for name, u := range f.Upgrades {
			if u.Status.Phase == api.UpgradeControlPlane {
				return name
			}
		}
		return ""
	}
	w.until("it is being staged", func() bool { return w.machines["n00"].stages > 0 })
	w.unheard(w.cache.records, func() bool { return intent(w.fleet) != "" })
	w.until("the watch or a reply shows it", func() bool {
		if intent(w.view()) == "" && !w.pending.Writes[fleet.Named(fleet.UpgradeKind, intent(w.fleet))].InFlight {
			t.Fatal("the intent is stored, and the engine would give the turn to another node")
		}
		return intent(w.view()) != ""
	})
}
