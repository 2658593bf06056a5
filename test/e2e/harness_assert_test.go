package e2e

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/audit"
)

// Other tools' keys that Refit sets on a node while it is out of service.
const (
	labelNoRemediation     = "remediation.medik8s.io/exclude-from-remediation"
	annotationNoScaleDown  = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	annotationDoNotDisrupt = "karpenter.sh/do-not-disrupt"
)

// startJudge starts to watch the cluster. Call it once the workloads are ready.
func (c *cluster) startJudge() {
	c.t.Helper()
	c.judge = audit.New(c.t, c.Cluster)
}

// report returns all that the judge has seen.
func (c *cluster) report() audit.Report {
	c.t.Helper()
	if c.judge == nil {
		c.t.Fatal("the test has not called startJudge")
	}
	report, err := c.judge.Report(c.ctx())
	c.must(err)
	return report
}

// wantCleanFinish checks all that holds after a rollout of every node.
func (c *cluster) wantCleanFinish(maxDown int) {
	c.t.Helper()
	c.wantUpgraded(c.nodeNames()...)
	c.wantNoMarks()
	c.wantNoPodDeletes()
	c.wantSafe(maxDown)
}

// wantUpgraded checks that nodes run newVersion after exactly one restart, at
// which they were cordoned and drained.
func (c *cluster) wantUpgraded(nodes ...string) {
	c.t.Helper()
	for _, node := range nodes {
		m := c.Machine(node)
		restarts := m.Restarts()
		if m.Version() != newVersion || len(restarts) != 1 || m.RefusedRestarts() != 0 {
			c.t.Errorf("%s runs %s after %d restarts and %d refused ones, want %s after one",
				node, m.Version(), len(restarts), m.RefusedRestarts(), newVersion)
		}
		for _, r := range restarts {
			if !r.Cordoned {
				c.t.Errorf("%s was not cordoned at its restart", node)
			}
			if pods := r.Undrained(); len(pods) > 0 {
				c.t.Errorf("%s was restarted under %v", node, pods)
			}
		}
	}
}

// wantNotRestarted checks that nobody tried to restart these nodes.
func (c *cluster) wantNotRestarted(nodes ...string) {
	c.t.Helper()
	for _, node := range nodes {
		m := c.Machine(node)
		if count := len(m.Restarts()) + m.RefusedRestarts(); count > 0 {
			c.t.Errorf("%s was restarted %d times, want never", node, count)
		}
	}
}

// wantUntouched checks that nodes were never cordoned or restarted, and lost no
// pod. It needs the judge.
func (c *cluster) wantUntouched(nodes ...string) {
	c.t.Helper()
	c.wantNotRestarted(nodes...)
	report := c.report()
	for _, node := range nodes {
		if slices.ContainsFunc(report.Nodes, func(n audit.NodeChange) bool { return n.Node == node && n.Cordoned }) {
			c.t.Errorf("%s was cordoned", node)
		}
		for _, move := range report.Moves {
			if move.Node == node {
				c.t.Errorf("%s lost the pod %s/%s", node, move.Namespace, move.Pod)
			}
		}
	}
}

// wantNoMarks checks that no temporary change is left on these nodes or, given none, on any.
func (c *cluster) wantNoMarks(nodes ...string) {
	c.t.Helper()
	list, err := c.Client.CoreV1().Nodes().List(c.ctx(), metav1.ListOptions{})
	c.must(err)
	for i := range list.Items {
		node := &list.Items[i]
		if marks := temporaryMarks(node); len(marks) > 0 && (len(nodes) == 0 || slices.Contains(nodes, node.Name)) {
			c.t.Errorf("%s still has %v", node.Name, marks)
		}
	}
}

// temporaryMarks returns "cordon" and the keys on a node that Refit must take back if it set them.
func temporaryMarks(node *corev1.Node) []string {
	var marks []string
	if node.Spec.Unschedulable {
		marks = append(marks, "cordon")
	}
	for _, taint := range node.Spec.Taints {
		if taint.Key == api.TaintOutdated {
			marks = append(marks, taint.Key)
		}
	}
	for _, key := range []string{corev1.LabelNodeExcludeBalancers, labelNoRemediation} {
		if _, ok := node.Labels[key]; ok {
			marks = append(marks, key)
		}
	}
	for _, key := range []string{api.AnnotationClaim, api.AnnotationArrival, annotationNoScaleDown, annotationDoNotDisrupt} {
		if _, ok := node.Annotations[key]; ok {
			marks = append(marks, key)
		}
	}
	return marks
}

// podDeletes returns the refit user's attempts to delete pods.
func (c *cluster) podDeletes() audit.Requests {
	c.t.Helper()
	return slices.DeleteFunc(c.requests().Where(audit.Filter{Resource: "pods"}), func(r audit.Request) bool {
		return !strings.HasPrefix(r.Verb, "delete")
	})
}

// wantNoPodDeletes checks that Refit removed pods only through the Eviction API.
func (c *cluster) wantNoPodDeletes() {
	c.t.Helper()
	for _, r := range c.podDeletes() {
		c.t.Errorf("refit deleted pods: %s", r.URI)
	}
}

// wantSafe checks that the judge saw no breach of a budget, no undrained
// restart, and at most maxDown nodes down at once.
func (c *cluster) wantSafe(maxDown int) {
	c.t.Helper()
	report := c.report()
	if err := report.Violations(); err != nil {
		c.t.Error(err)
	}
	if peak := report.PeakDown(nil); peak > maxDown {
		c.t.Errorf("%d nodes were down at once, want at most %d", peak, maxDown)
	}
}
