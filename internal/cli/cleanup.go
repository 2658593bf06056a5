package cli

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/observe"
)

// cleanedUp is the answer of "refit cleanup".
type cleanedUp struct {
	// Standing names the rollouts that still exist, and so keep their marks.
	Standing []string `json:"standing"`
}

func (a *app) cleanup() *cobra.Command {
	return &cobra.Command{
		Use:   "cleanup",
		Short: "Undo all that deleted rollouts have left on the nodes",
		Long: `Undo all that deleted rollouts have left on the nodes: labels, cordons, taints,
maintenance Leases and extra pods. Rollouts that still exist keep theirs.

A node in mid-restart is seen through first. Cleanup needs no engine and runs no
step or hook. If something is left and the CRDs are gone already, it installs
them again.`,
		Example: "  refit cleanup",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			client, err := a.connect(ctx, kube.EnginePermissions())
			if err != nil {
				return err
			}
			for {
				f, err := observe.Snapshot(ctx, client, observe.Remains)
				if err != nil {
					return failed("%w", err)
				}
				for _, n := range f.Nodes() {
					if n.ClaimError != "" {
						return failed("the annotation %s of the node %s cannot be read: %s\nUse the Refit that wrote it, or give the node back by hand and remove the annotation.", api.AnnotationClaim, n.Name, n.ClaimError)
					}
				}
				remains := f.Remains()
				if len(remains) == 0 {
					return a.showCleanedUp(f)
				}
				if err := a.cleanUpAfter(ctx, client, remains); err != nil {
					return failed("%w", err)
				}
			}
		},
	}
}

// cleanUpAfter waits for the first of these rollouts. Its engine works on them all.
func (a *app) cleanUpAfter(ctx context.Context, client *kube.Client, names []string) error {
	if names[0] != "" {
		tell(a.talk(), "Cleaning up after %s. Nodes in mid-restart are seen through.\n", fleet.Text(fleet.Sample(names, 5), 400))
	}
	if err := client.Install(ctx); err != nil {
		return err
	}
	// A CRD that is being deleted goes with its last rollout, and a watch would wait for it to come back.
	served, gone := context.WithCancel(ctx)
	defer gone()
	go wait.UntilWithContext(served, func(ctx context.Context) {
		if _, err := client.Rollouts.List(ctx, metav1.ListOptions{Limit: 1}); apierrors.IsNotFound(err) {
			gone()
		}
	}, 2*time.Second)
	_, _, err := a.windDown(served, a.engineFor(client, "cleanup", nil), names[0], false)
	if errors.Is(err, errInterrupted) && ctx.Err() == nil {
		return nil
	}
	return err
}

func (a *app) showCleanedUp(f *fleet.Fleet) error {
	result := cleanedUp{Standing: append([]string{}, slices.Sorted(maps.Keys(f.Rollouts))...)}
	text := "Nothing is left of deleted rollouts.\n"
	if len(result.Standing) > 0 {
		text += "These still exist, and keep their marks: " + fleet.Sample(result.Standing, 5) + "\n"
	}
	return show(a, result, text)
}
