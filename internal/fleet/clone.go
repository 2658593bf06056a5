package fleet

import (
	"maps"
	"slices"
)

// Clone returns a fleet that can be changed, and read by another goroutine, while this one changes.
// The objects in it are shared, since none is ever changed.
func (f *Fleet) Clone() *Fleet {
	clone := &Fleet{
		Namespaces: maps.Clone(f.Namespaces), Controllers: maps.Clone(f.Controllers), Volumes: maps.Clone(f.Volumes),
		Bindings: maps.Clone(f.Bindings), Attachments: maps.Clone(f.Attachments), Drivers: maps.Clone(f.Drivers),
		AttachLimits: maps.Clone(f.AttachLimits), Machines: maps.Clone(f.Machines), Rollouts: maps.Clone(f.Rollouts),
		Upgrades: maps.Clone(f.Upgrades), Policies: maps.Clone(f.Policies), Leases: maps.Clone(f.Leases), Locks: maps.Clone(f.Locks),
		DaemonSets: maps.Clone(f.DaemonSets),
		Webhooks:   maps.Clone(f.Webhooks), AdmissionPolicies: maps.Clone(f.AdmissionPolicies), PolicyBindings: maps.Clone(f.PolicyBindings),
		Services: maps.Clone(f.Services), Slices: maps.Clone(f.Slices),

		nodes: slices.Clone(f.nodes), named: maps.Clone(f.named), pods: maps.Clone(f.pods), standIns: maps.Clone(f.standIns),
		onNode: cloneGroups(f.onNode), inNamespace: cloneGroups(f.inNamespace), labelled: cloneGroups(f.labelled),
		repellers: cloneGroups(f.repellers), wideRepellers: cloneGroups(f.wideRepellers), repelKeys: maps.Clone(f.repelKeys), children: cloneGroups(f.children),
		loads: maps.Clone(f.loads), broods: maps.Clone(f.broods), covers: slices.Clone(f.covers), vacant: slices.Clone(f.vacant),
		coverIDs: maps.Clone(f.coverIDs), anchored: cloneGroups(f.anchored), budgetsOf: maps.Clone(f.budgetsOf),
	}
	for node, load := range f.loads {
		clone.loads[node] = load.clone()
	}
	for uid, b := range f.broods {
		b.pods, b.unready = slices.Clone(b.pods), slices.Clone(b.unready)
		clone.broods[uid] = b
	}
	for id, c := range f.covers {
		clone.covers[id] = Cover{c.Budget, slices.Clone(c.Pods), slices.Clone(c.Unready), slices.Clone(c.Startups)}
	}
	return clone
}

func cloneGroups[M ~map[K][]V, K comparable, V any](groups M) M {
	clone := make(M, len(groups))
	for key, group := range groups {
		clone[key] = slices.Clone(group)
	}
	return clone
}
