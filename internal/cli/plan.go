package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"refit.dev/refit/internal/sim"
	"refit.dev/refit/internal/view"
)

// The most rows of a timeline in the terminal, from plan and from apply.
const planRows, applyRows = 60, 12

// assumptions is the value of --assume.
type assumptions struct{ sim.Assumptions }

func (a *assumptions) String() string { return "" }
func (a *assumptions) Type() string   { return "timings" }

func (a *assumptions) Set(list string) error {
	if a.Assumptions == nil {
		a.Assumptions = sim.Assumptions{}
	}
	return a.Add(list)
}

func (a *assumptions) bind(flags *pflag.FlagSet) {
	flags.Var(a, "assume", "take these times for the forecast, such as stage=4m,restart=90s or podStart:shop/db=13m")
}

func (a *app) plan() *cobra.Command {
	var options sceneOptions
	var assume assumptions
	var at, page string
	cmd := &cobra.Command{
		Use:   "plan [-f FILE] [--from DUMP]",
		Short: "Forecast an upgrade: each node's turn, the end and the bottleneck",
		Long: `Forecast an upgrade: each node's turn, the end and the bottleneck. It makes a
real rollout's decisions on a model of the cluster. It needs only read access
and runs no step, so a node of unknown version counts as outdated. Without -f it
forecasts a drain and reboot of every node, one at a time.

--assume takes stage, restart, components, create, delete, podStart, podStop,
controlPlane, hook and approval. The others come from history or defaults, and
the output says which.`,
		Example: `  refit plan -f rollout.yaml
  refit plan -f rollout.yaml --set maxUnavailable=20% --assume restart=90s
  refit plan -f rollout.yaml --from dump/ --html plan.html`,
		Args: noWords("-f"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			start, err := time.Now().Truncate(time.Second), error(nil)
			if at != "" {
				if start, err = time.Parse(time.RFC3339, at); err != nil {
					return fmt.Errorf("--at is %q, and must be a time with its offset, such as 2030-01-31T21:00:00+01:00", at)
				}
			}
			s, err := a.subject(cmd.Context(), options)
			if err != nil {
				return err
			}
			forecast, err := s.forecast(cmd.Context(), sim.Options{Start: start, Assume: assume.Assumptions, Effort: sim.Thorough})
			if err != nil {
				return err
			}
			if page != "" {
				if err := writePage(page, forecast); err != nil {
					return err
				}
			}
			return show(a, forecast, view.Forecast(forecast, planRows))
		},
	}
	options.bind(cmd.Flags())
	assume.bind(cmd.Flags())
	cmd.Flags().StringVar(&at, "at", "", "start at this `TIME`, which matters for windows and freezes (default: now)")
	cmd.Flags().StringVar(&page, "html", "", "also write the timeline to this `FILE`, as one page that needs nothing else")
	return cmd
}

func (s *subject) forecast(ctx context.Context, options sim.Options) (sim.Forecast, error) {
	if err := options.Assume.Match(s.Fleet); err != nil {
		return sim.Forecast{}, fmt.Errorf("--assume: %w", err)
	}
	for _, r := range s.rollouts {
		if pool := s.Fleet.Rollouts[r.Name]; !slices.ContainsFunc(s.Fleet.Nodes(), pool.Selects) && !s.Fleet.Traces(r.Name, pool.UID) && len(s.Fleet.Unsettled()) == 0 {
			return sim.Forecast{}, fmt.Errorf("%s: spec.nodeSelector: %s matches no node of the %d in the cluster", cmp.Or(r.At("spec", "nodeSelector"), r.Name), pool.Selector(), len(s.Fleet.Nodes()))
		}
	}
	options.Rollouts = s.names()
	return interruptible(ctx, func() sim.Forecast { return sim.Run(s.Scene, options) })
}

func writePage(path string, forecast sim.Forecast) error {
	page, err := view.ForecastPage(forecast)
	if err == nil {
		err = os.WriteFile(path, page, 0o644)
	}
	if err != nil {
		return fmt.Errorf("--html: %w", err)
	}
	return nil
}
