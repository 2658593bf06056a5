package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/manifest"
	"refit.dev/refit/internal/view"
)

func (a *app) pause() *cobra.Command {
	return &cobra.Command{
		Use:     "pause NAME",
		Short:   "Start no further node; those under way finish",
		Example: "  refit pause workers",
		Args:    needs("rollout"),
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := a.stored(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.steer(cmd.Context(), r.Name, kube.Edits{api.AnnotationPaused: new(cmp.Or(r.Rollback(), "true"))}, func(*fleet.Rollout) string {
				return "is paused. Nodes under way finish, and no other starts."
			})
		},
	}
}

func (a *app) resume() *cobra.Command {
	return &cobra.Command{
		Use:     "resume NAME",
		Short:   "Go on with a rollout that was paused or aborted",
		Example: "  refit resume workers",
		Args:    needs("rollout"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.steer(cmd.Context(), args[0], kube.Edits{api.AnnotationPaused: nil, api.AnnotationAborted: nil}, func(r *fleet.Rollout) string {
				switch {
				case r.Spec.Paused:
					return "stays paused, because its spec says paused: true."
				case r.Rollback() != "":
					return "is resumed, but its target was rolled back. To try that again, run: refit retry " + r.Name
				case r.Status.Phase == api.RolloutHalted:
					return "is resumed but halted. To forgive its failures, run: refit retry " + r.Name
				}
				return "is resumed."
			})
		},
	}
}

func (a *app) retry() *cobra.Command {
	var options driveOptions
	cmd := &cobra.Command{
		Use:   "retry NAME [-f FILE]",
		Short: "Give failed and skipped nodes another try",
		Long: `Give failed and skipped nodes another try, and end a halt, an abort or a
rollback.

With -f it also stores the rollout from that file and drives it, as apply does.`,
		Example: "  refit retry workers -f rollout.yaml",
		Args:    cobra.MatchAll(needs("rollout"), options.checkOptional),
		RunE: func(cmd *cobra.Command, args []string) error {
			edits := kube.Edits{api.AnnotationRetry: new(token()), api.AnnotationRequest: new(token()), api.AnnotationAborted: nil, api.AnnotationRolledBack: nil}
			if len(options.files) > 0 {
				return a.retryFrom(cmd, args[0], edits, options)
			}
			return a.steer(cmd.Context(), args[0], edits, func(*fleet.Rollout) string { return "will try its failed and skipped nodes again." })
		},
	}
	options.bind(cmd.Flags())
	return cmd
}

func (a *app) retryFrom(cmd *cobra.Command, name string, edits kube.Edits, options driveOptions) error {
	ctx := cmd.Context()
	rollouts, all, err := a.loadOne(name, options)
	if err != nil {
		return err
	}
	client, err := a.prepare(ctx, rollouts)
	if err != nil {
		return err
	}
	if err := requireStored(ctx, client, rollouts, all); err != nil {
		return err
	}
	// An empty change tells whether it exists: retry does not ask, so it must not start a new rollout.
	if _, err := client.Annotate(ctx, name, nil); err != nil {
		return unknownRollout(name, err)
	}
	// The spec goes first, or a running engine would retry with the old steps.
	if err := store(ctx, client, rollouts); err != nil {
		return err
	}
	if _, err := client.Annotate(ctx, name, edits); err != nil {
		return unknownRollout(name, err)
	}
	return a.drive(cmd, client, rollouts, options)
}

// loadOne returns the rollout of this name in the files, as a list of one, and all that they hold.
func (a *app) loadOne(name string, options driveOptions) (one, all []manifest.Rollout, err error) {
	if all, err = options.load(a.In); err != nil {
		return nil, nil, err
	}
	if one = slices.DeleteFunc(slices.Clone(all), func(r manifest.Rollout) bool { return r.Name != name }); len(one) == 0 {
		return nil, nil, fmt.Errorf("there is no rollout named %q in %s", name, fleet.Sample(options.files, 3))
	}
	return one, all, nil
}

// steer stores a person's word on a rollout.
func (a *app) steer(ctx context.Context, name string, edits kube.Edits, outcome func(*fleet.Rollout) string) error {
	client, err := a.connection.open(ctx)
	if err != nil {
		return err
	}
	stored, err := client.Annotate(ctx, name, edits)
	if err != nil {
		return unknownRollout(name, err)
	}
	r := fleet.NewRollout(stored)
	result := view.Status{Rollouts: []view.Rollout{view.NewRollout(r)}}
	text := fmt.Sprintf("The rollout %s %s\n", name, outcome(r))
	// The word is stored, so a Lease that cannot be read is no failure.
	if result.Engine, err = client.ActiveEngine(ctx, time.Now()); err != nil {
		text += "Whether an engine is running cannot be told: " + fleet.Text(err.Error(), 300) + "\n"
	} else if notice := result.Unattended(); notice != "" {
		text += notice + "\n"
	}
	return show(a, result, text)
}

func unknownRollout(name string, err error) error {
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("there is no rollout named %q; to list them, run: refit status", name)
	}
	return fmt.Errorf("the rollout %s: %w", name, err)
}
