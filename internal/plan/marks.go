package plan

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// state is what the member's node is for this pool, or "" while that is unknown.
func (m *member) state() api.NodeState {
	phase, _ := m.outcome()
	c := m.claim()
	held := m.hold != nil
	switch s := m.swap(); {
	case s != nil && s.ended() && s.Removal != "":
		return api.NodeFailed
	case (c != nil && !c.Phase.Ended()) || (s != nil && !s.ended()):
		return api.NodeUpgrading
	case m.condemned() != nil:
		return api.NodeFailed
	case c == nil && m.standing == fleet.AtTarget:
		return api.NodeCurrent
	case phase == api.UpgradeFailed || (c != nil && c.Quarantined):
		return api.NodeFailed
	case m.node.ClaimError != "":
		return api.NodeUpgrading
	case held:
		return api.NodeHeld
	case m.standing == fleet.Unread && c == nil:
		return ""
	}
	return api.NodeOutdated
}

// statePrecedence says which pool's state a node shows, from the weakest.
var statePrecedence = []api.NodeState{api.NodeCurrent, api.NodeOutdated, api.NodeHeld, api.NodeFailed, api.NodeUpgrading}

// label gives each node its state and revision labels, and takes away those of rollouts that no longer select it.
func (p *pass) label() {
	want := map[string]string{}
	for _, n := range p.nodes {
		clear(want)
		state, undecided, tended := -1, false, len(n.members) == 0
		for _, m := range n.members {
			tended = tended || m.pool.tended()
			s, key := m.state(), m.pool.RevisionLabel()
			if !m.selected && m.claim() == nil {
				continue
			}
			revision := n.Labels[key]
			switch {
			case s == api.NodeCurrent:
				revision = m.pool.Revision
			case s == "" && revision == m.pool.Revision:
				s = api.NodeCurrent
			case s == "" && !m.reading.Settled && m.reading.Run.Misses == 0:
				undecided = true
			case s == "":
				s = api.NodeOutdated
			case revision == m.pool.Revision:
				revision = ""
			}
			if revision != "" && m.selected {
				want[key] = revision
			}
			state = max(state, slices.Index(statePrecedence, s))
		}
		if old, had := n.Labels[api.LabelState]; undecided && state <= 0 && had {
			want[api.LabelState] = old
		} else if state >= 0 && (!undecided || state > 0) {
			want[api.LabelState] = string(statePrecedence[state])
		}
		n.relabel(want, tended)
	}
}

// relabel leaves the node to other engines unless it is tended or carries a label that belongs to no rollout.
func (n *node) relabel(want map[string]string, tended bool) {
	ours := func(key, _ string) bool {
		return key == api.LabelState || strings.HasPrefix(key, api.LabelRevisionPrefix)
	}
	found, changed := 0, false
	for key, value := range n.face.Labels {
		if ours(key, value) {
			found++
			should, wanted := want[key]
			changed, tended = changed || should != value || !wanted, tended || !wanted
		}
	}
	if !tended || (!changed && found == len(want)) {
		return
	}
	labels := make(map[string]string, len(n.face.Labels)+len(want))
	maps.Copy(labels, n.face.Labels)
	maps.DeleteFunc(labels, ours)
	maps.Copy(labels, want)
	n.face.Labels = labels
}

// steerable reports whether pods should keep away from the member's node while the pool moves.
func (m *member) steerable() bool {
	if c := m.claim(); c != nil {
		return !c.Phase.Ended() && c.Phase != api.UpgradeSettling
	}
	if o := m.node.order; o != nil {
		return o.Unwanted
	}
	held := m.hold != nil
	if m.standing == fleet.Unread {
		return m.node.HasTaint(api.TaintOutdated) && m.hope == moving && !held
	}
	return m.standing != fleet.AtTarget && m.hope != shelved && !held
}

// steer soft-taints the outdated nodes of a pool for as long as it moves.
func (p *pass) steer(pl *pool) {
	if !pl.Steers() || !pl.Guarded() {
		return
	}
	forward := pl.standstill() == nil && pl.working()
	back := pl.Rollback() != "" && pl.busy()
	for _, m := range pl.members {
		m.node.tainted = m.node.tainted || (forward && m.steerable() && (!pl.unchecked || m.node.HasTaint(api.TaintOutdated))) || (back && m.back != nil && m.hope != shelved)
	}
}

// working reports whether an outdated node of the pool goes on by itself.
func (pl *pool) working() bool {
	if busy := pl.busy(); busy || pl.idle {
		return busy
	}
	return slices.ContainsFunc(pl.swaps, func(s *swap) bool { return s.voice.hope == moving && !s.settled() }) || slices.ContainsFunc(pl.members, func(m *member) bool {
		idle := m.wait != nil && m.wait.Reason == api.ReasonPodProtected && m.claim() == nil
		unread := m.standing == fleet.Unread && m.claim() == nil && !m.node.HasTaint(api.TaintOutdated)
		return m.hope == moving && !idle && !unread && (m.standing != fleet.AtTarget || m.node.Claim != nil)
	})
}

// steered reports whether the pool's taints are in place, so that a drain's pods move only once.
func (p *pass) steered(pl *pool) bool {
	return !pl.Steers() || pl.standstill() != nil || !slices.ContainsFunc(pl.queue, func(m *member) bool {
		return m.node.claim == nil && m.back == nil && !m.node.HasTaint(api.TaintOutdated) && m.node.refusals == 0
	})
}

