package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

// leaseFor outlasts a reboot, and a crash of the engine in it. A Lease is renewed when half of it is over.
const leaseFor = time.Hour

// leaseNames returns a node's maintenance Leases in the conventions that the cluster uses.
func (p *pass) leaseNames(n *node) []types.NamespacedName {
	var names []types.NamespacedName
	for _, c := range p.conventions {
		if name, ok := c.LeaseName(n.Name); ok {
			names = append(names, name)
		}
	}
	return names
}

// readLeases finds who else is working on a node.
func (p *pass) readLeases(n *node) {
	if mark := n.Maintainer(); mark != "" {
		n.leased = &api.Wait{Reason: api.ReasonLeased, Object: n.Ref(), Message: "another tool has cordoned the node in order to restart it: it has " + mark,
			Remedy: "Let that finish. If nothing is at work, remove the annotation."}
	}
	for _, name := range p.leaseNames(n) {
		switch l := p.Fleet.Leases[name]; {
		case l.Ours():
			n.holdsLease = true
		case l.Foreign(p.Clock):
			n.leased = &api.Wait{Reason: api.ReasonLeased, Object: "lease " + name.String(),
				Message: fmt.Sprintf("%q holds the node's maintenance Lease %s", l.Holder, name), Remedy: "Wait until it is released or lapses."}
		}
	}
}

// kuredLock keeps every node from starting, since kured takes its lock to be the cluster's limit.
func (p *pass) kuredLock() *api.Wait {
	for _, name := range slices.SortedFunc(maps.Keys(p.Fleet.Locks), compareNames) {
		for _, lock := range p.Fleet.Locks[name] {
			if lock.TTL <= 0 || !p.Clock.Reached(lock.Created.Add(lock.TTL)) {
				return &api.Wait{Reason: api.ReasonLeased, Object: "daemonset " + name.String(),
					Message: fmt.Sprintf("kured's lock on the DaemonSet %s is held for %q", name, fleet.Text(lock.Node, 253)),
					Remedy:  "Let kured finish. If it is not at work, remove the annotation " + fleet.KeyKuredLock + " there."}
			}
		}
	}
	return nil
}

func compareNames(a, b types.NamespacedName) int { return strings.Compare(a.String(), b.String()) }

// takeLeases asks for the member's Leases, and reports whether Refit holds them.
func (p *pass) takeLeases(m *member) bool {
	m.node.leaseFor = m
	return !slices.ContainsFunc(p.leaseNames(m.node), func(name types.NamespacedName) bool { return !p.holdsWell(name) })
}

// holdsWell does not trust a Lease whose release has been sent, whatever came of that: a new write must take it again.
func (p *pass) holdsWell(name types.NamespacedName) bool {
	l := p.Fleet.Leases[name]
	version, released := p.Pending.Releases[name]
	return l.Ours() && (!released || version != l.ResourceVersion) && !p.Clock.Reached(l.Until.Add(-leaseFor/2))
}

// tenure returns the member for which the node's Leases are to be held, if there is one.
func (p *pass) tenure(n *node) *member {
	switch {
	case n.order != nil:
		return nil
	case n.leaseFor != nil:
		return n.leaseFor
	case n.owner != nil:
		return n.owner
	case n.swap != nil && n.swap.old != nil && !n.swap.ended():
		return n.swap.old
	}
	for _, m := range n.members {
		if m.pool.owesHooks(m.latest()) {
			return m
		}
	}
	// The upgrade may have taken the node out of the pool.
	for _, pl := range p.pools {
		if pl.owesHooks(pl.last(n.UID)) {
			return &member{node: n, pool: pl}
		}
	}
	return nil
}

// keepLeases takes and renews the Leases of the nodes under way, and releases the others.
func (p *pass) keepLeases() {
	wanted := map[types.NamespacedName]bool{}
	for _, n := range p.nodes {
		for _, name := range p.leaseNames(n) {
			m := p.tenure(n)
			if wanted[name] = m != nil || n.ClaimError != ""; m == nil || !m.pool.tended() || p.Fleet.Leases[name].Foreign(p.Clock) {
				continue
			}
			// One that is left of another rollout's turn is taken over, or it would keep that rollout's finalizer.
			if p.holdsWell(name) && p.Fleet.Leases[name].HeldFor() == m.pool.Name {
				continue
			}
			if p.mayWrite(fleet.Object{Kind: fleet.LeaseKind, NamespacedName: name}, m) {
				p.out.Leases = append(p.out.Leases, LeaseWrite{Lease: p.taken(name, m)})
			}
		}
	}
	for _, c := range p.conventions {
		for _, name := range slices.SortedFunc(maps.Keys(p.Fleet.Leases), compareNames) {
			if l := p.Fleet.Leases[name]; name.Namespace == c.Namespace && l.Ours() {
				p.keepLease(c, l, wanted[name])
			}
		}
	}
}

func (p *pass) keepLease(c fleet.Convention, l fleet.Lease, wanted bool) {
	pl := p.poolNamed(l.Labels[api.LabelRollout])
	if pl != nil {
		pl.leftovers = true
	}
	object := fleet.Object{Kind: fleet.LeaseKind, NamespacedName: types.NamespacedName{Namespace: l.Namespace, Name: l.Name}}
	if wanted || !p.mayWriteFor(object, pl) {
		return
	}
	// The API server refuses a duration of 0, and none means the same.
	released := l.DeepCopy()
	released.Spec.HolderIdentity, released.Spec.LeaseDurationSeconds = nil, nil
	delete(released.Labels, api.LabelRollout)
	p.out.Leases = append(p.out.Leases, LeaseWrite{Lease: released, Delete: c.Deletes})
}

func (p *pass) taken(name types.NamespacedName, m *member) *coordinationv1.Lease {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{
		Namespace: name.Namespace, Name: name.Name,
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: m.node.Name, UID: m.node.UID}},
	}}
	stored, now := p.Fleet.Leases[name], lifecycle.Stamp(p.Clock.Now)
	if stored.Lease != nil {
		lease = stored.DeepCopy()
	}
	if !stored.Ours() {
		lease.Spec.AcquireTime = &now
	}
	lease.Spec.HolderIdentity, lease.Spec.RenewTime, lease.Spec.LeaseDurationSeconds = new(api.MaintenanceHolder), &now, new(int32(leaseFor/time.Second))
	metav1.SetMetaDataLabel(&lease.ObjectMeta, api.LabelRollout, m.pool.Name)
	return lease
}
