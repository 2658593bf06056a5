package view

import (
	"cmp"
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
)

// Holds is the answer of "refit hold" and "refit release".
type Holds struct {
	// Engine is nil if none is running.
	Engine *kube.Holder `json:"engine"`
	Nodes  []NodeHold   `json:"nodes"`
	// rollouts are those that select a node which is not held.
	rollouts []Rollout
}

// NodeHold says whether one node is held.
type NodeHold struct {
	Name string `json:"name"`
	// Hold is nil if it is not.
	Hold  *api.Wait `json:"hold"`
	Until time.Time `json:"until,omitzero"`
}

// NewHolds describes the holds on nodes: their own, and those in the rollouts that select them.
func NewHolds(nodes []*fleet.Node, rollouts []*fleet.Rollout, engine *kube.Holder, now time.Time) Holds {
	holds, clock := Holds{Engine: engine}, &fleet.Clock{Now: now}
	var free []*fleet.Node
	for _, n := range nodes {
		hold := n.Hold(clock)
		for _, r := range rollouts {
			if r.Selects(n) {
				hold = cmp.Or(hold, r.HoldOn(n, clock))
			}
		}
		entry := NodeHold{Name: n.Name}
		if hold != nil {
			entry.Hold, entry.Until = &hold.Wait, hold.Until
		} else {
			free = append(free, n)
		}
		holds.Nodes = append(holds.Nodes, entry)
	}
	for _, r := range rollouts {
		if slices.ContainsFunc(free, r.Selects) {
			holds.rollouts = append(holds.rollouts, NewRollout(r))
		}
	}
	return holds
}

// Text is the holds for a terminal.
func (h Holds) Text() string {
	var p page
	free := false
	for _, n := range h.Nodes {
		switch {
		case n.Hold == nil:
			free = true
			p.line(0, "%s is not held.", n.Name)
		case n.Until.IsZero():
			p.line(0, "%s: %s.", n.Name, n.Hold.Message)
		default:
			p.line(0, "%s: %s, until %s.", n.Name, n.Hold.Message, n.Until.Format(time.RFC3339))
		}
	}
	if notice := unattended(h.Engine, h.rollouts...); free && notice != "" {
		p.line(0, "%s", notice)
	}
	return p.String()
}
