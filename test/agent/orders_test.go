//go:build providers && linux

package agent

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/transport"
	"refit.dev/refit/internal/transport/agent"
)

// newTransport is patient with a loaded machine, and sweeps nothing, unless the test says otherwise.
func newTransport(t *testing.T, changes ...func(*agent.Times)) *agent.Transport {
	times := agent.DefaultTimes()
	times.Grace = 0
	times.Greeting, times.TakeRestart, times.Sweep = patience, patience, time.Hour
	for _, change := range changes {
		change(&times)
	}
	return agent.New(t.Context(), orderer, times)
}

func (n *node) command(step api.Step, id, text string) transport.Command {
	return transport.Command{Step: step, ID: id, Script: script(text), Env: []string{"REFIT_NODE=" + n.Name()}, Timeout: patience, Route: n.route}
}

func want(t *testing.T, got transport.Outcome, end api.StepEnd, code int32, text string) {
	t.Helper()
	if got.End != end || got.ExitCode != code || !strings.Contains(got.Output, text) {
		t.Fatalf("outcome = %+v, want %s, %d and %q", got, end, code, text)
	}
}

// greet makes the node's report, and has its agent answer.
func (n *node) greet() {
	n.t.Helper()
	c := n.command(api.StepGate, "", "")
	c.Script = "true"
	want(n.t, newTransport(n.t).Start(n.t.Context(), c)(), api.StepExited, 0, "")
	n.awaitOrders(0)
}

// claim stores a claim for a restart, and returns the command that it calls for.
func (n *node) claim(text string, change func(*api.Claim)) transport.Command {
	n.t.Helper()
	claim := api.Claim{
		Format: api.ClaimFormat, NodeUpgradeSpec: api.NodeUpgradeSpec{RolloutUID: "r", NodeUID: n.route.NodeUID, Attempt: 1},
		Phase: api.UpgradeRestarting, BootID: n.BootID(),
	}
	c := n.command(api.StepApply, fleet.RequestID(claim.NodeUpgradeSpec, "apply", fleet.Occasion(claim.Started.Time)), text)
	c.BootID, c.Detached = n.BootID(), true
	change(&claim)
	encoded, err := json.Marshal(claim)
	must(n.t, err)
	n.annotate(fmt.Sprintf("%q", encoded))
	return c
}

func (n *node) annotate(value string) {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, api.AnnotationClaim, value)
	must(n.t, errorOf(cluster.Client.CoreV1().Nodes().Patch(n.t.Context(), n.Name(), types.MergePatchType, patch, metav1.PatchOptions{})))
}

func asIs(*api.Claim) {}

// leave stores a command's order as an engine would that then died.
func (n *node) leave(name string, c transport.Command, expires time.Duration) {
	n.t.Helper()
	must(n.t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		report := n.report()
		report.Spec.Orders = append(report.Spec.Orders, api.HostOrder{
			Name: name, Step: c.Step, Script: c.Script, Env: c.Env, Act: c.ID, BootID: c.BootID,
			Resume: c.Resume, Detached: c.Detached, Expires: metav1.NewTime(time.Now().Add(expires)),
		})
		return errorOf(admin.Reports.Update(n.t.Context(), report, metav1.UpdateOptions{}))
	}))
}

func (n *node) awaitResult(order string) (result *api.HostResult) {
	n.t.Helper()
	eventually(n.t, "the result of "+order, func() bool {
		result = n.report().Result(order)
		return result != nil && result.End != ""
	})
	return result
}

func (n *node) awaitStepGone() {
	n.t.Helper()
	eventually(n.t, "the step to be stopped", func() bool {
		stat, err := os.ReadFile("/proc/" + strings.TrimSpace(n.read("pid")) + "/stat")
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
}

func resumed(c transport.Command) transport.Command {
	c.Resume, c.Detached = true, false
	return c
}
