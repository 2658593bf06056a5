package clusterapi

import (
	"cmp"
	"context"
	"fmt"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// shieldedByOrder differs from the value that the engine sets for a restart, and lifts from every unclaimed node's Machine.
const shieldedByOrder = "refit.dev/order"

// Create raises the replicas of Like's MachineDeployment once, and takes a Machine that appears afterwards.
func (p *Provider) Create(ctx context.Context, order fleet.Request) (fleet.Reply, error) {
	return p.work(ctx, order.Like.Group, func() (outcome, error) {
		g, err := p.client.readTop(ctx, order.Like.Group)
		if err != nil {
			return outcome{}, err
		}
		if g == nil {
			return replied(fleet.Refused, fmt.Sprintf("MachineDeployment %s/%s does not exist", p.client.namespace, order.Like.Group))
		}
		r, open := g.ledger.Requests[order.ID]
		switch {
		case open && r.Stage != ordered:
			return replied(fleet.Refused, "the order has been cancelled")
		case r.Machine != "" || order.Machine.Name != "":
			return p.follow(ctx, cmp.Or(r.Lost, r.Machine, order.Machine.Name), open)
		}
		if err := p.client.readRest(ctx, g, ""); err != nil {
			return outcome{}, err
		}
		l, changed := g.bound()
		switch {
		case changed:
			return wrote(p.client.patch(ctx, deployments, &g.object, ledgerEdit(g.deployment, l, 0)))
		case open:
			return replied(fleet.Underway, g.whyNoMachine())
		}
		if out, err := p.admit(ctx, g); err != nil || out.reply.Progress != fleet.Unsure {
			return out, err
		}
		l.Requests = with(l.Requests, order.ID, request{Rollout: p.rollout, Stage: ordered, Order: true})
		return wrote(p.client.patch(ctx, deployments, &g.object, ledgerEdit(g.deployment, l, +1)))
	})
}

// admit has a reply if no request may begin on the group now.
func (p *Provider) admit(ctx context.Context, g *group) (outcome, error) {
	c, err := find[cluster](ctx, p.client, clusters, g.Spec.ClusterName)
	if err != nil {
		return outcome{}, err
	}
	if o := unfit(g.deployment, c); o != nil {
		return replied(fleet.Refused, sentence(o))
	}
	if o := halted(g.deployment, c); o != nil {
		return replied(fleet.Underway, sentence(o))
	}
	return outcome{}, nil
}

// follow reports on an order's Machine. While the order is open it keeps MachineHealthChecks
// away: they would swap the Machine for one that nobody tracks, and lose the cause of its failure.
func (p *Provider) follow(ctx context.Context, name string, open bool) (outcome, error) {
	m, err := find[machine](ctx, p.client, machines, name)
	if err != nil {
		return outcome{}, err
	}
	if m == nil || m.deleting() {
		return replied(fleet.Refused, fmt.Sprintf("Machine %s/%s has been deleted, and not by Refit", p.client.namespace, name))
	}
	if _, shielded := m.Annotations[fleet.KeySkipRemediation]; open && !shielded {
		return wrote(p.shield(ctx, m, new(shieldedByOrder)))
	}
	return outcome{reply: progressOf(m)}, nil
}

func progressOf(m *machine) fleet.Reply {
	reply := fleet.Reply{Machine: api.Machine{Name: m.Name, Node: m.Status.NodeRef.Name, ProviderID: m.Spec.ProviderID}}
	switch failure := m.Status.Deprecated.V1Beta1.FailureMessage; {
	case failure != "":
		reply.Progress, reply.Message = fleet.Refused, words(m.title("Machine")+" has failed: "+failure)
	case m.Status.NodeRef.Name == "":
		reply.Progress, reply.Message = fleet.Underway, whyNoNode(m)
	default:
		reply.Progress = fleet.Done
	}
	return reply
}

func (m *machine) shielded() bool {
	return m.Annotations[fleet.KeySkipRemediation] == shieldedByOrder
}

func (p *Provider) shield(ctx context.Context, m *machine, value *string) error {
	return p.client.patch(ctx, machines, &m.object, edit{annotations: map[string]*string{fleet.KeySkipRemediation: value}})
}

// Keep hands the order's Machine to its health checks, and forgets the order.
func (p *Provider) Keep(ctx context.Context, order fleet.Request) (fleet.Reply, error) {
	return p.work(ctx, order.Like.Group, func() (outcome, error) { return p.keep(ctx, order.Like.Group, order.ID, order.Machine.Name) })
}

func (p *Provider) keep(ctx context.Context, name, id, machineName string) (outcome, error) {
	g, err := p.client.readTop(ctx, name)
	if err != nil {
		return outcome{}, err
	}
	if g == nil {
		return replied(fleet.Done, "")
	}
	r, open := g.ledger.Requests[id]
	if open && r.Stage != ordered {
		return replied(fleet.Refused, "the order has been cancelled")
	}
	m, err := find[machine](ctx, p.client, machines, cmp.Or(r.Machine, machineName))
	switch {
	case err != nil:
		return outcome{}, err
	case m != nil && m.Labels[labelDeployment] == name && m.shielded():
		return wrote(p.shield(ctx, m, nil))
	case open:
		return wrote(p.client.patch(ctx, deployments, &g.object, g.forget(id)))
	}
	return replied(fleet.Done, "")
}
