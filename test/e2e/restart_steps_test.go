package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/sandbox"
)

func TestExit69MeansNothingWasChanged(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	for _, step := range []api.Step{api.StepStage, api.StepApply} {
		c.slotCase(string(step), func(c *cluster) {
			nodes, runs := c.slotPool(string(step), sandbox.NodeSpec{}), c.newSlotJournal()
			c.apply(c.rolloutFile(forPool(string(step)), slotBefore(step, runs.add("run")+"exit 69"))).
				wantExit(1).wantOutput("not possible in place")
			if count := len(runs.lines()); count != 1 {
				c.t.Errorf("the step ran %d times, want once", count)
			}
			c.slotWantState(api.NodeFailed, nodes...)
			c.wantNoMarks(nodes...)
		})
	}
}

func TestExit75AsksForARetry(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	for _, step := range []api.Step{api.StepStage, api.StepApply} {
		c.slotCase(string(step), func(c *cluster) {
			nodes, runs := c.slotPool(string(step), sandbox.NodeSpec{}), c.newSlotJournal()
			once := runs.add("$REFIT_REQUEST_ID") + "[ " + runs.length() + " -gt 1 ] || exit 75"
			c.apply(c.rolloutFile(forPool(string(step)), slotBefore(step, once))).wantExit(0)
			if ids := runs.lines(); len(ids) != 2 || ids[0] != ids[1] {
				c.t.Errorf("the runs had the request IDs %q, want the same twice", ids)
			}
			c.wantUpgraded(nodes...)
		})
	}
}

func TestExit75IsRetriedOnlySoOften(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	c.slotPool(defaultPool, sandbox.NodeSpec{Name: "stage"}, sandbox.NodeSpec{Name: "apply"})
	runs := c.newSlotJournal()
	always := func(step api.Step) func(*api.NodeRollout) {
		return slotBefore(step, fmt.Sprintf(`if [ "$REFIT_NODE" = %s ]; then %s exit 75; fi`, step, runs.add("$REFIT_NODE")))
	}

	c.apply(c.rolloutFile(atOnce(2), slotFailures(2), always(api.StepStage), always(api.StepApply))).wantExit(1).
		wantOutput("the stage step kept asking for a retry", "the apply step kept asking for a retry")
	for _, node := range c.nodeNames() {
		if count := len(runs.lines()) - len(slotsExcept(runs.lines(), node)); count < 2 || count > 5 {
			t.Errorf("the %s step ran %d times, want two to five", node, count)
		}
	}
	c.wantNoMarks("stage")
	c.slotWantKept("apply")
}

func TestExit255IsALostConnection(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)

	c.slotCase("a reboot makes it no failure", func(c *cluster) {
		nodes := c.slotPool("reboots", sandbox.NodeSpec{})
		c.apply(c.rolloutFile(forPool("reboots"), func(r *api.NodeRollout) { r.Spec.InPlace.Steps.Apply += "\nexit 255" })).wantExit(0)
		c.wantUpgraded(nodes...)
		c.wantNoMarks(nodes...)
	})

	c.slotCase("without a reboot the node fails and the step is not repeated", func(c *cluster) {
		nodes, runs := c.slotPool("stays", sandbox.NodeSpec{}), c.newSlotJournal()
		c.apply(c.rolloutFile(forPool("stays"), slotRestartTimeout(time.Second), slotBefore(api.StepApply, runs.add("run")+"exit 255"))).
			wantExit(1).wantOutput("exited 255", "did not restart")
		if count := len(runs.lines()); count != 1 {
			c.t.Errorf("the step ran %d times, want once", count)
		}
		c.slotWantKept(nodes[0])
	})

	c.slotCase("staging fails by it before any cordon", func(c *cluster) {
		nodes := c.slotPool("stage", sandbox.NodeSpec{})
		c.startJudge()
		c.apply(c.rolloutFile(forPool("stage"), slotBefore(api.StepStage, "exit 255"))).wantExit(1).wantOutput("the stage step exited 255")
		c.wantUntouched(nodes...)
		c.wantNoMarks(nodes...)
	})
}

func TestStepEnvironment(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	// It is a value and no part of a script, so nothing in it is expanded.
	const previous = `old "$HOME" 'build'`
	nodes := c.slotPool(defaultPool, sandbox.NodeSpec{Zone: "east", Version: previous}, sandbox.NodeSpec{})
	want := map[string]bool{}
	for i, node := range nodes {
		m := c.Machine(node)
		for _, step := range []api.Step{api.StepStage, api.StepApply} {
			values := []string{string(step), node, c.node(node).Status.Addresses[0].Address, []string{"east", ""}[i], newVersion, m.Version(), m.BootID()}
			want[strings.Join(values, "|")] = true
		}
	}
	runs, ids := c.newSlotJournal(), c.newSlotJournal()
	record := func(step api.Step) func(*api.NodeRollout) {
		values := string(step) + "|$REFIT_NODE|$REFIT_ADDRESS|$REFIT_ZONE|$REFIT_VERSION|$REFIT_PREVIOUS_VERSION|$REFIT_BOOT_ID"
		return slotBefore(step, runs.add(values)+ids.add("$REFIT_REQUEST_ID"))
	}

	c.apply(c.rolloutFile(record(api.StepStage), record(api.StepApply))).wantExit(0)
	for _, run := range runs.lines() {
		if !want[run] {
			t.Errorf("a step had the values %s, want one of %v", run, want)
		}
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(ids.lines()))); len(distinct) != len(want) {
		t.Errorf("the request IDs were %q, want one for each of %d acts", distinct, len(want))
	}

	// Without target.version, the steps get the one field that is given.
	runs = c.newSlotJournal()
	c.apply(c.rolloutFile(atOnce(2), slotBefore(api.StepApply, runs.add("$REFIT_PREVIOUS_VERSION|$REFIT_VERSION")), func(r *api.NodeRollout) {
		r.Spec.Target.Versions = api.Versions{OSImage: sandbox.OSImagePrefix + "3"}
	})).wantExit(0)
	if line := "Sandbox OS 2|Sandbox OS 3"; !slices.Equal(runs.lines(), []string{line, line}) {
		t.Errorf("the steps had the versions %q, want %q twice", runs.lines(), line)
	}
}
