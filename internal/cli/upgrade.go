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
	"refit.dev/refit/internal/manifest"
	"refit.dev/refit/internal/view"
)

func (a *app) upgrade() *cobra.Command {
	var options driveOptions
	cmd := &cobra.Command{
		Use:   "upgrade NODE... [-f FILE]",
		Short: "Upgrade exactly these nodes, also in a paused or OnDelete rollout",
		Long: `Upgrade exactly these nodes, also in a paused or OnDelete rollout.

They go ahead of weights and stages. Limits, budgets, holds, windows, leases and
a halt still apply. The request is stored on each node. With -f it also stores
the rollouts of that file that select the nodes, and drives them for these nodes
only. One whose target is new to the cluster is stored paused.`,
		Example: "  refit upgrade worker-3 worker-4 -f rollout.yaml",
		Args:    cobra.MatchAll(needsNodes, options.checkOptional),
		RunE: func(cmd *cobra.Command, names []string) error {
			if len(options.files) > 0 {
				return a.upgradeFrom(cmd, names, options)
			}
			return a.requestUpgrade(cmd.Context(), names)
		},
	}
	options.bind(cmd.Flags())
	return cmd
}

func (a *app) requestUpgrade(ctx context.Context, names []string) error {
	client, err := a.connection.open(ctx)
	if err != nil {
		return err
	}
	stored, err := listRollouts(ctx, client)
	if err != nil {
		return err
	}
	nodes, rollouts, err := onRequest(ctx, client, names, stored)
	if err != nil {
		return err
	}
	if err := request(ctx, client, nodes, rollouts); err != nil {
		return err
	}
	result, text := view.Status{Engine: remainingEngine(ctx, client)}, "The request is stored. It holds for the present target, until the node is up to date.\n"
	for _, r := range rollouts {
		result.Rollouts = append(result.Rollouts, view.NewRollout(r))
	}
	if notice := result.Unattended(); notice != "" {
		text += notice + "\n"
	}
	return show(a, result, text)
}

func (a *app) upgradeFrom(cmd *cobra.Command, names []string, options driveOptions) error {
	ctx := cmd.Context()
	all, err := options.load(a.In)
	if err != nil {
		return err
	}
	client, err := a.connection.open(ctx)
	if err != nil {
		return err
	}
	var given []*fleet.Rollout
	for _, file := range all {
		given = append(given, fleet.NewRollout(file.NodeRollout))
	}
	nodes, rollouts, err := onRequest(ctx, client, names, given)
	if err != nil {
		return err
	}
	files := slices.DeleteFunc(slices.Clone(all), func(file manifest.Rollout) bool {
		return !slices.ContainsFunc(rollouts, func(r *fleet.Rollout) bool { return r.Name == file.Name })
	})
	if client, err = a.prepare(ctx, files); err != nil {
		return err
	}
	if err := requireStored(ctx, client, files, all); err != nil {
		return err
	}
	if err := a.pauseChanged(ctx, client, files); err != nil {
		return err
	}
	// The spec goes first, or a running engine could find the nodes current and drop the request.
	if err := store(ctx, client, files); err != nil {
		return err
	}
	if err := request(ctx, client, nodes, rollouts); err != nil {
		return err
	}
	for _, file := range files {
		// Only a status made after the request may end the command.
		if _, err := client.Annotate(ctx, file.Name, kube.Edits{api.AnnotationRequest: new(token())}); err != nil {
			return unknownRollout(file.Name, err)
		}
	}
	options.only = nodes
	return a.drive(cmd, client, files, options)
}

// pauseChanged pauses the rollouts whose target is new to the cluster, or another engine would take all their nodes.
func (a *app) pauseChanged(ctx context.Context, client *kube.Client, files []manifest.Rollout) error {
	stored, err := listRollouts(ctx, client)
	for _, file := range files {
		if err == nil && !hasTarget(stored, file) && !file.Spec.Paused && file.Spec.Strategy != api.StrategyOnDelete {
			metav1.SetMetaDataAnnotation(&file.ObjectMeta, api.AnnotationPaused, "true")
			tell(a.talk(), "The rollout %s is stored paused, so that no other node starts. For the others, run: refit resume %[1]s\n", file.Name)
		}
	}
	return err
}

// onRequest finds the nodes, and those of the rollouts that select them. Each node must have one.
func onRequest(ctx context.Context, client *kube.Client, names []string, rollouts []*fleet.Rollout) ([]*fleet.Node, []*fleet.Rollout, error) {
	nodes, err := getNodes(ctx, client, names)
	for _, n := range nodes {
		if !slices.ContainsFunc(rollouts, func(r *fleet.Rollout) bool { return r.Selects(n) }) {
			return nil, nil, fmt.Errorf("no rollout selects the node %s", n.Name)
		}
	}
	return nodes, slices.DeleteFunc(rollouts, func(r *fleet.Rollout) bool { return !slices.ContainsFunc(nodes, r.Selects) }), err
}

func request(ctx context.Context, client *kube.Client, nodes []*fleet.Node, rollouts []*fleet.Rollout) error {
	for _, n := range nodes {
		if _, err := annotateNode(ctx, client, n, kube.Edits{api.AnnotationUpgrade: new(fleet.UpgradeRequest(rollouts))}); err != nil {
			return err
		}
	}
	return nil
}
