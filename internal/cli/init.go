package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/scaffold"
)

func (a *app) scaffold() *cobra.Command {
	var from []string
	cmd := &cobra.Command{
		Use:   "init [--from DUMP]",
		Short: "Write a commented, paused rollout for each pool of the cluster",
		Long: `Write a commented, paused rollout for each pool of the cluster to standard
output. It reads only the nodes. With -o json it lists the pools that it has
recognised instead.`,
		Example: "  refit init > rollouts.yaml",
		Args:    noWords("--from"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			nodes, err := a.nodes(cmd.Context(), from)
			if err != nil {
				return err
			}
			pools := scaffold.Pools(nodes)
			if len(pools) == 0 {
				return errors.New("the cluster has no nodes")
			}
			if a.output == formatYAML {
				a.output = formatText
			}
			return showFile(a, struct {
				Pools []scaffold.Pool `json:"pools"`
			}{pools}, scaffold.Write(pools))
		},
	}
	bindFrom(cmd.Flags(), &from)
	return cmd
}

func (a *app) nodes(ctx context.Context, from []string) ([]*fleet.Node, error) {
	if len(from) > 0 {
		scene, _, err := a.scene(ctx, from)
		if err != nil {
			return nil, err
		}
		return scene.Fleet.Nodes(), nil
	}
	client, err := a.connection.open(ctx)
	if err != nil {
		return nil, err
	}
	return listNodes(ctx, client)
}
