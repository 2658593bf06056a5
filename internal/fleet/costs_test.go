package fleet_test

import (
	"fmt"
	"testing"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

func TestWaitsStayFewAndKeepTheirTime(t *testing.T) {
	var waits []api.WaitCost
	now := time.Unix(0, 0)
	for i := range 100 {
		d := time.Second
		if i == 50 {
			d = time.Hour
		}
		waits = fleet.Reopen(waits, []api.WaitCost{{Reason: api.ReasonBudgetExhausted, Object: fmt.Sprint("budget ", i)}}, 4)
		waits, now = fleet.Charge(waits, now, now.Add(d), false), now.Add(d)
	}
	var total time.Duration
	for _, w := range fleet.Charge(waits, now, now.Add(-time.Minute), false) {
		total += w.Time.Duration
	}
	if len(waits) != 4 || total != time.Hour+99*time.Second || waits[0].Object != "budget 50" {
		t.Errorf("%s in all: %+v", total, waits)
	}
}
