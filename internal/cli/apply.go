package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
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
	"refit.dev/refit/internal/observe"
	"refit.dev/refit/internal/preflight"
	"refit.dev/refit/internal/sim"
	"refit.dev/refit/internal/view"
)

// defaultPatience is how long a blocked rollout gets to become unblocked by itself.
const defaultPatience = 15 * time.Second

// driveOptions are the flags of the commands that drive rollouts from files.
type driveOptions struct {
	files []string
	wait  time.Duration
	waive []string
	// assume is a flag of apply alone.
	assume assumptions
	// only, if set, are the nodes that the command is about.
	only []*fleet.Node
	// back means that the command is a rollback.
	back bool
}

func (o *driveOptions) bind(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "a file or folder of NodeRollouts, or - for standard input; may be repeated")
	flags.DurationVar(&o.wait, "wait", 0, "how long to keep waiting once nothing can go on without a person (default: 15s if blocked, else not at all)")
	bindWaive(flags, &o.waive)
}

// checkOptional is for the commands that drive only when they are given files.
func (o *driveOptions) checkOptional(cmd *cobra.Command, _ []string) error {
	for _, name := range []string{"wait", "waive"} {
		if len(o.files) == 0 && cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s needs -f: without the rollout's file, %s only stores the request", name, cmd.Name())
		}
	}
	return nil
}

// load reads the files' rollouts, with the waivers.
func (o *driveOptions) load(stdin io.Reader) ([]manifest.Rollout, error) {
	rollouts, err := manifest.Load(o.files, stdin)
	if err != nil {
		return nil, err
	}
	return rollouts, waive(rollouts, o.waive)
}

func (a *app) apply() *cobra.Command {
	var options driveOptions
	var yes bool
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Check rollouts, show the forecast, and drive them to their end",
		Long: `Check rollouts, show the forecast, ask, and drive them to their end. A blocker
of a whole pool stops it at once. One of single nodes holds only those.

While another engine is active, apply follows, and takes over if that one stops.
It runs only the steps in the files that it was given. Interrupt it at any time:
the same command resumes.`,
		Example: "  refit apply -f rollout.yaml\n  refit apply -f rollouts/ --yes --wait 1h",
		Args:    noWords("-f"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(options.files) == 0 {
				return errors.New("apply needs a file: refit apply -f FILE")
			}
			return a.applyFiles(cmd, options, yes)
		},
	}
	options.bind(cmd.Flags())
	options.assume.bind(cmd.Flags())
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask before starting")
	return cmd
}

func (a *app) applyFiles(cmd *cobra.Command, options driveOptions, yes bool) error {
	ctx := cmd.Context()
	files, err := manifest.LoadAll(options.files, a.In)
	if err != nil {
		return err
	}
	if err := waive(files.Rollouts, options.waive); err != nil {
		return err
	}
	client, err := a.prepareAll(ctx, files)
	if err == nil && len(files.Rollouts) > 0 {
		err = a.foresee(ctx, client, files, options.assume.Assumptions)
	}
	if err != nil {
		return err
	}
	if !yes {
		if err := a.confirm(ctx, slices.Contains(options.files, "-")); err != nil {
			return err
		}
	}
	if len(files.Rollouts) == 0 {
		if err := storePolicy(ctx, client, files.Policy); err != nil {
			return err
		}
		return show(a, view.Status{Engine: remainingEngine(ctx, client), Rollouts: []view.Rollout{}}, "The RolloutPolicy is stored.\n")
	}
	if err := store(ctx, client, files.Rollouts); err != nil {
		return err
	}
	return a.drive(cmd, client, files.Rollouts, options)
}

// prepare is prepareAll for at least one rollout.
func (a *app) prepare(ctx context.Context, rollouts []manifest.Rollout) (*kube.Client, error) {
	return a.prepareAll(ctx, manifest.Files{Rollouts: rollouts, Policy: rollouts[0].Policy})
}

