package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/engine"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/manifest"
	"refit.dev/refit/internal/observe"
	"refit.dev/refit/internal/view"
)

func (a *app) abort() *cobra.Command {
	var files []string
	cmd := &cobra.Command{
		Use:   "abort NAME [-f FILE]",
		Short: "Stop a rollout and undo its cordons and other temporary changes",
		Long: `Stop a rollout and undo its cordons, taints and other temporary changes.

A node in mid-restart is seen through first. Upgraded nodes stay upgraded. Abort
needs no engine and runs no step, and also cleans up after a deleted rollout.
The rollout stays aborted until resume, retry or a new target.

New machines can only be given back through the provider. If there are any, or
hooks that tidy up, and no engine is running, give the rollout's file with -f.`,
		Example: "  refit abort workers\n  refit abort workers -f rollout.yaml",
		Args:    needs("rollout"),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, name := cmd.Context(), args[0]
			client, err := a.connect(ctx, kube.EnginePermissions())
			if err != nil {
				return err
			}
			rollouts, err := a.sameAsStored(ctx, client, name, files)
			if err != nil {
				return err
			}
			if len(rollouts) > 0 && fleet.NewRollout(rollouts[0].NodeRollout).UsesProvider() {
				// Or a machine could be removed, and its Node be left.
				if err := client.Require(ctx, []kube.Permission{kube.RetirePermission()}); err != nil {
					return err
				}
			}
			if err := markAborted(ctx, client, name); err != nil {
				return unknownRollout(name, err)
			}
			return a.cleanUp(ctx, client, name, rollouts)
		},
	}
	cmd.Flags().StringArrayVarP(&files, "filename", "f", nil, "a file or folder with the rollout, whose provider and hooks may then be called; may be repeated")
	return cmd
}

// sameAsStored finds a rollout in files, if any are given, and makes sure that the cluster's copy names the same provider.
func (a *app) sameAsStored(ctx context.Context, client *kube.Client, name string, files []string) ([]manifest.Rollout, error) {
	if len(files) == 0 {
		return nil, nil
	}
	rollouts, _, err := a.loadOne(name, driveOptions{files: files})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, client.Timeout)
	defer cancel()
	stored, err := client.Rollouts.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, unknownRollout(name, err)
	}
	if part := differs(rollouts[0], stored); part != "" {
		return nil, fmt.Errorf("%s of the rollout %s in the cluster differs from %s; to use the cluster's copy, read and save it: kubectl get noderollout %[2]s -o yaml", part, name, rollouts[0].File)
	}
	rollouts[0].UID = stored.UID
	return rollouts, nil
}

func markAborted(ctx context.Context, client *kube.Client, name string) error {
	ctx, cancel := context.WithTimeout(ctx, client.Timeout)
	defer cancel()
	stored, err := client.Rollouts.Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		_, err = client.Annotate(ctx, name, kube.Edits{api.AnnotationAborted: new(fleet.NewRollout(stored).TargetRevision)})
	}
	if apierrors.IsNotFound(err) {
		if f, listErr := observe.Snapshot(ctx, client, observe.Leftovers); listErr == nil && (f.Traces(name, "") || len(f.StandInsOf(name)) > 0) {
			return nil
		}
	}
	return err
}

func (a *app) cleanUp(ctx context.Context, client *kube.Client, name string, rollouts []manifest.Rollout) error {
	tell(a.talk(), "Aborting %s. Nodes in mid-restart are seen through.\n", name)
	result, hooksOwed, err := a.windDown(ctx, a.engineFor(client, "abort", rollouts), name, len(rollouts) > 0)
	if errors.Is(err, errInterrupted) {
		return failed("interrupted; the abort is stored, and the next engine finishes it. Or run again: refit abort %s%s", name, a.connection.again())
	} else if err != nil {
		return failed("%w", err)
	}
	result.Engine = remainingEngine(ctx, client)
	text := "The rollout " + name + " is aborted, and its temporary changes are undone.\n"
	if hooksOwed {
		text += "Its hooks afterNode or afterRollout have not run. To run them: refit abort " + name + " -f FILE\n"
	}
	return show(a, result, text)
}

// standInPatience leaves the engine the time to take over the Lease of one that has died.
const standInPatience = 2 * defaultPatience

// windDown runs an engine until nothing temporary is left of a rollout that was aborted or deleted.
func (a *app) windDown(ctx context.Context, config engine.Config, name string, hasFile bool) (result view.Status, hooksOwed bool, err error) {
	display := a.display()
	result, undone := view.Status{Rollouts: []view.Rollout{}}, false
	var stuck *api.Wait
	var moved, unhooked, alone time.Time
	began := time.Now()
	err = follow(ctx, config, observe.Leftovers, display, func(f *fleet.Fleet, now time.Time) bool {
		r := f.Rollouts[name]
		if pod := f.Straggler(name); pod == nil || alone.IsZero() {
			alone = now
		} else if now.Sub(alone) >= standInPatience {
			stuck = &api.Wait{Message: "the extra " + pod.Ref() + " is still there: its Deployment's own pods are not ready, or its eviction is refused",
				Remedy: "Remove the cause and run this again, or delete the pod."}
			return true
		}
		if r == nil {
			result.Rollouts, stuck = result.Rollouts[:0], nil
			return !f.Traces(name, "") && len(f.StandInsOf(name)) == 0
		}
		display.show(f, []*fleet.Rollout{r}, "", now)
		result.Rollouts, undone = []view.Rollout{view.NewRollout(r)}, !r.Aborted()
		if stuck = f.Stuck(name); stuck == nil || moved.IsZero() {
			moved = now
		}
		if stuck != nil && ((stuck.Reason == api.ReasonCannotExecute && !hasFile) || now.Sub(moved) >= defaultPatience) {
			return true
		}
		if i := slices.IndexFunc(r.Status.Waits, func(g api.WaitGroup) bool { return g.Reason == api.ReasonStandIn }); i >= 0 && r.Status.Phase == api.RolloutAborted && r.Guarded() {
			stuck = &r.Status.Waits[i].Wait
			return true
		}
		hooksOwed = owesHooks(f, r)
		settled := r.Status.Phase == api.RolloutAborted || r.Status.Phase == api.RolloutComplete || (r.Status.Phase == api.RolloutBlocked && r.Status.Nodes.Total == 0)
		if c := meta.FindStatusCondition(r.Status.Conditions, api.ConditionStalled); c == nil || c.Reason != string(api.ReasonHookFailed) || unhooked.IsZero() {
			unhooked = now
		} else if now.Sub(unhooked) >= defaultPatience {
			stuck = &api.Wait{Message: c.Message, Remedy: "Remove the cause, and run this again."}
			return true
		}
		// This engine may have to wait for the Lease, or never get it.
		if hooksOwed && hasFile && now.Sub(began) < defaultPatience {
			return undone
		}
		return undone || (settled && !r.Deleting() && !r.Guarded() && !f.Traces(name, ""))
	})
	switch {
	case err != nil:
	case undone:
		err = fmt.Errorf("the rollout %s was resumed or given a new target before the abort had finished", name)
	case stuck != nil:
		err = unsettled(name, stuck)
	}
	return result, hooksOwed, err
}

func owesHooks(f *fleet.Fleet, r *fleet.Rollout) bool {
	for _, u := range f.Upgrades {
		if u.Spec.RolloutUID == r.UID && u.Status.AfterNodeDue {
			return true
		}
	}
	return r.Status.Hooks.ID != "" && len(r.Spec.Hooks.AfterRollout) > 0
}
