package plan

import (
	"maps"
	"slices"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
	"refit.dev/refit/internal/placement"
)

// keepStandIns creates the extra pods that drains have asked for, and evicts those that have served.
func (p *pass) keepStandIns() {
	for _, name := range slices.SortedFunc(maps.Keys(p.StandIns), compareNames) {
		p.out.StandIns = append(p.out.StandIns, p.StandIns[name])
	}
	p.noteStandIns()
	for _, pod := range p.Fleet.StandIns() {
		pl := p.poolNamed(pod.Labels[api.LabelRollout])
		if pl != nil && !pl.tended() {
			continue
		}
		if h, wait := p.keepStandIn(pl, pod); pl != nil {
			pl.speak("", h, wait)
		}
	}
}

// noteStandIns keeps the finalizers for the stand-ins that an engine has yet to evict, or may have made unseen.
// One that outlasts its grace period, as on a node that is down, needs no engine any more.
func (p *pass) noteStandIns() {
	for object := range p.Pending.Writes {
		if object.Kind == fleet.PodKind && p.Pending.InDoubt(object, p.Clock) {
			for _, pl := range p.pools {
				pl.leftovers = pl.leftovers || pl.Guarded()
			}
		}
	}
	for _, pod := range p.Fleet.StandIns() {
		if pl := p.poolNamed(pod.Labels[api.LabelRollout]); pl != nil && (!pod.Terminating() || !p.Clock.Reached(pod.Deadline)) {
			pl.leftovers = true
		}
	}
}

// creditStandIns lets one pod go for each stand-in. That has taken the room which was found for the pod, and serves until the successor can run.
func (p *pass) creditStandIns(m *member, tenants []lifecycle.Tenant) {
	if !m.pool.Drain.MakeBeforeBreak || m.claim() == nil {
		return
	}
	var credited []*fleet.Pod
	for i, t := range tenants {
		if (!t.Bound && t.Verdict != placement.NoRoom) || !p.Fleet.Duplicable(t.Pod) {
			continue
		}
		if in := p.Fleet.Pod(p.Fleet.StandInName(t.Pod)); in != nil && !in.Terminating() && !in.Finished() && in.Node != m.node.Name && !slices.Contains(credited, in) {
			tenants[i].Bound, tenants[i].Fate, tenants[i].Wait = false, fleet.Evictable, nil
			credited = append(credited, in)
		}
	}
}

// keepStandIn sees to one stand-in. Its pool is nil if the rollout is gone.
func (p *pass) keepStandIn(pl *pool, pod *fleet.Pod) (hope, *api.Wait) {
	awaited := slices.ContainsFunc(p.draining, func(m *member) bool {
		return slices.ContainsFunc(m.tenants, func(t lifecycle.Tenant) bool {
			return p.Fleet.WorkloadOf(t.Pod).UID == pod.StandsIn() && p.GetsStandIn(m.pool.Rollout, t)
		})
	})
	if (awaited && !pod.Finished()) || pod.Terminating() {
		if pod.Terminating() && !p.Clock.Reached(pod.Deadline) {
			return moving, nil
		}
		return done, nil
	}
	workload, late := p.Workloads.Get(pod.StandsIn()), pl != nil && p.overdue(pl, pod.Created)
	wait := &api.Wait{Reason: api.ReasonStandIn, Object: pod.Ref(), Message: "the extra " + pod.Ref() + " stays until its Deployment's own pods are ready"}
	if !pod.Ready || count(workload.Pods, p.Ledger.ServingYet) >= workload.Replicas || (late && pl.Aborted()) {
		last := p.Dismiss(pod)
		wait.Message = "the extra " + pod.Ref() + " is being evicted" + colon(last.Message)
		late = late && last.Tries >= patience
	}
	if late {
		wait.Remedy = "Find out why the Deployment's pods are not ready, or delete the extra one."
		return blocked, wait
	}
	return moving, wait
}
