package plan

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// engaged returns the domain of each node that is under way, from the decision
// that starts it until its end is on record and its hooks have run.
func (pl *pool) engaged() map[types.UID]string {
	nodes := map[types.UID]string{}
	for u := range pl.eventfulLasts {
		if pl.executes && !pl.Deleting() && (u.Status.AfterNodeDue || occupies(u.Status.Phase) || (!u.Status.Phase.Ended() && entered(u, api.UpgradeDraining))) {
			nodes[u.Spec.NodeUID] = cmp.Or(u.Status.Replacement, &api.Replacement{}).Domain
		}
	}
	for _, m := range pl.members {
		if _, recording := nodes[m.node.UID]; m.node.order == nil && (m.starting || m.provisioning || recording || (m.claim() != nil && m.node.underWay())) {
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

// casualties returns the nodes that the revision has failed on or is being judged on, for as long as it has passed on none.
func (pl *pool) casualties() (failed map[types.UID]*api.Wait, proven bool) {
	failed = map[types.UID]*api.Wait{}
	for uid, attempts := range pl.history {
		if u := pl.last(uid); u != nil && pl.succeeded(u) {
			// The pods of a node that is upgraded in place go to others, and so say nothing of the target.
			if u.Status.Replacement == nil || !pl.awaitsSuccessors(u) {
				return nil, true
			}
			failed[uid] = nil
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

// crowdTest returns what says why the nodes under way leave a member no turn. It is good until the next node starts,
// but whoever passes it would also do so before each of the next turns starts.
func (p *pass) crowdTest(pl *pool) (test func(*member) *api.Wait, turns int) {
	wave, inWave := pl.waveTest()
	domain, inDomains := pl.domainTest()
	cluster, drains, inCluster := p.concurrencyWaits()
	return func(m *member) *api.Wait {
		switch {
		case m.finishesTurn():
			return nil
		case m.swap() != nil:
			return drains
		case cluster != nil:
			return cluster
		case m.back == nil && wave(m) != nil:
			return wave(m)
		}
		return domain(m)
	}, min(inWave, inDomains, inCluster)
}

func (pl *pool) waveTest() (test func(*member) *api.Wait, turns int) {
	taken, proven := pl.casualties()
	if proven {
		return func(*member) *api.Wait { return nil }, math.MaxInt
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
	}, pl.atOnce() - len(taken)
}

// concurrencyWaits says why the policy lets no node start, and why no drain for a machine that is
// there already: while that was kept for the next window, other pools may have taken its place.
func (p *pass) concurrencyWaits() (starts, drains *api.Wait, turns int) {
	limit := p.policy.MaxConcurrent
	if limit == nil {
		return nil, nil, math.MaxInt
	}
	nodes := map[types.UID]string{}
	for _, pl := range p.pools {
		engaged := pl.engaged()
		for _, s := range pl.swaps {
			if pl.calendar.shut != nil && s.Removal == "" && s.claim() == nil {
				// It only keeps its machine for the next window.
				delete(engaged, s.Old.NodeUID)
			}
		}
		maps.Copy(nodes, engaged)
	}
	wait := &api.Wait{Reason: api.ReasonMaxConcurrent, Object: "rolloutpolicy " + api.PolicyName,
		Message: fmt.Sprintf("as many nodes are under way as the RolloutPolicy allows over all pools: maxConcurrent is %d", *limit)}
	if len(nodes) >= int(*limit) {
		starts = wait
	}
	working := count(p.nodes, func(n *node) bool {
		return n.order == nil && (n.underWay() || slices.ContainsFunc(n.members, func(m *member) bool { return m.starting }))
	})
	if working >= int(*limit) {
		drains = wait
	}
	return starts, drains, int(*limit) - max(len(nodes), working)
}

func (pl *pool) domainTest() (test func(*member) *api.Wait, turns int) {
	if pl.Spec.Topology == nil {
		return func(*member) *api.Wait { return nil }, math.MaxInt
	}
	occupied, all := pl.occupiedDomains(), map[string]bool{}
	for _, m := range pl.members {
		all[pl.Domain(m.node.Node)] = true
	}
	share := (pl.atOnce() + len(all) - 1) / max(len(all), 1)
	domains := slices.Sorted(maps.Keys(occupied))
	turns = share
	for _, nodes := range occupied {
		if nodes < share {
			turns = min(turns, share-nodes)
		}
	}
	if pl.Spec.Topology.Mode == api.TopologyOneAtATime && len(domains) == 0 {
		turns = 1
	}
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
	}, turns
}
