package plan_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

func upTo(n int) *intstr.IntOrString { return new(intstr.FromInt(n)) }

func (w *world) requireUpgraded(want int) {
	w.t.Helper()
	if got := strings.Count(w.versions(), "2"); got != want {
		w.t.Errorf("%d nodes are upgraded, want %d", got, want)
	}
}

func TestStagesSoakAndWaitForTheirApprovals(t *testing.T) {
	eachStrategy(t, 8, func(w *world, add func(int, func(*api.NodeRollout))) {
		add(3, func(r *api.NodeRollout) {
			r.Spec.Stages = []api.Stage{
				{UpTo: upTo(1), Soak: lasting(time.Hour)},
				{UpTo: new(intstr.FromString("50%")), Approval: api.ApprovalManual},
				{UpTo: upTo(5), Approval: api.ApprovalManual},
			}
		})
		w.untilStill(api.RolloutWaiting)
		w.requireUpgraded(1)
		w.requireClean()
		if warnings := w.status().Warnings; len(warnings) != 1 || warnings[0].Reason != api.ReasonEmptyCanary {
			w.t.Errorf("a canary without pods has the warnings %+v", warnings)
		}
		if staged := slices.DeleteFunc(slices.Clone(w.fleet.Nodes()), func(n *fleet.Node) bool { return w.machines[n.Name].stages == 0 }); len(staged) > 1 {
			w.t.Errorf("%d nodes were staged for a stage of one", len(staged))
		}
		w.untilStill(api.RolloutIncomplete)
		if w.requireUpgraded(4); w.now.Sub(w.began) < time.Hour {
			w.t.Error("the soak was cut short")
		}
		w.annotate(api.AnnotationApproved, w.status().Round.Approval)
		w.until("stage 3 begins", func() bool { return w.status().Round.Stage == 3 })
		w.untilStill(api.RolloutIncomplete)
		w.requireUpgraded(5)
		w.editRollout("pool", func(r *api.NodeRollout) { r.Spec.Approvals = []string{r.Status.Round.Approval} })
		w.untilStill(api.RolloutComplete)
		w.requireUpgraded(8)
	})
}

func TestAnApprovalDoesNotCarryOverToTheNextRound(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.addRollout("pool", 1, func(r *api.NodeRollout) { r.Spec.Stages = []api.Stage{{UpTo: upTo(1), Approval: api.ApprovalManual}} })
	w.untilStill(api.RolloutIncomplete)
	w.annotate(api.AnnotationApproved, w.status().Round.Approval)
	w.untilStill(api.RolloutComplete)
	// The same target, and so the same revision.
	w.join("n03")
	w.join("n04")
	w.untilStill(api.RolloutIncomplete)
	w.requireUpgraded(4)
}

func TestAStageByNameOrLabelCanHoldTheRest(t *testing.T) {
	eachStrategy(t, 4, func(w *world, add func(int, func(*api.NodeRollout))) {
		add(2, func(r *api.NodeRollout) {
			r.Spec.Stages = []api.Stage{{Nodes: []string{"n02"}}, {Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"batch": "2"}}, HoldRest: true}}
		})
		w.untilStill(api.RolloutBlocked)
		w.requireCause("n00", api.ReasonEmptyStage, "stage 2")
		w.editNode("n01", func(n *fleet.Node) { n.Labels["batch"] = "2" })
		w.untilStill(api.RolloutIncomplete)
		if w.requireCordoned("n02", "n01"); w.status().Nodes.Held != 2 {
			w.t.Errorf("the nodes are %+v", w.status().Nodes)
		}
		w.editRollout("pool", func(r *api.NodeRollout) { r.Spec.Stages[1].HoldRest = false })
		w.untilStill(api.RolloutComplete)
		w.requireClean()
	})
}

func TestStagesOutlastAHoldOnTheWholePool(t *testing.T) {
	for _, stage := range []api.Stage{{UpTo: upTo(1), Approval: api.ApprovalManual}, {Nodes: []string{"n01"}, Approval: api.ApprovalManual}} {
		w := newWorld(t, 1, 3)
		w.addRollout("pool", 3, func(r *api.NodeRollout) {
			r.Spec.Stages, r.Spec.Holds = []api.Stage{stage}, []api.Hold{{Reason: "a driver", Until: new(metav1.NewTime(w.now.Add(time.Hour)))}}
		})
		w.untilStill(api.RolloutIncomplete)
		w.until("the hold is long over", func() bool { return w.now.Sub(w.began) > 2*time.Hour })
		w.requireUpgraded(1)
	}
}

