package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"refit.dev/refit/internal/observe"
)

func (a *app) snapshot() *cobra.Command {
	return &cobra.Command{
		Use:   "snapshot",
		Short: "Write a dump of the cluster for check, plan and init",
		Long: `Write a dump of the cluster to standard output, for check, plan and init to read
with --from. It has no Secrets, environment values, commands or step scripts.
It does have names, labels, images and addresses. JSON is quicker to read back.`,
		Example: "  refit snapshot > cluster.yaml\n  refit snapshot -o json > cluster.json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := a.connection.open(cmd.Context())
			if err != nil {
				return err
			}
			unread, err := observe.Record(cmd.Context(), client, a.Out, a.output == formatJSON)
			if err != nil {
				return failed("the snapshot is not complete: %w", err)
			}
			if len(unread) > 0 {
				tell(a.Err, "The snapshot lacks what could not be read: %s.\n", strings.Join(unread, ", "))
			}
			return nil
		},
	}
}
