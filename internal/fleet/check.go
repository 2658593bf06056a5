package fleet

import (
	"slices"
	"strconv"
	"strings"
	"time"

	api "refit.dev/refit/api/v1alpha1"
)

// Check is what the preflight checks last said of a rollout, as far as a decision does not see it by itself.
type Check struct {
	// Tag says what it was good for, and Due is when it must be made again.
	Tag string
	Due time.Time
	// Partial means that it lacks answers from the API server, which are on their way.
	Partial bool
	// Fault says why those answers keep failing to come.
	Fault string
	// Policies is the fleet's FailurePolicies at the time, and Spared holds the pool's nodes that were not due then.
	Policies string
	Spared   map[string]bool
	// Gaps says what could not be checked, where that could hide a blocker.
	Gaps []api.WaitGroup
	// Pool holds all nodes, and Nodes single ones, by name.
	Pool  *api.Wait
	Nodes map[string]*api.Wait
	// Backends are those of the fail-closed webhooks that a drain may depend on.
	Backends []Backends
}

// Holds reports whether the check holds any node.
func (c Check) Holds() bool { return c.Pool != nil || len(c.Nodes) > 0 }

// Backends are the pods behind a webhook.
type Backends struct {
	Service
	Namespace string
	// Set is the webhook's configuration, and Webhook its name.
	Set     Object
	Webhook string
	// Vital means that they could not come back if all were gone.
	Vital bool
	// Needs are the other webhooks without which a successor of theirs could not start.
	Needs []Backends
}

// Include reports whether a pod is one of the backends.
func (b *Backends) Include(p *Pod) bool { return p.Namespace == b.Namespace && b.Selects(p) }

// CheckTag changes when a rollout must be checked from scratch: with its spec, a new
// request, or an upgrade of the control plane, which the end of a predecessor may be.
func (f *Fleet) CheckTag(r *Rollout) string {
	parts := []string{strconv.FormatInt(r.Generation, 10), r.TargetRevision, r.Request(), r.Retry()}
	for _, before := range f.Predecessors(r) {
		parts = append(parts, strconv.FormatBool(before.Status.Phase == api.RolloutComplete))
	}
	for _, n := range f.nodes {
		if r.Want.KubeletVersion != "" && n.ControlPlane() {
			// Workers wait until its claim is gone, too.
			done := n.Claim == nil && CompareVersion(n.Reports.KubeletVersion, r.Want.KubeletVersion) == AtTarget
			parts = append(parts, n.Reports.KubeletVersion, strconv.FormatBool(done))
		}
	}
	return strings.Join(parts, "/")
}

// FailurePolicies changes when a webhook comes, goes, or is relaxed or restored by anyone.
func (f *Fleet) FailurePolicies() string {
	var all []string
	for object, set := range f.Webhooks {
		for i := range set.Webhooks {
			w := &set.Webhooks[i]
			all = append(all, object.Ref()+"/"+w.Name+"/"+strconv.FormatBool(w.FailClosed)+"/"+strconv.Itoa(len(set.Relaxed[w.Name])))
		}
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

// Contest counts how often in a row somebody has replaced a configuration soon after Refit had relaxed it, the last time At.
type Contest struct {
	Rounds int
	At     time.Time
}

// Predecessors returns the rollouts that must be complete before this one, directly or not.
func (f *Fleet) Predecessors(r *Rollout) []*Rollout {
	all := []*Rollout{r}
	for i := 0; i < len(all); i++ {
		for _, name := range all[i].Spec.After {
			if before := f.Rollouts[name]; before != nil && !slices.ContainsFunc(all, func(seen *Rollout) bool { return seen.Name == name }) {
				all = append(all, before)
			}
		}
	}
	return all[1:]
}

// Waives reports whether the rollout accepts a finding about an object, which is written as "kind namespace/name".
func (r *Rollout) Waives(id api.FindingID, object string) bool {
	kind, name, _ := strings.Cut(object, " ")
	return slices.ContainsFunc(r.Spec.Preflight.Waivers, func(w api.Waiver) bool {
		return w.ID == id && (w.Object == "" || matches(w.Object, object) || matches(w.Object, name) || matches(w.Object, kind+"/"+name))
	})
}

// Forecast is the latest one for a rollout.
type Forecast struct {
	// Generation is that of the spec that it is for.
	Generation int64
	api.Forecast
	// Course is what the status keeps of it, if it is the first of its round.
	Course api.FirstForecast
}
