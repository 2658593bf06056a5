package contract

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"refit.dev/refit/test/audit"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

// exampleSurge is the maxSurge of every provider's example.
const exampleSurge = 2

// Example is a provider's file in examples/, and a pool of outdated nodes to run it on.
type Example struct {
	File string
	// Names are pairs of a text in the file and the text that stands for it in the test.
	Names   []string
	Cluster *sandbox.Cluster
	Pool    labels.Set
	// Env adds to Refit's environment.
	Env []string
}

// Run has the refit binary replace the pool's nodes under a workload, and judges that from outside.
func (e Example) Run(t *testing.T) {
	t.Helper()
	r, c := run{t: t}, e.Cluster
	app := workload.App{Name: "web", Replicas: 8, MilliCPU: 500, Start: 200 * time.Millisecond, NodeSelector: e.Pool}
	r.must(workload.Run(t.Context(), c, app.Deployment(), app.MaxUnavailable("25%")))
	inPool := metav1.ListOptions{LabelSelector: e.Pool.String()}
	before, err := c.Client.CoreV1().Nodes().List(t.Context(), inPool)
	r.must(err)
	judge := audit.New(t, c)

	r.must(e.apply(t))
	report, err := judge.Report(t.Context())
	r.must(err)
	if err := report.Violations(); err != nil || len(report.Unschedulable) > 0 {
		t.Errorf("the unschedulable pods are %v, and the violations: %v", report.Unschedulable, err)
	}
	size := len(before.Items)
	if usable, nodes := report.Extremes(e.Pool); usable < size || nodes != size+exampleSurge {
		t.Errorf("the pool had as few as %d nodes in service and as many as %d, want %d and %d", usable, nodes, size, size+exampleSurge)
	}
	for _, n := range before.Items {
		if c.Machine(n.Name) != nil {
			t.Errorf("the machine of %s still runs", n.Name)
		}
	}
	after, err := c.Client.CoreV1().Nodes().List(t.Context(), inPool)
	if r.must(err); len(after.Items) != size {
		t.Errorf("there are %d nodes, want %d", len(after.Items), size)
	}
	for _, n := range after.Items {
		marks := fmt.Sprint(n.Annotations)
		if n.Spec.Unschedulable || len(n.Spec.Taints) > 0 || strings.Contains(marks, "refit.dev") || strings.Contains(marks, "scale-down-disabled") || strings.Contains(marks, "do-not-disrupt") {
			t.Errorf("%s has the spec %+v and the annotations %s", n.Name, n.Spec, marks)
		}
	}
	r.must(workload.WaitReady(t.Context(), c, app.Deployment()))
	byProvider, err := audit.Read(c, sandbox.Operator)
	if r.must(err); len(byProvider.Evictions()) > 0 {
		t.Errorf("Refit left pods for the provider to evict: %+v", byProvider.Evictions())
	}
}

func (e Example) apply(t *testing.T) error {
	text, err := os.ReadFile(filepath.Join("../../../examples", e.File))
	if err != nil {
		return err
	}
	file := filepath.Join(t.TempDir(), e.File)
	if err := os.WriteFile(file, []byte(strings.NewReplacer(e.Names...).Replace(string(text))), 0o600); err != nil {
		return err
	}
	binary, err := sandbox.BuildRefit(t.Context())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*waitLimit)
	defer cancel()
	var output strings.Builder
	cmd := exec.CommandContext(ctx, binary, "apply", "-f", file, "--yes")
	cmd.Env, cmd.Stdout, cmd.Stderr = append(e.Cluster.Env(sandbox.Refit), e.Env...), &output, &output
	err = sandbox.RunChild(cmd)
	t.Log(output.String())
	return err
}
