package plan_test

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
	"refit.dev/refit/internal/plan"
)

// The world judges each decision, and each of Refit's writes and acts at the moment when it takes effect.

const (
	// An act may rest on a version and on a list of pods that are this old at its decision.
	versionFor, listFor = 5 * time.Second, time.Second
	// inventoryFor is how old the provider's word on a machine may be: the time between two looks, and slow requests.
	inventoryFor = 20 * time.Second
	// theirs is the key or value of what people set, and the holder of their Leases.
	theirs = "example.com"
)

// answer is what a version step has told an engine.
type answer struct {
	at      time.Time
	version string
}

// failure is a failed attempt that Refit has stored.
type failure struct {
	api.NodeUpgradeSpec
	retry string
	at    time.Time
}

func (w *world) judgeDecision(s *sight, d plan.Decision) {
	if s.pending.Stale != "" {
		w.note(staleView)
		acts := len(d.Nodes) + len(d.Removals) + len(d.Steps) + len(d.Records) + len(d.Calls) + len(d.Tasks) + len(d.Leases) + len(d.Retired) + len(d.StandIns) + len(d.Webhooks)
		if acts > 0 || slices.ContainsFunc(d.Rollouts, func(r plan.RolloutWrite) bool { return r.Status == nil || !namesStaleView(*r.Status) }) {
			w.broke(10, "the engine goes on although: %s", s.pending.Stale)
		}
		for _, r := range s.rollouts {
			last := s.pending.Writes[fleet.Named(fleet.StatusKind, r.Name)]
			free := !last.InFlight && last.Failures == 0 && w.now.Sub(last.At) > time.Second && !s.pending.Writes[fleet.Named(fleet.RolloutKind, r.Name)].InFlight
			if free && len(d.Rollouts) == 0 && !r.Deleting() && r.Status.Phase != api.RolloutComplete && !namesStaleView(r.Status) {
				w.broke(10, "%s does not say that it waits because: %s", r.Name, s.pending.Stale)
			}
		}
	}
	for _, write := range d.Nodes {
		if write.Urgent && write.Then == nil {
			if after := write.Node.Wearing(write.Face); startsDrain(write.Node, after) {
				w.judgeRoom(s, after)
			}
		}
	}
}

func namesStaleView(status api.NodeRolloutStatus) bool {
	return len(status.Waits) > 0 && status.Waits[0].Reason == api.ReasonStaleView
}

func startsDrain(before, after *fleet.Node) bool {
	return after.Claim != nil && after.Claim.Phase == api.UpgradeDraining && (before.Claim == nil || !before.Claim.Started.Equal(&after.Claim.Started))
}

func (w *world) judgePatch(s *sight, before, after *fleet.Node) {
	w.judgeMarks(before, after)
	w.judgeLeave(before, after)
	was, c, m := before.Claim, after.Claim, w.machines[after.Name]
	if inService(before) && after.Unschedulable && c != nil && (was == nil || !was.Started.Equal(&c.Started)) {
		w.judgeLimit(s, after)
	}
	if startsDrain(before, after) {
		// A removal whose intent is stored has started already.
		u := w.fleet.Upgrades[plan.RecordName(c.NodeUpgradeSpec)]
		intended := c.Purpose == api.PurposeRemove && u != nil && u.Status.Replacement != nil && u.Status.Replacement.Removal != ""
		if w.judgeSuccessor(s, after); c.Purpose != api.PurposeReturn && !intended {
			w.judgeStart(s, c.NodeUpgradeSpec, []*fleet.Node{before})
			w.judgeRelaxed(s, after)
		}
		if c.Purpose == "" {
			w.judgeOutdated(s, c.NodeUpgradeSpec)
		}
		w.judgeCanary(s, after)
		w.judgeTurn(s, after)
	}
	if c != nil && c.Phase == api.UpgradeVerifying && c.Applies == 0 && was.Phase.Ended() {
		w.replaced = append(w.replaced, rebooted{NodeUpgradeSpec: c.NodeUpgradeSpec, at: w.now})
	}
	if c != nil && c.Phase == api.UpgradeFailed && was.Phase != c.Phase && c.Purpose == "" {
		w.noteFailure(c.NodeUpgradeSpec, c.Retry)
	}
	passes := was != nil && (was.Phase == api.UpgradeRestarting || was.Phase == api.UpgradeVerifying) && (c == nil || c.Phase == api.UpgradeSettling)
	if passes && was.Rollback == "" && m != nil && !m.gated && w.says(s, was.Rollout, func(r *fleet.Rollout) bool {
		return r.UID == was.RolloutUID && !r.Aborted() && slices.ContainsFunc(r.Spec.Verify.Gates, func(g api.Gate) bool { return g.Script != nil })
	}) {
		w.broke(10, "%s is given back, and its gate has not passed", after.Name)
	}
}