func TestACanaryCountsAfterItHasLeftThePool(t *testing.T) {
	w := newWorld(t, 1, 3)
	for name, m := range w.machines {
		w.editNode(name, func(n *fleet.Node) { n.Labels["image"] = "old" })
		m.booted = func(name string) { w.editNode(name, func(n *fleet.Node) { n.Labels["image"] = "new" }) }
	}
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		r.Spec.NodeSelector.MatchLabels = map[string]string{"image": "old"}
		r.Spec.Stages = []api.Stage{{UpTo: upTo(1), Soak: lasting(time.Hour)}}
	})
	w.untilStill(api.RolloutWaiting)
	w.requireUpgraded(1)
	w.fleet.RemoveNode(w.cordoned[0])
	if w.untilStill(api.RolloutHalted); len(w.cordoned) != 1 {
		t.Errorf("after the canary was deleted, %v were cordoned", w.cordoned)
	}
}

func TestACrashDoesNotRestartASoak(t *testing.T) {
	eachStrategy(t, 3, func(w *world, add func(int, func(*api.NodeRollout))) {
		add(1, func(r *api.NodeRollout) {
			r.Spec.Stages = []api.Stage{{Nodes: []string{"n01"}, Soak: lasting(time.Hour), Approval: api.ApprovalManual}}
		})
		for _, phase := range []api.RolloutPhase{api.RolloutWaiting, api.RolloutIncomplete} {
			w.untilStill(phase)
			before := w.status().Round
			w.crash()
			if w.untilStill(phase); !w.status().Round.Since.Equal(&before.Since) || w.status().Round.Approval != before.Approval {
				w.t.Errorf("the round %+v has become %+v", before, w.status().Round)
			}
		}
	})
}

func TestACanaryThatDiesOrFallsBackInItsSoakFails(t *testing.T) {
	for words, fault := range map[string]func(*world, string){
		"is not Ready": func(w *world, name string) {
			w.machines[name].mute = true
			w.editNode(name, func(n *fleet.Node) { n.Ready, n.ReadyChanged = false, w.now })
		},
		"has left the target": func(w *world, name string) { w.machines[name].version = "1" },
	} {
		w := newWorld(t, 1, 4)
		w.addRollout("pool", 3, func(r *api.NodeRollout) { r.Spec.Stages = []api.Stage{{UpTo: upTo(1), Soak: lasting(time.Hour)}} })
		w.untilStill(api.RolloutWaiting)
		fault(w, w.cordoned[0])
		w.untilStill(api.RolloutHalted)
		w.requireCordoned(w.cordoned[0])
		w.requireCause(w.cordoned[0], api.ReasonGateFailed, words)
	}
}

func TestAFailedCanaryProvesNoStage(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.addRollout("pool", 2, func(r *api.NodeRollout) {
		gated(r)
		r.Spec.Stages, r.Spec.MaxFailures = []api.Stage{{Nodes: []string{"n01"}, Soak: lasting(time.Hour)}}, new(int32(2))
	})
	w.untilStill(api.RolloutWaiting)
	w.finding = says(fleet.Failed)
	w.untilStill(api.RolloutBlocked)
	w.requireCordoned("n01")
}

func TestAPodThatFlapsFailsTheSoak(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.deploy(service{name: "web", replicas: 6, allows: 2})
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		withRollback(r)
		r.Spec.Stages, r.Spec.MaxFailures = []api.Stage{{UpTo: upTo(1), Soak: lasting(10 * time.Minute)}}, new(int32(2))
		r.Spec.MaxUnavailable = upTo(2)
	})
	w.untilStill(api.RolloutWaiting)
	canary := w.cordoned[0]
	var flap func()
	name := w.fleet.PodsOn(canary)[0].NamespacedName
	flap = func() {
		w.editPod(name, func(p *fleet.Pod) { p.Ready, p.Changed = !p.Ready, w.now })
		w.after(20*time.Second, flap)
	}
	flap()
	// With a failure to spare, the rollback runs beside the rollout.
	w.untilStill(api.RolloutIncomplete)
	w.requireCause(canary, api.ReasonGateFailed, "rolled back")
	w.requireUpgraded(2)
}

func TestABadMachineImageTakesNoMoreThanTheFirstWave(t *testing.T) {
	w := newWorld(t, 1, 4)
	w.badImage = "2"
	w.deploy(service{name: "web", replicas: 8, allows: 7})
	w.now = w.now.Add(time.Minute)
	w.addReplacement(1, func(r *api.NodeRollout) { r.Spec.MaxFailures = new(int32(3)) })
	w.untilStill(api.RolloutHalted)
	w.requireUpgraded(1)
}

