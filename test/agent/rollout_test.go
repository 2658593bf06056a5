//go:build providers && linux

package agent

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/sweep"
)

func poolOf(t *testing.T) map[string]string {
	return map[string]string{"pool": strings.ToLower(t.Name())}
}

// writeRollout describes a rollout for the test's own pool, and removes it afterwards.
func writeRollout(t *testing.T, target api.Target, steps api.Steps) (name, file string) {
	t.Helper()
	name = poolOf(t)["pool"]
	file, err := cluster.WriteSpec(name, api.NodeRolloutSpec{
		NodeSelector: metav1.LabelSelector{MatchLabels: poolOf(t)}, Target: target,
		MaxUnavailable: new(intstr.FromInt(2)), InPlace: &api.InPlace{Steps: steps},
	})
	must(t, err)
	t.Cleanup(func() {
		// Without its Lease and its rollout, a killed engine keeps no later one waiting.
		ctx := context.WithoutCancel(t.Context())
		for _, err := range []error{
			admin.Rollouts.Delete(ctx, name, metav1.DeleteOptions{}),
			cluster.Client.CoordinationV1().Leases(api.LeaseNamespace).Delete(ctx, api.LeaseName, metav1.DeleteOptions{}),
		} {
			if !apierrors.IsNotFound(err) {
				must(t, err)
			}
		}
	})
	return name, file
}

func engine(t *testing.T, args ...string) *process {
	return start(t, cluster.Env(sandbox.Refit), args...)
}

func toVersion(version string) api.Target {
	return api.Target{Versions: api.Versions{Version: version}}
}

func (n *node) wantRestarts(count int) {
	n.t.Helper()
	restarts := n.Restarts()
	for _, r := range restarts {
		if !r.Cordoned || len(r.Undrained()) > 0 {
			n.t.Errorf("%s restarted undrained: %+v", n.Name(), r)
		}
	}
	if len(restarts) != count || n.object().Spec.Unschedulable {
		n.t.Fatalf("%s restarted %d times, want %d and no cordon", n.Name(), len(restarts), count)
	}
}

func TestRollout(t *testing.T) {
	nodes := []*node{newServedNode(t, poolOf(t)), newServedNode(t, poolOf(t)), newServedNode(t, poolOf(t))}
	steps := cluster.Steps()
	_, file := writeRollout(t, toVersion("2"), api.Steps{Version: steps.Version, Stage: steps.Stage, Apply: steps.Apply})
	engine(t, "apply", "-f", file, "--yes").wantExit(t, 0, "")
	for _, n := range nodes {
		n.wantRestarts(1)
		report := n.report()
		if n.Version() != "2" || len(n.Stages()) != 1 || report.Status.Version != "2" || report.Status.BootID != n.BootID() || len(report.Spec.Orders) > 0 {
			t.Errorf("%s runs %s after %d stagings, with the report %+v", n.Name(), n.Version(), len(n.Stages()), report)
		}
	}
}

// The attempts are then numbered from 1 again, and the host's journal still has the first one's steps.
func TestRolloutAfterItsRecordsAreDeleted(t *testing.T) {
	n, steps := newServedNode(t, poolOf(t)), cluster.Steps()
	for i, version := range []string{"2", "3"} {
		name, file := writeRollout(t, toVersion(version), api.Steps{Version: steps.Version, Stage: steps.Stage, Apply: steps.Apply})
		engine(t, "apply", "-f", file, "--yes").wantExit(t, 0, "")
		n.wantRestarts(i + 1)
		must(t, admin.Upgrades.DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: api.LabelRollout + "=" + name}))
	}
}

func TestEngineAndAgentKilledInApply(t *testing.T) {
	n, steps := newServedNode(t, poolOf(t)), cluster.Steps()
	_, file := writeRollout(t, toVersion("2"), api.Steps{Version: steps.Version, Apply: script("await go\n" + steps.Apply)})
	first := engine(t, "apply", "-f", file, "--yes")
	n.awaitRuns(1)
	first.kill()
	n.killAgent()
	must(t, cluster.Client.CoordinationV1().Leases(api.LeaseNamespace).Delete(t.Context(), api.LeaseName, metav1.DeleteOptions{}))

	second := engine(t, "apply", "-f", file, "--yes")
	eventually(t, "the question of the second engine", func() bool {
		orders := n.report().Spec.Orders
		return len(orders) > 0 && orders[len(orders)-1].Resume
	})
	n.startAgent()
	n.touch("go")
	second.wantExit(t, 0, "")
	n.wantRuns(1)
	n.wantRestarts(1)
	n.awaitOrders(0)
}

