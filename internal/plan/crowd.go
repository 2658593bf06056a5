package plan

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// engaged returns the domain of each node that is under way, from the decision
// that starts it until its end is on record and its hooks have run.
func (pl *pool) engaged() map[types.UID]string {
	nodes := map[types.UID]string{}
	for _, m := range pl.members {
		u := pl.last(m.node.UID)
		recording := u != nil && (u.Status.AfterNodeDue || (!u.Status.Phase.Ended() && entered(u, api.UpgradeDraining)))
		if m.node.order == nil && (m.starting || m.provisioning || recording || (m.claim() != nil && m.node.underWay())) {
			nodes[m.node.UID] = pl.Domain(m.node.Node)
		}
	}
	for _, s := range pl.swaps {
		if !s.ended() && s.Way != api.WayBorrow {
			nodes[s.Old.NodeUID] = s.Domain
		}
	}
	return nodes
}

// occupiedDomains counts the nodes under way, and those that a failure has left out of service.
func (pl *pool) occupiedDomains() map[string]int {
	nodes, domains := pl.engaged(), map[string]int{}
	for _, m := range pl.members {
		if m.claim() != nil && m.node.order == nil {
			nodes[m.node.UID] = pl.Domain(m.node.Node)
		}
	}
	for _, s := range pl.swaps {
		if s.vacant() {
			nodes[s.Old.NodeUID] = s.Domain
		}
	}
	for _, domain := range nodes {
		domains[domain]++
	}
	return domains
}

// atOnce is how many nodes the pool's own limits let start together.
func (pl *pool) atOnce() int {
	switch {
	case pl.borrows():
		return pl.limit + pl.surge
	case pl.surge > 0 && !pl.UpgradesInPlace():
		return pl.surge
	}
	return max(pl.limit, 1)
}

// casualties returns the nodes that the revision has failed on, for as long as it has passed on none.
func (pl *pool) casualties() (failed map[types.UID]*api.Wait, proven bool) {
	failed = map[types.UID]*api.Wait{}
	for uid, attempts := range pl.history {
		if u := attempts[len(attempts)-1]; uid != "" && u.Status.Phase == api.UpgradeSucceeded && u.Spec.Revision == pl.Revision && u.Spec.Rollback == "" {
			return nil, true
		}
		for _, u := range attempts {
			removed := u.Status.Replacement != nil && u.Status.Replacement.Removal != ""
			if uid != "" && u.Status.Phase == api.UpgradeFailed && u.Spec.Rollback == "" && pl.current(u) && (restarted(u) || removed) {
				failed[uid] = u.Status.Cause
			}
		}
	}
	return failed, false
}

// crowdTest returns what says why the nodes under way leave a member no turn. It is good until the next node starts.
func (p *pass) crowdTest(pl *pool) func(*member) *api.Wait {
	wave, cluster, domain := pl.waveTest(), p.concurrencyWait(), pl.domainTest()
	return func(m *member) *api.Wait {
		switch {
		case m.swap() != nil || (m.back != nil && m.claim() != nil):
			return nil
		case cluster != nil:
			return cluster
		case m.back == nil && wave(m) != nil:
			return wave(m)
		}
		return domain(m)
	}
}

func (pl *pool) waveTest() func(*member) *api.Wait {
	taken, proven := pl.casualties()
	if proven {
		return func(*member) *api.Wait { return nil }
	}
	for uid := range pl.engaged() {
		taken[uid] = nil
	}
	wait := &api.Wait{Reason: api.ReasonFirstWave, Message: fmt.Sprintf("no node has passed on this target yet, so no more than the first %d are taken", pl.atOnce())}
	return func(m *member) *api.Wait {
		if _, own := taken[m.node.UID]; own || len(taken) < pl.atOnce() {
			return nil
		}
		return wait
	}
}

func (p *pass) concurrencyWait() *api.Wait {
	limit := p.policy.MaxConcurrent
	if limit == nil {
		return nil
	}
	nodes := map[types.UID]string{}
	for _, pl := range p.pools {
		maps.Copy(nodes, pl.engaged())
	}
	if len(nodes) < int(*limit) {
		return nil
	}
	return &api.Wait{Reason: api.ReasonMaxConcurrent, Object: "rolloutpolicy " + api.PolicyName,
		Message: fmt.Sprintf("as many nodes are under way as the RolloutPolicy allows over all pools: maxConcurrent is %d", *limit)}
}

func (pl *pool) domainTest() func(*member) *api.Wait {
	if pl.Spec.Topology == nil {
		return func(*member) *api.Wait { return nil }
	}
	occupied, all := pl.occupiedDomains(), map[string]bool{}
	for _, m := range pl.members {
		all[pl.Domain(m.node.Node)] = true
	}
	share := (pl.atOnce() + len(all) - 1) / max(len(all), 1)
	domains := slices.Sorted(maps.Keys(occupied))
	return func(m *member) *api.Wait {
		var wait *api.Wait
		switch own := pl.Domain(m.node.Node); {
		case m.claim() != nil:
		case pl.Spec.Topology.Mode == api.TopologyOneAtATime && len(domains) > 0 && occupied[own] == 0:
			wait = oneDomain(domains[0])
		case pl.Spec.Topology.Mode == api.TopologySpread && occupied[own] >= share:
			wait = &api.Wait{Reason: api.ReasonTopology, Message: fmt.Sprintf("the domain %q has its share of %d nodes under way or kept after a failure", fleet.Text(own, 63), share)}
		}
		return wait
	}
}
