package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// controlPlane returns the cluster's control-plane nodes.
func (p *pass) controlPlane() []*node {
	if p.masters == nil {
		p.masters = slices.DeleteFunc(slices.Clone(p.nodes), func(n *node) bool { return !n.ControlPlane() })
	}
	return p.masters
}

// bearers returns the control-plane nodes that should run a component: all, unless some have its role.
func (p *pass) bearers(name fleet.ComponentName) []*node {
	all := p.controlPlane()
	if !slices.ContainsFunc(all, func(n *node) bool { return n.HasRole(name) }) {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), func(n *node) bool { return !n.HasRole(name) && p.Fleet.Component(n.Node, name) == nil })
}

// alone reports whether a control-plane node has the only API server or the only member of etcd.
func (p *pass) alone(n *node) bool {
	return slices.Equal(p.bearers(fleet.APIServer), []*node{n}) || slices.Equal(p.bearers(fleet.Etcd), []*node{n})
}

func controlPlaneWait(object, message, remedy string) *api.Wait {
	return &api.Wait{Reason: api.ReasonControlPlane, Object: object, Message: message, Remedy: remedy}
}

// controlPlaneBusy keeps control-plane nodes to one at a time in the whole cluster, and
// a healthy one from going while the rest could not carry on without it.
func (p *pass) controlPlaneBusy(m *member) (hope, *api.Wait) {
	if !m.node.ControlPlane() {
		return moving, nil
	}
	for _, pl := range p.pools {
		for _, s := range pl.swaps {
			if s.Baseline.ControlPlane && s != m.swap() && !s.settled() {
				return blocked, controlPlaneWait("node "+s.Old.Node, "control-plane nodes are replaced one at a time, and it is the turn of "+s.Old.Node, "")
			}
		}
	}
	if node := p.passUnderWay(); node != "" {
		return moving, controlPlaneWait("node "+node, "the components on "+node+" are being upgraded", "")
	}
	for _, n := range p.controlPlane() {
		starting := slices.ContainsFunc(n.members, func(other *member) bool { return other.starting })
		// The write that ends a turn may yet be lost.
		stored := p.Fleet.Node(n.Name).Claim
		if n != m.node && (starting || n.underWay() || (n.Claim != nil && !n.Claim.Phase.Ended()) || (stored != nil && !stored.Phase.Ended())) {
			return blocked, controlPlaneWait(n.Ref(), "control-plane nodes go one at a time, and it is the turn of "+n.Name, "")
		}
	}
	return p.frail(m)
}

// givesTurnUp says why the drain for a control-plane node's restart ends.
func (p *pass) givesTurnUp(m *member) *api.Wait {
	if c := m.node.Claim; c.Phase != api.UpgradeDraining || c.Purpose != "" || c.Quarantined {
		return nil
	}
	return p.keptGoesFirst(m)
}

// keptGoesFirst names a control-plane node that is kept after a failure, if the member's would wait for it. Its retry would then wait for the turn.
func (p *pass) keptGoesFirst(m *member) *api.Wait {
	if !m.node.ControlPlane() || !p.mindsOthers(m) {
		return nil
	}
	for _, n := range p.controlPlane() {
		if n != m.node && n.order == nil && n.claim != nil && n.claim.Quarantined {
			return controlPlaneWait(n.Ref(), "the control-plane node "+n.Name+" is kept after a failure, and goes first", "")
		}
	}
	return nil
}

// mindsOthers reports whether a control-plane node waits for those that are out of service. Two that are lost must not keep each other from being replaced.
func (p *pass) mindsOthers(m *member) bool { return m.node.Ready || !m.replaces || !p.majorityServes() }

// frail says why the control plane cannot do without a member's node. One that is not Ready may still run its etcd.
func (p *pass) frail(m *member) (hope, *api.Wait) {
	if p.mindsOthers(m) {
		for _, n := range p.controlPlane() {
			if n != m.node && n.failing() && n.order == nil {
				return blocked, controlPlaneWait(n.Ref(), "the control-plane node "+n.Name+" is out of service", "Bring it back, or delete its Node if the machine is gone for good.")
			}
		}
	}
	if h, wait := p.loss(m.node); wait != nil {
		return h, wait
	}
	engine := &p.Pending.Engine
	if p.out.Probe = true; engine.Unready != "" {
		return p.recovery(cmp.Or(engine.UnreadySince, p.Clock.Now)),
			controlPlaneWait("apiserver", "the API server is not ready: "+engine.Unready, "If it stays so, look at: kubectl get --raw '/readyz?verbose'")
	}
	return moving, nil
}

// loss says why etcd or the API servers cannot do without a node. A new one that has no components yet takes nothing along.
func (p *pass) loss(own *node) (hope, *api.Wait) {
	if own.order != nil && len(p.Fleet.Components(own.Node)) == 0 {
		return moving, nil
	}
	for _, name := range []fleet.ComponentName{fleet.Etcd, fleet.APIServer} {
		if n, since := p.indispensable(own, name); n != nil {
			loss := map[fleet.ComponentName]string{fleet.Etcd: "etcd would lose its quorum", fleet.APIServer: "no API server would be left"}[name]
			return p.recovery(since), controlPlaneWait(n.Ref(), fmt.Sprintf("%s, since %s has no ready pod of %s", loss, n.Name, name), "If it stays so, find out why.")
		}
	}
	return moving, nil
}

