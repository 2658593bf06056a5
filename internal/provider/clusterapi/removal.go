package clusterapi

import "fmt"

// Cluster API has no call that removes one Machine for good. A deleted Machine is made
// again, and fewer replicas shrink the oldest MachineSet, whichever Machine is marked.
// So a removal stops both controllers, and changes all three levels before they go on:
//
//  1. Pause the MachineDeployment, and wait until its controller says so.
//  2. Pause the Machine's MachineSet, and wait likewise.
//  3. Delete the Machine, and wait until the controllers' cache shows that. A
//     MachineSet that shrinks takes Machines that are being deleted before any other.
//  4. Lower the MachineSet's replicas and unpause it. Wait until the cache shows that.
//  5. Lower the MachineDeployment's replicas and unpause it.
//  6. When the Machine is gone, remove the records.
//
// Removals share a pause, which the last one lifts. Replicas are lowered only where that
// costs no running Machine, so others who scale meanwhile cannot make a wrong one go.

// move is the next step of a request that is leaving: one write, or a wait.
type move struct {
	// deployment and machineSet are patches. set is the object of the latter.
	deployment, machineSet *edit
	set                    *set
	deleteMachine          bool
	// notice is the object that a controller has yet to notice.
	notice string
}

// nextMove decides for a request of the group's ledger. With spare, a Machine that is not yet being deleted stays.
func (g *group) nextMove(id string, spare bool) move {
	r := g.ledger.Requests[id]
	held, h := g.heldBy(id)
	switch {
	case !g.paused():
		// Somebody has lifted the pause.
		return move{deployment: new(g.record(id, r, 0))}
	case !g.still():
		return move{notice: g.title("MachineDeployment")}
	case h.Lowered && !held.seen():
		return move{notice: held.title("MachineSet")}
	case h.Lowered:
		return g.leave(id, g.slack() > 0)
	}
	if l, changed := g.bound(); changed {
		return move{deployment: new(ledgerEdit(g.deployment, l, 0))}
	}
	// Refit has drained no Machine that came in a lost one's place.
	spare = g.machine != nil && !g.machine.deleting() && (spare || (r.Lost != "" && g.machine.Status.NodeRef.Name != ""))
	switch {
	case held != nil && (spare || (g.machine != nil && (h.Machine != r.Machine || g.setOf(g.machine) != held))):
		return release(held, id)
	case held != nil:
		return g.shrink(held, id)
	case spare:
		return g.leave(id, false)
	}
	return g.choose(id)
}

// choose finds the place that a request is to give up.
func (g *group) choose(id string) move {
	r := g.ledger.Requests[id]
	switch {
	case g.machine != nil && g.setOf(g.machine) != nil:
		return holding(g.setOf(g.machine), id, hold{Machine: r.Machine}, 0)
	case g.machine != nil || !r.Order:
		// Somebody else has taken the Machine away, and has either replaced it or shrunk the group.
		return g.leave(id, false)
	case g.slack() > g.owed():
		// The order has not reached a MachineSet.
		return g.leave(id, true)
	}
	for _, s := range g.sets {
		if g.vacancies(s, id) > 0 {
			return holding(s, id, hold{}, 0)
		}
	}
	return g.leave(id, false)
}

// shrink takes steps 2 to 4 on the MachineSet that the request holds.
func (g *group) shrink(s *set, id string) move {
	h := s.holds[id]
	switch {
	case !s.paused():
		return holding(s, id, h, 0)
	case !s.still():
		return move{notice: s.title("MachineSet")}
	case g.machine != nil && !g.machine.deleting():
		return move{deleteMachine: true}
	case g.machine != nil && !g.machine.seen():
		return move{notice: g.machine.title("Machine")}
	case g.vacancies(s, id) > 0:
		h.Lowered = true
		return holding(s, id, h, -1)
	case g.machine != nil:
		// Somebody else has shrunk the MachineSet, and this Machine has paid for that.
		return g.leave(id, false)
	}
	return release(s, id)
}

func holding(s *set, id string, h hold, delta int) move {
	return move{set: s, machineSet: new(holdsEdit(s.machineSet, with(s.holds, id, h), delta))}
}

func release(s *set, id string) move {
	return move{set: s, machineSet: new(holdsEdit(s.machineSet, without(s.holds, id), 0))}
}

// leave takes step 5.
func (g *group) leave(id string, lower bool) move {
	r, delta := g.ledger.Requests[id], 0
	if lower {
		delta = -1
	}
	r.Stage = left
	return move{deployment: new(g.record(id, r, delta))}
}

func (m move) waiting() string {
	return fmt.Sprintf("Cluster API's controller has yet to notice the change to %s", m.notice)
}
