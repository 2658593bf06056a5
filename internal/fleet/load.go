package fleet

import (
	"cmp"
	"maps"
	"slices"
)

// Load sums up the pods on a node, so that a decision need not look at each pod of each node.
type Load struct {
	// Requests are those of the pods that have not finished.
	Requests Resources
	// Plain counts the pods that are ready and that FateOf finds Evictable, unless their namespace
	// is being deleted or the drain minds emptyDir data. Scratch counts those of them with such data.
	Plain, Scratch int
	// Others are the rest, but for those that always stay.
	Others []*Pod
	// Shares are in the order of their covers.
	Shares []Share
}

// Share counts a budget's pods on one node, and the plain ones among them.
type Share struct {
	Cover       CoverID
	Pods, Plain int32
}

// LoadOf returns the load of a node, which must not be changed or kept.
func (f *Fleet) LoadOf(node string) Load { return f.loads[node] }

// weigh adds a pod with these budgets to its node's load, or takes it off.
func (f *Fleet) weigh(p *Pod, budgets []CoverID, w way) {
	if p.Node == "" {
		return
	}
	load, plain := f.loads[p.Node], p.plain() && len(budgets) <= 1
	if load.Requests == nil {
		load.Requests = Resources{}
	}
	if !p.Finished() {
		for name, amount := range p.Needs.Requests {
			load.Requests[name] += int64(w) * amount
		}
	}
	if !plain && !p.resident() {
		load.Others = filed(load.Others, p, w)
	}
	if plain {
		if load.Plain += int(w); p.EmptyDir && !p.Marks.Safe {
			load.Scratch += int(w)
		}
	}
	for _, id := range budgets {
		load.share(id, plain, w)
	}
	if f.loads[p.Node] = load; len(f.onNode[p.Node]) == 0 {
		delete(f.loads, p.Node)
	}
}

func (l *Load) share(id CoverID, plain bool, w way) {
	i, found := slices.BinarySearchFunc(l.Shares, id, func(s Share, id CoverID) int { return cmp.Compare(s.Cover, id) })
	if !found {
		l.Shares = slices.Insert(l.Shares, i, Share{Cover: id})
	}
	s := &l.Shares[i]
	if s.Pods += int32(w); plain {
		s.Plain += int32(w)
	}
	if s.Pods == 0 {
		l.Shares = slices.Delete(l.Shares, i, i+1)
	}
}

func (l Load) clone() Load {
	l.Requests, l.Others, l.Shares = maps.Clone(l.Requests), slices.Clone(l.Others), slices.Clone(l.Shares)
	return l
}
