package lifecycle

import (
	"k8s.io/apimachinery/pkg/types"

	"refit.dev/refit/internal/fleet"
)

// Ledger charges evictions that the fleet does not show yet, those of the
// present decision included, so that two drains cannot spend one allowance.
type Ledger struct {
	leaving map[types.UID]bool
	// spent is keyed by the budget's version that does not know of them.
	spent map[budgetVersion]int
	busy  map[types.NamespacedName]bool
}

type budgetVersion struct {
	budget  types.NamespacedName
	version string
}

func newLedger(pending *fleet.Pending) *Ledger {
	l := &Ledger{leaving: map[types.UID]bool{}, spent: map[budgetVersion]int{}, busy: map[types.NamespacedName]bool{}}
	for pod, e := range pending.Evictions {
		l.charge(pod, e)
	}
	return l
}

func (l *Ledger) charge(pod types.UID, e fleet.Eviction) {
	if !e.InFlight && e.Answer != fleet.Accepted {
		return
	}
	l.leaving[pod] = true
	if e.BudgetVersion != "" {
		l.spent[budgetVersion{e.Budget, e.BudgetVersion}]++
		l.busy[e.Budget] = l.busy[e.Budget] || e.InFlight
	}
}

// Leaving reports whether the pod is terminating or about to.
func (l *Ledger) Leaving(p *fleet.Pod) bool { return p.Terminating() || l.leaving[p.UID] }

// Serving reports whether the pod is ready and will stay.
func (l *Ledger) Serving(p *fleet.Pod) bool { return p.Ready && !l.Leaving(p) }

// Allowance is how many evictions the budget would grant now.
func (l *Ledger) Allowance(b *fleet.Budget) int {
	return max(b.Allowed-l.spent[budgetVersion{b.NamespacedName, b.ResourceVersion}], 0)
}
