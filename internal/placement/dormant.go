package placement

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"refit.dev/refit/internal/fleet"
)

// dormantAfter gives a claim the time to be created, and a scheduler the time to get to a pod.
const dormantAfter = 5 * time.Minute

// Dormant reports whether an unscheduled pod has long been waiting for something other than room: for a claim that does not
// exist, or for another scheduler to take it up. Age alone says nothing, since a pod that waits for room takes the first that opens.
func Dormant(f *fleet.Fleet, p *fleet.Pod, clock *fleet.Clock) bool {
	missing := func(claim string) bool {
		_, exists := f.Bindings[types.NamespacedName{Namespace: p.Namespace, Name: claim}]
		return !exists
	}
	return ((foreign(p) && !p.Unschedulable) || slices.ContainsFunc(p.Claims, missing)) && clock.Reached(p.Created.Add(dormantAfter))
}
