package plan_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
	"refit.dev/refit/internal/plan"
)

func TestDrainsTakeTurnsInTheLane(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	// A letter is a pod of the node of that name. A capital is not its first try.
	eviction := func(pod rune, sent time.Time) fleet.Eviction {
		e := fleet.Eviction{Node: types.UID(pod), Tries: 1, InFlight: true, Sent: sent}
		if pod < 'a' {
			e.Tries++
		}
		return e
	}
	for name, c := range map[string]struct {
		inFlight, stalled, due, want string
		underWay                     int
	}{
		"a drain goes as a whole":        {due: "aaaabb", want: "aaaa"},
		"small drains share the lane":    {due: "abbc", want: "abb"},
		"the next waits for the answers": {inFlight: "aa", due: "bb"},
		"but not for the very last":      {inFlight: "a", due: "bbc", want: "bb"},
		"nor for those that hang":        {stalled: "aaaa", due: "bb", want: "bb"},
		"retries hold nothing up":        {inFlight: "AAA", due: "bb", want: "bb"},
		"and are not held up":            {inFlight: "aa", due: "bC", want: "C"},
		"a large wave widens the lane":   {inFlight: "aaa", due: "b" + strings.Repeat("c", 31), want: "b"},
		"a few nodes under way do not":   {underWay: 6, inFlight: "aa", due: "b"},
		"more of them do":                {underWay: 8, inFlight: "aa", due: "bbccd", want: "bbcc"},
		"up to a limit":                  {underWay: 500, inFlight: strings.Repeat("a", 63), due: "bc", want: "b"},
	} {
		f, pending := fleet.New(), fleet.NewPending()
		for i := range c.underWay {
			f.SetNode(&fleet.Node{Name: strconv.Itoa(i), Claim: &api.Claim{Phase: api.UpgradeRestarting}})
		}
		for i, pod := range c.inFlight + c.stalled {
			sent := now
			if i >= len(c.inFlight) {
				sent = now.Add(-time.Minute)
			}
			pending.Evictions[types.UID(rune(i))] = eviction(pod, sent)
		}
		var due []lifecycle.Removal
		for _, pod := range c.due {
			due = append(due, lifecycle.Removal{Eviction: eviction(pod, now)})
		}
		var got strings.Builder
		for _, r := range plan.Lane(due, f, pending, now.Add(-time.Second)) {
			got.WriteString(string(r.Node))
		}
		if got.String() != c.want {
			t.Errorf("%s: %q go, want %q", name, got.String(), c.want)
		}
	}
}
