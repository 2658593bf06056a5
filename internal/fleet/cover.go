package fleet

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
)

// CoverID is the place of a budget in Covers, for as long as it keeps its selector.
type CoverID int32

// Cover is a budget and its pods.
type Cover struct {
	Budget *Budget
	Pods   []*Pod
	// Unready are those that are neither ready nor finished, and Startups the sorted start-up times of the ready ones.
	Unready  []*Pod
	Startups []time.Duration
}

func (c *Cover) file(p *Pod, w way) {
	c.Pods = filed(c.Pods, p, w)
	switch i, _ := slices.BinarySearch(c.Startups, p.Startup); {
	case p.Ready && w == in:
		c.Startups = slices.Insert(c.Startups, i, p.Startup)
	case p.Ready:
		c.Startups = slices.Delete(c.Startups, i, i+1)
	case !p.Finished():
		c.Unready = filed(c.Unready, p, w)
	}
}

// Covers returns one for each budget, and empty ones where budgets have been.
func (f *Fleet) Covers() []Cover { return f.covers }

// CoverOf returns the place of one of the fleet's budgets.
func (f *Fleet) CoverOf(b *Budget) CoverID { return f.coverIDs[b.NamespacedName] }

// CoverNamed returns the place of the budget of this name, if there is one.
func (f *Fleet) CoverNamed(name types.NamespacedName) (CoverID, bool) {
	id, exists := f.coverIDs[name]
	return id, exists
}

// Budget returns the budget of this name, or nil.
func (f *Fleet) Budget(name types.NamespacedName) *Budget { return f.cover(name).Budget }

// PodsUnder returns the pods that a budget selects.
func (f *Fleet) PodsUnder(b *Budget) []*Pod { return f.cover(b.NamespacedName).Pods }

func (f *Fleet) cover(name types.NamespacedName) Cover {
	if id, ok := f.coverIDs[name]; ok {
		return f.covers[id]
	}
	return Cover{}
}

// Budgets returns all budgets, by namespace and name.
func (f *Fleet) Budgets() []*Budget {
	var all []*Budget
	for _, id := range f.coverIDs {
		all = append(all, f.covers[id].Budget)
	}
	slices.SortFunc(all, func(a, b *Budget) int {
		if a.Namespace != b.Namespace {
			return strings.Compare(a.Namespace, b.Namespace)
		}
		return strings.Compare(a.Name, b.Name)
	})
	return all
}

// BudgetsOf returns the budgets that select a pod, by name.
func (f *Fleet) BudgetsOf(p *Pod) []*Budget {
	ids := f.budgetsOf[p.NamespacedName]
	budgets := make([]*Budget, len(ids))
	for i, id := range ids {
		budgets[i] = f.covers[id].Budget
	}
	return budgets
}

// SoleBudget returns the budget that selects a pod, or nil if none or several do.
func (f *Fleet) SoleBudget(p *Pod) *Budget {
	if ids := f.budgetsOf[p.NamespacedName]; len(ids) == 1 {
		return f.covers[ids[0]].Budget
	}
	return nil
}

// SetBudget adds a budget or replaces the one of its name.
func (f *Fleet) SetBudget(b *Budget) {
	if id, ok := f.coverIDs[b.NamespacedName]; ok && sameSelector(f.covers[id].Budget.Selector, b.Selector) {
		f.covers[id].Budget = b
		return
	}
	f.RemoveBudget(b.NamespacedName)
	id := CoverID(len(f.covers))
	if last := len(f.vacant) - 1; last >= 0 {
		id, f.vacant = f.vacant[last], f.vacant[:last]
	} else {
		f.covers = append(f.covers, Cover{})
	}
	f.coverIDs[b.NamespacedName], f.covers[id].Budget = id, b
	anchor, candidates := label{namespace: b.Namespace}, f.PodsIn(b.Namespace)
	for _, l := range requiredBy(b) {
		if pods := f.labelled[l]; anchor.key == "" || len(pods)+len(f.anchored[l]) < len(candidates)+len(f.anchored[anchor]) {
			anchor, candidates = l, pods
		}
	}
	f.anchored[anchor] = append(f.anchored[anchor], id)
	for _, p := range candidates {
		if b.Selector.Matches(labels.Set(p.Labels)) {
			f.covers[id].file(p, in)
			f.reassign(p, append(slices.Clone(f.budgetsOf[p.NamespacedName]), id))
		}
	}
}

// RemoveBudget forgets a budget.
func (f *Fleet) RemoveBudget(name types.NamespacedName) {
	id, ok := f.coverIDs[name]
	if !ok {
		return
	}
	same := func(other CoverID) bool { return other == id }
	for _, p := range f.covers[id].Pods {
		f.reassign(p, slices.DeleteFunc(slices.Clone(f.budgetsOf[p.NamespacedName]), same))
	}
	for _, l := range append(requiredBy(f.covers[id].Budget), label{namespace: name.Namespace}) {
		if f.anchored[l] = slices.DeleteFunc(f.anchored[l], same); len(f.anchored[l]) == 0 {
			delete(f.anchored, l)
		}
	}
	f.covers[id], f.vacant = Cover{}, append(f.vacant, id)
	delete(f.coverIDs, name)
}

// reassign gives a pod other budgets.
func (f *Fleet) reassign(p *Pod, ids []CoverID) {
	f.weigh(p, f.budgetsOf[p.NamespacedName], out)
	f.setBudgetsOf(p, ids)
	f.weigh(p, ids, in)
}

// setBudgetsOf keeps the list, which is never changed afterwards, so that clones can share it.
func (f *Fleet) setBudgetsOf(p *Pod, ids []CoverID) {
	slices.SortFunc(ids, func(a, b CoverID) int { return strings.Compare(f.covers[a].Budget.Name, f.covers[b].Budget.Name) })
	if len(ids) > 0 {
		f.budgetsOf[p.NamespacedName] = ids
	} else {
		delete(f.budgetsOf, p.NamespacedName)
	}
}

// selecting finds a pod's budgets. Each is anchored to one label that it requires, or else to its namespace.
func (f *Fleet) selecting(p *Pod) (ids []CoverID) {
	try := func(l label) {
		for _, id := range f.anchored[l] {
			if !slices.Contains(ids, id) && f.covers[id].Budget.Selector.Matches(labels.Set(p.Labels)) {
				ids = append(ids, id)
			}
		}
	}
	try(label{namespace: p.Namespace})
	for key, value := range p.Labels {
		try(label{p.Namespace, key, value})
	}
	return ids
}

// requiredBy returns labels that all of a budget's pods have.
func requiredBy(b *Budget) (required []label) {
	requirements, _ := b.Selector.Requirements()
	for _, r := range requirements {
		exact := r.Operator() == selection.Equals || r.Operator() == selection.DoubleEquals || r.Operator() == selection.In
		if values := r.ValuesUnsorted(); exact && len(values) == 1 {
			required = append(required, label{b.Namespace, r.Key(), values[0]})
		}
	}
	return required
}

// sameSelector also compares Empty, because "all" and "none" both print as nothing.
func sameSelector(a, b labels.Selector) bool {
	return a.Empty() == b.Empty() && a.String() == b.String()
}
