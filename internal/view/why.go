package view

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/plan"
)

// Why is the answer of "refit why".
type Why struct {
	Node string `json:"node"`
	// Engine is nil if none is running.
	Engine   *kube.Holder `json:"engine"`
	Rollouts []Standing   `json:"rollouts"`
}

// Standing is where a node stands in one rollout.
type Standing struct {
	Name string `json:"name"`
	// State is empty if no engine has read the node's version.
	State api.NodeState `json:"state"`
	Goal
	Wait *api.Wait `json:"wait,omitempty"`
	// Chain leads from the wait to its root cause, and Command shows more of that.
	Chain   []Link `json:"chain,omitempty"`
	Command string `json:"command,omitempty"`
	// Upgrade names the latest NodeUpgrade. Phase and LastStep are from it.
	Upgrade  string           `json:"upgrade,omitempty"`
	Phase    api.UpgradePhase `json:"phase,omitempty"`
	LastStep *api.StepResult  `json:"lastStep,omitempty"`
	// Unattended says that the running engine does not act on this rollout.
	Unattended string `json:"unattended,omitempty"`
	// earlier means that this NodeUpgrade was for another target.
	earlier bool
}

// Inquiry is what an explanation is made from.
type Inquiry struct {
	Fleet *fleet.Fleet
	// Decision was made only for this.
	Decision plan.Decision
	Engine   *kube.Holder
	// Trouble gives the cluster's own words on a pod, which the fleet does not keep.
	Trouble func(*fleet.Pod) string
	// Flags choose the cluster in a command, and begin with a space.
	Flags string
}

// Explaining is the state of an engine that decides in the place of the one that is running, if any, and performs nothing.
// A rollout that a command omits is decided as if none ran.
func Explaining(f *fleet.Fleet, holder *kube.Holder) *fleet.Pending {
	pending := fleet.NewPending()
	pending.Engine = fleet.Engine{Explains: true, Executes: map[types.UID]bool{}}
	for _, r := range f.Rollouts {
		pending.Engine.Executes[r.UID] = holder == nil || holder.Command != kube.ControllerCommand || holder.LocalCommands || !r.Spec.NeedsLocal()
	}
	return pending
}

// Why explains one node.
func (q Inquiry) Why(node *fleet.Node) Why {
	why := Why{Node: node.Name, Engine: q.Engine, Rollouts: []Standing{}}
	for _, v := range q.Decision.Verdicts {
		if v.Node != node.Name || (v.Upgrade != nil && v.Upgrade.Spec.NodeUID != node.UID) {
			continue
		}
		s := q.standing(node, v)
		if s.Wait != nil {
			s.Chain, s.Command = q.trace(node, s)
		}
		why.Rollouts = append(why.Rollouts, s)
	}
	return why
}

func (q Inquiry) standing(node *fleet.Node, v plan.Verdict) Standing {
	r := q.Fleet.Rollouts[v.Rollout]
	s := Standing{Name: v.Rollout, State: stateOf(node, v), Goal: newGoal(r.Target), Wait: v.Wait}
	shown := NewRollout(r)
	attended := attends(q.Engine, shown)
	if q.Engine != nil {
		s.Unattended = unattended(q.Engine, shown)
	}
	// The verdict's own record is what that decision would write, not what has happened.
	if u := latestStored(q.Fleet, r, node); u != nil {
		s.Upgrade, s.Phase, s.LastStep = u.Name, u.Status.Phase, u.Status.LastStep
		s.earlier = u.Spec.Revision != r.Revision
		s.Wait = cmp.Or(recordedWait(u, node, v.Wait, attended), v.Wait)
	}
	if w := engineWait(r, node.Name, s); w != nil && attended {
		s.Wait = w
	}
	if s.Wait != nil {
		// A remedy leaves the name open, so that a status can give it once for many nodes.
		s.Wait = new(*s.Wait)
		s.Wait.Remedy = strings.ReplaceAll(s.Wait.Remedy, " NODE", " "+node.Name)
	}
	return s
}

// stateOf takes an engine's word where only a version step can tell, since an explanation runs none.
func stateOf(n *fleet.Node, v plan.Verdict) api.NodeState {
	if v.State == "" && n.Labels[api.LabelState] == string(api.NodeOutdated) {
		return api.NodeOutdated
	}
	return v.State
}

func latestStored(f *fleet.Fleet, r *fleet.Rollout, node *fleet.Node) (latest *api.NodeUpgrade) {
	for _, u := range f.Upgrades {
		if u.Spec.RolloutUID == r.UID && u.Spec.NodeUID == node.UID && (latest == nil || u.Spec.Attempt > latest.Spec.Attempt) {
			latest = u
		}
	}
	return latest
}

