//go:build providers

package clusterapi

import (
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"refit.dev/refit/test/providers/contract"
	"refit.dev/refit/test/sandbox"
)

// The example runs against a management cluster that is not the workload's, with only the manual's Role there.
func TestRolloutFromAnotherCluster(t *testing.T) {
	t.Parallel()
	const size = 4
	c, cluster := sandbox.New(t, sandbox.Options{}), unique("workload")
	if err := shared.addCluster(t.Context(), stock, cluster, c); err != nil {
		t.Fatal(err)
	}
	p := newPoolIn(t, stock, cluster, c, size)
	old, _ := p.inspect()
	p.grant(manualRole(t))
	_, err := p.openWith(c.ConfigFor(sandbox.Admin), p.spec()).Inspect(t.Context(), old)
	if err == nil || !strings.Contains(err.Error(), "set replace.clusterAPI.kubeconfig or context") {
		t.Errorf("looking for Cluster API in the workload cluster ends with %v", err)
	}

	p.setImage("2")
	p.addManagementContext()
	contract.Example{
		File: "clusterapi.yaml", Names: []string{"namespace: fleet", "namespace: " + p.namespace, "prod-workers", p.name, "pool: workers", "pool: " + p.name},
		Cluster: c, Pool: map[string]string{"pool": p.name},
	}.Run(t)
	p.wantEndOf(size, 2*size)
	for _, n := range p.settle(size) {
		if version := c.Machine(n.Node).Version(); version != "2" {
			t.Errorf("%s runs the image %s", n.Node, version)
		}
	}
}

// addManagementContext gives Refit's kubeconfig the management cluster as a second context.
func (p pool) addManagementContext() {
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
}
