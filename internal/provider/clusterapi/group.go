package clusterapi

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// group is one MachineDeployment with what it owns, as seen by one request.
//
// It is read from the top down. What the MachineDeployment or a MachineSet says of a
// pause therefore held before the objects below it were read.
type group struct {
	*deployment
	ledger  ledger
	sets    []*set
	members []*metav1.ObjectMeta
	// machine is the request's own, if it has one and that exists.
	machine *machine
}

type set struct {
	*machineSet
	holds holds
}

// readTop reads the MachineDeployment. It returns nil if that is gone.
func (c *client) readTop(ctx context.Context, name string) (*group, error) {
	d, err := find[deployment](ctx, c, deployments, name)
	if d == nil {
		return nil, err
	}
	g := &group{deployment: d}
	return g, decode(&d.object, "MachineDeployment", keyLedger, &g.ledger)
}

// labelled only narrows a list: owners decide what belongs to the group.
func (g *group) labelled() metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: labelDeployment + "=" + g.Name}
}

func (c *client) readSets(ctx context.Context, g *group) error {
	sets, err := list[machineSet](ctx, c, machineSets, g.labelled())
	for _, s := range sets {
		if !metav1.IsControlledBy(s, g) {
			continue
		}
		owned := &set{machineSet: s}
		if err := decode(&s.object, "MachineSet", keyHolds, &owned.holds); err != nil {
			return err
		}
		g.sets = append(g.sets, owned)
	}
	return err
}

// readRest reads the MachineSets, the named Machine in full, and then all Machines,
// so that one which is gone in the first read is not counted in the second.
func (c *client) readRest(ctx context.Context, g *group, machineName string) (err error) {
	if err := c.readSets(ctx, g); err != nil {
		return err
	}
	if g.machine, err = find[machine](ctx, c, machines, machineName); err != nil {
		return err
	}
	g.members, err = c.roster(ctx, g.labelled())
	g.members = slices.DeleteFunc(g.members, func(m *metav1.ObjectMeta) bool { return g.setOf(m) == nil })
	return err
}

func (g *group) setOf(m metav1.Object) *set {
	for _, s := range g.sets {
		if metav1.IsControlledBy(m, s) {
			return s
		}
	}
	return nil
}

// heldBy returns the MachineSet on which a request has a hold, if any.
func (g *group) heldBy(id string) (*set, hold) {
	for _, s := range g.sets {
		if h, ok := s.holds[id]; ok {
			return s, h
		}
	}
	return nil, hold{}
}

// vacancies is by how many a MachineSet can shrink for a request without the loss of a
// Machine that is not being deleted. The places of other requests' Machines are theirs.
func (g *group) vacancies(s *set, id string) int {
	taken := map[string]bool{}
	for _, m := range g.members {
		if m.DeletionTimestamp == nil && metav1.IsControlledBy(m, s) {
			taken[m.Name] = true
		}
	}
	for other, h := range s.holds {
		if other != id && !h.Lowered && h.Machine != "" {
			taken[h.Machine] = true
		}
	}
	return s.Spec.Replicas - len(taken)
}

// slack is by how many the MachineDeployment can shrink before Cluster API shrinks a MachineSet of its own choice.
func (g *group) slack() int {
	slack := g.Spec.Replicas
	for _, s := range g.sets {
		slack -= s.Spec.Replicas
	}
	return slack
}

// owed counts the requests that have lowered a MachineSet, and not yet the MachineDeployment.
func (g *group) owed() (count int) {
	for id, r := range g.ledger.Requests {
		if _, h := g.heldBy(id); r.Stage == leaving && h.Lowered {
			count++
		}
	}
	return count
}

// record is the edit that stores one request.
func (g *group) record(id string, r request, delta int) edit {
	return ledgerEdit(g.deployment, ledger{Requests: with(g.ledger.Requests, id, r), Known: g.ledger.Known}, delta)
}

func (g *group) forget(id string) edit {
	return ledgerEdit(g.deployment, ledger{Requests: without(g.ledger.Requests, id), Known: g.ledger.Known}, 0)
}
