package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/manifest"
	"refit.dev/refit/internal/view"
)

// defaultPatience is how long a blocked rollout gets to become unblocked by itself.
const defaultPatience = 15 * time.Second

// driveOptions are the flags of the commands that drive rollouts from files.
type driveOptions struct {
	files []string
	wait  time.Duration
	// only, if set, are the nodes that the command is about.
	only []*fleet.Node
}

func (o *driveOptions) bind(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "a file or folder of NodeRollouts, or - for standard input; may be repeated")
	flags.DurationVar(&o.wait, "wait", 0, "how long to keep waiting once nothing can go on without a person (default: 15s if blocked, else not at all)")
}

func (a *app) apply() *cobra.Command {
	var options driveOptions
	var yes bool
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Store rollouts and drive them to their end",
		Long: `Store rollouts and drive them to their end.

While another engine is active, apply follows, and takes over if that one stops.
It runs only the steps in the files that it was given. Interrupt it at any time:
the same command resumes.`,
		Example: "  refit apply -f rollout.yaml\n  refit apply -f rollouts/ --yes --wait 1h",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("apply takes its files with -f: refit apply -f %s", shellWord(args[0]))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(options.files) == 0 {
				return errors.New("apply needs a file: refit apply -f FILE")
			}
			rollouts, err := manifest.Load(options.files, a.In)
			if err != nil {
				return err
			}
			client, err := a.prepare(cmd.Context(), rollouts)
			if err != nil {
				return err
			}
			if !yes {
				if err := a.confirm(cmd.Context(), slices.Contains(options.files, "-")); err != nil {
					return err
				}
			}
			if err := store(cmd.Context(), client, rollouts); err != nil {
				return err
			}
			return a.drive(cmd, client, rollouts, options)
		},
	}
	options.bind(cmd.Flags())
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask before starting")
	return cmd
}

// prepare checks all that can be checked without changing anything, and shows what will happen.
func (a *app) prepare(ctx context.Context, rollouts []manifest.Rollout) (*kube.Client, error) {
	permissions := append(kube.EnginePermissions(), kube.StorePermission())
	if slices.ContainsFunc(rollouts, func(r manifest.Rollout) bool { return r.Spec.Drain.OnTimeout == api.TimeoutForce }) {
		permissions = append(permissions, kube.ForcePermission())
	}
	if slices.ContainsFunc(rollouts, func(r manifest.Rollout) bool { return fleet.NewRollout(r.NodeRollout).UsesProvider() }) {
		permissions = append(permissions, kube.ReplacePermission())
	}
	client, err := a.connect(ctx, permissions)
	if err != nil {
		return nil, err
	}
	previews, err := preview(ctx, client, rollouts)
	if err != nil {
		return nil, err
	}
	holder, until, err := client.LastEngine(ctx)
	active := holder != nil && time.Now().Before(until)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read the Lease: %w", err)
	case active && holder.Command == kube.ControllerCommand && !holder.LocalCommands &&
		slices.ContainsFunc(rollouts, func(r manifest.Rollout) bool { return r.Spec.HasScripts() }):
		return nil, failed("the controller %s holds the Lease and may not run Local steps; start it with --allow-local-commands, or stop it while apply runs", holder.Identity)
	}
	say(a.talk(), "%sCluster: %s\n", previews, client.Host)
	if active {
		say(a.talk(), "Another engine holds the Lease (%s). This one follows, and takes over if that one stops.\n", fleet.Text(holder.Identity, 300))
	} else if holder != nil {
		say(a.talk(), "The last engine did not give up the Lease. Taking over takes about 10 s.\n")
	}
	return client, nil
}

func preview(ctx context.Context, client *kube.Client, rollouts []manifest.Rollout) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, client.Timeout)
	defer cancel()
	nodes, err := client.Core.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", fmt.Errorf("cannot list nodes: %w", err)
	}
	var text strings.Builder
	for _, file := range rollouts {
		r := fleet.NewRollout(file.NodeRollout)
		var pool []*fleet.Node
		for i := range nodes.Items {
			if n := fleet.NewNode(&nodes.Items[i]); r.Selects(n) {
				pool = append(pool, n)
			}
		}
		if len(pool) == 0 && !owesNodes(ctx, client, r.Name) {
			return "", fmt.Errorf("%s: spec.nodeSelector: %s matches no node of the %d in the cluster at %s; compare it with: kubectl get nodes --show-labels",
				file.At("spec", "nodeSelector"), r.Selector(), len(nodes.Items), client.Host)
		}
		text.WriteString(view.Preview(r, pool, time.Now()))
	}
	return text.String(), nil
}

// owesNodes reports whether a pool may be empty because its machines are between removal and replacement.
func owesNodes(ctx context.Context, client *kube.Client, rollout string) bool {
	list, err := client.Upgrades.List(ctx, metav1.ListOptions{LabelSelector: api.LabelRollout + "=" + rollout})
	return err == nil && slices.ContainsFunc(list.Items, func(u api.NodeUpgrade) bool { return fleet.Unsettled(&u) })
}

func (a *app) confirm(ctx context.Context, inputUsed bool) error {
	unasked := errors.New("there is no input to answer from; pass --yes to start without being asked")
	if inputUsed {
		return unasked
	}
	say(a.talk(), "Start? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		// An error leaves the answer empty.
		answer, _ := bufio.NewReader(a.In).ReadString('\n')
		answers <- answer
	}()
	select {
	case <-ctx.Done():
		say(a.talk(), "\n")
	case answer := <-answers:
		if answer == "" {
			say(a.talk(), "\n")
			return unasked
		}
		if word := strings.ToLower(strings.TrimSpace(answer)); word == "y" || word == "yes" {
			return nil
		}
	}
	return failed("not started; nothing was changed")
}

// store writes the rollouts with a new request, so that only a status made after now can end the command.
func store(ctx context.Context, client *kube.Client, rollouts []manifest.Rollout) error {
	if err := client.Install(ctx); err != nil {
		return err
	}
	for _, r := range rollouts {
		metav1.SetMetaDataAnnotation(&r.ObjectMeta, api.AnnotationRequest, token())
		stored, err := client.Store(ctx, r.NodeRollout)
		if err != nil {
			return fmt.Errorf("%s: cannot store the rollout %s: %w", r.At(), r.Name, err)
		}
		r.UID = stored.UID
	}
	return nil
}
