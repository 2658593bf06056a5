package e2e

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

// rivalUser runs a second engine, so that the audit log tells the two apart.
const rivalUser = sandbox.KubectlLoop

// soleNodeOf is the one node of a pool, and has the pool's name.
func soleNodeOf(pool string) sandbox.NodeSpec {
	return sandbox.NodeSpec{Name: pool, Labels: map[string]string{poolLabel: pool}}
}

// applyArgs is "apply --yes" for several files.
func applyArgs(files []string, flags ...string) []string {
	args := append([]string{"apply", "--yes"}, flags...)
	for _, file := range files {
		args = append(args, "-f", file)
	}
	return args
}

// beforeApplyStep puts lines before a rollout's apply step.
func beforeApplyStep(lines ...string) func(*api.NodeRollout) {
	return func(r *api.NodeRollout) {
		r.Spec.InPlace.Steps.Apply = strings.Join(lines, "") + r.Spec.InPlace.Steps.Apply
	}
}

// beforeStageStep puts lines before a rollout's stage step.
func beforeStageStep(lines ...string) func(*api.NodeRollout) {
	return func(r *api.NodeRollout) {
		r.Spec.InPlace.Steps.Stage = strings.Join(lines, "") + r.Spec.InPlace.Steps.Stage
	}
}

// journalLine is a line for a step that notes each of its runs, under the name in $ENGINE.
const journalLine = `echo "${ENGINE:-run}" >>"journal-$REFIT_NODE"` + "\n"

// journalOf returns what journalLine has noted for a node.
func (c *cluster) journalOf(node string) []string {
	c.t.Helper()
	text, err := os.ReadFile(filepath.Join(c.Dir, "journal-"+node))
	if !errors.Is(err, os.ErrNotExist) {
		c.must(err)
	}
	return strings.Fields(string(text))
}

func (c *cluster) engineLease() coordinationv1.LeaseSpec {
	c.t.Helper()
	lease, err := c.Client.CoordinationV1().Leases(api.LeaseNamespace).Get(c.ctx(), api.LeaseName, metav1.GetOptions{})
	c.must(err)
	return lease.Spec
}

// awaitSuccessor waits until another engine than this one holds the Lease.
func (c *cluster) awaitSuccessor(old coordinationv1.LeaseSpec) (lease coordinationv1.LeaseSpec) {
	c.t.Helper()
	c.eventually("another engine holds the Lease", func() error {
		if lease = c.engineLease(); *lease.HolderIdentity == "" || *lease.HolderIdentity == *old.HolderIdentity {
			return fmt.Errorf("its holder is %q", *lease.HolderIdentity)
		}
		return nil
	})
	return lease
}

// lingerOn starts a pod on a node that stays Terminating until the result is called.
func (c *cluster) lingerOn(node string) (release func()) {
	c.t.Helper()
	app := workload.App{Name: "lingering", MilliCPU: 100}
	c.deployOn([]string{node}, app.Deployment())
	pod := c.pods(app)[0]
	finalize := func(list string) {
		_, err := c.Client.CoreV1().Pods(pod.Namespace).Patch(c.ctx(), pod.Name, types.MergePatchType,
			[]byte(`{"metadata":{"finalizers":`+list+`}}`), metav1.PatchOptions{})
		c.must(err)
	}
	finalize(`["sandbox.test/linger"]`)
	return func() { finalize("null") }
}

// everyStep is a cluster in which one engine has a node held up in each step.
// Each of these nodes has a pool and a rollout of its own, all named after the step.
type everyStep struct {
	*cluster
	engine *process
	files  []string
	// before is what each node looked like without Refit.
	before           map[string]string
	staging, running stepGate
	releasePod       func()
}

var (
	stepsBeforeRestart = []string{"staging", "draining"}
	stepsInRestart     = []string{"applying", "restarting", "verifying"}
	heldSteps          = slices.Concat(stepsBeforeRestart, stepsInRestart)
)

func holdEveryStep(t *testing.T) *everyStep {
	t.Helper()
	nodes := []sandbox.NodeSpec{soleNodeOf("spare")}
	for _, step := range heldSteps {
		// Somebody else has set keys that Refit sets too.
		node := soleNodeOf(step)
		node.Labels[corev1.LabelNodeExcludeBalancers] = "false"
		node.Annotations = map[string]string{annotationNoScaleDown: "true"}
		node.Taints = []corev1.Taint{{Key: "example.com/old", Effect: corev1.TaintEffectPreferNoSchedule}}
		node.Faults = sandbox.Faults{NeverReturns: step == "restarting", StartupTaint: step == "verifying"}
		nodes = append(nodes, node)
	}
	c := newClusterWith(t, sandbox.Options{}, nodes...)
	s := &everyStep{cluster: c, before: map[string]string{}, staging: c.newStepGate(), running: c.newStepGate(), releasePod: c.lingerOn("draining")}
	c.patchNode("verifying", `{"spec":{"unschedulable":true}}`)
	for _, step := range heldSteps {
		changes := []func(*api.NodeRollout){forPool(step)}
		switch step {
		case "staging":
			changes = append(changes, beforeStageStep(s.staging.script()))
		case "applying":
			changes = append(changes, beforeApplyStep(s.running.script()))
		}
		s.files = append(s.files, c.rolloutFile(append(changes, beforeApplyStep(journalLine))...))
		s.before[step] = outwardLook(c.node(step))
	}
	c.startJudge()

	s.engine = c.start(applyArgs(s.files)...)
	s.staging.await(1)
	c.awaitWhy("draining", api.ReasonPodTerminating)
	s.running.await(1)
	c.awaitWhy("restarting", api.ReasonRestarting)
	c.awaitPhase("verifying", api.UpgradeVerifying)
	return s
}

// finishRestarts lets the nodes in mid-restart go on.
func (s *everyStep) finishRestarts() {
	s.t.Helper()
	s.running.open()
	s.Machine("restarting").Up()
	s.must(s.Machine("verifying").FinishStartup(s.ctx()))
}

// wantAsBefore checks that nodes have all that others had set, and nothing temporary of Refit's.
func (s *everyStep) wantAsBefore(nodes ...string) {
	s.t.Helper()
	for _, node := range nodes {
		if look := outwardLook(s.node(node)); look != s.before[node] {
			s.t.Errorf("%s is\n%s\nand was\n%s", node, look, s.before[node])
		}
	}
}

// wantOneApply checks that the apply step ran once on each of these nodes, and upgraded it.
func (s *everyStep) wantOneApply(nodes ...string) {
	s.t.Helper()
	s.wantUpgraded(nodes...)
	for _, node := range nodes {
		if runs := len(s.journalOf(node)); runs != 1 {
			s.t.Errorf("the apply step ran %d times on %s", runs, node)
		}
	}
}

// outwardLook describes all of a node that Refit may write, less its lasting labels and Kubernetes' own taints.
func outwardLook(node *corev1.Node) string {
	labels := maps.Clone(node.Labels)
	maps.DeleteFunc(labels, func(key, _ string) bool { return isLastingLabel(key) })
	taints := slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool { return strings.HasPrefix(t.Key, "node.kubernetes.io/") })
	return fmt.Sprintf("cordoned %t, labels %v, annotations %v, taints %v", node.Spec.Unschedulable, labels, node.Annotations, taints)
}

func isLastingLabel(key string) bool {
	return key == api.LabelState || strings.HasPrefix(key, api.LabelRevisionPrefix)
}
