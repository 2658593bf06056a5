package plan_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/plan"
)

func (w *world) recordedMoves() (moves int) {
	for _, u := range w.fleet.Upgrades {
		moves += int(u.Status.PodMoves)
	}
	return moves
}

func costOf(waits []api.WaitCost, reason api.Reason) (sum api.WaitCost) {
	for _, w := range waits {
		if w.Reason == reason {
			sum.Time.Duration, sum.Idle.Duration, sum.Nodes = sum.Time.Duration+w.Time.Duration, sum.Idle.Duration+w.Idle.Duration, max(sum.Nodes, w.Nodes)
		}
	}
	return sum
}

func TestPodMovesAreCountedThroughCrashes(t *testing.T) {
	for seed := range uint64(20) {
		w := newWorld(t, seed, 4)
		w.deploy(service{name: "web", replicas: 16, allows: 2})
		if w.crashes = int(seed % 5); seed%2 == 0 {
			w.addRollout("pool", 2, nil)
		} else {
			w.addReplacement(2, nil)
		}
		if w.untilStill(api.RolloutComplete); w.recordedMoves() != w.moves || w.moves < 16 {
			t.Errorf("seed %d: %d moves are on record, of %d", seed, w.recordedMoves(), w.moves)
		}
		for _, u := range w.fleet.Upgrades {
			if history := w.status().History; len(history) != 1 || fleet.RoundOf(u, history) != history[0].ID {
				t.Errorf("seed %d: %s is in the round %q of %+v", seed, u.Name, u.Status.Round, history)
			}
		}
	}
}

func TestAWaitInADrainIsCountedAndWritesNothingWhileItLasts(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.deploy(service{name: "db", replicas: 3, allows: 1, start: 10 * time.Minute, on: []string{"n00", "n00", "n01"}})
	w.annotateNode("n01", api.AnnotationHold, "not today")
	w.addRollout("pool", 1, nil)
	began := w.began.Add(w.cordonedAt("n00"))
	w.until("a minute is over", func() bool { return w.now.Sub(began) > time.Minute })
	w.until("most of the wait is over", func() bool {
		if len(w.last.Records)+len(w.last.Rollouts)+len(w.last.Nodes) > 0 && w.now.Sub(began) > 2*time.Minute {
			t.Fatalf("after %s it writes %+v", w.now.Sub(began), w.last)
		}
		return w.now.Sub(began) > 8*time.Minute
	})
	w.crash()
	w.untilStill(api.RolloutIncomplete)
	u := w.verdict("n00").Upgrade
	if got := costOf(u.Status.Waits, api.ReasonBudgetExhausted).Time.Duration; (got-10*time.Minute).Abs() > 5*time.Second || u.Status.Counted != nil {
		t.Errorf("the budget cost %s of 10m: %+v", got, u.Status)
	}
	round := w.status().History[0]
	held := costOf(fleet.Charge(round.Waits, round.Counted.Time, w.now, round.Idle), api.ReasonHeld)
	// The hold stood in nobody's way while the other node was upgraded.
	if busy := held.Time.Duration - held.Idle.Duration; held.Nodes != 1 || busy < 10*time.Minute || held.Idle.Duration < 2*time.Minute {
		t.Errorf("the hold cost %+v", held)
	}
}

func TestAnApprovalIsOnRecordWithTheTimeInWhichNoEngineRan(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		r.Spec.Stages = []api.Stage{{Nodes: []string{"n00"}, Approval: api.ApprovalManual}, {Nodes: []string{"n01"}, Approval: api.ApprovalManual}}
	})
	w.untilPhase("pool", api.RolloutIncomplete)
	w.crashFor(3 * time.Hour)
	token := w.status().Round.Approval
	w.annotate(api.AnnotationApproved, token)
	w.annotate(api.AnnotationApprovedBy, fmt.Sprintf(`{"token":%q,"user":"oidc:ops\u001b","at":"2030-01-01T02:00:00Z"}`, token))
	w.until("the second stage is done", func() bool { return w.status().Round.Stage == 2 && w.status().Round.Approval != "" })
	// Only the token is set this time, and the first approver's name is still there.
	w.annotate(api.AnnotationApproved, w.status().Round.Approval)
	w.untilStill(api.RolloutComplete)

	round := w.status().History[0]
	if a := round.Approvals; len(a) != 2 || a[0].User != "oidc:ops\ufffd" || a[0].At.Hour() != 2 || a[1].Stage != 2 || a[1].User != "" {
		t.Fatalf("the approvals are %+v", a)
	}
	if cost := costOf(round.Waits, api.ReasonAwaitingApproval); (cost.Idle.Duration-3*time.Hour).Abs() > 5*time.Second || cost.Nodes != 2 || !round.Closed || round.Phase != api.RolloutComplete {
		t.Errorf("the round is %+v", round)
	}
	for node, want := range map[string]*api.Approved{"n00": nil, "n01": &round.Approvals[0], "n02": &round.Approvals[1]} {
		if got := w.verdict(node).Upgrade.Status.Approved; !reflect.DeepEqual(got, want) {
			t.Errorf("%s went under %+v, want %+v", node, got, want)
		}
	}
}

// archive keeps the records that a world has pruned.
type archive map[string]*api.NodeUpgrade