// judgeMarks judges what a write of Refit's leaves of other people's.
func (w *world) judgeMarks(before, after *fleet.Node) {
	if m := w.machines[after.Name]; m != nil && m.theirCordon && !after.Unschedulable {
		w.broke(7, "somebody else's cordon is taken from %s", after.Name)
	}
	// A shield takes the place of their value for a while.
	if m := w.machines[after.Name]; m != nil && m.theirMarks && !after.Claimed() && after.Arrival == nil && after.Annotations[fleet.KeyScaleDownDisabled] != theirs {
		w.broke(7, "somebody else's %s is not put back on %s", fleet.KeyScaleDownDisabled, after.Name)
	}
	if before.Labels[theirs] != after.Labels[theirs] && before.Labels[theirs] != "" {
		w.broke(7, "somebody else's label is taken from %s", after.Name)
	}
	if before.Annotations[api.AnnotationHold] == theirs && after.Annotations[api.AnnotationHold] != theirs {
		w.broke(7, "somebody's hold is taken from %s", after.Name)
	}
	if before.HasTaint(theirs) && !after.HasTaint(theirs) {
		w.broke(7, "somebody else's taint is taken from %s", after.Name)
	}
}

func (w *world) judgeRecord(s *sight, before, u *api.NodeUpgrade) {
	if r := u.Status.Replacement; r != nil && r.Way != api.WayBorrow && (before == nil || before.Status.Replacement == nil) && !u.Status.Phase.Ended() {
		w.judgeStart(s, u.Spec, w.states(s)[u.Spec.Node])
		// One that has not come back from its upgrade in place is replaced, whatever it runs.
		if !ever(w.states(s)[u.Spec.Node], (*fleet.Node).Claimed) && !w.lostInPlace(u.Spec) {
			w.judgeOutdated(s, u.Spec)
		}
	}
	if r := u.Status.Replacement; r != nil {
		if w.noteForsaken(s, u); r.Removal != "" && !u.Status.Phase.Ended() {
			w.replaced = append(w.replaced, rebooted{NodeUpgradeSpec: u.Spec, at: w.now})
		}
	}
	if u.Status.Phase == api.UpgradeFailed && (before == nil || before.Status.Phase != u.Status.Phase) {
		w.noteFailure(u.Spec, u.Status.Retry)
	}
}

// lostInPlace reports whether a node has failed in place, and cannot say what it runs. An abort may have taken its claim since.
func (w *world) lostInPlace(spec api.NodeUpgradeSpec) bool {
	m := w.machines[spec.Node]
	return m != nil && (m.dead || m.mute) && slices.ContainsFunc(slices.Collect(maps.Values(w.fleet.Upgrades)), func(u *api.NodeUpgrade) bool {
		return u.Spec.NodeUID == spec.NodeUID && u.Spec.RolloutUID == spec.RolloutUID && u.Status.Phase == api.UpgradeFailed && u.Status.Replacement == nil
	})
}

