package workload_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPlacement(t *testing.T) {
	ctx := t.Context()
	c := sandbox.New(t, sandbox.Options{})
	_, err := c.AddNodes(ctx, sandbox.Pool(3, sandbox.NodeSpec{Name: "node"})...)
	must(t, err)
	expect := func(app workload.App, want ...string) {
		t.Helper()
		pods, err := workload.Pods(ctx, c, app)
		must(t, err)
		var got []string
		for i := range pods {
			if sandbox.Serving(&pods[i]) {
				got = append(got, pods[i].Spec.NodeName)
			}
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Errorf("%s serves on %v, want %v", app.Name, got, want)
		}
	}

	web := workload.App{
		Name: "web", Replicas: 2, Start: 300 * time.Millisecond,
		Tolerations: []corev1.Toleration{{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists}},
	}
	must(t, workload.RunOn(ctx, c, []string{"node-2"}, web.MinAvailable("1"), web.Deployment()))
	expect(web, "node-2", "node-2")
	budget, err := c.Client.PolicyV1().PodDisruptionBudgets("default").Get(ctx, "web", metav1.GetOptions{})
	must(t, err)
	if budget.Status.DisruptionsAllowed != 1 {
		t.Errorf("the budget's status is %+v", budget.Status)
	}

	// These reach every node only if RunOn has opened the others again.
	db, agent, batch := workload.App{Name: "db", Replicas: 3, OnePerNode: true}, workload.App{Name: "agent"}, workload.App{Name: "batch"}
	must(t, workload.Run(ctx, c, db.StatefulSet(), agent.DaemonSet()))
	expect(db, "node-1", "node-2", "node-3")
	expect(agent, "node-1", "node-2", "node-3")
	must(t, workload.RunOn(ctx, c, []string{"node-3"}, batch.Job(time.Hour)))
	expect(batch, "node-3")
}