func TestEngineKilledAfterEachKindOfWriteAndAct(t *testing.T) {
	nodes, steps := []*node{newServedNode(t, poolOf(t)), newServedNode(t, poolOf(t))}, cluster.Steps()
	kills, pool := sweep.New(t, cluster), poolOf(t)["pool"]
	_, file := writeRollout(t, toVersion("2"), api.Steps{
		Version: kills.Killing(pool, api.StepVersion, steps.Version), Stage: kills.Killing(pool, api.StepStage, steps.Stage),
		Apply: kills.Killing(pool, api.StepApply, script(steps.Apply)),
	})
	kills.Store(file)
	kills.Relay()

	for _, n := range nodes {
		n.wantRuns(1)
		if n.wantRestarts(1); n.Version() != "2" || len(n.Stages()) != 1 {
			t.Errorf("%s runs %s after %d stagings", n.Name(), n.Version(), len(n.Stages()))
		}
	}
	kills.Want("step version", "step stage", "step apply", "claim Draining", "claim Restarting", "record Succeeded", "rollout Complete",
		"version, resumed false", "stage, resumed false", "apply, resumed false", "apply, resumed true")
}

func TestRebootRequired(t *testing.T) {
	due, calm := newServedNode(t, poolOf(t)), newServedNode(t, poolOf(t))
	name, file := writeRollout(t, api.Target{Detect: []api.Sign{api.SignRebootRequired}}, api.Steps{
		RebootRequired: script("date +%N >&2; if [ -e sentinel ]; then echo yes; else echo no; fi"),
		Apply:          script("rm sentinel\n" + cluster.Steps().Apply),
	})
	must(t, errorOf(kubectl(t.Context(), nil, "create", "-f", file)))
	controller := engine(t, "controller")
	settled := func() bool {
		labels := due.object().Labels
		return labels[api.LabelState] == string(api.NodeCurrent) && labels[api.LabelRevisionPrefix+name] != ""
	}
	eventually(t, "the first readings", func() bool {
		return settled() && calm.object().Labels[api.LabelState] == string(api.NodeCurrent)
	})
	quiet := calm.report()

	for round := 1; round <= 2; round++ {
		due.touch("sentinel")
		eventually(t, fmt.Sprintf("reboot %d", round), func() bool { return len(due.Restarts()) >= round })
		eventually(t, "the node to be given back", func() bool { return due.object().Annotations[api.AnnotationClaim] == "" && settled() })
		due.wantRestarts(round)
	}
	calm.wantRestarts(0)
	calm.awaitRuns(3)
	if got := calm.report(); got.ResourceVersion != quiet.ResourceVersion {
		t.Errorf("readings that told nothing new were written:\n%+v\n%+v", quiet, got)
	}
	table, err := kubectl(t.Context(), nil, "get", "nodereports", calm.Name())
	if must(t, err); !strings.Contains(table, "REBOOT REQUIRED") || !strings.Contains(table, " no ") {
		t.Errorf("kubectl shows:\n%s", table)
	}
	must(t, controller.cmd.Process.Signal(syscall.SIGTERM))
	controller.wantExit(t, 0, "")
}

func TestNoAgent(t *testing.T) {
	const remedy = "no agent has reported on this node; install the chart with agent.enabled=true, or use transport SSH"
	n, steps := newNode(t, poolOf(t)), cluster.Steps()
	_, file := writeRollout(t, toVersion("2"), api.Steps{Version: steps.Version, Apply: steps.Apply})
	engine(t, "apply", "-f", file, "--yes", "--wait", "1s").wantExit(t, 1, remedy)
	n.awaitOrders(0)
	before := n.report().ResourceVersion
	engine(t, "check", "-f", file).wantExit(t, 1, "no agent has reported on this node")
	if n.report().ResourceVersion != before {
		t.Error("the report was written, although it shows that there is no agent")
	}

	n.serve()
	eventually(t, "the agent's report", func() bool { return n.report().Status.AgentVersion != "" })
	engine(t, "apply", "-f", file, "--yes").wantExit(t, 0, "")
	n.wantRestarts(1)
}

func TestBadUsage(t *testing.T) {
	t.Parallel()
	for want, usage := range map[string][]string{
		"NODE_NAME is not set":      {""},
		"no Node can be named":      {"a,b=c"},
		"must be the absolute path": {"a", "--state-dir", "journal"},
		"must be at least 100ms":    {"a", "--repeat", "0s"},
	} {
		start(t, append(cluster.Env(sandbox.Limited), "NODE_NAME="+usage[0]), append([]string{"agent", "--on-host"}, usage[1:]...)...).wantExit(t, 2, want)
	}
}
