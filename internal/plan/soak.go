package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

// steadyFor is how long nodes and pods must have been ready at the end of a soak, or half of a shorter one.
const steadyFor = time.Minute

// soak judges a stage's nodes. Its deferral has no wait once they have passed.
func (p *pass) soak(pl *pool, stage api.Stage, subjects []*api.NodeUpgrade) deferral {
	r := pl.round
	hosts, records := p.hostsOf(pl, subjects)
	if len(hosts) == 0 {
		if cause := p.condemnDeleted(pl, subjects); cause != nil {
			return deferral{moving, cause}
		}
	}
	if r.State != api.StageSoaking {
		if d := p.seed(pl, stage, hosts); d.wait != nil {
			return d
		}
		p.enterState(r, api.StageSoaking)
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
	for i, m := range hosts {
		switch wait, failure := p.judge(m, records[i], since, end); {
		case failure != "":
			d = deferral{moving, p.condemn(pl, records[i], api.ReasonGateFailed, failure)}
		case wait == nil || d.hope > waiting:
		case wait.Reason == api.ReasonGateUnreadable:
			d = deferral{overdue, wait}
		case wait.Remedy != "" || d.wait == nil:
			d = deferral{waiting, wait}
		}
	}
	return d
}

// condemnDeleted fails the upgrades of a stage whose nodes are all gone: a health check may have removed them for the
// very fault that the soak is to find. They fail together, or each would take a retry of its own.
func (p *pass) condemnDeleted(pl *pool, subjects []*api.NodeUpgrade) (cause *api.Wait) {
	for _, u := range subjects {
		if u.Status.Replacement == nil || len(u.Status.Replacement.Orders) > 0 {
			cause = p.condemn(pl, u, api.ReasonGateFailed, lifecycle.GateFailure(api.GateUsable, "all nodes of the stage were deleted before their soak had ended"))
		}
	}
	return cause
}

// hostsOf returns the nodes that have come of some upgrades, each with its record. An upgrade may have taken its node out of the pool.
func (p *pass) hostsOf(pl *pool, subjects []*api.NodeUpgrade) (hosts []*member, records []*api.NodeUpgrade) {
	recordOf := map[types.UID]*api.NodeUpgrade{}
	for _, u := range subjects {
		if u.Status.Replacement == nil {
			recordOf[u.Spec.NodeUID] = u
			continue
		}
		for _, o := range u.Status.Replacement.Orders {
			recordOf[o.Machine.NodeUID] = u
		}
	}
	for _, n := range p.nodes {
		if u := recordOf[n.UID]; u != nil {
			m := &member{node: n, pool: pl}
			if i := slices.IndexFunc(n.members, func(m *member) bool { return m.pool == pl }); i >= 0 {
				m = n.members[i]
			}
			hosts, records = append(hosts, m), append(records, u)
		}
	}
	return hosts, records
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
	switch {
	case gates.Lasting:
		return nil, lifecycle.GateFailure(gates.Name, gates.Failure)
	case gates.Unreadable():
		return gates.Wait, ""
	case m.standing >= fleet.Behind && !lacksAtMostAReboot(m.reading.Have, pl.Want):
		return nil, lifecycle.GateFailure(api.GateUsable, n.Ref()+" has left the target: "+m.detail)
	}
	// What flaps is ready at some moments. To pass, it must have been so for a while.
	steady := min(end.Sub(pl.round.Since.Time)/2, steadyFor)
	unsteady := func(ready time.Time) bool { return p.Clock.Reached(end) && !p.Clock.Reached(ready.Add(steady)) }
	switch pod, strain := p.ailing(m, end, unsteady), strainSince(n, fleet.EnteredAt(u, api.UpgradeSucceeded)); {
	case !n.Ready:
		wait, failure = builtIn(api.GateUsable, n.Ref()+" is not Ready", n.ReadyChanged)
	case strain != nil:
		wait, failure = builtIn(api.GateUsable, n.Ref()+" has the taint "+strain.Key, strain.TimeAdded.Time)
	case m.standing == fleet.Unread && !p.Pending.Engine.Explains && p.Clock.Reached(end):
		wait, failure = builtIn(api.GateUsable, "it is not known whether "+n.Ref()+" is still at the target", end)
	case unsteady(n.ReadyChanged):
		wait, failure = builtIn(api.GateUsable, n.Ref()+" has only just become Ready", end)
	case pod != nil && !pod.Ready:
		wait, failure = builtIn(api.GatePods, pod.Ref()+" on "+n.Name+" is not ready", pod.Changed)
	case pod != nil:
		wait, failure = builtIn(api.GatePods, pod.Ref()+" on "+n.Name+" has only just become ready", end)
	}
	return cmp.Or(wait, gates.Wait), failure
}

// strainSince returns a taint that Kubernetes has given a node since some time, for want of memory, disk, processes or a network.
func strainSince(n *node, since time.Time) *corev1.Taint {
	keys := []string{corev1.TaintNodeMemoryPressure, corev1.TaintNodeDiskPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeNetworkUnavailable}
	for _, t := range n.Taints {
		if slices.Contains(keys, t.Key) && t.TimeAdded != nil && !t.TimeAdded.Time.Before(since.Truncate(time.Second)) {
			return &t
		}
	}
	return nil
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

// ailing returns the pod that has been unready or unsteady on a node for longest, among those that the node can
// be blamed for: their workloads are well elsewhere, and had no sick pod there before the round.
func (p *pass) ailing(m *member, createdBy time.Time, unsteady func(time.Time) bool) (worst *fleet.Pod) {
	for _, pod := range p.Fleet.PodsOn(m.node.Name) {
		if (pod.Ready && !unsteady(pod.Changed)) || pod.Terminating() || pod.Finished() || pod.Owner.UID == "" || pod.Owner.Kind == "Job" || pod.Created.After(createdBy) {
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
