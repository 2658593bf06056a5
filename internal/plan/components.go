package plan

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

// componentStart is how long a static pod of the control plane may take to become ready, or to show its new version.
const componentStart = 3 * time.Minute

// inPass reports whether the controlPlane step is running on the member's node, or is about to.
func (m *member) inPass() bool {
	u := m.latest()
	return u != nil && u.Status.Phase == api.UpgradeControlPlane
}

// passUnderWay names a node on which some rollout's controlPlane step is about to run, or may be running.
// What is stored counts too, since the next engine would go by that.
func (p *pass) passUnderWay() string {
	for _, n := range p.controlPlane() {
		if slices.ContainsFunc(n.members, (*member).inPass) {
			return n.Name
		}
		for _, pl := range p.pools {
			for _, u := range pl.history[n.UID] {
				if stored := p.Fleet.Upgrades[u.Name]; stored != nil && stored.Status.Phase == api.UpgradeControlPlane {
					return n.Name
				}
			}
		}
	}
	// A rollout that is deleted by force leaves its step running.
	for key, run := range p.Pending.Runs {
		if key.Step != api.StepControlPlane || run.Running == "" {
			continue
		}
		if i := slices.IndexFunc(p.controlPlane(), func(n *node) bool { return n.UID == key.Node }); i >= 0 {
			return p.controlPlane()[i].Name
		}
	}
	return ""
}

// passLingers reports whether a record's controlPlane step may still be running. Nothing that happens to its rollout stops it.
func (p *pass) passLingers(pl *pool, u *api.NodeUpgrade) bool {
	if u.Status.Phase != api.UpgradeControlPlane {
		return false
	}
	run := p.Pending.Runs[fleet.RunKey{Rollout: pl.UID, Node: u.Spec.NodeUID, Step: api.StepControlPlane}]
	_, timeout := pl.Script(api.StepControlPlane)
	return run.Running != "" || (run.Tag != passTag(u.Spec) && !p.Clock.Reached(fleet.EnteredAt(u, api.UpgradeControlPlane).Add(timeout)))
}

// lastPass is when the controlPlane step last succeeded on a node, as far as can be told, or zero.
func (p *pass) lastPass(n *node) (at time.Time) {
	for _, m := range n.members {
		if run := p.Pending.Runs[m.key(api.StepControlPlane)]; run.Ended.After(at) && run.Succeeded() {
			at = run.Ended
		}
	}
	return at
}

// passes reports whether the controlPlane step has been begun and has succeeded on a node, for the pool's version.
func (pl *pool) passes(n *node) (begun, done bool) {
	for _, u := range pl.history[n.UID] {
		if u.Spec.Target.KubeletVersion == pl.Want.KubeletVersion {
			begun, done = begun || entered(u, api.UpgradeControlPlane), done || u.Status.ControlPlaneDone
		}
	}
	return begun, done
}

// passed reports whether a node's components are at the pool's version. Where Refit has begun, only the
// step's success counts: it has more to do after it has replaced the pods.
func (p *pass) passed(pl *pool, n *node) bool {
	if begun, done := pl.passes(n); begun {
		return done
	}
	behind := func(version string) bool {
		return fleet.CompareVersion(version, pl.Want.KubeletVersion) != fleet.AtTarget
	}
	pods := slices.DeleteFunc(p.Fleet.Components(n.Node), func(pod *fleet.Pod) bool { return !pod.Component.OfKubernetes() })
	if len(pods) == 0 {
		return !behind(n.Reports.KubeletVersion)
	}
	return !slices.ContainsFunc(pods, func(pod *fleet.Pod) bool { return behind(pod.Component.Version) })
}

// passTag goes by the revision and not by the record, so that a step is joined although its record was deleted while it ran.
func passTag(spec api.NodeUpgradeSpec) string { return fleet.AttemptID(spec) + spec.Revision }

func (m *member) passTag() string { return passTag(m.attempt()) }

// collectPasses records the controlPlane steps that have ended.
func (p *pass) collectPasses(pl *pool) {
	for _, m := range pl.members {
		if !m.inPass() {
			continue
		}
		run := p.Pending.Runs[m.key(api.StepControlPlane)]
		again := run.Result.Exited(api.ExitRetry) || run.Result.End == api.StepNotStarted
		if run.Running != "" || run.Tag != m.passTag() || (again && run.Misses < lifecycle.MaxTries) {
			continue
		}
		u := p.edit(m, m.attempt())
		if u.Status.LastStep, u.Status.ControlPlaneDone = &run.Result, run.Succeeded(); run.Succeeded() {
			p.enter(m, api.UpgradeStaged, nil)
		} else {
			p.enter(m, api.UpgradeFailed, m.stepFailure(run.Result))
		}
	}
}

