package cli

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/observe"
	"refit.dev/refit/internal/view"
)

func (a *app) abort() *cobra.Command {
	return &cobra.Command{
		Use:   "abort NAME",
		Short: "Stop a rollout and undo its cordons, taints and other temporary changes",
		Long: `Stop a rollout and undo its cordons, taints and other temporary changes.

A node in mid-restart is seen through first. Upgraded nodes stay upgraded. Abort
needs no engine and runs no step, and also cleans up after a deleted rollout.
The rollout stays aborted until resume, retry or a new target.`,
		Args: needs("rollout"),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, name := cmd.Context(), args[0]
			client, err := a.connect(ctx, kube.EnginePermissions())
			if err != nil {
				return err
			}
			if err := markAborted(ctx, client, name); err != nil {
				return unknownRollout(name, err)
			}
			return a.cleanUp(ctx, client, name)
		},
	}
}

func markAborted(ctx context.Context, client *kube.Client, name string) error {
	ctx, cancel := context.WithTimeout(ctx, client.Timeout)
	defer cancel()
	stored, err := client.Rollouts.Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		_, err = client.Annotate(ctx, name, kube.Edits{api.AnnotationAborted: new(fleet.Revision(stored.Spec.Target.Versions))})
	}
	if apierrors.IsNotFound(err) {
		if f, listErr := observe.Snapshot(ctx, client, observe.Progress); listErr == nil && f.Traces(name, "") {
			return nil
		}
	}
	return err
}

func (a *app) cleanUp(ctx context.Context, client *kube.Client, name string) error {
	say(a.talk(), "Aborting %s. Nodes in mid-restart are seen through.\n", name)
	var progress *view.Progress
	result, undone := view.Status{Rollouts: []view.Rollout{}}, false
	err := follow(ctx, a.engine(client, "abort", slog.LevelWarn), func(f *fleet.Fleet, now time.Time) bool {
		if progress == nil {
			progress = view.NewProgress(f)
		}
		r := f.Rollouts[name]
		if r == nil {
			result.Rollouts = result.Rollouts[:0]
			return !f.Traces(name, "")
		}
		say(a.talk(), "%s", progress.News(f, r, now))
		result.Rollouts, undone = []view.Rollout{view.NewRollout(r)}, !r.Aborted()
		settled := r.Status.Phase == api.RolloutAborted || r.Status.Phase == api.RolloutComplete || (r.Status.Phase == api.RolloutBlocked && r.Status.Nodes.Total == 0)
		return undone || (settled && !r.Deleting() && !r.Guarded() && !f.Traces(name, ""))
	})
	switch {
	case errors.Is(err, errInterrupted):
		return failed("interrupted; the abort is stored, and the next engine finishes it. Or run again: refit abort %s%s", name, a.connection.again())
	case err != nil:
		return failed("%w", err)
	case undone:
		return failed("the rollout %s was resumed or given a new target before the abort had finished", name)
	}
	result.Engine = remainingEngine(ctx, client)
	return show(a, result, "The rollout "+name+" is aborted, and its temporary changes are undone.\n")
}