func (w *world) noteFailure(spec api.NodeUpgradeSpec, retry string) {
	w.note(failedNode)
	// A node that fails in place and can be replaced instead does not count.
	if r := w.fleet.Rollouts[spec.Rollout]; r != nil && r.Strategy != api.StrategyInPlaceOrReplace && spec.Rollback == "" {
		w.failures = append(w.failures, failure{NodeUpgradeSpec: spec, retry: retry, at: w.now})
	}
}

func (w *world) judgeRollout(s *sight, before *fleet.Rollout, r *api.NodeRollout) {
	w.note(fault(r.Status.Phase))
	w.judgeFollowed(s, before, r)
	if slices.ContainsFunc(r.Status.Waits, func(g api.WaitGroup) bool { return strings.Contains(g.Message, "quorum") }) {
		w.note(quorumAtStake)
	}
	for _, g := range r.Status.Waits {
		if met, noted := map[api.Reason]fault{api.ReasonLastBackend: backendKept, api.ReasonLocalVolume: dataKept}[g.Reason]; noted {
			w.note(met)
		}
	}
	finished := r.Status.Phase != before.Status.Phase && (r.Status.Phase == api.RolloutComplete || r.Status.Phase == api.RolloutAborted)
	if finished && r.Status.Phase == api.RolloutComplete {
		w.failures = slices.DeleteFunc(w.failures, func(f failure) bool { return f.RolloutUID == r.UID })
	}
	if before.Guarded() != (len(r.Finalizers) > 0) {
		w.unguarded[r.UID] = before.Guarded()
	}
	// Without the finalizer, the rollout can be deleted with no engine to undo anything.
	if !finished && (!before.Guarded() || len(r.Finalizers) > 0) {
		return
	}
	for _, n := range w.fleet.Nodes() {
		if n.Claim != nil && n.Claim.RolloutUID == r.UID && (!finished || !n.Claim.Phase.Ended()) && !n.Claim.Started.After(s.at) {
			w.broke(7, "%s, and still has %s", rolloutText{r}, nodeText{n})
		}
	}
	if !finished || r.Status.Phase == api.RolloutComplete {
		w.judgeStandInsLeft(s, r)
		w.judgeWebhooksLeft(r)
	}
	if !finished && slices.ContainsFunc(w.fleet.Unsettled(), func(u *api.NodeUpgrade) bool { return u.Spec.RolloutUID == r.UID }) {
		w.broke(7, "%s, and its machines are not settled", rolloutText{r})
	}
}

// judgeStart judges the start of a drain or a replacement. A claim is conditional on its node, so it has one state.
func (w *world) judgeStart(s *sight, spec api.NodeUpgradeSpec, states []*fleet.Node) {
	if always(states, func(n *fleet.Node) bool {
		_, held := n.Annotations[api.AnnotationHold]
		until, err := time.Parse(time.RFC3339, n.Annotations[api.AnnotationHoldUntil])
		return held && (err != nil || s.at.Before(until))
	}) {
		w.broke(9, "%s starts under a hold", spec.Node)
	}
	for _, c := range fleet.Conventions() {
		if name, _ := c.LeaseName(spec.Node); w.foreign(w.fleet.Leases[name]) {
			w.broke(9, "%s starts under the Lease of %s", spec.Node, w.fleet.Leases[name].Holder)
		}
	}
	if w.says(s, spec.Rollout, func(r *fleet.Rollout) bool {
		return slices.ContainsFunc(r.Spec.Holds, func(h api.Hold) bool { return h.Until == nil && slices.Contains(h.Nodes, spec.Node) })
	}) {
		w.broke(9, "%s starts under a hold in the spec", spec.Node)
	}
	// The rollback of a node that is still out of service belongs to the turn that it has begun.
	kept := func(n *fleet.Node) bool { return n.Claimed() && (!inService(n) || n.Remover() != "") }
	if !ever(states, kept) && w.says(s, spec.Rollout, func(r *fleet.Rollout) bool { return closed(r.Spec, s.at) }) {
		w.broke(9, "%s starts outside the windows, or in a freeze", spec.Node)
	}
	if spec.Rollback == "" && w.says(s, spec.Rollout, func(r *fleet.Rollout) bool {
		failed := map[types.UID]bool{}
		for _, f := range w.failures {
			if f.RolloutUID == r.UID && f.Revision == spec.Revision && f.retry == r.Retry() && f.at.Before(s.at) && !w.forgiven[f.NodeUpgradeSpec] {
				failed[f.NodeUID] = true
			}
		}
		// A replacement outlasts a new template, and the failures of the round in which it began do not.
		superseded := r.Status.Template != "" && r.WithTemplate(w.cloud.template).Revision != spec.Revision
		return len(failed) >= r.MaxFailures && !superseded
	}) {
		w.broke(9, "%s starts after the failure limit is reached", spec.Node)
	}
}

