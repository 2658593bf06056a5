package placement

import "refit.dev/refit/internal/fleet"

// Schedule finds a node for one unscheduled pod as the scheduler roughly would, and charges
// it there. It returns "" if there is none. What the model cannot judge does not stop it.
func (m *Model) Schedule(p *fleet.Pod) string {
	d := m.lift([]*fleet.Pod{p})[0]
	if p.Needs.Gated || !m.place(d) {
		return ""
	}
	return d.at.node.Name
}
