package clusterapi

import (
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// departure is a request to take one place out of a group.
type departure struct {
	group, id string
	// machine is what the engine knows of the Machine. The ledger may know more.
	machine api.Machine
	// cancel says that the request is an order.
	cancel bool
	// spare calls the removal off if the Machine is not yet being deleted.
	spare bool
	// unnamed says that the engine cannot have drained the Machine's node.
	unnamed bool
}

// introduce has a reply if the engine must hear of a Machine before that may be deleted.
func (d departure) introduce(m *machine) (outcome, bool) {
	if !d.unnamed || m == nil || m.deleting() || (m.Spec.ProviderID == "" && m.Status.NodeRef.Name == "") {
		return outcome{}, false
	}
	return outcome{reply: fleet.Reply{Progress: fleet.Underway, Machine: progressOf(m).Machine, Message: "the order has " + m.title("Machine")}}, true
}

// Delete removes one Machine, and lowers the replicas of its MachineSet and MachineDeployment.
func (p *Provider) Delete(ctx context.Context, removal fleet.Request) (fleet.Reply, error) {
	if removal.Machine.Name == "" {
		return fleet.Reply{Progress: fleet.Refused, Message: "no Machine is known for node " + removal.Machine.Node}, nil
	}
	return p.depart(ctx, departure{group: removal.Machine.Group, id: removal.ID, machine: removal.Machine})
}

// Cancel takes the order's place out of the group again, with the Machine that is in it.
func (p *Provider) Cancel(ctx context.Context, order fleet.Request) (fleet.Reply, error) {
	return p.depart(ctx, departure{group: order.Like.Group, id: order.ID, machine: order.Machine, cancel: true, unnamed: !order.Named()})
}

// Restore closes what the rollout has left in the ledgers, which is nothing unless the
// engine has lost its record of a request. It then keeps every Machine that still runs.
func (p *Provider) Restore(ctx context.Context) (fleet.Reply, error) {
	result := fleet.Reply{Progress: fleet.Done}
	for _, name := range p.names {
		g, err := p.client.readTop(ctx, name)
		if err != nil {
			return fleet.Reply{}, err
		}
		if g == nil {
			continue
		}
		for _, id := range slices.Sorted(maps.Keys(g.ledger.Requests)) {
			var reply fleet.Reply
			switch r := g.ledger.Requests[id]; {
			case r.Rollout != p.rollout:
				continue
			case r.Stage == ordered && r.Machine != "":
				reply, err = p.work(ctx, name, func() (outcome, error) { return p.keep(ctx, name, id, "") })
			default:
				reply, err = p.depart(ctx, departure{group: name, id: id, cancel: true, spare: true})
			}
			if err != nil {
				return fleet.Reply{}, err
			}
			if result.Progress == fleet.Done {
				result = reply
			}
		}
	}
	return result, nil
}

func (p *Provider) depart(ctx context.Context, d departure) (fleet.Reply, error) {
	return p.work(ctx, d.group, func() (outcome, error) {
		g, err := p.client.readTop(ctx, d.group)
		if err != nil {
			return outcome{}, err
		}
		if g != nil {
			if r, open := g.ledger.Requests[d.id]; open {
				return p.advance(ctx, g, d, r)
			}
		}
		if d.spare {
			return replied(fleet.Done, "")
		}
		return p.begin(ctx, g, d)
	})
}

// begin opens a request in the ledger of g, which is nil if the MachineDeployment is gone.
func (p *Provider) begin(ctx context.Context, g *group, d departure) (outcome, error) {
	m, err := find[machine](ctx, p.client, machines, d.machine.Name)
	switch {
	case err != nil:
		return outcome{}, err
	case m == nil:
		return replied(fleet.Done, "")
	case m.deleting() && (g == nil || g.deleting()):
		return replied(fleet.Underway, whyNotGone(m))
	case d.machine.ProviderID != "" && m.Spec.ProviderID != d.machine.ProviderID:
		return replied(fleet.Refused, words(fmt.Sprintf("%s has the provider ID %q, not %q", m.title("Machine"), m.Spec.ProviderID, d.machine.ProviderID)))
	case g != nil:
		if err := p.client.readSets(ctx, g); err != nil {
			return outcome{}, err
		}
	}
	if g == nil || g.setOf(m) == nil {
		return replied(fleet.Refused, fmt.Sprintf("%s does not belong to MachineDeployment %s", m.title("Machine"), d.group))
	}
	if out, err := p.admit(ctx, g); err != nil || out.reply.Progress != fleet.Unsure {
		return out, err
	}
	if o := haltedMachine(g.setOf(m).machineSet, m); o != nil {
		return replied(fleet.Underway, sentence(o))
	}
	return p.pauseFor(ctx, g, d.id, request{Rollout: p.rollout, Machine: m.Name}, m)
}

// pauseFor takes step 1, unless the Machine may not be deleted: a refusal after it would leave the group paused.
func (p *Provider) pauseFor(ctx context.Context, g *group, id string, r request, m *machine) (outcome, error) {
	if m != nil && !m.deleting() {
		if err := p.client.deleteMachine(ctx, m, metav1.DryRunAll); err != nil {
			return outcome{}, err
		}
	}
	r.Stage = leaving
	return wrote(p.client.patch(ctx, deployments, &g.object, g.record(id, r, 0)))
}

// advance takes the next step of a request that is in the ledger.
func (p *Provider) advance(ctx context.Context, g *group, d departure, r request) (outcome, error) {
	switch {
	case r.Stage == ordered && !d.cancel:
		return replied(fleet.Refused, "the request "+d.id+" is an order")
	case r.Stage == ordered && (g.pausedByOthers() || g.Spec.Paused):
		return replied(fleet.Underway, sentence(halted(g.deployment, nil)))
	case r.Stage == left:
		return p.finish(ctx, g, d.id)
	}
	if err := p.client.readRest(ctx, g, r.Machine); err != nil {
		return outcome{}, err
	}
	if out, due := d.introduce(g.machine); due && r.Lost == "" {
		return out, nil
	}
	if r.Stage == ordered {
		if l, changed := g.bound(); changed {
			return wrote(p.client.patch(ctx, deployments, &g.object, ledgerEdit(g.deployment, l, 0)))
		}
		return p.pauseFor(ctx, g, d.id, r, g.machine)
	}
	switch m := g.nextMove(d.id, d.spare); {
	case m.deployment != nil:
		return wrote(p.client.patch(ctx, deployments, &g.object, *m.deployment))
	case m.machineSet != nil:
		return wrote(p.client.patch(ctx, machineSets, &m.set.object, *m.machineSet))
	case m.deleteMachine:
		return wrote(p.client.deleteMachine(ctx, g.machine))
	default:
		return outcome{soon: true, reply: fleet.Reply{Progress: fleet.Underway, Message: m.waiting()}}, nil
	}
}

// finish takes step 6. Until the Machine is gone, only the ledger tells a repeat from a new request.
func (p *Provider) finish(ctx context.Context, g *group, id string) (outcome, error) {
	if err := p.client.readSets(ctx, g); err != nil {
		return outcome{}, err
	}
	if held, _ := g.heldBy(id); held != nil {
		return wrote(p.client.patch(ctx, machineSets, &held.object, *release(held, id).machineSet))
	}
	r := g.ledger.Requests[id]
	m, err := find[machine](ctx, p.client, machines, r.Machine)
	switch {
	case err != nil:
		return outcome{}, err
	case m != nil && m.deleting():
		return replied(fleet.Underway, whyNotGone(m))
	case m != nil && r.Order && m.shielded():
		return wrote(p.shield(ctx, m, nil))
	}
	return wrote(p.client.patch(ctx, deployments, &g.object, g.forget(id)))
}
