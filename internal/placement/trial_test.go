package placement_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/placement"
)

func expectOutcome(t *testing.T, results []placement.Result, want string) {
	t.Helper()
	if got := outcome(results); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestUndoReopensTheNodeAndFreesTheRoom(t *testing.T) {
	f := build(nodes("a1", "b1", "c1"), pod("p", "a1", cpu(2000)), pod("q", "b1", cpu(3000)), pod("r", "c1", cpu(1000)))
	m := newModel(f)
	first := drain(m, f, "a1")
	expectOutcome(t, first.Results, "c1")
	second := drain(m, f, "b1")
	expectOutcome(t, second.Results, "NoRoom: 1 lacks cpu, 1 is cordoned")

	first.Undo()
	expectOutcome(t, drain(m, f, "b1").Results, "c1")

	// Both are undone already, and must leave the latest trial alone.
	first.Undo()
	second.Undo()
	expectOutcome(t, drain(m, f, "a1").Results, "NoRoom: 1 lacks cpu, 1 is cordoned")
}

func TestDrainOfANodeThatSuccessorsWereGiven(t *testing.T) {
	f := build(nodes("a1", "b1", "c1"), pod("p", "a1", cpu(3000)), pod("q", "b1", cpu(500)), pod("r", "c1", cpu(1000)))
	m := newModel(f)
	expectOutcome(t, drain(m, f, "a1").Results, "b1")
	trial := drain(m, f, "b1")
	expectOutcome(t, trial.Results, "NoRoom: 1 lacks cpu, 1 is cordoned")
	expectOutcome(t, trial.Stranded, "")
}

func TestStranded(t *testing.T) {
	f := build(nodes("a1", "b1", "c1"), pod("p", "a1", cpu(3000)), pod("q", "b1"), pod("r", "c1", cpu(2000)), pod("s", "", selecting(zone, "b")))
	m := newModel(f)
	m.Expect(f.PodsOn(""))
	expectOutcome(t, drain(m, f, "a1").Results, "b1")
	for range 2 {
		trial := drain(m, f, "b1")
		expectOutcome(t, trial.Results, "c1")
		if len(trial.Stranded) != 1 || trial.Stranded[0].Pod.Name != "p" {
			t.Fatalf("stranded: %+v, want only p", trial.Stranded)
		}
		expectOutcome(t, trial.Stranded, "NoRoom: 1 lacks cpu, 1 is cordoned")
		trial.Undo()
	}
}

func TestAPodIsChargedOnce(t *testing.T) {
	f := build(node("a1", claimed), node("b1"), pod("p", "a1", cpu(3000), terminating))
	m := newModel(f)
	m.Expect(f.PodsOn("a1"))
	twin := *f.PodsOn("a1")[0]
	results := m.Drain(f.Node("a1"), []*fleet.Pod{&twin}).Results
	expectOutcome(t, results, "b1")
	if results[0].Pod != &twin {
		t.Error("the result does not name the caller's pod")
	}
}

func TestObjectsThatTheFleetLacks(t *testing.T) {
	f := build(nodes("a1", "b1"), pod("p", "a1"), pod("orphan", "gone", apart(term("p", zone))))
	m := placement.New(f, nil)
	trial := m.Drain(&fleet.Node{Name: "gone"}, []*fleet.Pod{newPod("q", "gone", selecting(zone, "b"), apart(term("p", host))), newPod("r", "gone", cpu(9000))})
	expectOutcome(t, trial.Results, "b1 | NoRoom: 2 lack cpu")
	expectOutcome(t, drain(m, f, "a1").Results, "Bound: 1 breaks pod anti-affinity")
	trial.Undo()
	expectOutcome(t, drain(m, f, "a1").Results, "b1")
}

func TestOrder(t *testing.T) {
	f := build(nodes("a1", "b1"), pod("p", "a1", near(term("q", host))), pod("q", "a1"), pod("r", "a1", cpu(500)), pod("s", "a1", cpu(9000)))
	if got, want := drain(newModel(f), f, "a1").Order, []int{2, 1, 0}; !slices.Equal(got, want) {
		t.Errorf("order %v, want %v", got, want)
	}
}

func TestLargeClusterIsSearchedToItsEnd(t *testing.T) {
	soft := tainted("soft", corev1.TaintEffectPreferNoSchedule)
	f := build(node("a1"), node("z1"), pod("p", "a1"), pod("q", "z1", cpu(3000)))
	for i := range 300 {
		node(fmt.Sprint("b", i), soft)(f)
	}
	expectOutcome(t, drain(newModel(f), f, "a1").Results, "z1")
}

func TestRoomThatComesBackIsFoundAgain(t *testing.T) {
	f := build(nodes("a1", "a2", "a3", "b1"), pod("p", "a1", cpu(3000)), pod("q", "a2", cpu(3000)), pod("r", "a3", cpu(3000)))
	t.Run("by an undo", func(t *testing.T) {
		m := newModel(f)
		first := drain(m, f, "a1")
		expectOutcome(t, drain(m, f, "a2").Results, "NoRoom: 2 lack cpu, 1 is cordoned")
		first.Undo()
		expectOutcome(t, drain(m, f, "a2").Results, "b1")
	})
	t.Run("by the undo of a drain with no pods", func(t *testing.T) {
		m := newModel(f)
		drain(m, f, "a3").Undo()
		empty := drain(m, f, "b1")
		expectOutcome(t, drain(m, f, "a1").Results, "NoRoom: 2 lack cpu, 1 is cordoned")
		empty.Undo()
		expectOutcome(t, drain(m, f, "a1").Results, "b1")
	})
	t.Run("when a successor is placed anew", func(t *testing.T) {
		m := newModel(f)
		m.Expect(f.PodsOn("a1"))
		expectOutcome(t, drain(m, f, "a2").Results, "NoRoom: 3 lack cpu")
		expectOutcome(t, drain(m, f, "a1").Results, "b1")
	})
}

func TestAntiAffinityHoldsOnEachOfManyNodes(t *testing.T) {
	const size = 200
	for _, free := range []int{1, 63, 64, 65, 128, size - 1} {
		f := fleet.New()
		for i := range size {
			name := fmt.Sprintf("n%03d", i)
			if node(name)(f); i != free {
				pod(fmt.Sprint("db-", i), name, apart(term("db", host)))(f)
			}
		}
		expectOutcome(t, drain(newModel(f), f, "n000").Results, fmt.Sprintf("n%03d", free))
	}
}

func TestDeterministicAndLeavesTheFleetAlone(t *testing.T) {
	pass := func(f *fleet.Fleet, reverse bool) []string {
		m := newModel(f)
		var outcomes []string
		for _, n := range f.Nodes()[:12] {
			pods := slices.Clone(f.PodsOn(n.Name))
			if reverse {
				slices.Reverse(pods)
			}
			results := m.Drain(n, pods).Results
			if reverse {
				slices.Reverse(results)
			}
			outcomes = append(outcomes, outcome(results))
		}
		return outcomes
	}
	f := production(20, 10, true)
	want := pass(f, false)
	for range 5 {
		if got := pass(f, true); !slices.Equal(got, want) {
			t.Fatalf("\n got %q\nwant %q", got, want)
		}
	}
	if !reflect.DeepEqual(f, production(20, 10, true)) {
		t.Error("the fleet has changed")
	}
}

func TestAPodThatOutlastsItsNodeHasRoomAndKeepsIt(t *testing.T) {
	const outlasts = "Bound: the emptied node counts for its topology spread"
	even, large := spreadOver(host), cpu(2000)
	f := build(nodes("a1", "b1"), node("c1", tainted("x", corev1.TaintEffectNoSchedule), func(n *fleet.Node) { delete(n.Labels, host) }),
		replicas("p", "a1,b1", even, large), pod("q", "c1", large))
	m := newModel(f)
	trial := m.Retire(f.Node("a1"), f.PodsOn("a1"))
	expectOutcome(t, trial.Results, outlasts)
	expectOutcome(t, drain(m, f, "c1").Results, "NoRoom: 1 lacks cpu, 1 is cordoned; its own node has the taint x")
	trial.Undo()
	if r := drain(m, f, "a1").Results[0]; r.Verdict != placement.Bound || r.Outlasts {
		t.Errorf("on a node that comes back: %+v", r)
	}

	// Its successor is pending.
	pod("p-0", "", even, large)(f)
	m = newModel(f)
	m.Doom(f.Node("a1"))
	m.Expect(f.PodsOn(""))
	expectOutcome(t, drain(m, f, "c1").Results, "NoRoom: 1 lacks cpu, 1 is cordoned; its own node has the taint x")

	f = build(nodes("a1", "b1"), replicas("p", "a1,b1", even, cpu(3000)))
	if r := newModel(f).Retire(f.Node("a1"), f.PodsOn("a1")).Results[0]; r.Outlasts {
		t.Errorf("without room: %+v", r)
	}
}
