package plan_test

import (
	"maps"
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

// This file plays Zincati and the server that it asks, and judges them by the rules of docs/fleetlock.md.

func locks(r *fleet.Rollout) bool { return r != nil && r.InPlace.Transport == api.TransportFleetLock }

// lockClaimed reports whether a node's claim is that of a rollout with the transport FleetLock.
func (w *world) lockClaimed(n *fleet.Node) bool {
	return n.Claim != nil && locks(w.fleet.Rollouts[n.Claim.Rollout]) && w.fleet.Rollouts[n.Claim.Rollout].UID == n.Claim.RolloutUID
}

// runZincati has each machine that has an update ask for leave, again and again.
func (w *world) runZincati(every time.Duration) {
	for _, n := range slices.Clone(w.fleet.Nodes()) {
		var ask func()
		ask = func() {
			if m := w.machines[n.Name]; m != nil {
				w.askServer(w.fleet.Node(n.Name), m)
				w.after(every, ask)
			}
		}
		w.after(w.within(every), ask)
	}
}

func (w *world) askServer(n *fleet.Node, m *machine) {
	served := w.lockClaimed(n) || slices.ContainsFunc(slices.Collect(maps.Values(w.fleet.Rollouts)), func(r *fleet.Rollout) bool { return locks(r) && r.Selects(n) && !r.Deleting() })
	switch _, marked := n.Annotations[api.AnnotationRebootRequested]; {
	case m.away || m.byHand || m.dead:
	case !served || !m.pending:
		if marked {
			w.withdraw(n)
		}
	case n.AsksToReboot() == fleet.No:
		w.log("%s asks for leave", n.Name)
		w.editNode(n.Name, func(n *fleet.Node) { n.Annotations[api.AnnotationRebootRequested] = n.BootID })
	case lifecycle.AgainstLeave(n, w.lockClaimed(n), w.now) == "" && !w.podHasCome(n):
		w.takeLeave(n, m)
	}
}

// withdraw is the server's answer to steady-state.
func (w *world) withdraw(n *fleet.Node) {
	w.editNode(n.Name, func(n *fleet.Node) { delete(n.Annotations, api.AnnotationRebootRequested) })
}

// podHasCome is as in internal/fleetlock.
func (w *world) podHasCome(n *fleet.Node) bool {
	return !n.Claim.PodsStay && slices.ContainsFunc(w.fleet.PodsOn(n.Name), func(p *fleet.Pod) bool {
		return !w.bound[p.UID].Before(n.Claim.Since.Truncate(time.Second))
	})
}

func (w *world) takeLeave(n *fleet.Node, m *machine) {
	w.log("refit: %s has leave to reboot", n.Name)
	if w.note(leaveGiven); !n.Unschedulable || !atWork(n) {
		w.broke(fleetLock, "%s has leave, and holds no slot", n.Name)
	}
	for _, p := range w.fleet.PodsOn(n.Name) {
		if !n.Claim.PodsStay {
			w.broke(fleetLock, "%s has leave, and goes down with %s", n.Name, p.Ref())
		}
	}
	m.away, m.restarts, m.gated, m.restarted, m.onLeave = true, m.restarts+1, false, w.now, true
	w.after(rebootTime, func() {
		m.away, m.onLeave = false, false
		w.boot(n, m, api.Facts{})
	})
}

// judgeLeave judges a write to a node whose machine may be using its leave.
func (w *world) judgeLeave(before, after *fleet.Node) {
	if m := w.machines[after.Name]; m != nil && m.onLeave && w.lockClaimed(before) && before.Unschedulable && !after.Unschedulable {
		w.broke(fleetLock, "%s is given back while it reboots", after.Name)
	}
}
