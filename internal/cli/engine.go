package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/engine"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
)

func (a *app) controller() *cobra.Command {
	var allowLocal bool
	var listen addresses
	var log logging
	cmd := &cobra.Command{
		Use:   "controller",
		Short: "Keep every rollout in the cluster at its target, until stopped",
		Long: `Keep every rollout in the cluster at its target, until stopped.

Several may run: a Lease elects the one that acts. In a pod, set NODE_NAME and
POD_NAME so that its own node goes last.`,
		Example: "  refit controller --metrics-address :8081\n  refit controller --allow-local-commands",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			client, err := a.connect(ctx, kube.EnginePermissions())
			if err != nil {
				return err
			}
			if err := client.Install(ctx); err != nil {
				return err
			}
			config := a.engine(client, kube.ControllerCommand)
			config.As.LocalCommands, config.Log = allowLocal, log.logger(a.Err)
			config.Executes = func(r *api.NodeRollout) bool { return allowLocal || !r.Spec.NeedsLocal() }
			config.Log.Info("waiting for the Lease", "identity", config.As.Identity)
			return listen.run(ctx, config)
		},
	}
	cmd.Flags().BoolVar(&allowLocal, "allow-local-commands", false,
		"run the Local steps and Command scripts of any rollout here; whoever may write a NodeRollout can then run commands as this process")
	cmd.Flags().StringVar(&listen.metrics, "metrics-address", "", "serve /metrics and /healthz on this address, such as :8081")
	cmd.Flags().StringVar(&listen.fleetLock, "fleetlock-address", "",
		"serve the FleetLock protocol on this address, such as :8080; it has no authentication, so let only the nodes reach it")
	log.bind(cmd)
	return cmd
}

// connect opens a cluster on which the user has these permissions.
func (a *app) connect(ctx context.Context, permissions []kube.Permission) (*kube.Client, error) {
	client, err := a.connection.open(ctx)
	if err != nil {
		return nil, err
	}
	return client, client.Require(ctx, permissions)
}

// engine describes an engine that executes nothing.
func (a *app) engine(client *kube.Client, command string) engine.Config {
	// Both are only clues: without them the engine does not know its own node.
	hostname, _ := os.Hostname()
	bootID, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return engine.Config{
		Client:    client,
		Transport: transports(client),
		Providers: a.providers(client),
		Log:       slog.New(warnings{to: &a.backlog}),
		As:        kube.Holder{Identity: hostname + "_" + token(), Command: command},
		Host:      fleet.Host{Node: os.Getenv("NODE_NAME"), Pod: cmp.Or(os.Getenv("POD_NAME"), hostname), BootID: strings.TrimSpace(string(bootID))},
		Executes:  func(*api.NodeRollout) bool { return false },
	}
}

// token is a value that has not been used before.
func token() string { return strings.ToLower(rand.Text()[:10]) }
