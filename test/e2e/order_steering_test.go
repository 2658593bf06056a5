package e2e

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

// wantSteered checks that nodes had the soft taint at some time.
func (h *slotHistory) wantSteered(nodes ...string) {
	h.c.t.Helper()
	for _, node := range nodes {
		if !slices.ContainsFunc(h.of(node), slotSteered) {
			h.c.t.Errorf("%s never had the taint %s", node, api.TaintOutdated)
		}
	}
}

func TestSteering(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)

	c.slotCase("taints move each pod once", func(c *cluster) {
		outdated := c.slotPool("taint", slotAlike(3, sandbox.NodeSpec{})...)
		for _, node := range outdated {
			c.deployOn([]string{node}, workload.App{Name: "on-" + node, Replicas: 2}.Deployment())
		}
		current := c.slotPool("taint", sandbox.NodeSpec{Name: "current", Version: newVersion})
		c.startJudge()
		history := c.newSlotHistory()

		c.apply(c.rolloutFile(forPool("taint"))).wantExit(0)
		versions := history.upTo(outdated[0])
		beforeDrains := versions[:max(0, slices.IndexFunc(versions, func(n *corev1.Node) bool { return n.Spec.Unschedulable }))]
		for _, node := range outdated {
			if !slices.ContainsFunc(beforeDrains, func(n *corev1.Node) bool { return n.Name == node && slotSteered(n) }) {
				c.t.Errorf("%s had no taint yet at the first cordon", node)
			}
		}
		if moves := c.report().MovesPerPod(); moves != 1 {
			c.t.Errorf("pods moved %.2f times each, want once", moves)
		}
		history.wantNeverMarked(current...)
		c.wantNoMarks()
	})

	c.slotCase("None sets no taint", func(c *cluster) {
		nodes := c.slotPool("none", slotAlike(2, sandbox.NodeSpec{})...)
		history := c.newSlotHistory()
		c.apply(c.rolloutFile(forPool("none"), func(r *api.NodeRollout) { r.Spec.Steering = api.SteeringNone })).wantExit(0)
		c.wantUpgraded(nodes...)
		for _, node := range nodes {
			if slices.ContainsFunc(history.of(node), slotSteered) {
				c.t.Errorf("%s was tainted", node)
			}
		}
	})
}