// keepsControlPlane reports whether a drained node must not be removed now, and says so. The provider may be
// called long after the drain, and a new machine that is given back has become a member of etcd too.
func (p *pass) keepsControlPlane(s *swap, m *member) bool {
	if m == nil || !m.node.ControlPlane() || !m.drained() {
		return false
	}
	h, wait := p.loss(m.node)
	if p.alone(m.node) {
		h, wait = blocked, controlPlaneWait(m.node.Ref(), "the node has come to have the only API server or the only member of etcd", "Join another control-plane node.")
	}
	if wait == nil {
		return false
	}
	if s.await(h, wait); h == blocked {
		s.stick(wait)
		m.await(h, wait)
	}
	return true
}

func (n *node) failing() bool { return !n.Ready || (n.claim != nil && n.claim.Quarantined) }

// majorityServes reports whether most nodes of etcd are in service, and one with an API server.
func (p *pass) majorityServes() bool {
	serving := func(nodes []*node) int { return len(slices.DeleteFunc(slices.Clone(nodes), (*node).failing)) }
	members := p.bearers(fleet.Etcd)
	return serving(members) > len(members)/2 && serving(p.bearers(fleet.APIServer)) > 0
}

// recovery gives a component some time to come good by itself.
func (p *pass) recovery(since time.Time) hope {
	if p.Clock.Reached(since.Add(componentStart)) {
		return blocked
	}
	return moving
}

// indispensable returns a node without a ready pod of a component, if too few would be ready without the node's own.
// One or two members of etcd cannot keep a quorum through any restart, so there all must only be well.
func (p *pass) indispensable(own *node, name fleet.ComponentName) (lacking *node, since time.Time) {
	all, others, found := 0, 0, false
	for _, n := range p.bearers(name) {
		pod := p.Fleet.Component(n.Node, name)
		if pod == nil && n.order != nil {
			continue
		}
		all, found = all+1, found || pod != nil
		switch serving := pod != nil && pod.Serving(); {
		case n == own && pod != nil && !serving && n.Ready:
			return nil, since
		case n == own:
		case serving:
			others++
		case pod != nil:
			lacking, since = n, pod.Changed
		default:
			// A mirror pod is gone for a moment whenever its manifest changes.
			lacking, since = n, p.lastPass(n)
		}
	}
	if !found || (name == fleet.Etcd && others > all/2) || (name != fleet.Etcd && others > 0) {
		return nil, since
	}
	return lacking, since
}

// aheadOfServer says which API server is older than the kubelet that a member would get. A control-plane
// node that has no pass of its own for its components brings its API server along.
func (p *pass) aheadOfServer(m *member) (hope, *api.Wait) {
	target, given := fleet.Minor(m.pool.Want.KubeletVersion)
	if !given || m.back != nil || (m.node.ControlPlane() && (m.replaces || m.pool.InPlace.Steps.ControlPlane == "")) {
		return moving, nil
	}
	for _, n := range p.controlPlane() {
		if minor, known := p.Fleet.ServerMinor(n.Node); known && minor < target {
			return p.recovery(p.lastPass(n)), &api.Wait{Reason: api.ReasonKubeletSkew, Object: n.Ref(), Remedy: "Upgrade the control plane on that node first.",
				Message: fmt.Sprintf("the API server on %s is 1.%d, and no kubelet may be newer than an API server", n.Name, minor)}
		}
	}
	return moving, nil
}

// bearsKubernetes reports whether the member is a control-plane node in a rollout of Kubernetes itself.
func (m *member) bearsKubernetes() bool {
	return m.pool.Want.KubeletVersion != "" && m.node.ControlPlane()
}

// dueForKubernetes reports whether the member is a control-plane node that has yet to reach the target's kubelet.
func (m *member) dueForKubernetes() bool {
	return m.bearsKubernetes() && m.selected && m.node.order == nil && (fleet.CompareVersion(m.node.Reports.KubeletVersion, m.pool.Want.KubeletVersion) != fleet.AtTarget || m.claim() != nil)
}

// chooseLeaders lets the control plane pass the stages where it must go before workers or
// all together, and where it would otherwise be left half upgraded until a person comes.
func (pl *pool) chooseLeaders() {
	var own []*member
	workers, begun := false, false
	for _, m := range pl.members {
		if !m.node.ControlPlane() {
			workers = true
		} else if own = append(own, m); m.claim() != nil || m.swap() != nil || m.standing == fleet.AtTarget {
			begun = true
		}
	}
	manual := false
	if r := pl.round; r != nil && int(r.Stage) <= len(pl.Spec.Stages) {
		manual = pl.Spec.Stages[r.Stage-1].Approval == api.ApprovalManual || pl.Spec.Stages[r.Stage-1].HoldRest
	}
	// In a round that has touched no control-plane node, one that is current proves nothing.
	begun = begun && manual && slices.ContainsFunc(own, func(m *member) bool {
		u := cmp.Or(pl.last(m.node.UID), pl.maker(m.node.UID))
		return m.claim() != nil || m.swap() != nil || (u != nil && pl.succeeded(u) && !pl.closed(u))
	})
	for _, m := range own {
		m.leads = begun || (m.dueForKubernetes() && (workers || pl.InPlace.Steps.ControlPlane != ""))
	}
}

// compareLeaders keeps the order of weights among those that weights do not hold back.
func compareLeaders(a, b *member) int {
	if !a.leads || !b.leads {
		return 0
	}
	return cmp.Compare(b.node.weight, a.node.weight)
}

// controlPlaneFirst says for which of the pool's control-plane nodes its workers wait.
func (pl *pool) controlPlaneFirst() *api.Wait {
	for _, m := range pl.members {
		if m.dueForKubernetes() && (m.candidate() || m.node.underWay()) {
			return controlPlaneWait(m.node.Ref(), "the control plane goes first, and "+m.node.Name+" is not done", "")
		}
	}
	return nil
}
