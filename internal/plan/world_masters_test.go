package plan_test

import (
	"maps"
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// This file judges the control plane, by the rules of docs/kubernetes.md.

var never time.Time

// starting reports whether a machine's components have yet to come up after a reboot.
func (w *world) starting(m *machine) bool {
	return m.away || m.byHand || m.boot != nil || w.now.Before(m.up)
}

// serves is the truth about a component, which its pod shows later.
func (w *world) serves(node string, name fleet.ComponentName) bool {
	m := w.machines[node]
	return m != nil && slices.Contains(w.rolesOf(node), name) && !w.starting(m) && !m.dead && !slices.Contains(m.sick, name)
}

// stoppedByRefit reports whether Refit is why a node's components are down.
func (w *world) stoppedByRefit(node string) bool {
	m := w.machines[node]
	return m != nil && m.ownBoot && w.starting(m)
}

// seenComponent is a static pod as far as the watches had come.
type seenComponent struct {
	serving bool
	version string
}

func (w *world) seenComponents(name fleet.ComponentName) map[string]seenComponent {
	seen := map[string]seenComponent{}
	for _, n := range w.view().Nodes() {
		if p := w.view().Component(n, name); p != nil {
			seen[n.Name] = seenComponent{p.Serving(), p.Component.Version}
		}
	}
	return seen
}

// others counts the further nodes that have a component, and those on which it serves. One that has failed or was
// deleted counts as serving for as long as its pod read so. A new member of etcd has no vote before it has come up.
func (w *world) others(s *sight, own string, name fleet.ComponentName) (all, serving int) {
	for node := range w.wasMaster {
		m, seen := w.machines[node], s.components[name][node].serving
		switch {
		case node == own:
		case m == nil && seen && !w.taken(node):
			all, serving = all+1, serving+1
		case m == nil || w.fleet.Pod(component(name, node)) == nil || (m.learner && !w.serves(node, name) && !seen):
		case w.serves(node, name) || (seen && !w.stoppedByRefit(node)):
			all, serving = all+1, serving+1
		default:
			all++
		}
	}
	return all, serving
}

// judgeTurn judges the start of a drain on a control-plane node.
func (w *world) judgeTurn(s *sight, n *fleet.Node) {
	if !n.ControlPlane() || n.Claim.Purpose == api.PurposeReturn {
		return
	}
	for _, other := range w.fleet.Nodes() {
		if other.Name != n.Name && other.ControlPlane() && awaited(other) {
			w.broke(controlPlane, "%s starts, and it is the turn of %s", n.Name, other.Name)
		}
	}
	w.judgeAlone(n.Name)
	w.judgeOthers(s, n, n.Claim.Purpose == api.PurposeRemove)
}

// passing is a controlPlane step that an engine has started.
type passing struct {
	until  time.Time
	key    fleet.RunKey
	engine *fleet.Pending
}

// knowsOf is false once a step's engine has gone, and somebody has deleted its record, or its rollout by force.
func (w *world) knowsOf(p passing) bool {
	deleted := slices.ContainsFunc(slices.Collect(maps.Keys(w.forgiven)), func(spec api.NodeUpgradeSpec) bool {
		return spec.RolloutUID == p.key.Rollout && spec.NodeUID == p.key.Node
	})
	return p.engine == w.pending || (!deleted && slices.ContainsFunc(slices.Collect(maps.Values(w.fleet.Rollouts)), func(r *fleet.Rollout) bool { return r.UID == p.key.Rollout }))
}

// judgeAlone judges an act on a control-plane node against those that Refit has begun on others.
func (w *world) judgeAlone(own string) {
	for _, node := range slices.Sorted(maps.Keys(w.wasMaster)) {
		if m := w.machines[node]; m != nil && node != own && (m.away || (w.now.Before(m.passing.until) && w.knowsOf(m.passing))) {
			w.broke(controlPlane, "Refit goes on with %s while its step on %s runs", own, node)
		}
	}
}

// judgeOthers judges whether the other control-plane nodes are Ready. One that is not need not wait for that to be replaced.
func (w *world) judgeOthers(s *sight, own *fleet.Node, replaced bool) {
	states := w.states(s)
	if s.unready {
		w.broke(controlPlane, "Refit goes on with %s, and /readyz fails", own.Name)
	}
	if replaced && ever(states[own.Name], func(n *fleet.Node) bool { return !n.Ready }) {
		return
	}
	for _, n := range w.fleet.Nodes() {
		if n.Name != own.Name && n.ControlPlane() && (w.cloud == nil || !w.cloud.extra(states[n.Name])) && always(states[n.Name], func(n *fleet.Node) bool { return !n.Ready }) {
			w.broke(controlPlane, "Refit goes on with %s, and %s is not Ready", own.Name, n.Name)
		}
	}
}

// judgeQuorum judges the moment at which a node's components stop, for a while or for good.
func (w *world) judgeQuorum(s *sight, own string, removed bool) {
	// Nothing is lost with a component that is down, as its pod may have read.
	needed := func(name fleet.ComponentName) bool {
		seen, shown := s.components[name][own]
		return w.serves(own, name) && (!shown || seen.serving)
	}
	members, serving := w.others(s, own, fleet.Etcd)
	// One or two members cannot keep a quorum through a restart.
	quorum := min((members+1)/2+1, members)
	if removed {
		quorum = members/2 + 1
	}
	if needed(fleet.Etcd) && serving < quorum {
		w.broke(controlPlane, "%s goes down, and etcd serves on only %d of the %d others", own, serving, members)
	}
	if servers, serving := w.others(s, own, fleet.APIServer); needed(fleet.APIServer) && serving == 0 && (servers > 0 || removed) {
		w.broke(controlPlane, "%s goes down with the last API server", own)
	}
}

// judgeMasterRestart judges an apply or rollback step on any node of a cluster that has a control plane.
func (w *world) judgeMasterRestart(s *sight, n *fleet.Node) {
	c := n.Claim
	if c.Target.KubeletVersion == newKubernetes && c.Rollback == "" && (!n.ControlPlane() || s.rollouts[c.Rollout].InPlace.Steps.ControlPlane != "") {
		for _, other := range w.fleet.Nodes() {
			p := w.fleet.Component(other, fleet.APIServer)
			if p != nil && p.Component.Version != newKubernetes && s.components[fleet.APIServer][other.Name].version == p.Component.Version {
				w.broke(controlPlane, "%s gets a kubelet that is newer than the API server on %s", n.Name, other.Name)
			}
		}
	}
	if !n.ControlPlane() {
		return
	}
	if w.note(masterRestarts); c.Rollback == api.RollbackAutomatic && c.Target.KubeletVersion != "" {
		w.broke(controlPlane, "Kubernetes on %s is rolled back unasked", n.Name)
	}
	w.judgeAlone(n.Name)
	w.judgeOthers(s, n, false)
	w.judgeQuorum(s, n.Name, false)
}

// judgePass judges a controlPlane step that reaches its machine.
func (w *world) judgePass(own string) {
	w.judgeAlone(own)
	for _, n := range w.fleet.Nodes() {
		if n.ControlPlane() && awaited(n) {
			w.broke(controlPlane, "the components on %s are upgraded, and it is the turn of %s", own, n.Name)
		}
	}
}