func TestAPauseStopsARollbackOnlyIfItComesLater(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.addRollout("pool", 1, withRollback)
	w.untilStill(api.RolloutComplete)
	w.annotate(api.AnnotationPaused, "true")
	w.annotate(api.AnnotationRolledBack, w.status().Revision)
	w.until("one goes back", func() bool { return len(w.cordoned) == 4 })
	w.annotate(api.AnnotationPaused, w.status().Revision)
	w.untilStill(api.RolloutPaused)
	w.requireUpgraded(2)
}

func withRollback(r *api.NodeRollout) { r.Spec.InPlace.Steps.Rollback = "rollback" }

func TestABadImageStopsAtTheCanaryWhichIsRestored(t *testing.T) {
	for seed := range uint64(*seeds / 5) {
		w := newWorld(t, seed, 4)
		w.badImage, w.crashes = "2", int(seed%4)
		w.deploy(service{name: "web", replicas: 4, allows: 1})
		w.deploy(service{name: "api", replicas: 4, allows: 2})
		w.addRollout("pool", 2, func(r *api.NodeRollout) {
			withRollback(r)
			r.Spec.Stages = []api.Stage{{UpTo: upTo(1), Soak: lasting(time.Minute)}}
		})
		w.untilStill(api.RolloutHalted)
		canary := w.cordoned[0]
		w.requireCordoned(canary)
		w.requireVersions("1111")
		w.requireClean()
		w.requireCause(canary, api.ReasonGateFailed, `the gate "pods" failed: pod shop/`)
		w.requireCause(canary, api.ReasonGateFailed, "rolled back to version 1")

		w.badImage = ""
		w.annotate(api.AnnotationRetry, "1")
		w.untilStill(api.RolloutComplete)
		w.requireVersions("2222")
	}
}

func gated(r *api.NodeRollout) {
	r.Spec.Verify = api.Verify{Timeout: lasting(time.Minute), Gates: []api.Gate{{Name: "errors", CEL: "true"}}}
	if r.Spec.Replace != nil {
		r.Spec.Replace.JoinTimeout = lasting(time.Minute)
	}
}

func says(result fleet.Result) func(fleet.Task) fleet.Finding {
	return func(fleet.Task) fleet.Finding { return fleet.Finding{Result: result, Message: "it says so"} }
}

func TestAGateThatCannotBeReadHoldsAndOneThatFailsHalts(t *testing.T) {
	eachStrategy(t, 4, func(w *world, add func(int, func(*api.NodeRollout))) {
		w.finding = says(fleet.Unreadable)
		w.annotateNode("n00", api.AnnotationWeight, "1")
		add(1, gated)
		w.until("an hour has passed", func() bool { return w.now.Sub(w.began) > time.Hour })
		if status := w.status(); status.Failures > 0 || status.Conditions[2].Reason != string(api.ReasonGateUnreadable) || len(w.cordoned) > 1 {
			w.t.Errorf("with %v cordoned, the status is %+v", w.cordoned, status)
		}
		w.finding = says(fleet.Failed)
		w.untilStill(api.RolloutHalted)
		w.requireCause("n00", api.ReasonGateFailed, `the gate "errors" failed: it says so`)
	})
}

func TestAGateThatFailsInASoakFailsTheStage(t *testing.T) {
	eachStrategy(t, 3, func(w *world, add func(int, func(*api.NodeRollout))) {
		add(1, func(r *api.NodeRollout) {
			gated(r)
			r.Spec.Stages = []api.Stage{{UpTo: upTo(1), Soak: lasting(time.Hour)}}
		})
		w.untilStill(api.RolloutWaiting)
		w.finding = says(fleet.Unreadable)
		w.until("the soak's time is over", func() bool { return w.now.Sub(w.began) > 2*time.Hour })
		w.finding = says(fleet.Failed)
		w.untilStill(api.RolloutHalted)
		w.requireUpgraded(1)
		i := slices.IndexFunc(w.fleet.Nodes(), func(n *fleet.Node) bool { return n.Labels[api.LabelState] == string(api.NodeFailed) })
		if i < 0 || w.machines[w.fleet.Nodes()[i].Name].version != "2" {
			w.t.Fatal("the canary has not failed")
		}
		w.requireCause(w.fleet.Nodes()[i].Name, api.ReasonGateFailed, `"errors"`)

		w.finding = nil
		w.annotate(api.AnnotationRetry, "1")
		w.untilStill(api.RolloutWaiting)
		w.requireUpgraded(1)
		w.untilStill(api.RolloutComplete)
	})
}

