package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

// soak judges a stage's nodes. Its deferral has no wait once they have passed.
func (p *pass) soak(pl *pool, stage api.Stage, subjects []subject) deferral {
	r := pl.round
	var hosts []*member
	for _, s := range subjects {
		hosts = append(hosts, s.members...)
	}
	if r.State != api.StageSoaking {
		if d := p.seed(pl, stage, hosts); d.wait != nil {
			return d
		}
		p.enterState(r, api.StageSoaking)
	}
	if !slices.ContainsFunc(hosts, func(m *member) bool { return !m.node.Ready }) {
		r.Unready = nil
	} else if r.Unready == nil {
		r.Unready = new(lifecycle.Stamp(p.Clock.Now))
	}
	var d deferral
	// The last word must be from after the end, so that time without an engine passes nothing.
	since, end := r.Since.Add(stage.Soak.Duration), r.Since.Add(stage.Soak.Duration)
	if !p.Clock.Reached(end) {
		since, d = r.Since.Time, deferral{waiting, &api.Wait{Reason: api.ReasonSoaking, Message: fmt.Sprintf("stage %d soaks until %s", r.Stage, moment(end))}}
	}
	if len(hosts) > 0 && p.tenancy(hosts) == 0 {
		pl.warnings = append(pl.warnings, api.WaitGroup{Wait: api.Wait{Reason: api.ReasonEmptyCanary, Object: "noderollout " + pl.Name,
			Message: fmt.Sprintf("no pod would go to the nodes of stage %d, so their soak says nothing of workloads", r.Stage),
			Remedy:  "Run a workload there, or give the rollout a gate that tries one."}})
	}
	for _, s := range subjects {
		for _, m := range s.members {
			switch wait, failure := p.judge(m, s.record, since, end); {
			case failure != "":
				wait = p.condemn(pl, s.record, api.ReasonGateFailed, failure)
				d = deferral{moving, wait}
			case wait == nil || d.hope > waiting:
			case wait.Reason == api.ReasonGateUnreadable:
				d = deferral{overdue, wait}
			case wait.Remedy != "" || d.wait == nil:
				d = deferral{waiting, wait}
			}
		}
	}
	return d
}

// judge returns what keeps a soaking node from passing, or why it has failed.
func (p *pass) judge(m *member, u *api.NodeUpgrade, since, end time.Time) (wait *api.Wait, failure string) {
	pl, n := m.pool, m.node
	builtIn := func(gate api.Name, problem string, began time.Time) (*api.Wait, string) {
		if p.overdue(pl, began) {
			return nil, lifecycle.GateFailure(gate, fmt.Sprintf("%s after %s", problem, pl.VerifyTimeout))
		}
		return gateWait(gate, problem), ""
	}
	gates := p.ReadGates(pl.Rollout, n.Node, fleet.AttemptValues(u.Spec, u.Status.From, n.Node), since)
	if gates.Lasting {
		return nil, lifecycle.GateFailure(gates.Name, gates.Failure)
	}
	if !n.Ready {
		wait, failure = builtIn(api.GateUsable, n.Ref()+" is not Ready", pl.round.Unready.Time)
	} else if pod := p.ailing(m, end); pod != nil {
		wait, failure = builtIn(api.GatePods, pod.Ref()+" on "+n.Name+" is not ready", pod.Changed)
	}
	if gates.Unreadable() {
		return gates.Wait, failure
	}
	return cmp.Or(wait, gates.Wait), failure
}

func gateWait(gate api.Name, problem string) *api.Wait {
	return &api.Wait{Reason: api.ReasonGate, Object: "gate " + string(gate),
		Message: fmt.Sprintf("the gate %q does not pass: %s", gate, problem), Remedy: "If this lasts for verify.timeout, the node fails."}
}

// overdue reports whether verify.timeout has passed. The time without an engine does not count.
func (p *pass) overdue(pl *pool, since time.Time) bool {
	if began := p.Pending.Engine.Since; began.After(since) {
		since = began
	}
	return !p.Pending.Engine.Explains && p.Clock.Reached(since.Add(pl.VerifyTimeout))
}

// ailing returns the pod that has been unready on a node for longest, among those that the node can
// be blamed for: their workloads are well elsewhere, and had no sick pod there before the round.
func (p *pass) ailing(m *member, createdBy time.Time) (worst *fleet.Pod) {
	for _, pod := range p.Fleet.PodsOn(m.node.Name) {
		if pod.Ready || pod.Terminating() || pod.Finished() || pod.Owner.UID == "" || pod.Owner.Kind == "Job" || pod.Created.After(createdBy) {
			continue
		}
		began := m.pool.round.Started.Time
		siblings := p.Workloads.Get(p.Fleet.WorkloadOf(pod).UID).Pods
		well := slices.ContainsFunc(siblings, (*fleet.Pod).Serving)
		sick := slices.ContainsFunc(siblings, func(other *fleet.Pod) bool { return !other.Ready && other.Changed.Before(began.Truncate(time.Second)) })
		if well && !sick && (worst == nil || pod.Changed.Before(worst.Changed)) {
			worst = pod
		}
	}
	return worst
}