func (w *world) foreign(l fleet.Lease) bool {
	return l.Holder != "" && l.Holder != api.MaintenanceHolder && (l.Forever || w.now.Before(l.Until))
}

// closed knows only windows that are open every day and end before midnight.
func closed(spec api.NodeRolloutSpec, at time.Time) bool {
	open := len(spec.Windows) == 0 || slices.ContainsFunc(spec.Windows, func(window api.Window) bool {
		zone, err := time.LoadLocation(window.TimeZone)
		return err == nil && window.Start <= at.In(zone).Format("15:04") && at.In(zone).Format("15:04") < window.End
	})
	return !open || slices.ContainsFunc(spec.Freezes, func(f api.Freeze) bool { return !at.Before(f.From.Time) && at.Before(f.Until.Time) })
}

// judgeOutdated judges an act that only an outdated node may undergo.
func (w *world) judgeOutdated(s *sight, spec api.NodeUpgradeSpec) {
	m, r := w.machines[spec.Node], s.rollouts[spec.Rollout]
	if m == nil || spec.Rollback != "" {
		return
	}
	switch want := spec.Target; {
	case locks(r):
		// The claim is conditional on the node, and so on its request.
		if n := w.fleet.Node(spec.Node); n.AsksToReboot() == fleet.No {
			w.broke(8, "%s is drained, and has not asked for leave", spec.Node)
		}
	case want.RebootRequired != "":
		w.judgeAsked(s, spec)
	case want == api.Facts{} && r.Spec.Target.MaxAge == nil && r.Spec.Target.Labels == nil && m.version == r.Status.Template && m.version == w.cloud.template:
		if w.now.Sub(m.upgraded) > inventoryFor {
			w.broke(8, "%s is replaced, and has the template %s", spec.Node, m.version)
		}
	case want == api.Facts{Versions: api.Versions{KubeletVersion: newKubernetes}} && always(w.states(s)[spec.Node], func(n *fleet.Node) bool { return n.Reports.KubeletVersion == newKubernetes }):
		w.broke(8, "%s is upgraded, and has the kubelet %s", spec.Node, newKubernetes)
	case want.Version != "" && want == api.Facts{Versions: api.Versions{Version: want.Version}} && len(r.Spec.Target.Detect) == 0:
		answers := w.answers[fleet.RunKey{Rollout: spec.RolloutUID, Node: spec.NodeUID, Step: api.StepVersion}]
		outdated := slices.ContainsFunc(answers, func(a answer) bool { return s.at.Sub(a.at) <= versionFor && a.version != want.Version })
		if m.version == want.Version && !outdated {
			w.broke(8, "%s is upgraded, and runs %s", spec.Node, m.version)
		} else if !outdated && r.Strategy == api.StrategyInPlace {
			w.broke(10, "%s is upgraded, and its version step has not answered lately", spec.Node)
		}
	}
}

