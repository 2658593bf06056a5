package plan_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

func stayPut(r *api.NodeRollout) { r.Spec.Drain.Mode = api.DrainNone }

func TestPodsThatStayAreChargedUntilTheyAreReadyAgain(t *testing.T) {
	for _, allows := range []int{1, noBudget} {
		for seed := range uint64(10) {
			w := newWorld(t, seed, 3)
			w.deploy(service{name: "db", replicas: 3, allows: allows, stateful: true})
			w.addRollout("pool", 3, stayPut)
			down, limit := w.trulyDown(), map[int]int{1: 1, noBudget: 2}[allows]
			w.until("it is complete", func() bool {
				if seed > 0 && w.random.IntN(60) == 0 {
					w.crash()
				}
				if down() > limit {
					t.Fatalf("seed %d: %d replicas are down", seed, down())
				}
				return w.status().Phase == api.RolloutComplete
			})
			if w.requireVersions("222"); w.moves > 0 || down() > 0 {
				t.Errorf("seed %d: %d pods were evicted, and %d are down at the end", seed, w.moves, down())
			}
			w.requireClean()
		}
	}
}

func TestAPodThatWasUnreadyIsNeitherTrustedNorWaitedForAfterItsReboot(t *testing.T) {
	for _, recovers := range []bool{true, false} {
		w := newWorld(t, 1, 1)
		w.deploy(service{name: "db", replicas: 1, allows: noBudget, stateful: true})
		db := w.fleet.PodsOn("n00")[0]
		ready := func(is bool) { w.editPod(db.NamespacedName, func(p *fleet.Pod) { p.Ready = is }) }
		ready(false)
		w.addRollout("pool", 1, stayPut)
		w.until("the node is away", func() bool { return w.machines["n00"].away })
		ready(recovers)
		w.untilPhase("pool", api.RolloutComplete)
		if now := w.fleet.Pod(db.NamespacedName); now.Ready && now.Containers == db.Containers {
			t.Errorf("it recovers before the reboot: %t; at the end it reads Ready in the containers %s, and had %s", recovers, now.Containers, db.Containers)
		}
	}
}

func TestADrainElsewhereRespectsPodsThatOnlyReadReady(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.deploy(service{name: "db", replicas: 2, allows: 1, stateful: true, on: []string{"n00", "n01"}})
	only := func(node string, r *api.NodeRollout) {
		r.Spec.NodeSelector.MatchLabels = map[string]string{corev1.LabelHostname: node}
	}
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		stayPut(r)
		only("n00", r)
	})
	w.cordonedAt("n00")
	w.addRollout("other", 1, func(r *api.NodeRollout) { only("n01", r) })
	down := w.trulyDown()
	w.until("the other pod is evicted", func() bool { return down() >= 0 && w.moves > 0 })
	if w.machines["n00"].version != "2" || down() > 0 {
		t.Error("that was while the first one was down")
	}
}

func TestANodeWithMorePodsThanItsBudgetSparesWaits(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.deploy(service{name: "db", replicas: 3, allows: 1, on: []string{"n00", "n00", "n01"}})
	w.addRollout("pool", 1, stayPut)
	w.untilStill(api.RolloutBlocked)
	w.requireWait("n00", api.ReasonBudgetTooTight)
	w.requireVersions("12")
}

func rebootsOnDemand(r *api.NodeRollout) {
	r.Spec.Target = api.Target{Detect: []api.Sign{api.SignRebootRequired}}
	r.Spec.InPlace.Steps = api.Steps{RebootRequired: "ask", Apply: "reboot"}
}

func TestAStandingRolloutRebootsWheneverThatIsRequired(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.addRollout("pool", 1, rebootsOnDemand)
	w.untilStill(api.RolloutComplete)
	for round := 1; round <= 5; round++ {
		w.now, w.machines["n01"].pending = w.now.Add(25*time.Hour), true
		w.until("it has rebooted", func() bool { return w.restarts() == round })
		w.untilStill(api.RolloutComplete)
	}
	if w.requireClean(); w.machines["n00"].restarts > 0 {
		t.Error("a node that needed no reboot got one")
	}

	// One that keeps needing another is given up.
	w.until("it is left alone", func() bool {
		w.machines["n01"].pending = w.status().Phase == api.RolloutComplete || w.machines["n01"].pending
		return w.status().Phase == api.RolloutIncomplete
	})
	if w.requireWait("n01", api.ReasonKeepsDrifting); w.restarts() != 7 {
		t.Errorf("it had %d reboots, want 3 within the last day", w.restarts())
	}
}