// recordedWait returns what only an engine knows of an open attempt: which step
// it is running, and what an eviction or a step answered.
func recordedWait(u *api.NodeUpgrade, node *fleet.Node, decided *api.Wait, engineRuns bool) *api.Wait {
	switch cause, claim := u.Status.Cause, node.Claim; {
	case fleet.Unsettled(u) && u.Status.Replacement.Stuck != nil && u.Status.Phase != api.UpgradeFailed:
		return u.Status.Replacement.Stuck
	case u.Status.Phase.Ended(), cause != nil && cause.Reason == api.ReasonApplying && !engineRuns:
		return nil
	case cause != nil || !engineRuns:
		return cause
	case claim != nil && claim.Phase == api.UpgradeRestarting && claim.Applied == nil:
		return &api.Wait{Reason: api.ReasonApplying, Message: "the apply step has begun"}
	case u.Status.Phase == api.UpgradeStaging && decided != nil && decided.Reason == api.ReasonStaging:
		return &api.Wait{Reason: api.ReasonStaging, Message: "the stage step has begun"}
	}
	return nil
}

// engineWait returns what the status says of the engine's own troubles with a node.
func engineWait(r *fleet.Rollout, node string, s Standing) *api.Wait {
	listed := slices.ContainsFunc(r.Status.Waits, func(g api.WaitGroup) bool { return slices.Contains(g.Nodes, node) })
	// A group names only its first nodes, so one that none names may be in any that has more.
	unlisted := !listed && (s.State == api.NodeOutdated || s.State == "")
	for _, g := range r.Status.Waits {
		named, applies := slices.Contains(g.Nodes, node), false
		guessed := unlisted && int(g.Count) > len(g.Nodes) && explains(g.Wait, s.Wait)
		switch g.Reason {
		case api.ReasonStaleView:
			applies = true
		case api.ReasonWriteFailed:
			applies = named && g.Nodes[0] == node
		case api.ReasonPreflight:
			// Only an engine makes dry runs.
			applies = named || (unlisted && s.State == api.NodeOutdated && g.Count == r.Status.Nodes.Outdated)
		case api.ReasonProviderError:
			settled := s.State == api.NodeCurrent || s.State == api.NodeHeld || (s.State == api.NodeFailed && s.Wait != nil)
			applies = (named && !settled) || guessed
		case api.ReasonGate, api.ReasonGateUnreadable, api.ReasonHookFailed:
			applies = named || guessed
		}
		if applies {
			return &g.Wait
		}
	}
	return nil
}

// explains reports whether an engine's wait can lie behind a node's own, which was decided without asking a gate, a hook or a provider.
func explains(engine api.Wait, own *api.Wait) bool {
	switch {
	case own == nil, own.Object != "" && own.Object == engine.Object:
		return true
	case own.Reason == api.ReasonSoaking:
		return engine.Reason == api.ReasonGate || engine.Reason == api.ReasonGateUnreadable
	case engine.Reason == api.ReasonProviderError, engine.Reason == api.ReasonGateUnreadable:
		// These let no node start, so a place in the line says nothing.
		return slices.Contains([]api.Reason{
			api.ReasonReadingVersion, api.ReasonStaging, api.ReasonProvisioning, api.ReasonNoSlot, api.ReasonNoSurge, api.ReasonGoesLater, api.ReasonFirstWave,
		}, own.Reason)
	}
	return false
}

// Text is the explanation for a terminal.
func (w Why) Text() string {
	var p page
	if len(w.Rollouts) == 0 {
		p.line(0, "No rollout selects %s.", w.Node)
	}
	waiting := false
	for _, s := range w.Rollouts {
		p.line(0, "%s is %s in rollout %s", w.Node, cmp.Or(s.State, "of unknown version"), s.Name)
		p.line(1, "Target: %s", s.Aim)
		if s.earlier {
			p.line(1, "Latest attempt: %s, for an earlier target (nodeupgrade %s)", s.Phase, s.Upgrade)
		} else if s.Upgrade != "" {
			p.line(1, "Latest attempt: %s (nodeupgrade %s)", s.Phase, s.Upgrade)
		}
		switch {
		case s.Wait != nil:
			p.wait(1, *s.Wait)
			for _, link := range s.Chain {
				p.line(1, "Behind that: %s", link.Message)
				if link.Remedy != "" {
					p.line(2, "%s", link.Remedy)
				}
			}
		case s.Unattended == "" && (s.State == api.NodeOutdated || s.State == ""):
			p.line(1, "Nothing stands in its way: it is next.")
		}
		if s.State != api.NodeCurrent {
			waiting = true
			p.output(1, s.LastStep)
			if s.Unattended != "" {
				p.line(1, "%s", s.Unattended)
			}
		}
		if s.Command != "" {
			p.line(1, "To see more, run: %s", s.Command)
		}
	}
	if waiting && w.Engine == nil {
		p.line(0, "%s", NoEngine)
	}
	return p.String()
}
