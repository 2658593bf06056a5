package lifecycle

import (
	"testing"
	"time"

	"refit.dev/refit/internal/fleet"
)

func TestARefusedEvictionIsRepeatedSoonOnceNoBudgetKeepsThePod(t *testing.T) {
	now := time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC)
	last := fleet.Eviction{Answer: fleet.OverBudget, Tries: 100, At: now.Add(-time.Second)}
	for _, test := range []struct {
		name   string
		ready  bool
		budget *fleet.Budget
		want   bool
	}{
		{"the budget is gone", true, nil, true},
		{"the budget is still closed", true, &fleet.Budget{Desired: 1, Healthy: 1, AlwaysAllow: true}, false},
		{"unready, and the budget always allows that", false, &fleet.Budget{Desired: 1, AlwaysAllow: true}, true},
		{"unready, and the budget has its minimum", false, &fleet.Budget{Desired: 1, Healthy: 1}, true},
		{"unready, and the budget lacks its minimum", false, &fleet.Budget{Desired: 1}, false},
		{"unready, and the budget has no ready pod", false, &fleet.Budget{Expected: 1}, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			a := attempt{Situation: Situation{World: NewWorld(fleet.New(), fleet.NewPending(), now)}}
			tenant := Tenant{Pod: &fleet.Pod{Ready: test.ready}, Fate: fleet.Evictable, Budget: test.budget}
			if got := a.due(tenant, fleet.Eviction{}, last); got != test.want {
				t.Errorf("due is %t, want %t", got, test.want)
			}
		})
	}
}
