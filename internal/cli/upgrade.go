package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/manifest"
	"refit.dev/refit/internal/observe"
	"refit.dev/refit/internal/view"
)

func (a *app) upgrade() *cobra.Command {
	var options driveOptions
	cmd := &cobra.Command{
		Use:   "upgrade NODE... [-f FILE]",
		Short: "Ask for the replacement of outdated nodes under the strategy OnDelete",
		Long: `Ask for the replacement of outdated nodes under the strategy OnDelete.

The request is stored on each node. With -f it also stores the rollouts of that file
that select the nodes, and drives them as apply does.`,
		Example: "  refit upgrade worker-3 worker-4 -f rollout.yaml",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("upgrade needs the name of a node; usage: refit upgrade NODE... [-f FILE]")
			}
			return nil
		},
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
	f, err := observe.Snapshot(ctx, client, observe.Progress)
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("there are no rollouts in the cluster at %s", client.Host)
	} else if err != nil {
		return err
	}
	var stored []*fleet.Rollout
	for _, r := range f.Rollouts {
		stored = append(stored, r)
	}
	nodes, rollouts, err := onRequest(ctx, client, names, stored)
	if err != nil {
		return err
	}
	if err := request(ctx, client, nodes); err != nil {
		return err
	}
	result, text := view.Status{Engine: remainingEngine(ctx, client)}, "The request is stored. A node that is up to date stays until it is outdated.\n"
	for _, r := range rollouts {
		result.Rollouts = append(result.Rollouts, view.NewRollout(r))
	}
	if result.Engine == nil {
		text += view.NoEngine + "\n"
	}
	return show(a, result, text)
}

func (a *app) upgradeFrom(cmd *cobra.Command, names []string, options driveOptions) error {
	ctx := cmd.Context()
	files, err := manifest.Load(options.files, a.In)
	if err != nil {
		return err
	}
	client, err := a.connection.open(ctx)
	if err != nil {
		return err
	}
	var given []*fleet.Rollout
	for _, file := range files {
		given = append(given, fleet.NewRollout(file.NodeRollout))
	}
	nodes, rollouts, err := onRequest(ctx, client, names, given)
	if err != nil {
		return err
	}
	files = slices.DeleteFunc(files, func(file manifest.Rollout) bool {
		return !slices.ContainsFunc(rollouts, func(r *fleet.Rollout) bool { return r.Name == file.Name })
	})
	if client, err = a.prepare(ctx, files); err != nil {
		return err
	}
	if err := request(ctx, client, nodes); err != nil {
		return err
	}
	if err := store(ctx, client, files); err != nil {
		return err
	}
	options.only = nodes
	return a.drive(cmd, client, files, options)
}

// onRequest finds the nodes, and those of the rollouts that replace them on request. Each node must have one.
func onRequest(ctx context.Context, client *kube.Client, names []string, rollouts []*fleet.Rollout) (nodes []*fleet.Node, found []*fleet.Rollout, _ error) {
	ctx, cancel := context.WithTimeout(ctx, client.Timeout)
	defer cancel()
	slices.SortFunc(rollouts, func(a, b *fleet.Rollout) int { return strings.Compare(a.Name, b.Name) })
	replaces := func(r *fleet.Rollout, n *fleet.Node) bool { return r.Strategy == api.StrategyOnDelete && r.Selects(n) }
	for _, name := range names {
		object, err := client.Core.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil, nil, unknownNode(name)
		} else if err != nil {
			return nil, nil, fmt.Errorf("cannot read the node %q: %w", name, err)
		}
		n := fleet.NewNode(object)
		if !slices.ContainsFunc(rollouts, func(r *fleet.Rollout) bool { return replaces(r, n) }) {
			return nil, nil, fmt.Errorf("no rollout with the strategy OnDelete selects the node %s; to see what it waits for, run: refit why %[1]s", name)
		}
		nodes = append(nodes, n)
	}
	return nodes, slices.DeleteFunc(rollouts, func(r *fleet.Rollout) bool {
		return !slices.ContainsFunc(nodes, func(n *fleet.Node) bool { return replaces(r, n) })
	}), nil
}

func request(ctx context.Context, client *kube.Client, nodes []*fleet.Node) error {
	ctx, cancel := context.WithTimeout(ctx, client.Timeout)
	defer cancel()
	patch := kube.MetaPatch{Annotations: kube.Edits{api.AnnotationUpgrade: new("true")}}
	for _, n := range nodes {
		if _, err := client.Core.CoreV1().Nodes().Patch(ctx, n.Name, types.MergePatchType, patch.JSON(), metav1.PatchOptions{FieldManager: kube.FieldManager}); err != nil {
			return fmt.Errorf("cannot annotate the node %s: %w", n.Name, err)
		}
	}
	return nil
}

func unknownNode(name string) error {
	return fmt.Errorf("there is no node named %q; to list them, run: kubectl get nodes", name)
}
