package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/engine"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/manifest"
	"refit.dev/refit/internal/observe"
	"refit.dev/refit/internal/view"
)

// drive runs stored rollouts to their end, and reports how that was.
func (a *app) drive(cmd *cobra.Command, client *kube.Client, rollouts []manifest.Rollout, options driveOptions) error {
	config := a.engineFor(client, cmd.Name(), rollouts)
	config.OnRequest, config.Assume = len(options.only) > 0, options.assume.Assumptions
	d := driver{display: a.display(), rollouts: rollouts, only: options.only, back: options.back, blockedFor: defaultPatience}
	if cmd.Flags().Changed("wait") {
		d.blockedFor, d.stillFor = options.wait, options.wait
	}
	err := follow(cmd.Context(), config, observe.Progress, d.display, d.look)
	if errors.Is(err, errInterrupted) {
		return failed("interrupted; nodes under way stay cordoned, and an apply step that has begun runs on\n%s", resumeHint(rollouts, options, a.connection.again()))
	} else if err != nil {
		return failed("%w", err)
	}
	d.result.Engine = remainingEngine(cmd.Context(), client)
	var text strings.Builder
	for _, r := range d.result.Rollouts {
		text.WriteString(r.Text(time.Now()))
	}
	if err := show(a, d.result, text.String()); err != nil || d.end.code == exitDone {
		return err
	}
	return d.end
}

// engineFor describes an engine that executes these stored rollouts, for as long as they are as in their files.
func (a *app) engineFor(client *kube.Client, command string, rollouts []manifest.Rollout) engine.Config {
	config := a.engine(client, command)
	config.As.LocalCommands, config.As.Rollouts = len(rollouts) > 0, []string{}
	for _, r := range rollouts {
		config.As.Rollouts = append(config.As.Rollouts, r.Name)
	}
	config.Executes = func(stored *api.NodeRollout) bool {
		return slices.ContainsFunc(rollouts, func(r manifest.Rollout) bool { return r.UID == stored.UID && differs(r, stored) == "" })
	}
	return config
}

func resumeHint(rollouts []manifest.Rollout, options driveOptions, connection string) string {
	files := ""
	for _, file := range options.files {
		files += " -f " + fleet.ShellWord(file)
	}
	command := "apply"
	if options.back {
		command = "rollback " + rollouts[0].Name
	} else if len(options.only) > 0 {
		command = "upgrade"
		for _, n := range options.only {
			command += " " + n.Name
		}
	}
	hint := "To resume, run: refit " + command + files + connection
	for _, waiver := range options.waive {
		hint += " --waive " + fleet.ShellWord(waiver)
	}
	for _, r := range rollouts {
		hint += "\nTo give the nodes back instead, run: refit abort " + r.Name
		if r.Spec.Replace != nil {
			hint += files
		}
		if hint += connection; len(r.Spec.Preflight.RelaxWebhooks) > 0 {
			hint += "\nUntil then its webhooks stay relaxed, if a node is under way."
		}
	}
	return hint
}

// differs names the part of the cluster's copy that would make this machine run
// something, or reach some host, that the file does not name.
func differs(file manifest.Rollout, stored *api.NodeRollout) string {
	switch {
	case !equality.Semantic.DeepEqual(file.Spec.InPlace, stored.Spec.InPlace):
		return "spec.inPlace"
	case file.Spec.Target.Config != stored.Spec.Target.Config:
		return "spec.target.config"
	case !equality.Semantic.DeepEqual(file.Spec.Target.Follow, stored.Spec.Target.Follow):
		return "spec.target.follow"
	case !equality.Semantic.DeepEqual(file.Spec.Replace, stored.Spec.Replace):
		return "spec.replace"
	case !equality.Semantic.DeepEqual(file.Spec.Hooks, stored.Spec.Hooks):
		return "spec.hooks"
	case !equality.Semantic.DeepEqual(file.Spec.Notifications, stored.Spec.Notifications):
		return "spec.notifications"
	case !equality.Semantic.DeepEqual(file.Spec.Verify.Gates, stored.Spec.Verify.Gates):
		return "spec.verify.gates"
	case !slices.Equal(file.Spec.Preflight.RelaxWebhooks, stored.Spec.Preflight.RelaxWebhooks):
		return "spec.preflight.relaxWebhooks"
	case file.Spec.Replace != nil && file.Spec.Strategy != stored.Spec.Strategy:
		return "spec.strategy"
	case !equality.Semantic.DeepEqual(file.Spec.NodeSelector, stored.Spec.NodeSelector):
		return "spec.nodeSelector"
	}
	return ""
}

// driver watches rollouts until none can go further.
type driver struct {
	display  *display
	rollouts []manifest.Rollout
	only     []*fleet.Node
	back     bool
	// blockedFor and stillFor are how long to wait in the phase Blocked, and in the others that need a person.
	blockedFor, stillFor time.Duration

	// since is when the rollouts came to stand still.
	since  time.Time
	result view.Status
	end    exit
}

