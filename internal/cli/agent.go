package cli

import (
	"errors"
	"fmt"
	"os"
	"path"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"refit.dev/refit/internal/agent"
	"refit.dev/refit/internal/transport/host"
)

// minRepeat keeps a mistyped flag from running the version step in a tight loop.
const minRepeat = 100 * time.Millisecond

func (a *app) agent() *cobra.Command {
	var config agent.Config
	var onHost bool
	var log logging
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Run the steps of the transport Agent on this node, until stopped",
		Long: `Run the steps of the transport Agent on this node, until stopped.

The chart runs it in a privileged pod with hostPID on each node. It takes its
orders from the NodeReport named by NODE_NAME, writes only that report's status,
and opens no port.`,
		Example: "  NODE_NAME=worker-1 refit agent --on-host --kubeconfig agent.kubeconfig",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			switch config.Node = os.Getenv("NODE_NAME"); {
			case config.Node == "":
				return errors.New("NODE_NAME is not set; it must be the name of the agent's Node")
			case len(validation.IsDNS1123Subdomain(config.Node)) > 0:
				return fmt.Errorf("NODE_NAME is %q, which no Node can be named", config.Node)
			case !path.IsAbs(config.StateDir) || path.Clean(config.StateDir) == "/":
				return fmt.Errorf("--state-dir is %q, and must be the absolute path of a directory for the journal alone", config.StateDir)
			case config.Repeat < minRepeat:
				return fmt.Errorf("--repeat is %s, and must be at least %s", config.Repeat, minRepeat)
			}
			// The API server may be away: on a control-plane node it starts after the agent.
			if config.Client, err = a.connection.client(); err != nil {
				return err
			}
			if config.Shell = agent.Here(); !onHost {
				if config.Shell, err = agent.Enter(1); err != nil {
					return failed("%w", err)
				}
			}
			config.Log, config.Version, config.StateDir = log.logger(a.Err).With("node", config.Node), ownVersion(), path.Clean(config.StateDir)
			if err := agent.Run(cmd.Context(), config); err != nil {
				return failed("%w", err)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&onHost, "on-host", false, "run steps where the agent runs, without entering the namespaces of PID 1")
	cmd.Flags().StringVar(&config.StateDir, "state-dir", host.DefaultDir, "the `DIR` on the host for the journal of steps; with another, steps stay in the agent's cgroup and die with its container")
	cmd.Flags().DurationVar(&config.Repeat, "repeat", time.Minute, "the pause between two runs of a version step that the engine wants kept up to date")
	log.bind(cmd)
	return cmd
}