// prepareAll checks all that can be checked without changing anything, and shows what will happen.
func (a *app) prepareAll(ctx context.Context, files manifest.Files) (*kube.Client, error) {
	rollouts, permissions, policy := files.Rollouts, append(kube.EnginePermissions(), kube.StorePermission()), ""
	if files.Policy != nil {
		permissions, policy = append(permissions, kube.PolicyPermission()), view.PreviewPolicy(files.Policy.Spec)
	}
	var specs []*api.NodeRollout
	for _, r := range rollouts {
		specs = append(specs, r.NodeRollout)
	}
	client, err := a.connect(ctx, append(permissions, kube.PermissionsFor(specs...)...))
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
		slices.ContainsFunc(rollouts, func(r manifest.Rollout) bool { return r.Spec.NeedsLocal() }):
		return nil, failed("the controller %s holds the Lease and may not run Local steps or use your SSH keys; start it with --allow-local-commands, or stop it while apply runs. "+
			"For SSH, inPlace.ssh.secretRef gives it a key of its own", holder.Identity)
	}
	tell(a.talk(), "%s%sCluster: %s\n", policy, previews, client.Host)
	if active {
		tell(a.talk(), "Another engine holds the Lease (%s). This one follows, and takes over if that one stops.\n", fleet.Text(holder.Identity, 300))
	} else if holder != nil {
		tell(a.talk(), "The last engine did not give up the Lease. Taking over takes about 10 s.\n")
	}
	return client, nil
}

func preview(ctx context.Context, client *kube.Client, rollouts []manifest.Rollout) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, client.Timeout)
	defer cancel()
	nodes, err := listNodes(ctx, client)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for _, file := range rollouts {
		r := fleet.NewRollout(file.NodeRollout)
		pool := slices.DeleteFunc(slices.Clone(nodes), func(n *fleet.Node) bool { return !r.Selects(n) })
		if len(pool) == 0 && !owesNodes(ctx, client, r.Name) {
			return "", fmt.Errorf("%s: spec.nodeSelector: %s matches no node of the %d in the cluster at %s; compare it with: kubectl get nodes --show-labels",
				file.At("spec", "nodeSelector"), r.Selector(), len(nodes), client.Host)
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
	tell(a.talk(), "Start? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		// An error leaves the answer empty.
		answer, _ := bufio.NewReader(a.In).ReadString('\n')
		answers <- answer
	}()
	select {
	case <-ctx.Done():
		tell(a.talk(), "\n")
	case answer := <-answers:
		if answer == "" {
			tell(a.talk(), "\n")
			return unasked
		}
		if word := strings.ToLower(strings.TrimSpace(answer)); word == "y" || word == "yes" {
			return nil
		}
	}
	return failed("not started; nothing was changed")
}

// foresee shows the findings and the forecast, and refuses a rollout that a blocker keeps from starting at all.
func (a *app) foresee(ctx context.Context, client *kube.Client, files manifest.Files, assume sim.Assumptions) error {
	scene, err := observe.Survey(ctx, client)
	if err != nil {
		return err
	}
	s := subject{Scene: scene, client: client}
	s.adopt(files)
	if err := s.resolve(ctx); err != nil {
		return err
	}
	s.probe(ctx)
	report := preflight.Run(scene, s.names()...)
	tell(a.talk(), "\n%s", view.FindingsInBrief(report))
	if err := s.refusal(report); err != nil {
		return err
	}
	forecast, err := s.forecast(ctx, sim.Options{Start: time.Now(), Assume: assume, Effort: sim.Quick})
	if err == nil {
		tell(a.talk(), "\n%s\n", view.Forecast(forecast, applyRows))
	}
	return err
}

// refusal is the error for files in which every rollout that would move has a blocker of its whole pool. If one can go on,
// or has begun something that needs an engine to end, the engine holds the others by itself.
func (s *subject) refusal(report preflight.Report) (err error) {
	for _, name := range s.names() {
		r := s.Fleet.Rollouts[name]
		i := slices.IndexFunc(report.Findings, func(f preflight.Finding) bool { return f.WholePool && slices.Contains(f.Rollouts, name) })
		switch {
		case r.Guarded() || r.Rollback() != "":
			return nil
		case r.Paused():
		case i >= 0 && err == nil:
			f, hint := report.Findings[i], ""
			if !f.Firm {
				hint = "\nTo start all the same, add: --waive " + fleet.ShellWord(string(f.ID)+"="+f.Object)
			}
			err = failed("not started, because %s blocks the whole pool; nothing was changed%s", f.Object, hint)
		case i < 0 && len(r.Spec.After) == 0:
			return nil
		}
	}
	return err
}
