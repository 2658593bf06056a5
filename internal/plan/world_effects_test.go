package plan_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
	"refit.dev/refit/internal/plan"
)

func (w *world) perform(s *sight, d plan.Decision) {
	pending := s.pending
	maps.Copy(pending.NextPrune, d.NextPrune)
	for _, n := range d.Nodes {
		w.writeNode(s, n)
	}
	for _, r := range d.Records {
		if r.Urgent || !w.swamped {
			w.writeRecord(s, r)
		}
	}
	for _, r := range d.Rollouts {
		w.write(s, r.Object(), fleet.Write{}, func() bool { return w.patchRollout(s, r) })
	}
	for _, r := range d.Removals {
		w.sendRemoval(s, r)
	}
	for _, in := range d.StandIns {
		w.createStandIn(s, in)
	}
	for _, r := range d.Recounts {
		w.recount(pending, r)
	}
	for _, r := range d.Checks {
		w.after(0, func() { pending.Checks[r.UID] = w.check(pending, r) })
	}
	for _, r := range d.Lists {
		w.readList(pending, r)
	}
	for _, set := range d.Webhooks {
		w.write(s, set.Set.Object, fleet.Write{}, func() bool { return w.patchWebhooks(s, set) })
	}
	for _, c := range d.Calls {
		w.call(s, c)
	}
	for _, t := range d.Tasks {
		w.task(pending, t)
	}
	for _, l := range d.Leases {
		w.putLease(s, l)
	}
	for _, n := range d.Retired {
		w.retire(s, n)
	}
	for _, key := range d.Cancels {
		delete(pending.Runs, key)
	}
	for _, step := range d.Steps {
		nodes := w.view().Nodes()
		if pending.Runs[step.Key].Running == "" {
			w.run(s, step, nodes[slices.IndexFunc(nodes, func(n *fleet.Node) bool { return n.UID == step.Key.Node })])
		}
	}
}

func (w *world) sendRemoval(s *sight, r lifecycle.Removal) {
	s.pending.Evictions[r.Pod.UID] = r.Eviction
	w.after(w.latency(), func() {
		answered, err := r.Eviction, w.mishap()
		if err.lands() {
			answered.Answer = w.remove(s, r)
		}
		if err != "" {
			answered.Answer, answered.Message = fleet.Denied, string(err)
		}
		w.onReturn(func() {
			if answered.InFlight, answered.At = false, w.now; err == lostRequest || err == lostReply {
				answered.Unsure = w.now
			}
			s.pending.Evictions[r.Pod.UID] = answered
		})
	})
}

func (w *world) remove(s *sight, r lifecycle.Removal) fleet.Answer {
	if r.Removal == fleet.Evict && w.refusesEvictions() {
		w.note(evictionRefused)
		return fleet.Denied
	}
	p := w.fleet.Pod(r.Pod.NamespacedName)
	if p == nil || (p.Terminating() && r.Removal != fleet.Kill) {
		return fleet.Accepted
	}
	if p.UID != r.Pod.UID {
		return fleet.Denied
	}
	if budgets := w.fleet.BudgetsOf(p); r.Removal == fleet.Evict && len(budgets) > 0 && p.Ready && budgets[0].Allowed == 0 {
		return fleet.OverBudget
	}
	w.log("refit: %s is %s from %s", p.Name, [...]string{"evicted", "deleted", "killed"}[r.Removal], p.Node)
	w.judgeRemoval(s, r, p)
	if w.removed[p.UID] = w.now; p.Terminating() {
		w.bury(p)
	} else {
		w.evict(p)
	}
	return fleet.Accepted
}

func (w *world) recount(pending *fleet.Pending, r plan.Recount) {
	pending.Recounts[r.Node.UID] = fleet.Recount{InFlight: true}
	w.after(w.latency(), func() {
		count, listed := fleet.Recount{For: r.For}, w.now
		if w.strikes(failedList) {
			count.Err = string(failedList)
		} else {
			count.Pods = slices.Clone(w.fleet.PodsOn(r.Node.Name))
		}
		w.onReturn(func() {
			count.At = w.now
			pending.Recounts[r.Node.UID] = count
			if m := w.machines[r.Node.Name]; m != nil && count.Err == "" {
				m.listed, m.listKnown = listed, w.now
			}
		})
	})
}

// apply runs the step whose intent the node carries, unless storing that has taken too long.
func (w *world) apply(s *sight, step plan.Step, n *fleet.Node) {
	if w.now.Sub(s.at) < intentFor {
		w.run(s, step, n)
		return
	}
	w.log("refit: the %s step on %s is given up as too late", step.Name, n.Name)
	run := s.pending.Runs[step.Key]
	run.Running = step.Tag
	s.pending.Runs[step.Key] = run.Finish(api.StepResult{Step: step.Name, End: api.StepNotStarted}, "", w.now)
}

