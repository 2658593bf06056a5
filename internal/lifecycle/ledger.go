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
	// granted holds each budget's latest eviction that was accepted.
	granted map[types.NamespacedName]fleet.Eviction
	// down holds the pods that may read Ready although they stay on a node that restarts.
	down map[types.UID]bool
	// tried holds the pods of the pending evictions, by their node.
	tried map[types.UID][]types.UID
	fleet *fleet.Fleet
}

type budgetVersion struct {
	budget  types.NamespacedName
	version string
}

func newLedger(f *fleet.Fleet, pending *fleet.Pending) *Ledger {
	l := &Ledger{
		leaving: make(map[types.UID]bool, len(pending.Evictions)), spent: map[budgetVersion]int{}, busy: map[types.NamespacedName]bool{},
		granted: map[types.NamespacedName]fleet.Eviction{}, down: map[types.UID]bool{}, tried: map[types.UID][]types.UID{}, fleet: f,
	}
	for pod, e := range pending.Evictions {
		l.tried[e.Node] = append(l.tried[e.Node], pod)
		l.charge(pod, e)
	}
	for _, n := range f.Nodes() {
		// A claim counts from when it is sent.
		if w := pending.Writes[fleet.Named(fleet.NodeKind, n.Name)]; w.InFlight && w.Node != nil && w.Node.Claim != nil {
			n = w.Node
		}
		l.chargeStaying(n)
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
		if !e.InFlight && e.At.After(l.granted[e.Budget].At) {
			l.granted[e.Budget] = e
		}
	}
}

// Leaving reports whether the pod is terminating or about to.
func (l *Ledger) Leaving(p *fleet.Pod) bool { return p.Terminating() || l.leaving[p.UID] }

// Serving reports whether the pod is ready and will stay.
func (l *Ledger) Serving(p *fleet.Pod) bool { return p.Ready && !l.Leaving(p) && !l.down[p.UID] }

// Allowance is how many evictions the budget would grant now.
func (l *Ledger) Allowance(b *fleet.Budget) int {
	allowed := b.Allowed - l.spent[budgetVersion{b.NamespacedName, b.ResourceVersion}]
	if len(l.down) > 0 {
		allowed = min(allowed, l.Spare(b))
	}
	return max(allowed, 0)
}
