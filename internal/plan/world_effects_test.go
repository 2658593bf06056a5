package plan_test

import (
	"cmp"
	"maps"
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
	"refit.dev/refit/internal/news"
	"refit.dev/refit/internal/plan"
)

// latency is how long a request takes. It varies, so that effects land in any order.
func (w *world) latency() time.Duration {
	return time.Duration(1+w.random.IntN(4)) * 5 * time.Millisecond
}

func (w *world) perform(d plan.Decision) {
	pending := w.pending
	maps.Copy(pending.NextPrune, d.NextPrune)
	for _, n := range d.Nodes {
		w.write(fleet.Named(fleet.NodeKind, n.Node.Name), fleet.Write{Node: n.Node.Wearing(n.Face)}, func() { w.patchNode(pending, n) })
	}
	for _, r := range d.Records {
		w.write(fleet.Named(fleet.UpgradeKind, r.Upgrade.Name), fleet.Write{Upgrade: r.Upgrade}, func() { w.putRecord(r) })
	}
	for _, r := range d.Rollouts {
		w.write(r.Object(), fleet.Write{}, func() { w.patchRollout(r) })
	}
	for _, r := range d.Removals {
		pending.Evictions[r.Pod.UID] = r.Eviction
		w.after(w.latency(), func() {
			answered := r.Eviction
			answered.InFlight, answered.At, answered.Answer = false, w.now, w.remove(r)
			pending.Evictions[r.Pod.UID] = answered
		})
	}
	for _, r := range d.Recounts {
		pending.Recounts[r.Node.UID] = fleet.Recount{InFlight: true}
		w.after(w.latency(), func() {
			pending.Recounts[r.Node.UID] = fleet.Recount{For: r.For, At: w.now, Pods: slices.Clone(w.fleet.PodsOn(r.Node.Name))}
		})
	}
	for _, r := range d.Checks {
		w.after(0, func() { pending.Checks[r.UID] = w.check(r) })
	}
	for _, r := range d.Lists {
		w.after(0, func() { pending.Lists[r.UID] = w.readList(r) })
	}
	for _, s := range d.Webhooks {
		w.write(s.Set.Object, fleet.Write{}, func() { w.patchWebhooks(s) })
	}
	for _, c := range d.Calls {
		w.call(pending, c)
	}
	for _, t := range d.Tasks {
		w.task(pending, t)
	}
	for _, l := range d.Leases {
		w.putLease(l)
	}
	for _, n := range d.Retired {
		w.retire(n)
	}
	for _, key := range d.Cancels {
		delete(pending.Runs, key)
	}
	for _, s := range d.Steps {
		w.run(pending, s)
	}
}

func (w *world) write(o fleet.Object, intent fleet.Write, store func()) {
	pending := w.pending
	if pending.Writes[o].InFlight {
		w.t.Fatalf("two writes of %s at once", o.Ref())
	}
	last := pending.Writes[o]
	intent.InFlight, intent.At, intent.Failures, intent.Err = true, last.At, last.Failures, last.Err
	pending.Writes[o] = intent
	w.after(w.latency(), func() {
		if n := intent.Node; (n != nil && n.Unschedulable && w.machines[n.Name] != nil && w.machines[n.Name].guarded) || (o.Kind == fleet.RolloutKind && w.noFinalizers) {
			pending.Writes[o] = fleet.Write{At: w.now, Failures: last.Failures + 1, Err: "denied"}
			return
		}
		store()
		pending.Writes[o] = fleet.Write{At: w.now}
	})
}

func (w *world) patchNode(pending *fleet.Pending, write plan.NodeWrite) {
	stored := w.fleet.Node(write.Node.Name)
	if stored == nil || stored.ResourceVersion != write.Node.ResourceVersion {
		return
	}
	w.editNode(stored.Name, func(n *fleet.Node) { n.Face = write.Face })
	if write.Face.Unschedulable && !stored.Unschedulable {
		w.cordoned = append(w.cordoned, stored.Name)
		w.checkLimits(stored)
	}
	if write.Then != nil && w.diesOnIntent {
		w.diesOnIntent = false
		w.crash()
	}
	if write.Then != nil && pending == w.pending {
		w.run(pending, *write.Then)
	}
}

// checkLimits holds a new cordon against the limit of every pool that its node is in.
func (w *world) checkLimits(cordoned *fleet.Node) {
	if w.cloud != nil {
		w.checkUsable(cordoned)
		return
	}
	for _, r := range w.fleet.Rollouts {
		size, down := 0, 0
		for _, n := range w.fleet.Nodes() {
			if r.Selects(n) {
				size++
				if n.Unschedulable || w.machines[n.Name].away {
					down++
				}
			}
		}
		if r.Selects(cordoned) && !r.Aborted() && down > r.MaxUnavailable(size) {
			w.t.Errorf("with %s, %d nodes of %s are down", cordoned.Name, down, r.Name)
		}
	}
}

