package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"refit.dev/refit/internal/kube"
)

// completionTimeout keeps a cluster that does not answer from freezing the shell.
const completionTimeout = 3 * time.Second

// complete lets a shell offer names. A command's usage says what it takes: NAME is a rollout.
func (a *app) complete(root *cobra.Command) {
	for _, cmd := range root.Commands() {
		switch takes := append(strings.Fields(cmd.Use), "")[1]; {
		case len(cmd.ValidArgs) > 0 || cmd.HasSubCommands():
		case takes == "NAME" || takes == "[NAME]":
			cmd.ValidArgsFunction = a.offer(rolloutNames, false)
		case takes == "NODE" || takes == "NODE...":
			cmd.ValidArgsFunction = a.offer(nodeNames, takes == "NODE...")
		default:
			cmd.ValidArgsFunction = cobra.NoFileCompletions
		}
	}
	// Registering fails only for a flag that does not exist.
	cobra.CheckErr(root.RegisterFlagCompletionFunc("output", offerFormats))
	cobra.CheckErr(root.RegisterFlagCompletionFunc(clientcmd.FlagContext, offerFromKubeconfig(a, func(c *clientcmdapi.Config) map[string]*clientcmdapi.Context { return c.Contexts })))
	cobra.CheckErr(root.RegisterFlagCompletionFunc(clientcmd.FlagClusterName, offerFromKubeconfig(a, func(c *clientcmdapi.Config) map[string]*clientcmdapi.Cluster { return c.Clusters })))
	cobra.CheckErr(root.RegisterFlagCompletionFunc(clientcmd.FlagAuthInfoName, offerFromKubeconfig(a, func(c *clientcmdapi.Config) map[string]*clientcmdapi.AuthInfo { return c.AuthInfos })))
	offerFilesOnlyForPaths(root)
}

// offerFilesOnlyForPaths keeps a shell from offering files, as it does for any flag that has nothing else.
func offerFilesOnlyForPaths(cmd *cobra.Command) {
	for _, flags := range []*pflag.FlagSet{cmd.Flags(), cmd.PersistentFlags()} {
		flags.VisitAll(func(f *pflag.Flag) {
			if _, has := cmd.GetFlagCompletionFunc(f.Name); !has && !takesPath(f) {
				cobra.CheckErr(cmd.RegisterFlagCompletionFunc(f.Name, cobra.NoFileCompletions))
			}
		})
	}
	for _, sub := range cmd.Commands() {
		offerFilesOnlyForPaths(sub)
	}
}

// takesPath goes by what the help calls the flag's value or, for those that kubectl has too, by its name.
func takesPath(f *pflag.Flag) bool {
	value, _ := pflag.UnquoteUsage(f)
	return slices.Contains([]string{"FILE", "DIR", "DUMP"}, value) ||
		slices.Contains([]string{"filename", clientcmd.RecommendedConfigPathFlag, clientcmd.FlagCAFile, clientcmd.FlagCertFile, clientcmd.FlagKeyFile}, f.Name)
}

func (a *app) offer(list func(context.Context, *kube.Client) ([]string, error), many bool) cobra.CompletionFunc {
	return func(cmd *cobra.Command, given []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(given) > 0 && !many {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		client, err := a.connection.client()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		// A shell has no place for an error, and the command itself will name it.
		names, _ := list(ctx, client)
		return slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, typed) || slices.Contains(given, name)
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

func rolloutNames(ctx context.Context, client *kube.Client) (names []string, err error) {
	rollouts, err := listRollouts(ctx, client)
	for _, r := range rollouts {
		names = append(names, r.Name)
	}
	return names, err
}

func nodeNames(ctx context.Context, client *kube.Client) (names []string, err error) {
	nodes, err := listNodes(ctx, client)
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	return names, err
}

func offerFormats(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return formatsOf(cmd), cobra.ShellCompDirectiveNoFileComp
}

func offerFromKubeconfig[T any](a *app, section func(*clientcmdapi.Config) map[string]T) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, err := a.connection.rules().Load()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return slices.Sorted(maps.Keys(section(config))), cobra.ShellCompDirectiveNoFileComp
	}
}
