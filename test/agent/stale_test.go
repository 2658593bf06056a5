//go:build providers && linux

package agent

import (
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/transport/agent"
)

func TestRestartNeedsTheClaim(t *testing.T) {
	t.Parallel()
	n, via := newServedNode(t, nil), newTransport(t)
	for why, change := range map[string]func(*api.Claim){
		"in the phase Draining":        func(c *api.Claim) { c.Phase = api.UpgradeDraining },
		"in the phase Cancelled":       func(c *api.Claim) { c.Phase = api.UpgradeCancelled },
		"for another boot":             func(c *api.Claim) { c.BootID = "earlier" },
		"claim is for another attempt": func(c *api.Claim) { c.Started = metav1.NowMicro() },
		"for another attempt":          func(c *api.Claim) { c.Attempt++ },
		"claim is for another":         func(c *api.Claim) { c.Rollback = api.RollbackAutomatic },
		"cannot read the node's claim": func(c *api.Claim) { c.Format++ },
		"outcome of this step already": func(c *api.Claim) { c.Applied = &api.StepResult{} },
	} {
		want(t, via.Start(t.Context(), n.claim("", change))(), api.StepNotStarted, 0, why)
	}
	n.wantRuns(0)
	want(t, via.Start(t.Context(), n.claim("", asIs))(), api.StepExited, 0, "")
	n.wantRuns(1)
}

func TestStaleOrdersAreNotBegun(t *testing.T) {
	t.Parallel()
	n := newServedNode(t, nil)
	n.greet()

	// The frozen agent's watch holds each order as it was given.
	n.signalAgent(syscall.SIGSTOP)
	hasty := newTransport(t, func(times *agent.Times) { times.Take = 2 * time.Second })
	want(t, hasty.Start(t.Context(), n.command(api.StepStage, "withdrawn", ""))(), api.StepNotStarted, 0, "has not taken the order")
	n.leave("expired", n.command(api.StepHook, "expired", ""), -5*time.Second)
	n.leave("given-back", n.claim("", asIs), time.Hour)
	n.annotate("null")
	n.signalAgent(syscall.SIGCONT)
	for order, why := range map[string]string{"expired": "had expired", "given-back": "no rollout has claimed the node"} {
		if got := n.awaitResult(order); got.End != api.StepNotStarted || !strings.Contains(got.Output, why) {
			t.Errorf("%s: %+v, want it not started because of %q", order, got, why)
		}
	}

	// The claim still says Restarting, but the next engine has asked, and will act on the answer.
	n.killAgent()
	apply := n.claim("", asIs)
	n.leave("overtaken", apply, time.Hour)
	wait := newTransport(t).Start(t.Context(), resumed(apply))
	eventually(t, "the question to replace the order", func() bool { return n.report().Order("overtaken") == nil })
	n.startAgent()
	want(t, wait(), api.StepNotStarted, 0, "has not heard")

	// The same, had the question come too late to replace the order.
	n.killAgent()
	n.leave("asked-about", apply, time.Hour)
	n.leave("question", resumed(apply), time.Hour)
	n.startAgent()
	if got := n.awaitResult("asked-about"); got.End != api.StepNotStarted || !strings.Contains(got.Output, "has since asked") {
		t.Errorf("result = %+v", got)
	}
	n.wantRuns(0)
}

func TestSilenceIsNotNotStarted(t *testing.T) {
	t.Parallel()
	n := newServedNode(t, nil)
	n.greet()
	c := n.command(api.StepStage, "running", "await never")
	n.leave("elder", c, time.Hour)
	n.awaitRuns(1)
	n.killAgent()
	c.Timeout = time.Second
	hasty := newTransport(t, func(times *agent.Times) { times.Take, times.Slack = 2*time.Second, time.Second })
	want(t, hasty.Start(t.Context(), c)(), api.StepLost, 0, "")
	want(t, hasty.Start(t.Context(), resumed(c))(), api.StepLost, 0, "")
}

func TestAnEngineWithoutTheLeaseGivesNoOrder(t *testing.T) {
	t.Parallel()
	n := newServedNode(t, nil)
	n.greet()
	apply := n.claim("", asIs)
	apply.Held = func() bool { return false }
	want(t, newTransport(t).Start(t.Context(), apply)(), api.StepNotStarted, 0, "the Lease may have been lost")
	n.wantRuns(0)
}
