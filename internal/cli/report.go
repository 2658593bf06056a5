package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/view"
)

// recordsPerPage keeps each request small: a large pool has tens of thousands of records.
const recordsPerPage = 500

func (a *app) report() *cobra.Command {
	var from []string
	var round string
	cmd := &cobra.Command{
		Use:   "report NAME",
		Short: "Show what happened: times, waits, failures and approvals",
		Long: `Show what happened in a rollout's latest round: its duration, the time in each
step, dead time, pod moves, the waits that cost most, failures and approvals.

It needs no engine and only read access, and exits 0 however the round went.
--output also takes markdown, and html for one page that needs nothing else.`,
		Example: `  refit report workers
  refit report workers --round previous -o markdown
  refit report workers -o html > report.html`,
		Args:        needs("rollout"),
		Annotations: writes(formatMarkdown, formatHTML),
		RunE: func(cmd *cobra.Command, args []string) error {
			history, err := a.history(cmd.Context(), args[0], from)
			if err != nil {
				return err
			}
			report, err := history.Report(round)
			switch {
			case errors.Is(err, view.ErrNoRounds) && history.Rollout == nil:
				return fmt.Errorf("there is no rollout named %q, and no history of one; to list rollouts, run: refit status", args[0])
			case errors.Is(err, view.ErrNoRounds):
				return failed("the rollout %s has nothing to report: no engine has found a node outdated; to see where it stands, run: refit status %[1]s", args[0])
			case err != nil:
				return err
			case a.output == formatMarkdown:
				return showFile(a, report, report.Markdown())
			case a.output == formatHTML:
				page, err := report.Page()
				if err != nil {
					return err
				}
				return showFile(a, report, string(page))
			}
			return show(a, report, report.Text())
		},
	}
	bindFrom(cmd.Flags(), &from)
	cmd.Flags().StringVar(&round, "round", "", "report on the round with this `ID`, or on the previous one with \"previous\" (default: the latest)")
	return cmd
}

// history reads what is kept under a rollout's name from a dump if there is one, and else from the cluster.
func (a *app) history(ctx context.Context, name string, from []string) (view.History, error) {
	if len(validation.IsDNS1123Subdomain(name))+len(validation.IsValidLabelValue(name)) > 0 {
		return view.History{}, fmt.Errorf("%q cannot be the name of a rollout; to list them, run: refit status", name)
	}
	if len(from) == 0 {
		client, err := a.connection.open(ctx)
		if err != nil {
			return view.History{}, err
		}
		return readHistory(ctx, client, name)
	}
	scene, _, err := a.scene(ctx, from)
	if err != nil {
		return view.History{}, err
	}
	h := view.History{Name: name, Rollout: scene.Fleet.Rollouts[name], Now: scene.Now}
	for _, u := range scene.Fleet.Upgrades {
		if u.Spec.Rollout == name {
			h.Upgrades = append(h.Upgrades, u)
		}
	}
	return h, nil
}

func readHistory(ctx context.Context, client *kube.Client, name string) (view.History, error) {
	h := view.History{Name: name}
	limited, cancel := context.WithTimeout(ctx, client.Timeout)
	r, err := client.Rollouts.Get(limited, name, metav1.GetOptions{})
	if cancel(); err == nil {
		h.Rollout = fleet.NewRollout(r)
	} else if !apierrors.IsNotFound(err) {
		return h, unknownRollout(name, err)
	}
	options := metav1.ListOptions{LabelSelector: api.LabelRollout + "=" + name, Limit: recordsPerPage}
	for {
		limited, cancel := context.WithTimeout(ctx, client.Timeout)
		list, err := client.Upgrades.List(limited, options)
		if cancel(); apierrors.IsNotFound(err) {
			// Refit has never run here.
			return h, nil
		} else if err != nil {
			return h, fmt.Errorf("cannot list the NodeUpgrades of %s: %w", name, err)
		}
		for i := range list.Items {
			h.Upgrades = append(h.Upgrades, &list.Items[i])
		}
		if options.Continue, h.Now = list.Continue, time.Now(); options.Continue == "" {
			return h, nil
		}
	}
}
