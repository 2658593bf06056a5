package plan

import (
	"slices"
	"strings"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

func (p *pass) poolNamed(name string) *pool {
	if i := slices.IndexFunc(p.pools, func(pl *pool) bool { return pl.Name == name && !pl.gone }); i >= 0 {
		return p.pools[i]
	}
	return nil
}

// awaitPredecessors waits for the rollouts under after, and for theirs in turn: one that has nothing to do is complete out of order.
func (p *pass) awaitPredecessors(pl *pool) (hope, *api.Wait) {
	var predecessors []*pool
	var visit func(at *pool, path []string) *api.Wait
	visit = func(at *pool, path []string) *api.Wait {
		path = append(slices.Clip(path), at.Name)
		for _, name := range at.Spec.After {
			switch other := p.poolNamed(name); {
			case slices.Contains(path, name):
				return &api.Wait{Reason: api.ReasonCycle, Object: "noderollout " + name,
					Message: "the rollouts wait for each other: " + strings.Join(append(path[slices.Index(path, name):], name), " after "),
					Remedy:  "Remove one of these names from after."}
			case other == nil:
				return &api.Wait{Reason: api.ReasonUnknownRollout, Object: "noderollout " + at.Name,
					Message: "the rollout " + at.Name + " comes after " + fleet.Text(name, 63) + ", and there is none of that name",
					Remedy:  "Apply that rollout, or correct the name."}
			case !slices.Contains(predecessors, other):
				if wait := visit(other, path); wait != nil {
					return wait
				}
				predecessors = append(predecessors, other)
			}
		}
		return nil
	}
	if wait := visit(pl, nil); wait != nil {
		return blocked, wait
	}
	for _, other := range predecessors {
		if h := other.outlook(); h != done {
			return h, &api.Wait{Reason: api.ReasonAfter, Object: "noderollout " + other.Name,
				Message: "the rollout " + other.Name + " must be complete first", Remedy: "To see what that waits for, run: refit status " + other.Name}
		}
	}
	return done, nil
}

// outlook is what it takes for the pool to be complete, as its successors see it.
func (pl *pool) outlook() hope {
	s := pl.Status
	observed := s.ObservedGeneration == pl.Generation && s.ObservedRequest == pl.Request() && s.Revision == pl.Revision
	behind := slices.ContainsFunc(pl.members, func(m *member) bool { return m.standing >= fleet.Behind || (pl.executes && m.standing == fleet.Unread) })
	switch {
	case observed && s.Phase == api.RolloutComplete && !behind:
		return done
	case !pl.executes:
		return shelved
	case !observed || slices.Contains([]api.RolloutPhase{api.RolloutProgressing, api.RolloutWaiting, api.RolloutComplete}, s.Phase):
		return waiting
	case s.Phase == api.RolloutBlocked:
		return blocked
	}
	return shelved
}