func TestAFailureTakesNoMoreThanTheFirstWave(t *testing.T) {
	w := newWorld(t, 1, 8)
	for _, m := range w.machines {
		m.fallsBack = true
	}
	w.addRollout("pool", 2, func(r *api.NodeRollout) { r.Spec.MaxFailures = new(int32(6)) })
	w.untilStill(api.RolloutHalted)
	if w.requireClean(); len(w.cordoned) != 2 {
		t.Errorf("%v were cordoned", w.cordoned)
	}
}

func TestSuccessorsUseNoSlotUnlessTheNextDrainNeedsThem(t *testing.T) {
	eachStrategy(t, 4, func(w *world, add func(int, func(*api.NodeRollout))) {
		w.deploy(service{name: "slow", replicas: 3, allows: noBudget, start: time.Hour, on: []string{"n00", "n01", "n03"}})
		w.deploy(service{name: "web", replicas: 2, allows: 1, on: []string{"n02", "n02"}})
		w.annotateNode("n00", api.AnnotationWeight, "1")
		w.annotateNode("n03", api.AnnotationHold, "room")
		w.now, w.crashes = w.now.Add(time.Minute), 0
		add(1, func(*api.NodeRollout) {})
		w.untilStill(api.RolloutHalted)
		if slices.Contains(w.cordoned, "n01") || w.status().Failures != 1 || !strings.Contains(w.status().Waits[0].Message, `the gate "successors" failed`) {
			w.t.Errorf("with %v cordoned, the status is %+v", w.cordoned, w.status())
		}
	})
}

func TestRollbackReturnsUpgradedNodesAndRefusesTheTarget(t *testing.T) {
	for seed := range uint64(*seeds / 2) {
		w := newWorld(t, seed, 5)
		w.deploy(service{name: "web", replicas: 6, allows: 2})
		w.addRollout("pool", 2, withRollback)
		for range w.random.IntN(400) {
			w.step()
		}
		if seed%2 == 0 {
			w.crash()
		}
		w.annotate(api.AnnotationRolledBack, w.fleet.Rollouts["pool"].Revision)
		w.untilStill(api.RolloutRolledBack)
		w.requireVersions("11111")
		w.requireClean()
		for name, m := range w.machines {
			if m.restarts != 0 && m.restarts != 2 {
				t.Errorf("seed %d: %s was restarted %d times", seed, name, m.restarts)
			}
		}
		w.editRollout("pool", func(r *api.NodeRollout) { r.Spec.Target.Version = "3" })
		w.untilStill(api.RolloutComplete)
		w.requireVersions("33333")
	}
}

// Some tools swap two entries, so a second run would undo the first.
func TestARollbackStepOfUnknownOutcomeIsNotRepeated(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.addRollout("pool", 1, withRollback)
	w.untilStill(api.RolloutComplete)
	w.annotate(api.AnnotationRolledBack, w.status().Revision)
	w.until("it restarts", func() bool { return w.machines["n00"].away })
	w.crash()
	w.events, w.machines["n00"].away = nil, false
	if w.untilStill(api.RolloutHalted); w.machines["n00"].restarts != 2 {
		t.Errorf("it was told to restart %d times", w.machines["n00"].restarts)
	}
}

func TestARollbackThatFailsStopsTheOthers(t *testing.T) {
	w := newWorld(t, 1, 4)
	w.addRollout("pool", 2, withRollback)
	w.untilStill(api.RolloutComplete)
	for _, m := range w.machines {
		m.fallsBack = true
	}
	revision := w.fleet.Rollouts["pool"].Revision
	w.annotate(api.AnnotationRolledBack, revision)
	if w.untilStill(api.RolloutHalted); len(w.cordoned) != 6 {
		t.Errorf("%v were cordoned", w.cordoned)
	}
	for _, m := range w.machines {
		m.fallsBack = false
	}
	w.annotate(api.AnnotationRolledBack, revision+"/again")
	w.untilStill(api.RolloutRolledBack)
	w.requireVersions("1111")
	w.requireClean()
}

func TestRollbackOfAReplacementNamesTheTemplate(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.addReplacement(1, func(r *api.NodeRollout) { r.Spec.Stages = []api.Stage{{UpTo: upTo(1), HoldRest: true}} })
	w.untilStill(api.RolloutIncomplete)
	w.annotate(api.AnnotationRolledBack, w.status().Revision)
	w.editRollout("pool", func(r *api.NodeRollout) { r.Spec.Stages = nil })
	w.untilStill(api.RolloutIncomplete)
	w.requireCause(w.fleet.Nodes()[2].Name, api.ReasonCannotRollBack, "it has the template 1")
	w.requirePool("112")
	w.cloud.template = "1"
	w.untilStill(api.RolloutComplete)
	w.requirePool("111")
}
