package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
	"refit.dev/refit/internal/placement"
)

// advance takes a claimed node further.
func (p *pass) advance(m *member) {
	n, pl := m.node, m.pool
	switch {
	case !pl.tended():
		m.await(blocked, pl.standstill())
		return
	case n.busy:
		m.hope = moving
		return
	}
	next := lifecycle.Advance(lifecycle.Situation{
		World: p.World, Rollout: pl.Rollout, Node: n.Node, Reading: m.reading, Tenants: m.tenants, RoundStart: pl.roundStart,
		Stop: m.stop(), Abandon: m.abandoned(), Yield: p.wanted(m), Recorded: p.recorded(m),
	})
	m.await(moving, next.Wait)
	if next.Overdue {
		m.hope = overdue
	}
	if next.Release {
		n.face, n.claim = lifecycle.Shed(n.face, next.Claim), nil
		return
	}
	n.wear(next.Claim)
	if next.Claim.Phase.Ended() && next.Claim.Quarantined {
		m.hope = shelved
	}
	if next.Apply {
		n.then = new(m.step(api.StepApply, lifecycle.ApplyTag(&next.Claim)))
	}
	if next.Reread {
		p.readVersion(m, true)
	}
	if next.Recount {
		p.out.Recounts = append(p.out.Recounts, Recount{Node: n.Node, For: next.Claim.Since.Time})
	}
	p.out.Removals = append(p.out.Removals, next.Removals...)
}

func (n *node) wear(claim api.Claim) { n.face, n.claim = lifecycle.Wear(n.face, claim), &claim }

// stop says why a node that has not been restarted must be given back.
func (m *member) stop() *api.Wait {
	superseded := func(message string) *api.Wait { return &api.Wait{Reason: api.ReasonSuperseded, Message: message} }
	switch n, pl := m.node, m.pool; {
	case pl.stop() != nil:
		return pl.stop()
	case !m.selected:
		return superseded("the node has left the pool")
	case n.Claim.Revision != pl.Revision:
		return superseded("the target has changed")
	}
	return m.offLimits()
}

// abandoned reports whether the pool wants the node in no state. One that has
// left the pool is seen through, and keeps its slot for as long as its failure counts.
func (m *member) abandoned() bool {
	phase, _ := m.outcome()
	return m.pool.Aborted() || (!m.selected && m.node.Claim.Phase.Ended() && phase != api.UpgradeFailed)
}

// recorded reports whether the end of the member's claim is stored, or cannot be.
func (p *pass) recorded(m *member) bool {
	u := p.Fleet.Upgrades[RecordName(m.node.Claim.NodeUpgradeSpec)]
	return m.pool.Deleting() || (u != nil && u.Status.Phase.Ended())
}

// placeDrains charges the room that the drains under way will still need.
func (p *pass) placeDrains() {
	for _, m := range p.draining {
		m.tenants = p.Survey(m.pool.Rollout, m.node.Node, p.Fleet.PodsOn(m.node.Name))
	}
	for _, m := range p.draining {
		if len(m.tenants) > 0 {
			m.tenants, _ = lifecycle.Place(p.room(), m.pool.Rollout, m.node.Node, m.tenants)
		}
	}
}

// room returns the placement model, in which the pods that are between two nodes have their places.
func (p *pass) room() *placement.Model {
	if p.model != nil {
		return p.model
	}
	closed := map[string]bool{}
	for _, n := range p.nodes {
		if n.ClaimError != "" || n.Remover() != "" || (n.Claim != nil && n.Claim.Phase != api.UpgradeSettling) {
			closed[n.Name] = true
		}
	}
	p.model = placement.New(p.Fleet, func(n *fleet.Node) bool { return closed[n.Name] })
	expected := slices.DeleteFunc(slices.Clone(p.Fleet.PodsOn("")), func(pod *fleet.Pod) bool { return pod.Terminating() || pod.Finished() })
	p.model.Expect(append(expected, p.unborn()...))
	return p.model
}

// unborn returns the leaving pods whose successors do not exist yet.
func (p *pass) unborn() []*fleet.Pod {
	var pods []*fleet.Pod
	missing := map[types.UID]int{}
	for _, m := range p.draining {
		for _, t := range m.tenants {
			uid := p.Fleet.WorkloadOf(t.Pod).UID
			if t.Fate != fleet.Leaving || uid == "" {
				continue
			}
			if _, counted := missing[uid]; !counted {
				workload := p.Workloads.Get(uid)
				missing[uid] = workload.Replicas - count(workload.Pods, func(pod *fleet.Pod) bool { return !p.Ledger.Leaving(pod) })
			}
			if missing[uid] > 0 {
				missing[uid]--
				pods = append(pods, t.Pod)
			}
		}
	}
	return pods
}

func count[T any](items []T, is func(T) bool) int {
	n := 0
	for _, item := range items {
		if is(item) {
			n++
		}
	}
	return n
}
