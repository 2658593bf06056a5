//go:build providers

package karpenter

import (
	"context"
	"errors"
	"testing"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/test/providers/karpenter/rig"
)

// Karpenter drains a node as soon as its NodeClaim is deleted, so a wrong deletion cannot be taken back.
func TestDeleteTakesOnlyTheMachineMeant(t *testing.T) {
	s := newScene(t, rig.PoolSpec{Name: "delete", Nodes: 1})
	m, _, _ := s.first()
	nameless := api.Machine{Node: m.Node, ProviderID: m.ProviderID}

	s.provider = s.open(nil, "another")
	s.until(remove, &fleet.Request{Machine: m}, fleet.Refused, "none of the NodePools another")
	s.until(remove, &fleet.Request{Machine: nameless}, fleet.Refused, "none of the NodePools another")
	s.provider = s.open(nil, s.Name)
	s.until(remove, &fleet.Request{Machine: api.Machine{Node: m.Node}}, fleet.Refused, "no provider ID")
	s.until(remove, &fleet.Request{Machine: api.Machine{Name: m.Name, ProviderID: "kwok://namesake"}}, fleet.Done, "")
	s.wantMachines(1, 1)
	if s.claim(m.Name).GetDeletionTimestamp() != nil {
		t.Fatal("the NodeClaim was deleted")
	}

	s.until(remove, &fleet.Request{Machine: nameless}, fleet.Done, "")
	s.wantMachines(0, 1)
	if nodes, err := s.nodeObjects(t.Context()); err != nil || len(nodes) > 0 {
		t.Errorf("%d Nodes are left, and the error is %v", len(nodes), err)
	}
}

func TestCancelWhileTheMachineBoots(t *testing.T) {
	s := newScene(t, rig.PoolSpec{Name: "booting", Nodes: 1, BootTime: time.Hour})
	order := s.newOrder()
	s.eventually("the launch", func(context.Context) error {
		if reply := s.call(create, order); reply.Progress != fleet.Underway || reply.Machine.ProviderID == "" {
			return errors.New(reply.Message)
		}
		return nil
	})
	s.until(cancel, order, fleet.Done, "")
	s.wantMachines(1, 2)
}
