package plan_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// blockedPool has five nodes that ask for a reboot. On those given, a pod's budget allows nothing. The function lifts that, and undoes mark.
func blockedPool(t *testing.T, mark func(*fleet.Pod), edit func(*api.NodeRollout), nodes ...string) (*world, func()) {
	w := newWorld(t, 1, 5)
	w.fleet.Namespaces[metav1.NamespaceSystem] = fleet.Namespace{UID: "cluster"}
	w.deploy(service{name: "db", replicas: len(nodes), on: nodes})
	var pods []*fleet.Pod
	for _, node := range nodes {
		pods = append(pods, w.fleet.PodsOn(node)...)
		w.editPod(pods[len(pods)-1].NamespacedName, mark)
	}
	w.addRollout("pool", 3, func(r *api.NodeRollout) {
		rebooting(r)
		r.Spec.Stages = []api.Stage{{UpTo: upTo(1), Soak: lasting(time.Hour)}}
		edit(r)
	})
	return w, func() {
		w.services[0].allows = 1
		for _, p := range pods {
			w.setPod(p)
		}
	}
}

func bare(p *fleet.Pod) { p.Owner.UID, p.Owner.Kind = "", "" }

func unmarked(*fleet.Pod) {}

func inStages(stages ...api.Stage) func(*api.NodeRollout) {
	return func(r *api.NodeRollout) { r.Spec.Stages = stages }
}

// patch makes these nodes ask for a reboot, or else all.
func (w *world) patch(nodes ...string) {
	for name, m := range w.machines {
		m.pending = m.pending || len(nodes) == 0 || slices.Contains(nodes, name)
	}
}

func (w *world) requireReboots(want int, within time.Duration) {
	w.t.Helper()
	before := w.restarts()
	if w.elapse(within); w.restarts()-before != want {
		w.t.Fatalf("%d nodes rebooted within %s, want %d: %+v %+v", w.restarts()-before, within, want, w.status().Round, w.status().Waits)
	}
}

func TestTheNextPatchesPassTheStagesBesideABlockedNode(t *testing.T) {
	counted, named := api.Stage{UpTo: upTo(1), Soak: lasting(time.Hour)}, api.Stage{Nodes: []string{"n00"}, Soak: lasting(time.Hour)}
	protected := func(p *fleet.Pod) {
		p.Marks.Protected, p.Marks.ProtectedUntil = "karpenter.sh/do-not-disrupt=720h", p.Created.Add(720*time.Hour)
	}
	for name, c := range map[string]struct {
		mark func(*fleet.Pod)
		edit func(*api.NodeRollout)
		// canaries is how many nodes reboot before a soak has passed, and rest how many after it.
		canaries, rest int
	}{
		"that cannot start":      {bare, inStages(counted), 1, 3},
		"that is protected":      {protected, inStages(counted), 1, 3},
		"in a second stage":      {bare, inStages(counted, api.Stage{UpTo: upTo(5)}), 1, 3},
		"behind a named stage":   {bare, inStages(named), 1, 3},
		"in a named stage":       {bare, inStages(named, api.Stage{Nodes: []string{"n01", "n02", "n04"}}), 1, 2},
		"whose drain is overdue": {unmarked, inStages(counted), 1, 3},
		"overdue and not named":  {unmarked, inStages(named), 1, 3},
	} {
		t.Run(name, func(t *testing.T) {
			w, unblock := blockedPool(t, c.mark, c.edit, "n04")
			w.elapse(3 * time.Hour)
			w.patch()
			w.requireReboots(c.canaries, 30*time.Minute)
			w.requireReboots(c.rest, 2*time.Hour)
			unblock()
			w.untilPhase("pool", api.RolloutComplete)
		})
	}
}

func TestTheNextPatchesPassTheStagesBesideASkippedNode(t *testing.T) {
	w, _ := blockedPool(t, unmarked, func(r *api.NodeRollout) { r.Spec.Drain.OnTimeout = api.TimeoutSkip }, "n04")
	w.requireReboots(4, 3*time.Hour)
	w.patch()
	w.requireReboots(1, 30*time.Minute)
	w.requireReboots(3, 2*time.Hour)
}

