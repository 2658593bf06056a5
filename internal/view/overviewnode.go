package view

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// maxAttempts bounds the history that the page shows of a node.
const maxAttempts = 20

// NodeStory is what the page shows of one node.
type NodeStory struct {
	Why
	// Gone means that only its history is left.
	Gone     bool         `json:"gone,omitempty"`
	Zone     string       `json:"zone,omitempty"`
	Ready    bool         `json:"ready"`
	Cordoned bool         `json:"cordoned"`
	Pods     int          `json:"pods"`
	Reports  api.Versions `json:"reports"`
	// Cells has its place on the map of each rollout.
	Cells map[string]Cell `json:"cells"`
	// Attempts are the newest, from the latest. Earlier counts the rest.
	Attempts []Attempt `json:"attempts"`
	Earlier  int       `json:"earlier,omitempty"`
}

// Story describes a node, or returns nil if neither it nor a record of it exists.
func (q Inquiry) Story(name string, now time.Time) *NodeStory {
	s := &NodeStory{Why: Why{Node: name, Engine: q.Engine, Rollouts: []Standing{}}, Cells: map[string]Cell{}, Attempts: []Attempt{}}
	n := q.Fleet.Node(name)
	for _, u := range q.Fleet.Upgrades {
		if u.Spec.Node != name || u.Spec.NodeUID == "" {
			continue
		}
		if s.Attempts = append(s.Attempts, NewAttempt(u, now)); n == nil && fleet.Unsettled(u) {
			// It is gone, and its replacement is still owed.
			s.Why = q.Why(&fleet.Node{Name: name, UID: u.Spec.NodeUID})
		}
	}
	slices.SortFunc(s.Attempts, func(a, b Attempt) int { return cmp.Or(b.Start.Compare(a.Start), cmp.Compare(a.Name, b.Name)) })
	s.Earlier = max(len(s.Attempts)-maxAttempts, 0)
	s.Attempts = s.Attempts[:len(s.Attempts)-s.Earlier]
	if s.Gone = n == nil; s.Gone {
		if len(s.Attempts) == 0 {
			return nil
		}
		return s
	}
	s.Why, s.Zone, s.Reports = q.Why(n), n.Labels[corev1.LabelTopologyZone], n.Reports
	s.Ready, s.Cordoned, s.Pods = n.Ready, n.Unschedulable, len(q.Fleet.PodsOn(name))
	for _, v := range q.Decision.Verdicts {
		if v.Node == name && (v.Upgrade == nil || v.Upgrade.Spec.NodeUID == n.UID) {
			s.Cells[v.Rollout] = newCell(n, v)
		}
	}
	return s
}
