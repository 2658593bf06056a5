package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
)

func (a *app) rollback() *cobra.Command {
	var options driveOptions
	cmd := &cobra.Command{
		Use:   "rollback NAME [-f FILE]",
		Short: "Return nodes to their previous version, and refuse the target",
		Long: `Return upgraded nodes to their previous version, and refuse the target.

Each node is drained and gets the rollback step, within the same limits, windows
and holds. For replaced nodes it names the template to restore. The target stays
refused until retry or a new one. With -f it also stores the rollout from that
file, whose target must be the one to leave, and drives it.`,
		Example: "  refit rollback workers -f rollout.yaml",
		Args:    cobra.MatchAll(needs("rollout"), options.checkOptional),
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := a.stored(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			edits := kube.Edits{api.AnnotationRolledBack: new(r.Refusable() + "/" + token()), api.AnnotationRequest: new(token()), api.AnnotationAborted: nil}
			if len(options.files) > 0 {
				return a.rollbackFrom(cmd, r, edits, options)
			}
			advice := a.wayBack(cmd.Context(), r)
			return a.steer(cmd.Context(), r.Name, edits, func(*fleet.Rollout) string { return "is being rolled back, and its target is refused." + advice })
		},
	}
	options.bind(cmd.Flags())
	return cmd
}

func (a *app) rollbackFrom(cmd *cobra.Command, stored *fleet.Rollout, edits kube.Edits, options driveOptions) error {
	ctx := cmd.Context()
	rollouts, _, err := a.loadOne(stored.Name, options)
	if err != nil {
		return err
	}
	if file := rollouts[0]; !sameTarget(file.Spec.Target, stored.Spec.Target) {
		return fmt.Errorf("%s: spec.target differs from the one to roll back, which is %s; to go to the file's target instead, run: refit apply",
			file.At("spec", "target"), fleet.DescribeTarget(stored.Spec.Target))
	}
	client, err := a.prepare(ctx, rollouts)
	if err != nil {
		return err
	}
	// The refusal goes first, or a running engine could take the file's spec forward.
	if _, err := client.Annotate(ctx, stored.Name, edits); err != nil {
		return unknownRollout(stored.Name, err)
	}
	if err := store(ctx, client, rollouts); err != nil {
		return err
	}
	tell(a.talk(), "Rolling %s back: nodes return to what they ran before.\n", stored.Name)
	options.back = true
	return a.drive(cmd, client, rollouts, options)
}

// wayBack says what a person must do for a rollback, if anything.
func (a *app) wayBack(ctx context.Context, r *fleet.Rollout) (advice string) {
	if r.UpgradesInPlace() && r.InPlace.Steps.Rollback == "" {
		advice = "\nIt has no rollback step, so no node can go back until you add inPlace.steps.rollback."
	}
	if r.Strategy == api.StrategyInPlace {
		return advice
	}
	advice += "\nReplaced nodes go back when you restore the old template at the provider, and a target that matches it."
	client, err := a.connection.open(ctx)
	if err != nil {
		return advice
	}
	ctx, cancel := context.WithTimeout(ctx, client.Timeout)
	defer cancel()
	// The advice stands without the details.
	list, err := client.Upgrades.List(ctx, metav1.ListOptions{LabelSelector: api.LabelRollout + "=" + r.Name})
	if err != nil {
		return advice
	}
	var found []string
	for i := range list.Items {
		if u := &list.Items[i]; u.Spec.RolloutUID == r.UID && u.Spec.Revision == r.Revision && u.Status.Replacement != nil && u.Status.Replacement.Removal != "" {
			found = append(found, fleet.Text(u.Status.Replacement.Outdated, 1000))
		}
	}
	if slices.Sort(found); len(found) > 0 {
		advice += "\nOf the old machines the rollout found: " + fleet.Sample(slices.Compact(found), 3)
	}
	return advice
}
