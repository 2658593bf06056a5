package main

import "testing"

func TestEachInvariantHasAMutantThatApplies(t *testing.T) {
	covered := map[rule]bool{}
	for _, m := range mutants {
		covered[m.rule] = true
		if _, err := m.apply("../.."); err != nil {
			t.Errorf("%s: %v", m.name, err)
		}
	}
	for invariant := rule(1); invariant <= 10; invariant++ {
		if !covered[invariant] {
			t.Errorf("no mutant breaks invariant %d", invariant)
		}
	}
}
