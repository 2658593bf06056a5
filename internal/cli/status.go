package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/view"
)

func (a *app) status() *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use:     "status [NAME]",
		Short:   "Show how far rollouts have come and what they wait for",
		Example: "  refit status\n  refit status workers --watch\n  refit status workers -o json",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return fmt.Errorf("status takes at most one name; usage: %s", cmd.UseLine())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := a.connection.open(cmd.Context())
			if err != nil {
				return err
			}
			status, err := readStatus(cmd.Context(), client, args)
			if err != nil {
				return err
			}
			if watch {
				return a.watch(cmd.Context(), client, args, status)
			}
			return show(a, status, status.Text(time.Now()))
		},
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "follow the changes until interrupted")
	return cmd
}

func readStatus(ctx context.Context, client *kube.Client, names []string) (view.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, client.Timeout)
	defer cancel()
	status := view.Status{Rollouts: []view.Rollout{}}
	if len(names) == 1 {
		r, err := client.Rollouts.Get(ctx, names[0], metav1.GetOptions{})
		if err != nil {
			return status, unknownRollout(names[0], err)
		}
		status.Rollouts = append(status.Rollouts, view.NewRollout(fleet.NewRollout(r)))
	} else {
		rollouts, err := listRollouts(ctx, client)
		if err != nil {
			return status, err
		}
		for _, r := range rollouts {
			status.Rollouts = append(status.Rollouts, view.NewRollout(r))
		}
	}
	var err error
	if status.Engine, err = client.ActiveEngine(ctx, time.Now()); err != nil {
		return status, fmt.Errorf("cannot read the Lease: %w", err)
	}
	return status, nil
}
