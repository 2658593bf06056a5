package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/audit"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

func TestNodeAtTheTargetIsLeftAlone(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	revision := api.LabelRevisionPrefix + defaultPool
	nodes := c.slotPool(defaultPool,
		sandbox.NodeSpec{Name: "current", Version: newVersion},
		sandbox.NodeSpec{Name: "hashed-otherwise", Version: newVersion, Labels: map[string]string{revision: "0ld4a5h", api.LabelState: "Outdated"}},
		sandbox.NodeSpec{Name: "outdated"})
	current := nodes[:2]
	c.deployOn(current, workload.App{Name: "web", Replicas: 4}.Deployment())
	c.startJudge()
	history := c.newSlotHistory()

	c.apply(c.rolloutFile()).wantExit(0)
	c.wantUpgraded("outdated")
	c.wantUntouched(current...)
	c.slotWantNotStaged(current...)
	history.wantNeverMarked(current...)
	c.slotWantState(api.NodeCurrent, nodes...)

	c.slotCase("also when the rest of the spec changes", func(c *cluster) {
		since := time.Now()
		c.apply(c.rolloutFile(atOnce(2), slotBefore(api.StepApply, "true"), slotBefore(api.StepVersion, "true"))).wantExit(0)
		for _, r := range c.requests().Since(since).Writes().Where(audit.Filter{Resource: "nodes"}) {
			c.t.Errorf("refit wrote to the node %s", r.Name)
		}
		c.wantUpgraded("outdated")
	})

	c.slotCase("a different stored revision outdates no node", func(c *cluster) {
		want := c.node("current").Labels[revision]
		for _, node := range nodes {
			c.patchNode(node, fmt.Sprintf(`{"metadata":{"labels":{%q:"0ld4a5h"}}}`, revision))
		}
		history := c.newSlotHistory()
		c.apply(c.rolloutFile()).wantExit(0)
		history.wantNeverMarked(nodes...)
		for _, node := range nodes {
			if got := c.node(node).Labels[revision]; got != want {
				c.t.Errorf("%s has the revision %q, want %q", node, got, want)
			}
		}
	})

	c.slotCase("nor does the right one make a node current", func(c *cluster) {
		c.Machine("current").SetVersion(oldVersion)
		c.apply(c.rolloutFile()).wantExit(0)
		c.wantUpgraded("current")
	})

	c.slotCase("also if it gets there while it waits", func(c *cluster) {
		nodes := c.slotPool("by-hand", slotAlike(2, sandbox.NodeSpec{})...)
		gate := c.newStepGate()
		apply := c.startApply(c.rolloutFile(forPool("by-hand"), slotBefore(api.StepApply, gate.script())))
		waiting := slotsExcept(nodes, gate.await(1)...)[0]
		c.Machine(waiting).SetVersion(newVersion)
		gate.open()
		apply.wantExit(0)
		c.wantNotRestarted(waiting)
		c.wantNoMarks(nodes...)
	})
}

func TestVersionCheckErrorIsAThirdAnswer(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)

	c.slotCase("before the upgrade", func(c *cluster) {
		nodes := c.slotPool("before", sandbox.NodeSpec{Name: "fails"}, sandbox.NodeSpec{Name: "silent"}, sandbox.NodeSpec{Name: "works"})
		history := c.newSlotHistory()
		// What a step prints counts only if it succeeds.
		broken := slotBefore(api.StepVersion, `case $REFIT_NODE in fails) echo 2; echo no database >&2; exit 1;; silent) exit 0;; esac`)
		c.apply(c.rolloutFile(forPool("before"), broken), "--wait", "1s").wantExit(3).
			wantOutput("the version step exited 1", "no database", "the version step printed nothing")
		c.wantUpgraded("works")
		history.wantNeverMarked(nodes[:2]...)
		c.slotWantNotStaged(nodes[:2]...)
		c.slotWantState(api.NodeOutdated, nodes[:2]...)

		c.apply(c.rolloutFile(forPool("before"), atOnce(2))).wantExit(0)
		c.wantUpgraded(nodes...)
	})

	c.slotCase("after the restart", func(c *cluster) {
		nodes := c.slotPool("after", sandbox.NodeSpec{})
		broken := slotBefore(api.StepVersion, fmt.Sprintf(`[ "$REFIT_BOOT_ID" = %s ] || exit 1`, c.Machine(nodes[0]).BootID()))
		c.apply(c.rolloutFile(forPool("after"), broken, func(r *api.NodeRollout) {
			r.Spec.Verify.Timeout = &metav1.Duration{Duration: 2 * time.Second}
		})).wantExit(1).wantOutput(string(api.ReasonVerifyTimeout))
		c.slotWantKept(nodes[0])

		c.refit("retry", "after", "-f", c.rolloutFile(forPool("after"))).wantExit(0)
		c.wantUpgraded(nodes...)
		c.wantNoMarks(nodes...)
	})
}

