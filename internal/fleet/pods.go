package fleet

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// label is one that pods of a namespace have.
type label struct{ namespace, key, value string }

// Pod returns the pod of this name, or nil.
func (f *Fleet) Pod(name types.NamespacedName) *Pod { return f.pods[name] }

// PodCount counts all pods.
func (f *Fleet) PodCount() int { return len(f.pods) }

// PodsOn returns the pods that are bound to a node, or for "" the unscheduled ones.
func (f *Fleet) PodsOn(node string) []*Pod { return f.onNode[node] }

// PodsIn returns the pods of a namespace.
func (f *Fleet) PodsIn(namespace string) []*Pod { return f.inNamespace[namespace] }

// PodsLabelled returns the pods of a namespace that have a label.
func (f *Fleet) PodsLabelled(namespace, key, value string) []*Pod {
	return f.labelled[label{namespace, key, value}]
}

// Inhabited returns the namespaces that have pods.
func (f *Fleet) Inhabited() []string { return slices.Sorted(maps.Keys(f.inNamespace)) }

// SetPod adds a pod or replaces the one of its name.
func (f *Fleet) SetPod(p *Pod) {
	// Most changes leave the labels alone, and so the pod's place in the large groups and its budgets.
	if old := f.pods[p.NamespacedName]; old != nil && maps.Equal(old.Labels, p.Labels) {
		f.file(old, out)
	} else {
		f.RemovePod(p.NamespacedName)
		f.setBudgetsOf(p, f.selecting(p))
	}
	f.pods[p.NamespacedName] = p
	f.inNamespace.file(p.Namespace, p, in)
	for key, value := range p.Labels {
		f.labelled.file(label{p.Namespace, key, value}, p, in)
	}
	f.file(p, in)
}

// RemovePod forgets a pod.
func (f *Fleet) RemovePod(name types.NamespacedName) {
	p := f.pods[name]
	if p == nil {
		return
	}
	f.file(p, out)
	f.inNamespace.file(p.Namespace, p, out)
	for key, value := range p.Labels {
		f.labelled.file(label{p.Namespace, key, value}, p, out)
	}
	delete(f.budgetsOf, name)
	delete(f.pods, name)
}

// way is whether something enters an index or leaves it. As a number, it is what that does to a count.
type way int

const in, out way = 1, -1

// file keeps the indexes that depend on more than the pod's name and labels.
func (f *Fleet) file(p *Pod, w way) {
	f.onNode.file(p.Node, p, w)
	if uid := p.Owner.UID; uid != "" {
		b := f.broods[uid]
		b.file(p, w)
		if f.broods[uid] = b; b.size() == 0 {
			delete(f.broods, uid)
		}
	}
	if delete(f.standIns, p.NamespacedName); w == in && p.StandsIn() != "" {
		f.standIns[p.NamespacedName] = p
	}
	f.fileRepeller(p, w)
	budgets := f.budgetsOf[p.NamespacedName]
	for _, id := range budgets {
		f.covers[id].file(p, w)
	}
	f.weigh(p, budgets, w)
}

// index keeps pods in groups, each sorted by namespace and name.
type index[K comparable] map[K][]*Pod

func (x index[K]) file(key K, p *Pod, w way) {
	if group := filed(x[key], p, w); len(group) > 0 {
		x[key] = group
	} else {
		delete(x, key)
	}
}

// filed changes a sorted group, in which a pod takes the place of its namesake.
func filed(group []*Pod, p *Pod, w way) []*Pod {
	// Lists come in order.
	if w == in && (len(group) == 0 || ComparePods(group[len(group)-1], p) < 0) {
		return append(group, p)
	}
	switch i, found := slices.BinarySearchFunc(group, p, ComparePods); {
	case found && w == in:
		group[i] = p
	case w == in:
		return slices.Insert(group, i, p)
	case found:
		return slices.Delete(group, i, i+1)
	}
	return group
}

// ComparePods orders pods by namespace and name.
func ComparePods(a, b *Pod) int {
	if a.Namespace != b.Namespace {
		return strings.Compare(a.Namespace, b.Namespace)
	}
	return strings.Compare(a.Name, b.Name)
}
