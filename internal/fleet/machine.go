package fleet

import (
	"k8s.io/apimachinery/pkg/types"
)

// Machine is what Refit keeps of a Cluster API Machine that lives in the same cluster.
type Machine struct {
	types.NamespacedName
	ResourceVersion string
	// Shielded means that its health check is suspended, and Ours that Refit did that.
	Shielded, Ours bool
}

// NewMachine reads a Machine's metadata.
func NewMachine(name types.NamespacedName, resourceVersion string, annotations map[string]string) Machine {
	value, ok := annotations[KeySkipRemediation]
	return Machine{NamespacedName: name, ResourceVersion: resourceVersion, Shielded: ok, Ours: value == SkipRemediationByRefit}
}

// Object identifies the Machine among the writes.
func (m Machine) Object() Object { return Object{Kind: MachineKind, NamespacedName: m.NamespacedName} }

// MachineOf returns the node's Machine, if Refit can reach it.
func (f *Fleet) MachineOf(n *Node) (Machine, bool) {
	m, ok := f.Machines[types.NamespacedName{Namespace: n.Annotations[keyCAPINamespace], Name: n.Annotations[keyCAPIMachine]}]
	return m, ok
}

// Remediator names a system that may replace the node's machine while it reboots,
// and that Refit cannot suspend.
func (f *Fleet) Remediator(n *Node) string {
	if n.Annotations[keyCAPIMachine] != "" {
		if _, reachable := f.MachineOf(n); !reachable {
			return "Cluster API"
		}
	}
	if n.Labels[keyGardenerMachine] != "" {
		return "Gardener"
	}
	return ""
}
