package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/observe"
	"refit.dev/refit/internal/plan"
	"refit.dev/refit/internal/preflight"
	"refit.dev/refit/internal/view"
)

func (a *app) why() *cobra.Command {
	return &cobra.Command{
		Use:     "why NODE",
		Short:   "Say what a node waits for or why it failed, and what would help",
		Example: "  refit why worker-3",
		Args:    needs("node"),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := a.connection.open(cmd.Context())
			if err != nil {
				return err
			}
			why, err := a.explain(cmd.Context(), client, args[0])
			if err != nil {
				return err
			}
			return show(a, why, why.Text())
		},
	}
}

// explain makes the engine's decision once, on a snapshot, and performs none of it.
func (a *app) explain(ctx context.Context, client *kube.Client, name string) (view.Why, error) {
	f, err := observe.Snapshot(ctx, client, observe.Everything)
	if apierrors.IsNotFound(err) {
		return view.Why{}, fmt.Errorf("there are no rollouts in the cluster at %s", client.Host)
	} else if err != nil {
		return view.Why{}, err
	}
	node := f.Node(name)
	for _, u := range f.Unsettled() {
		if node == nil && u.Spec.Node == name && u.Spec.NodeUID != "" {
			// It is gone, and its replacement is still owed.
			node = &fleet.Node{Name: name, UID: u.Spec.NodeUID}
		}
	}
	if node == nil {
		return view.Why{}, unknownNode(name)
	}
	now := time.Now()
	holder, err := client.ActiveEngine(ctx, now)
	if err != nil {
		return view.Why{}, fmt.Errorf("cannot read the Lease: %w", err)
	}
	pending := view.Explaining(f, holder)
	// A version that cannot be read only leaves the skew unchecked.
	scene := &preflight.Scene{Fleet: f, Pending: pending, Now: now}
	scene.Server, _ = client.ServerVersion(ctx)
	for _, r := range f.Rollouts {
		if r.Selects(node) && !r.Deleting() {
			pending.Checks[r.UID] = preflight.Gate(scene, r.Name)
		}
	}
	return view.Inquiry{
		Fleet: f, Decision: plan.Decide(f, pending, now), Engine: holder, Flags: a.connection.again(),
		Trouble: func(p *fleet.Pod) string { return readTrouble(ctx, client, p) },
	}.Why(node), nil
}

// readTrouble only adds detail, so a pod that is gone or events that may not be read are no error.
func readTrouble(ctx context.Context, client *kube.Client, p *fleet.Pod) string {
	ctx, cancel := context.WithTimeout(ctx, client.Timeout)
	defer cancel()
	core := client.Core.CoreV1()
	// A list, because the roles that may ask why need not have the verb get.
	pods, err := core.Pods(p.Namespace).List(ctx, metav1.ListOptions{FieldSelector: fields.Set{"metadata.name": p.Name}.String()})
	if err != nil || len(pods.Items) == 0 || pods.Items[0].UID != p.UID {
		return ""
	}
	about := fields.Set{"involvedObject.uid": string(p.UID), "type": corev1.EventTypeWarning}
	warnings, err := core.Events(p.Namespace).List(ctx, metav1.ListOptions{FieldSelector: about.String()})
	if err != nil {
		return view.Trouble(&pods.Items[0], nil)
	}
	return view.Trouble(&pods.Items[0], warnings.Items)
}