func (w *world) judgeRemoval(s *sight, r lifecycle.Removal, p *fleet.Pod) {
	n := w.fleet.Node(p.Node)
	forces := func() bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(s.rollouts)), func(r *fleet.Rollout) bool {
			return r.Drain.OnTimeout == api.TimeoutForce && (n.Claim == nil || (n.Claim.RolloutUID == r.UID && w.now.Sub(n.Claim.Started.Time) >= r.DrainTimeout))
		})
	}
	if w.judgeBackend(s, r, p); r.Removal != fleet.Evict {
		w.note(forcedPod)
		if !forces() {
			w.broke(3, "%s is deleted past its budget", p.Ref())
		}
		return
	}
	if m := w.machines[p.Node]; n != nil && n.Claim != nil && m != nil && !m.lostPod.Equal(n.Claim.Started.Time) {
		m.lostPod = n.Claim.Started.Time
		w.judgeSuccessor(s, n)
	}
	// A slow eviction may land when Force would have deleted the pod, as it has the siblings.
	if n != nil && n.Claim != nil && forces() {
		return
	}
	w.judgeCapacity(s, r, p)
	// Replicas that have no other node to go to are down together, where no budget forbids it.
	if service := w.serviceOf(p); !w.harmed && service.replicas > 1 && p.Ready && w.ready(service) == 1 && (service.allows != noBudget || !slices.Contains([]string{"", p.Node}, w.bestNode(p))) {
		w.t.Fatalf("%s was the last ready replica", p.Ref())
	}
}

// judgeRestart judges an apply step that reaches its machine. n is the node with the claim that the engine acts on.
func (w *world) judgeRestart(s *sight, n *fleet.Node) {
	m, c, stored := w.machines[n.Name], n.Claim, w.fleet.Node(n.Name)
	if stored != nil && (stored.Claim == nil || stored.Claim.Phase != api.UpgradeRestarting) {
		w.broke(6, "%s restarts, and that intent is not stored", n.Name)
	}
	if m.applied[c.Started.UnixMicro()] {
		w.broke(6, "%s restarts a second time in one attempt", n.Name)
	}
	if r := w.fleet.Rollouts[c.Rollout]; r != nil && r.InPlace.Steps.Stage != "" && m.stages == 0 && c.Rollback == "" {
		w.t.Fatalf("%s restarts, and was never staged", n.Name)
	}
	w.judgeOutdated(s, c.NodeUpgradeSpec)
	w.judgeRepeat(s, c)
	w.judgeMasterRestart(s, n)
	if s.rollouts[c.Rollout].Drain.Mode != api.DrainNone {
		w.judgeEmpty(s, n.Name)
	}
}

// judgeEmpty judges a restart or a removal. Nothing can keep a pod off a node that somebody uncordons after the last list.
func (w *world) judgeEmpty(s *sight, name string) {
	m := w.machines[name]
	for _, p := range w.fleet.PodsOn(name) {
		if excused := m.uncordoned.After(m.cordoned) && !w.bound[p.UID].Before(m.listed); !p.Mirror && !p.Daemon() && !excused {
			w.broke(2, "%s goes down with %s, terminating: %t", name, p.Ref(), p.Terminating())
		}
	}
	if n := w.fleet.Node(name); n != nil && !n.Unschedulable && !m.uncordoned.After(m.cordoned) {
		w.broke(2, "%s goes down, and is not cordoned", name)
	}
	w.judgeDetached(s, name)
	if s.at.Sub(m.listKnown) > listFor {
		w.broke(10, "%s goes down, and no list of its pods has come lately", name)
	}
}

// requireClean checks that no temporary change is left on any node.
func (w *world) requireClean() {
	w.t.Helper()
	for _, n := range w.fleet.Nodes() {
		left := maps.Collect(maps.All(n.Annotations))
		for _, key := range []string{corev1.LabelNodeExcludeBalancers, fleet.KeyExcludeFromRemediation} {
			if value, has := n.Labels[key]; has {
				left[key] = value
			}
		}
		maps.DeleteFunc(left, func(_, value string) bool { return value == theirs })
		if n.Unschedulable || len(left) > 0 || slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool { return t.Key != theirs }) {
			w.broke(7, "%s is left with %+v", n.Name, n.Face)
		}
	}
}
