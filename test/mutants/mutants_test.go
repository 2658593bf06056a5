package main

import "testing"

func TestEachInvariantHasAMutantThatApplies(t *testing.T) {
	covered := map[int]bool{}
	for _, m := range mutants {
		covered[m.invariant] = true
		if _, err := m.apply("../.."); err != nil {
			t.Errorf("%s: %v", m.name, err)
		}
	}
	for invariant := 1; invariant <= 10; invariant++ {
		if !covered[invariant] {
			t.Errorf("no mutant breaks invariant %d", invariant)
		}
	}
}