// watch returns a condition that also holds every decision against the one that all records would give.
func (a archive) watch(w *world, holds func() bool) func() bool {
	essence := func(f *fleet.Fleet) plan.Decision {
		d := plan.Decide(f, w.pending, w.now)
		kept := slices.DeleteFunc(d.Records, func(r plan.RecordWrite) bool { return r.Delete })
		d.Records, d.Wake, d.NextPrune = append([]plan.RecordWrite{}, kept...), time.Time{}, nil
		return d
	}
	return func() bool {
		maps.Copy(a, w.fleet.Upgrades)
		if len(a) > len(w.fleet.Upgrades) {
			whole := w.fleet.Clone()
			whole.Upgrades = a
			if got, want := essence(w.fleet), essence(whole); !reflect.DeepEqual(got, want) {
				w.t.Fatalf("with %d of %d records the decision is\n%+v\nand not\n%+v", len(w.fleet.Upgrades), len(a), got, want)
			}
		}
		return holds()
	}
}

// settle steps until the pool has been in a phase for a while.
func (a archive) settle(w *world, phase api.RolloutPhase) {
	w.t.Helper()
	since := w.now
	w.until("the pool stays "+string(phase), a.watch(w, func() bool {
		if w.status().Phase != phase {
			since = w.now
		}
		return w.now.Sub(since) > 2*time.Minute
	}))
}

func TestAPoolThatIsPatchedDailyKeepsABoundedHistoryAndItsWayBack(t *testing.T) {
	// With a node held, the first round never closes.
	for _, end := range []api.RolloutPhase{api.RolloutComplete, api.RolloutIncomplete} {
		w, all := newWorld(t, 1, 4), archive{}
		if end == api.RolloutIncomplete {
			w.annotateNode("n03", api.AnnotationHold, "not this year")
		}
		w.addRollout("pool", 2, func(r *api.NodeRollout) {
			r.Spec.Target.Detect, r.Spec.InPlace.Steps.RebootRequired, r.Spec.InPlace.Steps.Rollback = []api.Sign{api.SignRebootRequired}, "ask", "rollback"
			r.Spec.HistoryLimit = new(int32(2))
		})
		all.settle(w, end)
		for range 20 {
			w.now = w.now.Add(25 * time.Hour)
			want := w.restarts() + 3
			w.machines["n00"].pending, w.machines["n01"].pending, w.machines["n02"].pending = true, true, true
			w.until("they have rebooted", all.watch(w, func() bool { return w.restarts() == want }))
			all.settle(w, end)
		}
		// What is left are the forecast's samples, and each node's first upgrade.
		if kept := len(w.fleet.Upgrades); len(all) < 63 || kept < fleet.TimedRecords || kept > fleet.TimedRecords+4 || len(w.status().History) > 2 {
			t.Errorf("%s: %d of %d records and %d rounds are kept", end, kept, len(all), len(w.status().History))
		}
		if got := w.verdict("n00").Upgrade.Spec.Attempt; got != 21 {
			t.Errorf("%s: the last attempt has the number %d", end, got)
		}
		w.annotate(api.AnnotationRolledBack, w.fleet.Rollouts["pool"].Refusable())
		all.settle(w, api.RolloutRolledBack)
		w.requireVersions("1111")
		if last := w.status().History[len(w.status().History)-1]; !last.Rollback || !last.Closed || w.verdict("n00").Upgrade.Status.Round != last.ID {
			t.Errorf("%s: the rollback is on record as %+v", end, last)
		}
	}
}

func TestTheRecordsOfReplacedNodesGo(t *testing.T) {
	w, all := newWorld(t, 1, 6), archive{}
	w.addReplacement(3, func(r *api.NodeRollout) { r.Spec.HistoryLimit = new(int32(1)) })
	for round := range 7 {
		w.now, w.cloud.template = w.now.Add(2*time.Hour), fmt.Sprint(round+2)
		w.until("a round is open", all.watch(w, func() bool { return w.status().Round != nil }))
		all.settle(w, api.RolloutComplete)
	}
	if kept := len(w.fleet.Upgrades); len(all) != 42 || kept != fleet.TimedRecords {
		t.Errorf("%d of %d records are kept", kept, len(all))
	}
}

func TestAnOldFailureStaysForAsLongAsItCounts(t *testing.T) {
	w, all := newWorld(t, 1, 2), archive{}
	w.machines["n00"].stageExit = 1
	w.addRollout("pool", 1, func(r *api.NodeRollout) { r.Spec.HistoryLimit = new(int32(1)) })
	all.settle(w, api.RolloutHalted)
	failed := w.verdict("n00").Upgrade.DeepCopy()
	// Its node is gone, and its round seems long past.
	failed.Status.Round = "past"
	w.fleet.Upgrades[failed.Name] = failed
	w.fleet.RemoveNode("n00")
	w.now = w.now.Add(90 * 24 * time.Hour)
	if all.settle(w, api.RolloutHalted); w.fleet.Upgrades[failed.Name] == nil {
		t.Fatal("the failure is forgotten")
	}
	w.annotate(api.AnnotationRetry, "again")
	if all.settle(w, api.RolloutComplete); w.fleet.Upgrades[failed.Name] != nil {
		t.Error("the failure is kept, although it is forgiven")
	}
}