func TestNodesThatHadNoPartInABlockedRoundGetACanary(t *testing.T) {
	w, _ := blockedPool(t, bare, inStages(api.Stage{Nodes: []string{"n00"}, Soak: lasting(time.Hour)}), "n04")
	w.requireReboots(4, 3*time.Hour)
	w.patch("n00")
	w.requireReboots(1, 3*time.Hour)
	w.now = w.now.Add(7 * 24 * time.Hour)
	w.patch()
	w.requireReboots(1, 30*time.Minute)
	w.requireReboots(3, 2*time.Hour)
}

func TestBlockedNodesNeedNoSecondCanary(t *testing.T) {
	for name, mark := range map[string]func(*fleet.Pod){"blocked": bare, "overdue": unmarked} {
		t.Run(name, func(t *testing.T) {
			w, unblock := blockedPool(t, mark, func(*api.NodeRollout) {}, "n03", "n04")
			w.requireReboots(3, 3*time.Hour)
			round := *w.status().Round
			w.machines["n04"].mute = true
			w.crash()
			w.elapse(time.Hour)
			w.machines["n04"].mute = false
			if w.elapse(time.Hour); w.status().Round.ID != round.ID || w.status().Round.Remaining != 2 {
				t.Fatalf("the round was %+v, and is %+v", round, w.status().Round)
			}
			unblock()
			w.requireReboots(2, 30*time.Minute)
		})
	}
}

func TestANewEngineFindsARoundIdleBesideAnOverdueDrain(t *testing.T) {
	w, _ := blockedPool(t, unmarked, func(*api.NodeRollout) {}, "n04")
	w.requireReboots(4, 70*time.Minute)
	w.crash()
	w.elapse(time.Hour)
	w.patch()
	w.requireReboots(1, 30*time.Minute)
}

func TestAnOverdueDrainKeepsItsPlaceInAStageOnlyIfNoOtherCouldTakeIt(t *testing.T) {
	w, _ := blockedPool(t, unmarked, inStages(api.Stage{UpTo: upTo(5), Soak: lasting(time.Hour)}), "n04")
	w.requireReboots(4, 3*time.Hour)
	if len(w.cordoned) != 5 {
		t.Errorf("cordoned %v", w.cordoned)
	}
}

func TestARoundThatGoesOnIsNoLongerIdle(t *testing.T) {
	w, unblock := blockedPool(t, bare, func(r *api.NodeRollout) {
		r.Spec.MaxUnavailable, r.Spec.Verify.MinReady = new(intstr.FromInt(1)), lasting(10*time.Minute)
	}, "n02", "n03", "n04")
	w.requireReboots(2, 3*time.Hour)
	unblock()
	w.requireReboots(1, 5*time.Minute)
	w.patch("n00", "n01")
	w.requireReboots(4, time.Hour)
}

func TestANodeThatWasBlockedLeavesNoWayPastTheCanary(t *testing.T) {
	w, _ := blockedPool(t, bare, func(*api.NodeRollout) {}, "n03", "n04")
	w.requireReboots(3, 3*time.Hour)
	round := w.status().Round.ID
	w.fleet.RemovePod(w.fleet.PodsOn("n03")[0].NamespacedName)
	w.requireReboots(1, time.Hour)
	w.patch("n01")
	if w.requireReboots(1, 30*time.Minute); w.status().Round.ID == round {
		t.Errorf("the node went in the old round: %+v", w.status().Round)
	}
}

func TestADrainThatIsNeverOverdueStopsNoPatches(t *testing.T) {
	w, _ := blockedPool(t, unmarked, func(r *api.NodeRollout) {
		r.Spec.Stages[0].Soak, r.Spec.Windows = lasting(5*time.Minute), []api.Window{{Start: "01:00", End: "01:25"}}
	}, "n04")
	w.requireReboots(4, 12*time.Hour)
	w.patch()
	w.requireReboots(4, 23*time.Hour)
}

