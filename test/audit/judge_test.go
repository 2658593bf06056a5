package audit_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"refit.dev/refit/test/audit"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func report(t *testing.T, judge *audit.Judge) audit.Report {
	t.Helper()
	r, err := judge.Report(t.Context())
	must(t, err)
	return r
}

func TestJudge(t *testing.T) {
	t.Parallel()
	c := sandbox.New(t, sandbox.Options{CachedRestartPods: true})
	_, err := c.AddNodes(t.Context(), sandbox.Pool(4, sandbox.NodeSpec{Name: "node", Faults: sandbox.Faults{NeverReturns: true}}, "a", "b")...)
	must(t, err)
	must(t, workload.Run(t.Context(), c, workload.App{Name: "agent"}.DaemonSet()))

	web := workload.App{Name: "web", Replicas: 3}
	db := workload.App{Name: "db", Namespace: "data", Replicas: 3}
	t.Run("Deployment", func(t *testing.T) { testBreach(t, c, web, web.Deployment(), web.MaxUnavailable("25%")) })
	t.Run("StatefulSet", func(t *testing.T) { testBreach(t, c, db, db.StatefulSet(), db.MinAvailable("50%")) })
	t.Run("nodes", func(t *testing.T) { testNodesDown(t, c) })
}

// testBreach takes three pods whose budget has a minimum of two.
func testBreach(t *testing.T, c *sandbox.Cluster, app workload.App, objects ...workload.Object) {
	ctx := t.Context()
	must(t, workload.RunOn(ctx, c, []string{"node-1"}, objects...))
	pods, err := workload.Pods(ctx, c, app)
	must(t, err)
	// With every node closed, no replacement can make up for a lost pod.
	for _, m := range c.Machines() {
		cordon(t, c, m.Name(), "true")
		defer cordon(t, c, m.Name(), "false")
	}
	judge := audit.New(t, c)
	client, err := kubernetes.NewForConfig(c.ConfigFor(sandbox.Refit))
	must(t, err)

	must(t, evict(ctx, client, &pods[0]))
	if err := evict(ctx, client, &pods[1]); !apierrors.IsTooManyRequests(err) {
		t.Fatalf("the second eviction: %v, want a refusal", err)
	}
	if r := report(t, judge); r.Violations() != nil || len(r.Moves) != 1 || r.Moves[0].Node != "node-1" {
		t.Errorf("within the budget: moves = %v, violations = %v", r.Moves, r.Violations())
	}

	must(t, client.CoreV1().Pods(pods[1].Namespace).Delete(ctx, pods[1].Name, metav1.DeleteOptions{}))
	r := report(t, judge)
	if len(r.Breaches) != 1 || r.Violations() == nil {
		t.Fatalf("past the budget: breaches = %+v", r.Breaches)
	}
	if b := r.Breaches[0]; b.Pod != pods[1].Name || b.Serving != 1 || b.Minimum != 2 || !b.Removed {
		t.Errorf("breach = %+v", b)
	}

	must(t, c.Await(ctx, "a pod with no node", func(context.Context) error {
		if len(report(t, judge).Unschedulable) == 0 {
			return errors.New("the judge has seen none")
		}
		return nil
	}))

	must(t, c.Await(ctx, "the audit log", func(context.Context) error {
		all, err := audit.Read(c, sandbox.Refit)
		got := all.Where(audit.Filter{Namespace: pods[0].Namespace})
		if len(got) != 3 || len(got.Evictions().Succeeded()) != 1 || len(got.Where(audit.Filter{Verb: "delete", Name: pods[1].Name})) != 1 ||
			len(got.Evictions().Where(audit.Filter{Code: http.StatusTooManyRequests})) != 1 {
			return errors.Join(err, fmt.Errorf("it holds %+v", got))
		}
		return err
	}))
}

func testNodesDown(t *testing.T, c *sandbox.Cluster) {
	judge := audit.New(t, c)
	cordon(t, c, "node-2", "true")
	cordon(t, c, "node-2", "false")
	cordon(t, c, "node-3", "true")
	if got := report(t, judge).PeakDown(nil); got != 1 {
		t.Errorf("one node after another: peak = %d", got)
	}

	// The judge has to carry on after this.
	must(t, c.StopAPIServer())
	must(t, c.StartAPIServer(t.Context()))
	_, err := sandbox.RunStep(t.Context(), c.Steps().Apply, "node-1", "2")
	must(t, err)
	cordon(t, c, "node-4", "true")

	r := report(t, judge)
	if all, zone := r.PeakDown(nil), r.PeakDown(labels.Set{corev1.LabelTopologyZone: "a"}); all != 3 || zone != 2 {
		t.Errorf("peak = %d, and %d in zone a; want 3 and 2", all, zone)
	}
	if usable, nodes := r.Extremes(nil); usable != 1 || nodes != 4 {
		t.Errorf("as few as %d of %d nodes were in service, want 1 of 4", usable, nodes)
	}
	if got := r.UndrainedRestarts(); len(got) != 1 || got[0].Node != "node-1" {
		t.Errorf("undrained restarts = %+v", got)
	}
}

func cordon(t *testing.T, c *sandbox.Cluster, node, value string) {
	t.Helper()
	patch := []byte(`{"spec":{"unschedulable":` + value + `}}`)
	_, err := c.Client.CoreV1().Nodes().Patch(t.Context(), node, types.MergePatchType, patch, metav1.PatchOptions{})
	must(t, err)
}

func evict(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) error {
	return client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace}}).MaxRetries(0).Do(ctx).Error()
}
