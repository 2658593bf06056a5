package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
)

const maxQPS = 100_000

// connection holds kubectl's connection flags.
type connection struct {
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
	qps        float32
}

func (c *connection) bind(flags *pflag.FlagSet) {
	flags.StringVar(&c.kubeconfig, clientcmd.RecommendedConfigPathFlag, "", "Path to the kubeconfig file")
	flags.Float32Var(&c.qps, "kube-api-qps", kube.DefaultQPS, "The most requests a second to the API server; fewer are sent while it sheds load")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	// Nothing of Refit's is in a namespace.
	names.ContextOverrideFlags.Namespace.LongName = ""
	clientcmd.BindOverrideFlags(&c.overrides, flags, names)
}

// again repeats the flags that choose the cluster, for a command that is suggested to the user.
func (c *connection) again() string {
	flags := ""
	for _, flag := range [][2]string{
		{clientcmd.RecommendedConfigPathFlag, c.kubeconfig}, {clientcmd.FlagContext, c.overrides.CurrentContext},
		{clientcmd.FlagClusterName, c.overrides.Context.Cluster}, {clientcmd.FlagAPIServer, c.overrides.ClusterInfo.Server},
	} {
		if flag[1] != "" {
			flags += " --" + flag[0] + " " + fleet.ShellWord(flag[1])
		}
	}
	return flags
}

// rules find the kubeconfig.
func (c *connection) rules() *clientcmd.ClientConfigLoadingRules {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = c.kubeconfig, nil
	return rules
}

// open returns a client for a cluster that answers.
func (c *connection) open(ctx context.Context) (*kube.Client, error) {
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	return client, client.Reach(ctx)
}

// client sends no request.
func (c *connection) client() (*kube.Client, error) {
	if !(c.qps >= 1 && c.qps <= maxQPS) {
		return nil, fmt.Errorf("--kube-api-qps is %v, and must be from 1 to %d", c.qps, maxQPS)
	}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(c.rules(), &c.overrides).ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err):
		return nil, errors.New("no cluster is configured: there is no kubeconfig with a current context; set KUBECONFIG, or pass --kubeconfig or --context")
	case err != nil:
		return nil, fmt.Errorf("the kubeconfig cannot be used: %w", err)
	}
	config.QPS = c.qps
	return kube.New(config)
}