// seePassThrough runs the controlPlane step whose intent is stored. On a host where it is running already, that joins it.
func (p *pass) seePassThrough(m *member) {
	pl, run := m.pool, p.Pending.Runs[m.key(api.StepControlPlane)]
	m.await(moving, controlPlaneWait("", "the controlPlane step is running", ""))
	// A step that is no longer wanted is only waited for.
	withdrawn := pl.Aborted() || m.latest().Spec.Revision != pl.Revision
	if !pl.executes || (withdrawn && !pl.OnHost()) {
		if !pl.tended() {
			m.await(blocked, pl.paralysis())
		}
		return
	}
	stored := p.Fleet.Upgrades[m.latest().Name]
	if p.Pending.Engine.Explains || stored == nil || stored.Status.Phase != api.UpgradeControlPlane || run.Running != "" ||
		(run.Tag == m.passTag() && !p.Clock.Reached(run.Ended.Add(fleet.Backoff(run.Misses, time.Minute)))) {
		return
	}
	first := !slices.ContainsFunc(p.controlPlane(), func(n *node) bool { return n != m.node && p.passed(pl, n) })
	// A host that cannot be reached would pass for one on which an earlier engine's step has not started.
	inherited := pl.OnHost() && run.Tag != m.passTag() && fleet.EnteredAt(stored, api.UpgradeControlPlane).Before(p.Pending.Engine.Since)
	step := m.step(api.StepControlPlane, m.passTag(), stored.Spec.Revision)
	step.Env, step.Resume = append(step.Env, "REFIT_FIRST="+strconv.FormatBool(first)), withdrawn || inherited
	p.out.Steps = append(p.out.Steps, step)
}

// passOverControlPlane upgrades the components of one control-plane node after another, and
// empties the queue until all have been. No node is drained for this.
func (p *pass) passOverControlPlane(pl *pool) {
	if pl.InPlace.Steps.ControlPlane == "" || pl.stop() != nil {
		return
	}
	var due []*member
	for _, m := range pl.members {
		if m.dueForKubernetes() && !m.replaces && m.back == nil && m.standing != fleet.Ahead && !p.passed(pl, m.node) {
			due = append(due, m)
		}
	}
	if len(due) == 0 {
		return
	}
	ready := func(m *member) bool { return m.staged && m.standstill() == nil && slices.Contains(pl.queue, m) }
	began := func(m *member) bool { begun, _ := pl.passes(m.node); return begun }
	// One that was cut short is finished before another is touched.
	slices.SortStableFunc(due, func(a, b *member) int {
		return cmp.Or(compareBool(!began(a), !began(b)), compareBool(!ready(a), !ready(b)), cmp.Compare(b.node.weight, a.node.weight))
	})
	next, untouched := due[0], !slices.ContainsFunc(p.controlPlane(), func(n *node) bool { return p.passed(pl, n) })
	h, wait := blocked, controlPlaneWait(next.node.Ref(), "the components of the control plane go first, and it is the turn of "+next.node.Name, "")
	starts := ready(next)
	if i := slices.IndexFunc(due, func(m *member) bool { return !ready(m) }); i > 0 && untouched && !began(next) && !next.requested() {
		starts = false
		wait = controlPlaneWait(due[i].node.Ref(), "the control plane would be left half upgraded, since "+due[i].node.Name+" cannot follow yet", "To see why, run: refit why "+due[i].node.Name)
	}
	pl.queue = slices.DeleteFunc(pl.queue, func(m *member) bool {
		held := m.back == nil && m.swap() == nil && m.standstill() == nil && (!m.requested() || slices.Contains(due, m))
		if held && m.staged {
			m.await(h, wait)
		}
		return held
	})
	if starts {
		p.beginPass(next)
	}
}

func (p *pass) beginPass(m *member) {
	pl := m.pool
	if h, wait := p.controlPlaneBusy(m); wait != nil {
		m.await(h, wait)
		return
	}
	if m.await(moving, controlPlaneWait("", "the controlPlane step is about to run", "")); p.cleared(pl) && p.guarded(pl) && !p.Pending.Engine.Explains {
		p.edit(m, m.attempt()).Status.From = m.reading.Have
		p.enter(m, api.UpgradeControlPlane, nil)
	}
	// It needs the finalizer as a node that starts does.
	pl.leftovers = true
}