func TestARebootThatDoesNotHelpIsNotRepeated(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.machines["n00"].pending, w.machines["n00"].stubborn, w.machines["n01"].mute = true, true, true
	w.addRollout("pool", 1, rebootsOnDemand)
	w.until("it has failed", func() bool { return w.status().Failures == 1 })
	w.untilStill(api.RolloutHalted)
	if w.requireWait("n01", api.ReasonVersionUnknown); w.restarts() != 1 {
		t.Errorf("there were %d reboots", w.restarts())
	}
}

func TestARoundKeepsTheVersionThatItBeganWith(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.list = "none"
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		r.Spec.Target = api.Target{Follow: &api.Follow{Constraint: "~2", URL: "https://example.test", Interval: lasting(time.Second)}}
	})
	w.untilStill(api.RolloutBlocked)
	w.requireWait("n00", api.ReasonVersionList)

	w.list = "2.1\n3.0"
	w.cordonedAt("n00")
	w.list += "\n2.10\n2.9\n2.11-rc.1"
	w.untilPhase("pool", api.RolloutComplete)
	w.requireVersions(strings.Repeat("2.1", 3))
	w.until("the next round begins", func() bool { return w.status().Followed.Version == "2.10" })
	w.crash()
	w.untilStill(api.RolloutComplete)
	w.requireVersions(strings.Repeat("2.10", 3))

	// A newer one is taken only when nodes may start, and an older one never.
	thaw := w.now.Add(time.Hour)
	w.editRollout("pool", func(r *api.NodeRollout) {
		r.Spec.Freezes = []api.Freeze{{From: metav1.NewTime(w.now), Until: metav1.NewTime(thaw)}}
	})
	w.list = "2.12"
	if w.until("it is taken", func() bool { return w.status().Followed.Version == "2.12" }); w.now.Before(thaw) {
		t.Error("that was in the freeze")
	}
	w.list = "2.2"
	w.untilStill(api.RolloutComplete)
	w.requireVersions(strings.Repeat("2.12", 3))
}

func TestAHostIsAskedForAnOutcomeThatWasLost(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.addRollout("pool", 1, func(r *api.NodeRollout) { r.Spec.InPlace.Transport = api.TransportSSH })
	w.diesOnIntent = true
	if w.untilPhase("pool", api.RolloutComplete); w.restarts() != 1 || w.now.Sub(w.began) > time.Minute {
		t.Errorf("it took %d restarts and %s, and need not wait for restartTimeout", w.restarts(), w.now.Sub(w.began))
	}
}

func TestLongDeadTimesAreWarnedOf(t *testing.T) {
	for silence, warnings := range map[time.Duration]int{30 * time.Second: 0, 45 * time.Second: 1, 100 * time.Second: 2} {
		w := newWorld(t, 1, 1)
		w.deploy(service{name: "db", replicas: 1, allows: noBudget})
		w.editPod(w.fleet.PodsIn("shop")[0].NamespacedName, func(p *fleet.Pod) {
			p.Needs.Tolerations = []corev1.Toleration{{Key: corev1.TaintNodeUnreachable, TolerationSeconds: new(int64(60))}}
		})
		w.addRollout("pool", 1, stayPut)
		w.cordonedAt("n00")
		listening := w.now
		w.machines["n00"].booted = func(name string) {
			w.pending.Heartbeats[w.fleet.Node(name).UID] = []fleet.Heartbeat{{Sent: w.now.Add(-silence), Seen: listening}, {Sent: w.now, Seen: w.now}}
			if silence > time.Minute {
				w.pending.Heartbeats[w.fleet.Node(name).UID][0].Seen = w.now.Add(-silence)
			}
		}
		w.untilStill(api.RolloutComplete)
		if s := w.status(); s.DeadTime == nil || s.DeadTime.P99.Duration != silence || len(s.Warnings) != warnings {
			t.Errorf("after %s the dead time is %+v, with the warnings %+v", silence, s.DeadTime, s.Warnings)
		}
	}
}