func (d *driver) look(f *fleet.Fleet, now time.Time) bool {
	var present []*fleet.Rollout
	defer func() { d.display.show(f, present, "", now) }()
	d.result, d.end = view.Status{Rollouts: []view.Rollout{}}, exit{}
	moving, patience := false, time.Duration(0)
	for _, file := range d.rollouts {
		r := f.Rollouts[file.Name]
		if r == nil || r.UID != file.UID {
			moving = moving || f.Traces(file.Name, file.UID)
			d.end = exit{code: exitFailed, err: fmt.Errorf("the rollout %s was deleted; its temporary changes are undone", file.Name)}
			continue
		}
		present = append(present, r)
		if part := differs(file, r.NodeRollout); part != "" {
			d.end = exit{code: exitFailed, err: fmt.Errorf(
				"stopped: %s of the rollout %s in the cluster differs from %s, and apply runs only what is in its files\n"+
					"Find out who changed it. Then apply again, or run: refit abort %[2]s", part, r.Name, file.File)}
			return true
		}
		d.result.Rollouts = append(d.result.Rollouts, view.NewRollout(r))
		if _, refused := r.Annotations[api.AnnotationRolledBack]; d.back && r.Rollback() == "" && (!refused || !sameTarget(r.Spec.Target, file.Spec.Target)) {
			d.end = exit{code: exitFailed, err: fmt.Errorf(
				"stopped: a retry or a new target has called off the rollback of %s, and nodes under way stay cordoned\n"+
					"Find out who did that. Then roll it back again, or run: refit apply", r.Name)}
			return true
		}
		if stuck := f.Stuck(r.Name); stuck != nil && r.Deleting() {
			d.end, patience = exit{code: exitFailed, err: unsettled(r.Name, stuck)}, max(patience, d.blockedFor)
			continue
		}
		status := r.Status
		code, wait := d.judge(r)
		served := d.served(f, r) && status.Failures == 0 && status.Phase != api.RolloutHalted
		if served {
			code, wait = exitDone, 0
		}
		busy := status.Phase == api.RolloutProgressing || (status.Phase == api.RolloutWaiting && !served)
		moving = moving || busy || r.Deleting() || status.ObservedRequest != r.Request() || status.ObservedGeneration != r.Generation
		patience = max(patience, wait)
		if code != exitDone && d.end.code != exitFailed {
			d.end.code = code
		}
	}
	if moving || d.since.IsZero() {
		d.since = now
	}
	return !moving && now.Sub(d.since) >= patience
}

// served reports whether the command is about some nodes only, and each of those is at the rollout's target or has been replaced.
func (d *driver) served(f *fleet.Fleet, r *fleet.Rollout) bool {
	return len(d.only) > 0 && !slices.ContainsFunc(d.only, func(asked *fleet.Node) bool {
		n := f.Node(asked.Name)
		if gone := n == nil || n.UID != asked.UID; gone && replaced(f, asked) {
			return false
		}
		// An engine that cannot execute the rollout leaves the labels of an earlier target.
		return n == nil || n.Labels[api.LabelState] != string(api.NodeCurrent) || (r.Selects(n) && n.Labels[r.RevisionLabel()] != r.Revision)
	})
}

func replaced(f *fleet.Fleet, n *fleet.Node) bool {
	for _, u := range f.Upgrades {
		if u.Spec.NodeUID == n.UID && u.Status.Replacement != nil && u.Status.Phase == api.UpgradeSucceeded {
			return true
		}
	}
	return false
}

func unsettled(rollout string, stuck *api.Wait) error {
	return fmt.Errorf("the rollout %s is not wound down: %s\n%s", rollout, stuck.Message, stuck.Remedy)
}

// judge gives the exit code for a rollout that stands still, and how long to hope for better.
func (d *driver) judge(r *fleet.Rollout) (exitCode, time.Duration) {
	status := r.Status
	stalled := meta.FindStatusCondition(status.Conditions, api.ConditionStalled)
	reason := api.Reason("")
	if stalled != nil {
		reason = api.Reason(stalled.Reason)
	}
	code, wait := exitIncomplete, d.stillFor
	switch {
	case status.Phase == api.RolloutComplete, status.Phase == api.RolloutRolledBack && d.back:
		return exitDone, 0
	case status.Phase == api.RolloutAborted || status.Phase == api.RolloutRolledBack || reason == api.ReasonCannotExecute:
		return exitFailed, 0
	case status.Phase == api.RolloutBlocked:
		wait = d.blockedFor
	}
	if status.Phase == api.RolloutHalted || (r.Rollback() != "" && !d.back) {
		return exitFailed, wait
	}
	if d.back {
		return code, wait
	}
	// Some nodes that are blocked leave a rollout incomplete. If not one gets through, it is the rollout that is blocked.
	if status.Failures > 0 || (status.Phase == api.RolloutBlocked && status.Nodes.Current == 0) {
		code = exitFailed
	}
	return code, wait
}
