package clusterapi

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"refit.dev/refit/internal/fleet"
)

// clockMargin allows for creation times being whole seconds, from API servers whose clocks differ.
const clockMargin = 10 * time.Second

// watermark stands for all Machines that existed at one moment, in a size that does not grow with the group.
type watermark struct {
	// Since is a creation time. All older Machines are known.
	Since metav1.Time `json:"since,omitzero"`
	// Recent has a digest of each known Machine that is not older.
	Recent []string `json:"recent,omitempty"`
}

func watermarkOf(members []*metav1.ObjectMeta) (w watermark) {
	for _, m := range members {
		if since := m.CreationTimestamp.Add(-clockMargin); since.After(w.Since.Time) {
			w.Since = metav1.NewTime(since)
		}
	}
	for _, m := range members {
		if !m.CreationTimestamp.Before(&w.Since) {
			w.Recent = append(w.Recent, fleet.Digest(m.Name))
		}
	}
	return w
}

func (w watermark) covers(m *metav1.ObjectMeta) bool {
	return m.CreationTimestamp.Before(&w.Since) || slices.Contains(w.Recent, fleet.Digest(m.Name))
}

// bound returns the ledger with the new Machines given to orders, and whether any was.
//
// Nothing says for which rise of the replicas a Machine was made, and it does not matter.
// All orders are served in one write, because it moves the watermark past every Machine.
func (g *group) bound() (l ledger, changed bool) {
	var fresh []*metav1.ObjectMeta
	exists := map[string]bool{}
	for _, m := range g.members {
		exists[m.Name] = true
		if m.DeletionTimestamp == nil && !g.ledger.Known.covers(m) {
			fresh = append(fresh, m)
		}
	}
	// The newest come first: if somebody else has grown the group too, theirs may be in use.
	slices.SortFunc(fresh, func(a, b *metav1.ObjectMeta) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	l = ledger{Requests: maps.Clone(g.ledger.Requests), Known: watermarkOf(g.members)}
	for i, id := range g.unserved(exists) {
		if i == len(fresh) {
			break
		}
		r := l.Requests[id]
		r.Lost, r.Machine = cmp.Or(r.Lost, r.Machine), fresh[i].Name
		l.Requests[id], changed = r, true
	}
	return l, changed
}

// unserved returns the orders whose place in the group has no Machine, those that can still use one first.
func (g *group) unserved(exists map[string]bool) []string {
	var wanting, others []string
	for _, id := range slices.Sorted(maps.Keys(g.ledger.Requests)) {
		r := g.ledger.Requests[id]
		_, h := g.heldBy(id)
		switch {
		case !r.Order || r.Stage == left || exists[r.Machine] || h.Lowered || h.Machine != "":
		case r.Stage == ordered && r.Machine == "":
			wanting = append(wanting, id)
		default:
			others = append(others, id)
		}
	}
	return append(wanting, others...)
}
