package view

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/plan"
)

// maxBusy bounds the nodes under way that the page lists, and maxNamed those that it names for a wait or a finding.
const maxBusy, maxNamed = 5, 3

// Overview is what the page of "refit ui" shows. It changes only when the cluster does: the page counts the seconds.
type Overview struct {
	// Cluster is the API server's address.
	Cluster string `json:"cluster"`
	// Stale says why all the rest may be out of date. Seen is then when it last was not, if ever.
	Stale string    `json:"stale,omitempty"`
	Seen  time.Time `json:"seen,omitzero"`
	// Loading means that the cluster has not been read yet.
	Loading bool `json:"loading,omitempty"`
	// Engine is nil if none is running.
	Engine *kube.Holder `json:"engine"`
	Pools  []Pool       `json:"pools"`
	// Others are the nodes that no rollout selects.
	Others []Zone `json:"others"`
	// Checks is nil until they have been made.
	Checks *Checks `json:"checks"`
}

// Pool is a rollout with its nodes.
type Pool struct {
	Panel
	Answers Answers `json:"answers"`
	// Course is nil while there is nothing to draw.
	Course *Course `json:"course,omitempty"`
	Zones  []Zone  `json:"zones"`
}

// Zone is the nodes of a pool that share a zone, by name. Its own name is empty if they have none.
type Zone struct {
	Name  string `json:"name"`
	Cells []Cell `json:"cells"`
}

// Cell is a node on the map.
type Cell struct {
	Name  string    `json:"name"`
	State CellState `json:"state"`
	// Phase is that of the attempt under way.
	Phase    api.UpgradePhase `json:"phase,omitempty"`
	NotReady bool             `json:"notReady,omitempty"`
}

// CellState is an api.NodeState, or one of those that only a map has.
type CellState string

// The states that only a map has.
const (
	// CellUnknown means that no engine has read the node's version.
	CellUnknown CellState = "Unknown"
	// CellNew is a machine that has been ordered, and is not yet kept.
	CellNew CellState = "New"
	// CellUnselected means that no rollout selects the node.
	CellUnselected CellState = "Unselected"
)

// Overview describes all rollouts and nodes.
func (q Inquiry) Overview(now time.Time) Overview {
	records := map[string][]*api.NodeUpgrade{}
	for _, u := range q.Fleet.Upgrades {
		if r := q.Fleet.Rollouts[u.Spec.Rollout]; r != nil && r.UID == u.Spec.RolloutUID {
			records[r.Name] = append(records[r.Name], u)
		}
	}
	cells, selected := map[string]map[string]Cell{}, map[string]bool{}
	for name := range q.Fleet.Rollouts {
		cells[name] = map[string]Cell{}
	}
	for _, v := range q.Decision.Verdicts {
		if n := q.Fleet.Node(v.Node); n != nil && cells[v.Rollout] != nil && (v.Upgrade == nil || v.Upgrade.Spec.NodeUID == n.UID) {
			cells[v.Rollout][n.Name], selected[n.Name] = newCell(n, v), true
		}
	}
	b := Overview{Engine: q.Engine, Pools: []Pool{}}
	for _, name := range slices.Sorted(maps.Keys(q.Fleet.Rollouts)) {
		r := q.Fleet.Rollouts[name]
		p := Pool{Panel: NewPanel(q.Fleet, r), Course: newCourse(r, records[name])}
		p.Answers = q.answers(r, p.Busy, now)
		p.Busy = p.Busy[:min(len(p.Busy), maxBusy)]
		for i := range p.Causes {
			p.Causes[i].Nodes = p.Causes[i].Nodes[:min(len(p.Causes[i].Nodes), maxNamed)]
		}
		p.Zones = q.zones(func(n *fleet.Node) (Cell, bool) {
			cell, in := cells[name][n.Name]
			return cell, in
		})
		b.Pools = append(b.Pools, p)
	}
	b.Others = q.zones(func(n *fleet.Node) (Cell, bool) {
		return Cell{Name: n.Name, State: CellUnselected, NotReady: !n.Ready}, !selected[n.Name]
	})
	return b
}

// newCell trusts the node's own marks over the verdict, which says what an engine would do next.
func newCell(n *fleet.Node, v plan.Verdict) Cell {
	cell := Cell{Name: n.Name, State: CellState(stateOf(n, v)), NotReady: !n.Ready}
	switch c := n.Claim; {
	case c != nil && c.Rollout == v.Rollout && !c.Phase.Ended():
		cell.State, cell.Phase = CellState(api.NodeUpgrading), c.Phase
	case n.Arrival != nil:
		cell.State = CellNew
	case v.State == api.NodeUpgrading && v.Upgrade != nil:
		cell.Phase = v.Upgrade.Status.Phase
	case cell.State == "":
		cell.State = CellUnknown
	}
	return cell
}

func (q Inquiry) zones(cellOf func(*fleet.Node) (Cell, bool)) []Zone {
	byName := map[string][]Cell{}
	for _, n := range q.Fleet.Nodes() {
		if cell, in := cellOf(n); in {
			zone := n.Labels[corev1.LabelTopologyZone]
			byName[zone] = append(byName[zone], cell)
		}
	}
	zones := []Zone{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		zones = append(zones, Zone{Name: name, Cells: byName[name]})
	}
	return zones
}

// Served is the answer of "refit ui".
type Served struct {
	URL string `json:"url"`
}