// run plays a step on the machine of a node, which is as the engine knows it.
func (w *world) run(s *sight, step plan.Step, n *fleet.Node) {
	m, takes, result := cmp.Or(w.machines[n.Name], &machine{away: true}), w.latency(), api.StepResult{Step: step.Key.Step, End: api.StepExited}
	for _, entry := range step.Env {
		if id, is := strings.CutPrefix(entry, "REFIT_REQUEST_ID="); is && step.ID != "" {
			if w.requests = append(w.requests, id); !strings.HasPrefix(step.ID, id) {
				w.t.Fatalf("the host knows the request %s as %s", id, step.ID)
			}
		}
	}
	switch {
	case n.Claim != nil && step.Key.Step == api.StepApply && locks(s.rollouts[n.Claim.Rollout]):
		// The stored intent is the leave.
	case m.away || m.byHand || m.dead || (m.mute && step.Key.Step == api.StepVersion):
		result.ExitCode = api.ExitConnectionLost
	case step.Key.Step == api.StepStage:
		m.stages, takes, result.ExitCode = m.stages+1, stageTime, m.stageExit
	case step.Key.Step == api.StepControlPlane && step.Resume && !slices.Contains(m.passed, step.ID):
		result.End = api.StepNotStarted
	case step.Key.Step == api.StepControlPlane:
		takes, result.ExitCode = passTime, w.pass(n, step)
	case step.Resume && !m.applied[n.Claim.Started.UnixMicro()]:
		result.End = api.StepNotStarted
	case step.Resume:
	case step.Key.Step == api.StepApply && m.applyExit != 0:
		result.ExitCode = m.applyExit
	case step.Key.Step == api.StepApply:
		w.reboot(s, n)
	}
	run, printed, asked := s.pending.Runs[step.Key], m.version, w.now
	for _, r := range w.fleet.Rollouts {
		if r.UID == step.Key.Rollout && r.Recurs() {
			facts := api.Facts{RebootRequired: map[bool]string{true: fleet.Yes, false: fleet.No}[m.pending]}
			if r.Want.Version != "" {
				facts.Version = m.version
			}
			printed = r.Print(facts)
		}
	}
	run.Running, run.Started, run.Changed = step.Tag, w.now, false
	s.pending.Runs[step.Key] = run
	w.after(takes, func() {
		if now := s.pending.Runs[step.Key]; now.Running == step.Tag && now.Started.Equal(asked) {
			s.pending.Runs[step.Key] = now.Finish(result, printed, w.now)
			if step.Key.Step == api.StepVersion && result.Exited(0) {
				w.answers[step.Key] = append(w.answers[step.Key], answer{at: w.now, version: printed})
			}
		}
	})
}

func (w *world) reboot(s *sight, n *fleet.Node) {
	m, c := w.machines[n.Name], n.Claim
	w.log("refit: %s restarts from %s into %+v", n.Name, m.version, c.Target.Versions)
	w.judgeRestart(s, n)
	if m.applied == nil {
		m.applied = map[int64]bool{}
	}
	m.away, m.restarts, m.applied[c.Started.UnixMicro()], m.gated = true, m.restarts+1, true, false
	m.restarted, m.ownBoot = w.now, true
	bringsServer := c.Target.KubeletVersion == newKubernetes && s.rollouts[c.Rollout].InPlace.Steps.ControlPlane == ""
	w.after(rebootTime, func() {
		if m.away = false; !m.fallsBack {
			m.version, m.upgraded = cmp.Or(c.Target.Version, m.version), w.now
		}
		if bringsServer {
			w.upgradeServer(n.Name)
		}
		w.boot(n, m, c.Target)
	})
}

// boot is the end of a reboot, which a machine that is dead reaches later.
func (w *world) boot(n *fleet.Node, m *machine, target api.Facts) {
	if m.dead {
		m.boot = func() { w.boot(n, m, target) }
		return
	}
	m.up = w.now.Add(statusLag + restartTime)
	if m.pending = m.pending && m.stubborn; !m.pending {
		m.request++
	}
	if stored := w.fleet.Node(n.Name); stored == nil || stored.UID != n.UID {
		return
	}
	w.editNode(n.Name, func(n *fleet.Node) {
		n.BootID, n.Reports.KubeletVersion = w.next(), cmp.Or(target.KubeletVersion, n.Reports.KubeletVersion)
	})
	w.log("%s has booted %s", n.Name, m.version)
	w.restartContainers(n.Name)
	if m.booted != nil {
		m.booted(n.Name)
	}
}
