package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"refit.dev/refit/internal/input"
	"refit.dev/refit/internal/launchpad"
)

func (a *app) importer() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "import launchpad FILE",
		Short:   "Write rollouts from the file of another tool",
		Example: "  refit import launchpad launchpad.yaml > rollouts.yaml",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return fmt.Errorf("import needs the name of a tool; usage: %s", cmd.UseLine())
		},
	}
	cmd.AddCommand(a.importLaunchpad())
	return cmd
}

func (a *app) importLaunchpad() *cobra.Command {
	options := launchpad.Options{LookupEnv: os.LookupEnv}
	cmd := &cobra.Command{
		Use:   "launchpad FILE",
		Short: "Write rollouts that upgrade the runtime of Launchpad's hosts",
		Long: `Write commented rollouts that upgrade Mirantis Container Runtime over SSH to
standard output. It needs no cluster. What cannot be carried over is named on
standard error. FILE may be - for standard input.`,
		Example: "  refit import launchpad launchpad.yaml > rollouts.yaml",
		Args:    needs("file"),
		RunE: func(_ *cobra.Command, args []string) error {
			file, err := input.Open(args[0], a.In)
			if err != nil {
				return input.InFile(args[0], err)
			}
			result, err := launchpad.Import(file, options)
			if err := errors.Join(err, file.Close()); err != nil {
				return input.InFile(args[0], err)
			}
			for _, note := range result.Notes {
				tell(a.Err, "%s\n", note)
			}
			if a.output == formatYAML {
				a.output = formatText
			}
			return showFile(a, result, result.Rollouts)
		},
	}
	cmd.Flags().StringVar(&options.Version, "runtime-version", "", "the version to reach, in place of the file's")
	cmd.Flags().StringToStringVar(&options.Nodes, "node", nil, "the node of a host whose address it does not report, as `ADDRESS=NAME`; may be repeated")
	return cmd
}
