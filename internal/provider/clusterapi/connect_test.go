package clusterapi

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	api "refit.dev/refit/api/v1alpha1"
)

func TestTheSpecChoosesTheManagementCluster(t *testing.T) {
	write := func(content string) string {
		path := filepath.Join(t.TempDir(), "kubeconfig")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	kubeconfig := func(name string) string {
		return write(strings.ReplaceAll(`
current-context: first
contexts: [{name: first, context: {cluster: first}}, {name: second, context: {cluster: second}}]
clusters:
  - {name: first, cluster: {server: "https://first.NAME.invalid"}}
  - {name: second, cluster: {server: "https://second.NAME.invalid"}}
`, "NAME", name))
	}
	own, rules := &rest.Config{Host: "https://own.invalid"}, &clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig("own")}
	other := kubeconfig("other")
	for name, test := range map[string]struct {
		spec        api.ClusterAPI
		rules       *clientcmd.ClientConfigLoadingRules
		host, fault string
	}{
		"neither":           {rules: rules, host: own.Host},
		"a context":         {spec: api.ClusterAPI{Context: "second"}, rules: rules, host: "https://second.own.invalid"},
		"a file":            {spec: api.ClusterAPI{Kubeconfig: other}, rules: rules, host: "https://first.other.invalid"},
		"both":              {spec: api.ClusterAPI{Kubeconfig: other, Context: "second"}, host: "https://second.other.invalid"},
		"an absent context": {spec: api.ClusterAPI{Context: "third"}, rules: rules, fault: "third"},
		"a lone context":    {spec: api.ClusterAPI{Context: "second"}, fault: "no kubeconfig"},
		"an absent file":    {spec: api.ClusterAPI{Kubeconfig: other + "-absent"}, rules: rules, fault: other + "-absent"},
		"an empty file":     {spec: api.ClusterAPI{Kubeconfig: write("")}, rules: rules, fault: "no current context"},
	} {
		t.Run(name, func(t *testing.T) {
			switch p, err := New(test.spec, "workers", own, test.rules); {
			case err != nil && (test.fault == "" || !strings.Contains(err.Error(), test.fault)):
				t.Errorf("the error is %q, want %q", err, test.fault)
			case err == nil && p.client.host != test.host:
				t.Errorf("the host is %q, want %q", p.client.host, test.host)
			}
		})
	}
}
