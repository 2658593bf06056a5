//go:build providers

package karpenter

import (
	"testing"

	"refit.dev/refit/test/providers/contract"
	"refit.dev/refit/test/providers/karpenter/rig"
)

func TestExample(t *testing.T) {
	s := newScene(t, rig.PoolSpec{Name: "general", Nodes: 3})
	s.must(s.ChangeTemplate(t.Context()))
	contract.Example{File: "karpenter.yaml", Cluster: cluster, Pool: map[string]string{rig.LabelNodePool: s.Name}}.Run(t)
	s.must(s.AwaitReplaced(t.Context()))
	s.wantMachines(3, 6)
	if census, err := s.census(t.Context()); err != nil || len(census.Marks) > 0 {
		t.Errorf("%v are left: %v", census.Marks, err)
	}
}