func TestANodeThatAsksAgainCutsNoLaterSoakShort(t *testing.T) {
	w, unblock := blockedPool(t, bare, inStages(api.Stage{UpTo: upTo(1)}, api.Stage{UpTo: upTo(5), Soak: lasting(10 * time.Hour)}), "n04")
	w.requireReboots(4, time.Hour)
	unblock()
	w.requireReboots(1, time.Hour)
	round := w.status().Round.ID
	w.patch("n00", "n01")
	if w.elapse(time.Hour); w.status().Round == nil || w.status().Round.ID != round || w.status().Round.State != api.StageSoaking {
		t.Errorf("the round is %+v", w.status().Round)
	}
}

func TestANodeThatAsksAgainSendsNoOtherBackToTheCanary(t *testing.T) {
	w := newWorld(t, 1, 5)
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		rebooting(r)
		r.Spec.Stages = []api.Stage{{Nodes: []string{"n00"}, Soak: lasting(time.Hour)}}
	})
	w.until("a second node has rebooted", func() bool { return w.restarts() == 2 })
	w.patch("n00")
	w.crash()
	w.requireReboots(4, 30*time.Minute)
	w.requireVersions("22222")
}

func TestOneBlockedNodeNeverStopsPatchesNorLetsThemPastTheCanary(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			dice := newWorld(t, seed, 1)
			stages := []api.Stage{pick(dice, api.Stage{UpTo: upTo(1)}, api.Stage{Nodes: []string{"n00"}})}
			if stages[0].Soak = lasting(time.Hour); dice.oneIn(2) {
				stages = append(stages, api.Stage{UpTo: upTo(pick(dice, 2, 3, 5))})
			}
			w, unblock := blockedPool(t, pick(dice, bare, unmarked), func(r *api.NodeRollout) {
				r.Spec.Stages, r.Spec.MaxUnavailable = stages, new(intstr.FromInt(pick(dice, 1, 2, 3)))
			}, "n04")
			w.requireReboots(4, 4*time.Hour)
			for range 3 {
				if w.now = w.now.Add(7 * 24 * time.Hour); dice.oneIn(2) {
					w.crash()
				}
				w.elapse(time.Minute)
				nodes := []string{"n00", "n01", "n02", "n03"}[:pick(dice, 1, 2, 4)]
				w.patch(nodes...)
				w.requireReboots(1, time.Hour)
				w.requireReboots(len(nodes)-1, 3*time.Hour)
				round, cordons := w.status().Round.ID, len(w.cordoned)
				if w.elapse(time.Hour); w.status().Round.ID != round || len(w.cordoned) != cordons {
					t.Fatalf("nothing has changed, and the round is %+v after the cordons %v", w.status().Round, w.cordoned[cordons:])
				}
			}
			unblock()
			w.untilPhase("pool", api.RolloutComplete)
		})
	}
}

func TestANamedCanaryIsAskedBeforeItsStageIsPassed(t *testing.T) {
	for name, first := range map[string]func(*world){
		"another node is read first": func(w *world) {
			w.elapse(5 * time.Minute)
			w.patch()
			key := fleet.RunKey{Rollout: w.fleet.Rollouts["pool"].UID, Node: w.fleet.Node("n01").UID, Step: api.StepVersion}
			delete(w.pending.Runs, key)
		},
		"a new engine": func(w *world) {
			w.patch()
			w.crash()
		},
	} {
		for seed := range uint64(4) {
			t.Run(name, func(t *testing.T) {
				w := newWorld(t, seed, 4)
				w.addRollout("pool", 3, func(r *api.NodeRollout) {
					rebooting(r)
					r.Spec.Stages = []api.Stage{{Nodes: []string{"n03"}, Soak: lasting(time.Hour)}}
				})
				w.requireReboots(4, 2*time.Hour)
				first(w)
				if w.requireReboots(1, 30*time.Minute); w.machines["n03"].restarts != 2 {
					t.Errorf("cordoned %v", w.cordoned)
				}
				w.requireReboots(3, time.Hour)
			})
		}
	}
}