func (w *world) putRecord(write plan.RecordWrite) {
	u, version := write.Upgrade.DeepCopy(), ""
	if stored := w.fleet.Upgrades[u.Name]; stored != nil {
		version = stored.ResourceVersion
	}
	switch {
	case version != u.ResourceVersion:
	case write.Delete:
		delete(w.fleet.Upgrades, u.Name)
	default:
		if u.ResourceVersion = w.next(); version == "" {
			u.CreationTimestamp.Time = w.now.Truncate(time.Second)
		}
		w.hear(news.OfUpgrade(w.fleet.Upgrades[u.Name], u))
		w.fleet.Upgrades[u.Name] = u
	}
}

func (w *world) patchRollout(write plan.RolloutWrite) {
	if stored := w.fleet.Rollouts[write.Rollout.Name]; stored == nil || stored.ResourceVersion != write.Rollout.ResourceVersion {
		return
	}
	w.editRollout(write.Rollout.Name, func(r *api.NodeRollout) {
		if write.Status != nil {
			w.hear(news.OfRollout(w.fleet, write.Rollout, write.Status))
			r.Status = *write.Status
			w.checkReading(r)
		} else {
			r.Finalizers = write.Finalizers
		}
	})
}

func (w *world) remove(r lifecycle.Removal) fleet.Answer {
	p := w.fleet.Pod(r.Pod.NamespacedName)
	if p == nil || p.UID != r.Pod.UID || p.Terminating() {
		return fleet.Accepted
	}
	if r.Removal != fleet.Evict {
		w.t.Errorf("%s is deleted past its budget", p.Ref())
	}
	if budgets := w.fleet.BudgetsOf(p); len(budgets) > 0 && p.Ready && budgets[0].Allowed == 0 {
		return fleet.OverBudget
	}
	w.evict(p)
	return fleet.Accepted
}

func (w *world) run(pending *fleet.Pending, s plan.Step) {
	i := slices.IndexFunc(w.fleet.Nodes(), func(n *fleet.Node) bool { return n.UID == s.Key.Node })
	n := w.fleet.Nodes()[i]
	m, takes, result := cmp.Or(w.machines[n.Name], &machine{away: true}), w.latency(), api.StepResult{Step: s.Key.Step, End: api.StepExited}
	switch {
	case m.away || (m.mute && s.Key.Step == api.StepVersion):
		result.ExitCode = api.ExitConnectionLost
	case s.Key.Step == api.StepStage:
		m.stages, takes, result.ExitCode = m.stages+1, stageTime, m.stageExit
	case s.Key.Step == api.StepControlPlane:
		takes, result.ExitCode = passTime, w.pass(n, s)
	case s.Resume && m.restarts == 0:
		result.End = api.StepNotStarted
	case s.Resume:
	case s.Key.Step == api.StepApply:
		w.reboot(n, n.Claim.Target.Version)
	}
	run, printed := pending.Runs[s.Key], m.version
	for _, r := range w.fleet.Rollouts {
		if r.UID == s.Key.Rollout && r.Recurs() {
			printed = r.Print(api.Facts{Versions: api.Versions{Version: m.version}, RebootRequired: map[bool]string{true: fleet.Yes, false: fleet.No}[m.pending]})
		}
	}
	run.Running, run.Started = s.Tag, w.now
	pending.Runs[s.Key] = run
	w.after(takes, func() {
		if now := pending.Runs[s.Key]; now.Running == s.Tag && now.Started.Equal(run.Started) {
			pending.Runs[s.Key] = now.Finish(result, printed, w.now)
		}
	})
}

func (w *world) reboot(n *fleet.Node, version string) {
	m, r := w.machines[n.Name], w.fleet.Rollouts[n.Claim.Rollout]
	staged := r != nil && r.InPlace.Steps.Stage != ""
	c := n.Claim
	if pods := slices.DeleteFunc(slices.Clone(w.fleet.PodsOn(n.Name)), func(p *fleet.Pod) bool { return p.Mirror || c.PodsStay }); len(pods) > 0 || !n.Unschedulable || (staged && m.stages == 0) {
		w.t.Errorf("%s restarts with %d pods, cordoned: %t, staged %d times", n.Name, len(pods), n.Unschedulable, m.stages)
	}
	m.away, m.restarts = true, m.restarts+1
	w.after(rebootTime, func() {
		if m.away, m.pending = false, m.stubborn; !m.fallsBack {
			m.version = version
		}
		if stored := w.fleet.Node(n.Name); stored != nil && stored.UID == n.UID {
			w.editNode(n.Name, func(n *fleet.Node) {
				n.BootID, n.Reports.KubeletVersion = w.next(), cmp.Or(c.Target.KubeletVersion, n.Reports.KubeletVersion)
			})
			w.restartContainers(n.Name)
			if m.booted != nil {
				m.booted(n.Name)
			}
		}
	})
}
