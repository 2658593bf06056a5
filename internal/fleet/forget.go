package fleet

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
)

// writesFor is how long a finished write is remembered. It exceeds every pause that is counted from one.
const writesFor = 2 * time.Minute

// tasksFor is the same for hooks and gates. A gate with a longer interval is checked this often.
const tasksFor = time.Hour

// contestFor is how long a configuration must stay relaxed for a contest over it to have ended.
const contestFor = 15 * time.Second

// Forget drops what no decision will ask about again.
func (p *Pending) Forget(f *Fleet, now time.Time) {
	nodes, exists, draining := make(map[types.UID]*Node, len(f.nodes)), map[types.UID]bool{}, map[types.UID]bool{}
	for _, n := range f.nodes {
		nodes[n.UID] = n
		if n.Claim != nil && (n.Claim.Phase == api.UpgradeDraining || n.Claim.Phase == api.UpgradeRemoving) {
			draining[n.UID] = true
		}
		if n.Claim != nil {
			exists[n.Claim.RolloutUID] = true
		}
	}
	for _, r := range f.Rollouts {
		exists[r.UID] = true
	}
	maps.DeleteFunc(p.Writes, func(_ Object, w Write) bool { return !w.InFlight && now.Sub(w.At) > writesFor })
	maps.DeleteFunc(p.Runs, func(k RunKey, r Run) bool { return r.Running == "" && (nodes[k.Node] == nil || !exists[k.Rollout]) })
	maps.DeleteFunc(p.Calls, func(k CallKey, c Call) bool {
		return !c.Running && (!exists[k.Rollout] || (k.ID != "" && now.Sub(c.Ended) > writesFor && !f.unsettled(k.ID)))
	})
	maps.DeleteFunc(p.Evictions, func(pod types.UID, e Eviction) bool {
		return !e.InFlight && !draining[e.Node] && now.Sub(e.Unsure) >= doubtFor && (now.Sub(e.At) > writesFor || (e.Node != "" && !f.lagsBehind(pod, e, nodes[e.Node])))
	})
	maps.DeleteFunc(p.Tasks, func(k TaskKey, r TaskRun) bool {
		return !r.Running && (!exists[k.Rollout] || now.Sub(r.Ended) > tasksFor)
	})
	maps.DeleteFunc(p.Checks, func(rollout types.UID, _ Check) bool { return !exists[rollout] })
	maps.DeleteFunc(p.Forecasts, func(rollout types.UID, _ Forecast) bool { return !exists[rollout] })
	maps.DeleteFunc(p.NextPrune, func(_ types.UID, at time.Time) bool { return now.After(at) })
	maps.DeleteFunc(p.Contests, func(_ Object, c Contest) bool { return now.Sub(c.At) > contestFor })
	maps.DeleteFunc(p.Releases, func(name types.NamespacedName, version string) bool {
		l, exists := f.Leases[name]
		return !exists || l.ResourceVersion != version
	})
	maps.DeleteFunc(p.Lists, func(rollout types.UID, l List) bool { return !l.Running && !exists[rollout] })
	maps.DeleteFunc(p.Recounts, func(node types.UID, r Recount) bool { return !r.InFlight && !draining[node] })
}

// lagsBehind reports whether a pod whose eviction was accepted still reads as staying. It must not count as a ready replica
// just because its drain was given up.
func (f *Fleet) lagsBehind(pod types.UID, e Eviction, n *Node) bool {
	return e.Answer == Accepted && n != nil && slices.ContainsFunc(f.PodsOn(n.Name), func(p *Pod) bool { return p.UID == pod && !p.Terminating() })
}

// unsettled reports whether the attempt that a request belongs to still has its finalizer.
func (f *Fleet) unsettled(request string) bool {
	for _, u := range f.Upgrades {
		if Unsettled(u) && strings.HasPrefix(request, AttemptID(u.Spec)) {
			return true
		}
	}
	return false
}
