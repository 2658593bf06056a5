package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/audit"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

func makeBeforeBreak(r *api.NodeRollout) { r.Spec.Drain.MakeBeforeBreak = true }

func (c *cluster) standIns() string {
	c.t.Helper()
	return c.adminKubectl("get", "pods", "-A", "-l", api.LabelStandIn, "-o", "name")
}

func TestPodsAreMadeBeforeTheyBreakBesideAnAutoscaler(t *testing.T) {
	t.Parallel()
	c := newClusterWith(t, sandbox.Options{
		ExtraControllers:       []string{"horizontal-pod-autoscaler-controller"},
		ControllerManagerFlags: []string{"--horizontal-pod-autoscaler-sync-period=1s"},
	}, sandbox.Pool(3, sandbox.NodeSpec{Name: "worker"})...)
	single, strict := workload.App{Name: "single", Start: 2 * time.Second}, workload.App{Name: "strict", Replicas: 2, Start: time.Second}
	unbudgeted, exclusive := workload.App{Name: "unbudgeted", Start: 2 * time.Second}, workload.App{Name: "exclusive"}.Deployment()
	exclusive.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	c.deployOn([]string{"worker-1"}, single.Deployment(), single.MinAvailable("1"), strict.Deployment(), strict.MaxUnavailable("0"), unbudgeted.Deployment(), exclusive)
	_, err := c.Client.AutoscalingV1().HorizontalPodAutoscalers(metav1.NamespaceDefault).Create(c.ctx(), &autoscalingv1.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Name: single.Name},
		Spec: autoscalingv1.HorizontalPodAutoscalerSpec{
			MaxReplicas: 1, ScaleTargetRef: autoscalingv1.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: single.Name},
		},
	}, metav1.CreateOptions{})
	c.must(err)
	// This autoscaler takes back every extra replica.
	c.adminKubectl("scale", "deployment", single.Name, "--replicas=2")
	c.adminKubectl("wait", "deployment", single.Name, "--for=jsonpath={.spec.replicas}=1", "--timeout=3m")
	c.must(workload.WaitReady(c.ctx(), c.Cluster, single.Deployment()))
	c.startJudge()

	c.apply(c.rolloutFile(makeBeforeBreak)).wantExit(0)
	// The judge holds single and strict to their budgets.
	c.wantCleanFinish(1)
	for app, want := range map[string]bool{"single": true, "strict": true, "unbudgeted": true, "exclusive": false} {
		if got := slices.ContainsFunc(c.report().Moves, func(m audit.Move) bool { return strings.HasPrefix(m.Pod, app+"-stand-in") }); got != want {
			t.Errorf("%s has had a stand-in: %t", app, got)
		}
	}
	if left := c.standIns(); left != "" {
		t.Errorf("these are left: %s", left)
	}
}

func TestAStandInThatIsNotReadyKeepsThePodAndGoesWithAnAbort(t *testing.T) {
	t.Parallel()
	c := newClusterWith(t, sandbox.Options{}, sandbox.NodeSpec{Name: "worker-1"},
		sandbox.NodeSpec{Name: "other", Labels: map[string]string{poolLabel: "other"}, Faults: sandbox.Faults{BadVersion: oldVersion}})
	single := workload.App{Name: "single"}
	c.deployOn([]string{"worker-1"}, single.Deployment())
	before := c.pods(single)[0].UID

	p := c.startApply(c.rolloutFile(makeBeforeBreak))
	c.awaitWhy("worker-1", api.ReasonStandIn, "If it does not become ready")
	p.kill()
	c.refit("abort", defaultPool).wantExit(0)
	if pods := c.pods(single); len(pods) != 1 || pods[0].UID != before || !sandbox.Serving(&pods[0]) {
		t.Errorf("%d pods are left, with the stand-ins %q", len(pods), c.standIns())
	}
	c.wantNoMarks()
}

func TestCleanupEvictsAStandInOrNamesIt(t *testing.T) {
	t.Parallel()
	c := newClusterWith(t, sandbox.Options{}, sandbox.NodeSpec{Name: "worker-1"},
		sandbox.NodeSpec{Name: "other", Labels: map[string]string{poolLabel: "other"}, Faults: sandbox.Faults{BadVersion: oldVersion}})
	single := workload.App{Name: "single"}
	c.deployOn([]string{"worker-1"}, single.Deployment())

	p := c.startApply(c.rolloutFile(makeBeforeBreak))
	c.awaitWhy("worker-1", api.ReasonStandIn, "If it does not become ready")
	p.kill()
	c.adminKubectl("wait", "pods", "-l", api.LabelStandIn, "--for=jsonpath={.status.phase}=Running", "--timeout=3m")
	c.must(workload.Create(c.ctx(), c.Cluster, single.MinAvailable("5")))
	c.adminKubectl("delete", "noderollout", defaultPool, "--wait=false")
	c.refit("cleanup").wantExit(1).wantOutput("single-stand-in", "delete the pod")

	c.adminKubectl("patch", "noderollout", defaultPool, "--type=merge", "-p", `{"metadata":{"finalizers":null}}`)
	c.refit("cleanup").wantExit(1).wantOutput("single-stand-in", "delete the pod")
	c.wantNoMarks()
	c.adminKubectl("delete", "poddisruptionbudgets", "--all")
	c.refit("abort", defaultPool).wantExit(0)
	c.adminKubectl("wait", "pods", "-l", api.LabelStandIn, "--for=delete", "--timeout=1m")
	c.refit("cleanup").wantExit(0).wantOutput("Nothing is left")
}