func TestAttemptsOnANodeThatKeepsChangingBackAreCapped(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	file, machine := c.rolloutFile(), c.Machine("worker-1")
	for range 3 {
		c.apply(file).wantExit(0)
		machine.SetVersion(oldVersion)
	}
	c.apply(file).wantExit(3).wantOutput("outdated again after 3 upgrades")
	if restarts := len(machine.Restarts()); restarts != 3 {
		t.Errorf("the node was restarted %d times, want 3", restarts)
	}
	c.wantNoMarks()
}

func TestVersionSuffixes(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	cases := []struct {
		target                   string
		current, outdated, newer []string
	}{
		{"v1.30.2", []string{"v1.30.2-eks-1234", "v1.30.2+k3s1", "v1.30.2-rc.1"}, []string{"v1.9.12+rke2r1"}, []string{"v1.30.10-gke.1200"}},
		{"v1.30.2+k3s2", []string{"v1.30.2+k3s2"}, []string{"v1.30.2+k3s1", "v1.30.2"}, []string{"v1.30.2+k3s10"}},
		{"v1.30.2+rke2r2", nil, []string{"v1.30.2+rke2r1"}, []string{"v1.31.0+rke2r1"}},
		{"v1.30.2-gke.1200", []string{"v1.30.2-gke.1200"}, []string{"v1.30.2-gke.900"}, []string{"v1.30.2-gke.1300"}},
		{"v1.30.2-eks-1234", nil, []string{"v1.30.2-eks-9f0c"}, []string{"v1.30.3-eks-0001"}},
		{"v1.30.2-rc.1", nil, []string{"v1.30.2-beta.3"}, []string{"v1.30.2-rc.2", "v1.30.2"}},
		{"v1.30.2-beta.1", nil, []string{"v1.30.2-alpha.2"}, []string{"v1.30.2-rc.0"}},
		// A minor version as some providers print it, which only a version step can give.
		{"1.21", []string{"1.21+"}, []string{"1.9+"}, []string{"1.22+"}},
	}
	args, targets := []string{"apply", "--yes"}, map[string]string{}
	var specs []sandbox.NodeSpec
	want := map[string]string{}
	for i, tc := range cases {
		pool, reported := fmt.Sprintf("pool-%d", i), strings.HasPrefix(tc.target, "v")
		for j, version := range slices.Concat(tc.current, tc.outdated, tc.newer) {
			name := fmt.Sprintf("%s-%d", pool, j)
			specs = append(specs, sandbox.NodeSpec{Name: name, Labels: map[string]string{poolLabel: pool}, Version: version, VersionIsKubelet: reported})
			targets[name] = tc.target
			switch {
			case slices.Contains(tc.current, version):
				want[name] = "Current at " + version
			case slices.Contains(tc.outdated, version):
				want[name] = "Current at " + tc.target
			default:
				want[name] = "Outdated at " + version
			}
		}
		args = append(args, "-f", c.rolloutFile(forPool(pool), atOnce(2), func(r *api.NodeRollout) {
			r.Spec.Target.Versions = api.Versions{Version: tc.target}
			if reported {
				r.Spec.Target.Versions = api.Versions{KubeletVersion: tc.target}
			}
		}))
	}
	c.addNodes(specs...)

	c.refit(args...).wantExit(3)
	for _, spec := range specs {
		labels := c.node(spec.Name).Labels
		if got := labels[api.LabelState] + " at " + c.Machine(spec.Name).Version(); got != want[spec.Name] {
			t.Errorf("a node at %s with the target %s is %s, want %s", spec.Version, targets[spec.Name], got, want[spec.Name])
		}
		for key, value := range labels {
			if strings.Contains(key, "refit.dev") && strings.Contains(value, ".") {
				t.Errorf("the label %s=%s holds a raw version", key, value)
			}
		}
	}
	c.wantNoMarks()
}

func TestNewerNodeIsDowngradedOnlyWhenAllowed(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.addNodes(sandbox.NodeSpec{Name: "newer", Version: "10"})
	history := c.newSlotHistory()

	c.apply(c.rolloutFile()).wantExit(3).wantOutput("newer than the target", "allowDowngrade")
	c.wantUpgraded("worker-1")
	c.slotWantNotStaged("newer")
	history.wantNeverMarked("newer")
	c.awaitWhy("newer", api.ReasonNewerThanTarget, "10")

	c.apply(c.rolloutFile(func(r *api.NodeRollout) { r.Spec.Target.AllowDowngrade = true })).wantExit(0)
	c.wantUpgraded("worker-1", "newer")
	c.wantNoMarks()
}