func TestTheRestWaitsForANamedCanaryThatDoesNotAnswer(t *testing.T) {
	w := newWorld(t, 1, 4)
	w.addRollout("pool", 3, func(r *api.NodeRollout) {
		rebooting(r)
		r.Spec.Stages = []api.Stage{{Nodes: []string{"n03"}, Soak: lasting(time.Hour)}}
	})
	w.requireReboots(4, 2*time.Hour)
	w.machines["n03"].mute = true
	w.patch()
	if w.requireReboots(0, time.Hour); w.status().Phase != api.RolloutBlocked || w.verdict("n00").Wait.Object != "node n03" {
		t.Errorf("%s: %+v", w.status().Phase, w.status().Waits)
	}
	w.machines["n03"].mute = false
	w.requireReboots(1, 30*time.Minute)
	w.requireReboots(3, time.Hour)
}

func TestAnOverdueDrainLeavesItsStageOnceAtMost(t *testing.T) {
	for name, prepare := range map[string]func(*world){
		"its own cordon has the only slot": func(w *world) { w.setCordon("n04", true) },
		"no other can be cordoned": func(w *world) {
			for name, m := range w.machines {
				m.guarded = name != "n04"
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := blockedPool(t, unmarked, func(r *api.NodeRollout) { r.Spec.MaxUnavailable = new(intstr.FromInt(1)) }, "n04")
			w.annotateNode("n04", api.AnnotationWeight, "5")
			prepare(w)
			w.elapse(2 * time.Hour)
			records := len(w.fleet.Upgrades)
			if w.elapse(2 * time.Hour); len(w.fleet.Upgrades) != records {
				t.Errorf("%d records have become %d", records, len(w.fleet.Upgrades))
			}
		})
	}
}

func TestTheEnginesOwnNodeIsPatchedBesideAnOverdueDrain(t *testing.T) {
	w, _ := blockedPool(t, unmarked, func(*api.NodeRollout) {}, "n04")
	w.pending.Engine.Host = fleet.Host{Node: "n00"}
	w.requireReboots(4, 4*time.Hour)
	w.patch("n00")
	w.requireReboots(1, time.Hour)
}

func TestASilentNodeLeavesNoWayPastTheCanary(t *testing.T) {
	w, _ := blockedPool(t, bare, func(*api.NodeRollout) {}, "n04")
	w.requireReboots(4, 3*time.Hour)
	w.machines["n03"].mute = true
	w.elapse(time.Hour)
	w.annotateNode("n04", api.AnnotationHold, "driver")
	w.elapse(time.Minute)
	w.patch("n00")
	w.requireReboots(1, 12*time.Minute)
	w.patch("n01", "n02")
	w.requireReboots(0, 20*time.Minute)
}

func TestARebootThatFailedCountsTowardsTheThreeOfADay(t *testing.T) {
	w := newWorld(t, 1, 1)
	m := w.machines["n00"]
	w.addRollout("pool", 1, rebooting)
	w.requireReboots(1, time.Hour)
	w.patch()
	w.requireReboots(1, time.Hour)

	m.stubborn = true
	w.patch()
	w.requireReboots(1, time.Hour)
	m.stubborn, m.pending, m.request = false, false, m.request+1
	w.untilStill(api.RolloutComplete)
	w.requireReboots(0, time.Hour)

	w.patch()
	w.requireReboots(0, 12*time.Hour)
	w.requireReboots(1, 12*time.Hour)
}

func TestAnAbortBetweenRoundsDoesNotPassForComplete(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.addRollout("pool", 1, rebooting)
	w.untilPhase("pool", api.RolloutComplete)
	w.annotate(api.AnnotationAborted, w.fleet.Rollouts["pool"].TargetRevision)
	w.patch()
	w.requireReboots(0, time.Hour)
	if phase := w.status().Phase; phase != api.RolloutAborted {
		t.Errorf("it reads %s, and hears of no reboot that is due", phase)
	}
	w.annotate(api.AnnotationAborted, "")
	w.requireReboots(2, time.Hour)
	w.untilPhase("pool", api.RolloutComplete)
}