// writeNodes writes the faces that have changed.
func (p *pass) writeNodes() {
	for _, n := range p.nodes {
		if n.face.HasTaint(api.TaintOutdated) != n.tainted {
			n.face.Taints = slices.DeleteFunc(slices.Clone(n.face.Taints), func(t corev1.Taint) bool { return t.Key == api.TaintOutdated })
			if n.tainted {
				n.face.Taints = append(n.face.Taints, corev1.Taint{Key: api.TaintOutdated, Effect: corev1.TaintEffectPreferNoSchedule})
			}
		}
		annotated := differ(n.face.Annotations, n.Annotations)
		urgent := n.face.Unschedulable != n.Unschedulable || (annotated &&
			(n.face.Annotations[api.AnnotationClaim] != n.Annotations[api.AnnotationClaim] || n.face.Annotations[api.AnnotationArrival] != n.Annotations[api.AnnotationArrival]))
		changed := urgent || annotated || len(n.face.Taints) != len(n.Taints) || differ(n.face.Labels, n.Labels)
		if (changed || n.busy) && !n.retired && p.mayWrite(fleet.Named(fleet.NodeKind, n.Name), n.members...) {
			p.out.Nodes = append(p.out.Nodes, NodeWrite{Node: n.Node, Face: n.face, Urgent: urgent, Then: n.then})
		}
	}
}

// differ need not read the maps of most faces, which are the node's own.
func differ(a, b map[string]string) bool {
	return reflect.ValueOf(a).UnsafePointer() != reflect.ValueOf(b).UnsafePointer() && !maps.Equal(a, b)
}

// shieldMachines suspends the health check of each claimed node's Machine, and resumes the others.
func (p *pass) shieldMachines() {
	if len(p.Fleet.Machines) == 0 {
		return
	}
	nodes := map[types.NamespacedName]*node{}
	for _, n := range p.nodes {
		if machine, ok := p.Fleet.MachineOf(n.Node); ok {
			nodes[machine.NamespacedName] = n
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(p.Fleet.Machines), compareNames) {
		machine, n := p.Fleet.Machines[name], nodes[name]
		shield := n != nil && n.Claimed() && (n.Claim == nil || n.Claim.Purpose == "")
		var members []*member
		if n != nil {
			members = n.members
		}
		if ((shield && !machine.Shielded) || (!shield && machine.Ours)) && p.mayWrite(fleet.Object{Kind: fleet.MachineKind, NamespacedName: name}, members...) {
			p.out.Machines = append(p.out.Machines, MachineWrite{Machine: machine, Shield: shield})
		}
	}
}

// guardPools keeps the finalizer on a rollout for exactly as long as deleting
// it would leave something behind, so that an idle one can be deleted with no engine.
func (p *pass) guardPools() {
	for _, pl := range p.pools {
		want := p.needsGuard(pl)
		if pl.gone || want == pl.Guarded() || (want && (!pl.executes || pl.Deleting())) {
			continue
		}
		if p.mayWriteFor(fleet.Named(fleet.RolloutKind, pl.Name), pl) {
			finalizers := slices.DeleteFunc(slices.Clone(pl.Finalizers), func(f string) bool { return f == api.Finalizer })
			if want {
				finalizers = append(finalizers, api.Finalizer)
			}
			p.out.Rollouts = append(p.out.Rollouts, RolloutWrite{Rollout: pl.Rollout, Finalizers: finalizers})
		}
	}
}

// noteLeftovers is for an engine that leaves: the Leases and stand-ins that it does not see to must keep their rollout's finalizer.
func (p *pass) noteLeftovers() {
	note := func(rollout string) {
		if pl := p.poolNamed(rollout); pl != nil {
			pl.leftovers = true
		}
	}
	for _, l := range p.Fleet.Leases {
		note(l.HeldFor())
	}
	for _, pod := range p.Fleet.StandIns() {
		note(pod.Labels[api.LabelRollout])
	}
}

func (p *pass) needsGuard(pl *pool) bool {
	arrived := func(n *node) bool { return n.Arrival != nil && n.Arrival.Rollout == pl.Name }
	starts := slices.ContainsFunc(pl.queue, func(m *member) bool { return m.starting || m.provisioning })
	if (pl.standstill() == nil && pl.working()) || starts || pl.leftovers || len(pl.swaps)+pl.open > 0 || slices.ContainsFunc(p.nodes, arrived) {
		return true
	}
	for u := range pl.eventfulLasts {
		if p.passLingers(pl, u) {
			return true
		}
	}
	if pl.Deleting() {
		return slices.ContainsFunc(p.nodes, func(n *node) bool {
			_, labelled := n.Labels[pl.RevisionLabel()]
			_, stated := n.Labels[api.LabelState]
			machine, _ := p.Fleet.MachineOf(n.Node)
			unclaimed := len(n.members) == 0 && (stated || machine.Ours || n.HasTaint(api.TaintOutdated))
			return labelled || unclaimed || (n.owner != nil && n.owner.pool == pl)
		})
	}
	return slices.ContainsFunc(pl.members, func(m *member) bool {
		return m.node.owner == m || (pl.Guarded() && (m.unsettled || (m.node.HasTaint(api.TaintOutdated) && !m.node.tainted)))
	})
}
