package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registration "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/audit"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

const (
	// drainSpare is a node outside the pool that takes the drained pods.
	drainSpare = "spare"
	// drainPause is longer than Refit needs to restart a node that it takes for drained.
	drainPause = 3 * time.Second
)

// drainCluster starts a cluster with these nodes in the default pool, and drainSpare.
func drainCluster(t *testing.T, nodes ...string) *cluster {
	t.Helper()
	specs := []sandbox.NodeSpec{{Name: drainSpare, Labels: map[string]string{poolLabel: drainSpare}}}
	for _, node := range nodes {
		specs = append(specs, sandbox.NodeSpec{Name: node})
	}
	return newClusterWith(t, sandbox.Options{}, specs...)
}

func drainWith(drain api.Drain) func(*api.NodeRollout) {
	return func(r *api.NodeRollout) { r.Spec.Drain = drain }
}

func drainTimeout(timeout time.Duration, policy api.TimeoutPolicy) func(*api.NodeRollout) {
	return drainWith(api.Drain{Timeout: &metav1.Duration{Duration: timeout}, OnTimeout: policy})
}

// drainGated holds the apply step at a gate.
func drainGated(gate stepGate) func(*api.NodeRollout) {
	return func(r *api.NodeRollout) { r.Spec.InPlace.Steps.Apply = gate.script() + r.Spec.InPlace.Steps.Apply }
}

// drainPlace starts workloads on one node.
func (c *cluster) drainPlace(node string, objects ...workload.Object) {
	c.t.Helper()
	c.deployOn([]string{node}, objects...)
}

// drainPlaceStuck starts an app on a node under a budget of its name that allows no eviction.
func (c *cluster) drainPlaceStuck(node, name string) workload.App {
	c.t.Helper()
	app := workload.App{Name: name}
	c.drainPlace(node, app.Deployment(), app.MaxUnavailable("0"))
	return app
}

// drainSet changes a field of spec.drain in the stored rollout. A deadline
// that is moved this way passes when the test is ready, however slow it runs.
func (c *cluster) drainSet(field, value string) {
	c.t.Helper()
	c.must(c.Client.CoreV1().RESTClient().Patch(types.MergePatchType).
		AbsPath("/apis", api.GroupVersion.String(), "noderollouts", defaultPool).
		Body(fmt.Appendf(nil, `{"spec":{"drain":{%q:%q}}}`, field, value)).Do(c.ctx()).Error())
}

// drainPod returns an app's only pod.
func (c *cluster) drainPod(app workload.App) *corev1.Pod {
	c.t.Helper()
	pods := c.pods(app)
	if len(pods) != 1 {
		c.t.Fatalf("%s has %d pods, want one", app.Name, len(pods))
	}
	return &pods[0]
}

func (c *cluster) drainPatchPod(pod *corev1.Pod, patch string) {
	c.t.Helper()
	_, err := c.Client.CoreV1().Pods(pod.Namespace).Patch(c.ctx(), pod.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	c.must(err)
}

func (c *cluster) drainAnnotate(pod *corev1.Pod, key, value string) {
	c.t.Helper()
	c.drainPatchPod(pod, fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, key, value))
}

// drainMakeReady lets the present pods of an app with NeverReadyAnnotation become ready.
func (c *cluster) drainMakeReady(app workload.App) {
	c.t.Helper()
	pods := c.pods(app)
	for i := range pods {
		c.drainAnnotate(&pods[i], sandbox.NeverReadyAnnotation, "false")
	}
	c.eventually("the pods of "+app.Name+" are ready", func() error {
		now := c.pods(app)
		for i := range now {
			if now[i].Annotations[sandbox.NeverReadyAnnotation] == "false" && now[i].DeletionTimestamp == nil && !sandbox.Serving(&now[i]) {
				return errors.New(now[i].Name + " is not")
			}
		}
		return nil
	})
}

func (c *cluster) drainPatchBudget(app workload.App, patch string) {
	c.t.Helper()
	budgets := c.Client.PolicyV1().PodDisruptionBudgets(cmp.Or(app.Namespace, metav1.NamespaceDefault))
	_, err := budgets.Patch(c.ctx(), app.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	c.must(err)
}

// drainOpenBudget lets all of an app's pods go.
func (c *cluster) drainOpenBudget(app workload.App) {
	c.t.Helper()
	c.drainPatchBudget(app, `{"spec":{"minAvailable":null,"maxUnavailable":"100%"}}`)
}

// drainEvictions returns Refit's attempts to evict the pods of an app.
func (c *cluster) drainEvictions(app workload.App) audit.Requests {
	c.t.Helper()
	return slices.DeleteFunc(c.requests().Evictions(), func(r audit.Request) bool {
		return r.Name != app.Name && !strings.HasPrefix(r.Name, app.Name+"-")
	})
}

func (c *cluster) drainWantNoEvictions(apps ...workload.App) {
	c.t.Helper()
	for _, app := range apps {
		if tries := c.drainEvictions(app); len(tries) > 0 {
			c.t.Errorf("refit tried %d times to evict %s, want never", len(tries), tries[0].Name)
		}
	}
}

// drainRefuseEvictions denies all evictions until the function that it returns is called.
func (c *cluster) drainRefuseEvictions() (allow func()) {
	c.t.Helper()
	var allowed atomic.Bool
	c.webhook(webhookRule("pods/eviction", registration.Create), func(*admissionv1.AdmissionRequest) error {
		if allowed.Load() {
			return nil
		}
		return errors.New("not yet")
	})
	return func() { allowed.Store(true) }
}

// drainAwaitCordon waits until one of the nodes is cordoned, and returns it and the others.
func (c *cluster) drainAwaitCordon(nodes ...string) (first string, others []string) {
	c.t.Helper()
	c.eventually(fmt.Sprintf("one of %v is cordoned", nodes), func() error {
		i := slices.IndexFunc(nodes, func(node string) bool { return c.node(node).Spec.Unschedulable })
		if i < 0 {
			return errors.New("none is")
		}
		first, others = nodes[i], slices.Delete(slices.Clone(nodes), i, i+1)
		return nil
	})
	return first, others
}

// drainWantWaiting checks that nodes stay cordoned and are not restarted for a while.
func (c *cluster) drainWantWaiting(nodes ...string) {
	c.t.Helper()
	c.consistently(fmt.Sprintf("%v wait in their drain", nodes), drainPause, func() error {
		for _, node := range nodes {
			if len(c.Machine(node).Restarts()) > 0 {
				return errors.New(node + " was restarted")
			}
			if !c.node(node).Spec.Unschedulable {
				return errors.New(node + " is not cordoned")
			}
		}
		return nil
	})
}

// drainWantDone checks that these nodes were upgraded by evictions alone, and that nothing is left behind.
func (c *cluster) drainWantDone(nodes ...string) {
	c.t.Helper()
	c.wantUpgraded(nodes...)
	c.wantNotRestarted(drainSpare)
	c.wantNoMarks()
	c.wantNoPodDeletes()
}
