//go:build providers

package clusterapi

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
	"k8s.io/client-go/tools/clientcmd"

	"refit.dev/refit/test/audit"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

// The example runs against a management cluster that is not the workload's, with only the manual's Role there.
func TestRolloutFromAnotherCluster(t *testing.T) {
	t.Parallel()
	const size, surge = 4, 2
	c, cluster := sandbox.New(t, sandbox.Options{}), unique("workload")
	if err := shared.addCluster(t.Context(), stock, cluster, c); err != nil {
		t.Fatal(err)
	}
	p := newPoolIn(t, stock, cluster, c, size)
	old, _ := p.inspect()
	app := workload.App{Name: "web", Replicas: 8, MilliCPU: 500, Start: 200 * time.Millisecond}
	p.must(workload.Run(t.Context(), c, app.Deployment(), app.MaxUnavailable("25%")))
	p.grant(manualRole(t))

	_, err := p.openWith(c.ConfigFor(sandbox.Admin), p.spec()).Inspect(t.Context(), old)
	if err == nil || !strings.Contains(err.Error(), "set replace.clusterAPI.kubeconfig or context") {
		t.Errorf("looking for Cluster API in the workload cluster ends with %v", err)
	}

	judge := audit.New(t, c)
	p.setImage("2")
	p.apply(p.example())

	report, err := judge.Report(t.Context())
	p.must(err)
	if err := report.Violations(); err != nil {
		t.Error(err)
	}
	if least, most := p.extremes(report); least < size || most != size+surge {
		t.Errorf("the pool had as few as %d usable nodes and as many as %d nodes, want %d and %d", least, most, size, size+surge)
	}
	if len(c.Removals()) != size {
		t.Errorf("these machines were ended: %+v", c.Removals())
	}
	p.wantEndOf(size, 2*size)
	p.wantNewNodes(size)
	p.must(workload.WaitReady(t.Context(), c, app.Deployment()))

	byClusterAPI, err := audit.Read(c, sandbox.Operator)
	p.must(err)
	if evictions := byClusterAPI.Evictions(); len(evictions) > 0 {
		t.Errorf("Refit left pods for Cluster API to evict: %+v", evictions)
	}
}

// example writes examples/clusterapi.yaml with the pool's names, and returns its path.
func (p pool) example() string {
	p.t.Helper()
	example, err := os.ReadFile("../../../examples/clusterapi.yaml")
	p.must(err)
	file := filepath.Join(p.t.TempDir(), "rollout.yaml")
	names := strings.NewReplacer("namespace: fleet", "namespace: "+p.namespace, "prod-workers", p.name, "pool: workers", "pool: "+p.name)
	p.must(os.WriteFile(file, []byte(names.Replace(string(example))), 0o600))
	return file
}

// apply runs Refit with a kubeconfig that has the management cluster as a second context.
func (p pool) apply(file string) {
	p.t.Helper()
	own := p.workload.Kubeconfig(sandbox.Refit)
	config, err := clientcmd.LoadFromFile(own)
	p.must(err)
	other, err := clientcmd.LoadFromFile(shared.Kubeconfig(sandbox.Limited))
	p.must(err)
	chosen := other.Contexts[other.CurrentContext]
	config.Clusters["management"], config.AuthInfos[chosen.AuthInfo] = other.Clusters[chosen.Cluster], other.AuthInfos[chosen.AuthInfo]
	config.Contexts["management"], chosen.Cluster = chosen, "management"
	p.must(clientcmd.WriteToFile(*config, own))

	binary, err := sandbox.BuildRefit(p.t.Context())
	p.must(err)
	ctx, cancel := context.WithTimeout(p.t.Context(), 2*waitLimit)
	defer cancel()
	var output strings.Builder
	cmd := exec.CommandContext(ctx, binary, "apply", "-f", file, "--yes")
	cmd.Env, cmd.Stdout, cmd.Stderr = p.workload.Env(sandbox.Refit), &output, &output
	err = sandbox.RunChild(cmd)
	p.t.Log(output.String())
	p.must(err)
}

// extremes returns the fewest usable nodes that the pool had, and the most nodes.
func (p pool) extremes(report audit.Report) (least, most int) {
	nodes, usable := map[string]bool{}, map[string]bool{}
	least = len(report.Nodes)
	for _, change := range report.Nodes {
		delete(nodes, change.Node)
		delete(usable, change.Node)
		if !change.Deleted && change.Labels["pool"] == p.name {
			nodes[change.Node] = true
			if !change.Down() {
				usable[change.Node] = true
			}
		}
		if change.Deleted || change.Cordoned {
			least = min(least, len(usable))
		}
		most = max(most, len(nodes))
	}
	return least, most
}

// wantNewNodes checks that all nodes run the new image, and have neither Refit's temporary marks nor Cluster API's of an old node.
func (p pool) wantNewNodes(size int) {
	p.t.Helper()
	nodes, err := p.workload.Client.CoreV1().Nodes().List(p.t.Context(), metav1.ListOptions{LabelSelector: "pool=" + p.name})
	p.must(err)
	if len(nodes.Items) != size {
		p.t.Errorf("there are %d nodes, want %d", len(nodes.Items), size)
	}
	for _, n := range nodes.Items {
		marks := fmt.Sprint(n.Annotations)
		if n.Status.NodeInfo.OSImage != sandbox.OSImagePrefix+"2" || n.Spec.Unschedulable || len(n.Spec.Taints) > 0 ||
			n.Annotations["cluster.x-k8s.io/machine"] != n.Name || strings.Contains(marks, "refit.dev") || strings.Contains(marks, "scale-down-disabled") {
			p.t.Errorf("%s runs %s, with the spec %+v and the annotations %s", n.Name, n.Status.NodeInfo.OSImage, n.Spec, marks)
		}
	}
}
