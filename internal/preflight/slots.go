package preflight

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
	"refit.dev/refit/internal/placement"
	"refit.dev/refit/internal/plan"
)

// area is the nodes of one driver in a zone, or in all.
type area struct{ driver, zone string }

// unlimited is more volumes than any node has, and can be summed over all nodes.
const unlimited = 1 << 16

func areaOf(v *fleet.Volume, n *fleet.Node) area {
	zone := n.Labels[corev1.LabelTopologyZone]
	if slices.Contains(v.Homes(), zone) || v.Labels[corev1.LabelTopologyZone] == zone {
		return area{v.Driver, zone}
	}
	return area{driver: v.Driver}
}

// cargo is a volume that moves with a pod.
type cargo struct {
	pod    *fleet.Pod
	volume string
}

// slots counts the volumes that nodes can still attach.
type slots struct {
	*run
	model *placement.Model
	sums  map[destination]int
}

// destination is the part of an area that some pods can go to.
type destination struct {
	area
	reach placement.Reach
}

// slotsOn counts those of a node that is being upgraded too, since it will be back.
func (r *run) slotsOn(n *fleet.Node, driver string) int {
	limit, limited := r.Fleet.AttachLimits[n.Name][driver]
	switch {
	case !n.Available() && n.Claim == nil:
		return 0
	case !limited:
		return unlimited
	}
	var used []string
	for _, p := range r.Fleet.PodsOn(n.Name) {
		for _, v := range r.volumesOf(p) {
			if v.Driver == driver {
				used = append(used, v.Name)
			}
		}
	}
	return max(limit-len(sortedSet(used)), 0)
}

// among sums the slots of those nodes that are in the area and in one of the reaches.
func (s *slots) among(nodes []*fleet.Node, a area, reaches ...placement.Reach) (free int) {
	for _, n := range nodes {
		if (a.zone == "" || n.Labels[corev1.LabelTopologyZone] == a.zone) && slices.ContainsFunc(reaches, func(r placement.Reach) bool { return r.Includes(n) }) &&
			slices.Contains(s.Fleet.Drivers[n.Name], a.driver) {
			free += s.slotsOn(n, a.driver)
		}
	}
	return free
}

// weigh returns a number of volumes that leave a node, and the slots that are open to them. Those are too few
// if they are for the pods of any one reach, or for all together.
func (s *slots) weigh(from *fleet.Node, a area, moving []cargo) (volumes, free int) {
	var reaches []placement.Reach
	var all []string
	groups, own := map[placement.Reach][]string{}, []*fleet.Node{from}
	for _, c := range moving {
		reach := s.model.ReachOf(c.pod)
		if groups[reach] == nil {
			reaches = append(reaches, reach)
		}
		groups[reach], all = append(groups[reach], c.volume), append(all, c.volume)
	}
	for _, reach := range reaches {
		to := destination{a, reach}
		if _, summed := s.sums[to]; !summed {
			s.sums[to] = s.among(s.Fleet.Nodes(), a, reach)
		}
		wanted, open := len(sortedSet(groups[reach])), s.sums[to]-s.among(own, a, reach)
		if wanted > open {
			return wanted, open
		}
		free = max(free, open)
	}
	if volumes = len(sortedSet(all)); volumes > free {
		free = s.among(s.Fleet.Nodes(), a, reaches...) - s.among(own, a, reaches...)
	}
	return volumes, free
}

func (s *slots) attachLimit(c *plan.Candidate, a area, moving []cargo) {
	if volumes, free := s.weigh(c.Node, a, moving); volumes <= free {
		return
	}
	// Pods that wait for their own node need no slot elsewhere.
	volumes, free := s.weigh(c.Node, a, slices.DeleteFunc(moving, func(m cargo) bool {
		return slices.ContainsFunc(c.Placed(), func(t lifecycle.Tenant) bool { return t.Pod == m.pod && t.Bound && t.Verdict != placement.NoRoom })
	}))
	if volumes <= free {
		return
	}
	where := "the other nodes"
	if a.zone != "" {
		where += " in " + a.zone
	}
	s.addAt(c, Finding{ID: api.FindingAttachLimit, Severity: blockerIf(s.Rollout.Drain.OnNoRoom == api.RiskWait), Object: c.Ref(),
		Message: fmt.Sprintf("its pods have %d volumes of %s, and %s that they can run on can attach %d more", volumes, a.driver, where, free),
		Fix:     "Add a node there, or borrow one with maxSurge."})
}