func TestAFailedRebootUndoesNoEarlierUpgrade(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		r.Spec.Target.Detect, r.Spec.InPlace.Steps.RebootRequired, r.Spec.InPlace.Steps.Rollback = []api.Sign{api.SignRebootRequired}, "ask", "rollback"
	})
	w.untilStill(api.RolloutComplete)
	w.machines["n00"].pending, w.machines["n00"].stubborn = true, true
	w.untilStill(api.RolloutHalted)
	if w.requireVersions("2"); w.restarts() != 2 {
		t.Errorf("there were %d restarts", w.restarts())
	}
}

func TestAnotherDrainModeStartsTheTurnAfresh(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.deploy(service{name: "db", replicas: 1, allows: 0, on: []string{"n00"}})
	w.addRollout("pool", 1, nil)
	w.cordonedAt("n00")
	w.editRollout("pool", stayPut)
	w.untilStill(api.RolloutBlocked)
	w.requireVersions("12")
}

func TestWhatAListMustNotOverrideOrWaitFor(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.list, w.machines["n01"].version = "2.1", "2.2"
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		r.Spec.Target, r.Spec.InPlace.Steps.Rollback = api.Target{Follow: &api.Follow{Constraint: "~2", URL: "https://example.test", Interval: lasting(time.Hour)}}, "rollback"
	})
	w.untilStill(api.RolloutIncomplete)
	w.list = "2.2"
	w.untilStill(api.RolloutComplete)

	// The rollback's request reads the list, which has news.
	w.list = "2.3"
	w.annotate(api.AnnotationRolledBack, w.fleet.Rollouts["pool"].Refusable())
	w.annotate(api.AnnotationRequest, "now")
	w.until("the node has restarted", func() bool { return w.restarts() == 3 && !w.machines["n00"].away })
	w.requireVersions("2.12.2")
}

func TestANodeCannotSteerSSHToAnother(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.editNode("n00", func(n *fleet.Node) { n.BootID = w.fleet.Node("n01").BootID })
	w.addRollout("pool", 1, func(r *api.NodeRollout) { r.Spec.InPlace.Transport = api.TransportSSH })
	w.untilStill(api.RolloutBlocked)
	w.requireWait("n00", api.ReasonAmbiguousHost)
	w.requireVersions("112")
	w.editRollout("pool", func(r *api.NodeRollout) { r.Spec.InPlace.SSH = &api.SSH{ConnectTo: api.SSHToName} })
	w.untilPhase("pool", api.RolloutComplete)
}

func TestAHostWhoseKubeletDoesNotComeUpIsRolledBack(t *testing.T) {
	for name, edit := range map[string]func(*api.NodeRollout){
		"a new image": func(*api.NodeRollout) {},
		"a new kubelet": func(r *api.NodeRollout) {
			r.Spec.Target.Versions, r.Spec.InPlace.Restart = api.Versions{KubeletVersion: newKubernetes}, api.RestartService
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 1)
			w.masters()
			before := w.fleet.Node("n00")
			w.machines["n00"].booted = func(name string) {
				w.editNode(name, func(n *fleet.Node) {
					if n.Ready = w.restarts() > 1; !n.Ready {
						n.BootID, n.Reports = before.BootID, before.Reports
					}
				})
			}
			w.addRollout("pool", 1, func(r *api.NodeRollout) {
				edit(r)
				r.Spec.InPlace.Steps.Rollback = "rollback"
			})
			w.until("it has gone back", func() bool { return w.restarts() == 2 })
			w.untilStill(api.RolloutHalted)
			if w.requireClean(); w.restarts() != 2 {
				t.Errorf("there were %d restarts", w.restarts())
			}
		})
	}
}

func TestANodeUnderWayIsVerifiedWhileTheListHasNoVersion(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.list = "2.1"
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		r.Spec.Target = api.Target{Follow: &api.Follow{Constraint: "~2", URL: "https://example.test"}}
	})
	w.until("a node restarts", func() bool { return w.restarts() == 1 })
	w.editRollout("pool", func(r *api.NodeRollout) { r.Spec.Target.Follow.Constraint = "~3"; r.Generation++ })
	w.until("its attempt is over", func() bool { c := w.fleet.Node("n00").Claim; return c == nil || c.Phase.Ended() })
	if n := w.fleet.Node("n00"); n.Claim != nil && n.Claim.Phase != api.UpgradeSucceeded {
		t.Errorf("it has ended as %s: %+v", n.Claim.Phase, n.Claim.Cause)
	}
}
