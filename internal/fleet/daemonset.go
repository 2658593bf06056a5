package fleet

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// DaemonSet is what decides on which nodes a DaemonSet has pods.
type DaemonSet struct {
	types.NamespacedName
	deleting bool
	// template has only the node and the rules for it.
	template *Pod
}

// NewDaemonSet keeps what Refit needs of a DaemonSet.
func NewDaemonSet(set *appsv1.DaemonSet) DaemonSet {
	spec := set.Spec.Template.Spec
	return DaemonSet{
		NamespacedName: types.NamespacedName{Namespace: set.Namespace, Name: set.Name}, deleting: set.DeletionTimestamp != nil,
		template: &Pod{Node: spec.NodeName, Needs: Needs{NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Tolerations: spec.Tolerations}},
	}
}

// Wants reports whether the set certainly owes a node a pod. Of the tolerations that its controller adds, only that of the cordon counts.
func (d DaemonSet) Wants(n *Node) bool {
	p := d.template
	repels := func(t corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule && t.Key != corev1.TaintNodeUnschedulable && !p.Tolerates(t)
	}
	if d.deleting || (p.Node != "" && p.Node != n.Name) || slices.ContainsFunc(n.Taints, repels) {
		return false
	}
	var node corev1.Node
	node.Name, node.Labels = n.Name, n.Labels
	matches, err := nodeaffinity.NewRequiredNodeAffinity(p.Needs.NodeSelector, p.Needs.Affinity).Match(&node)
	return err == nil && matches
}
