package lifecycle

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"refit.dev/refit/internal/fleet"
)

// Ledger charges evictions that the fleet does not show yet, those of the
// present decision included, so that two drains cannot spend one allowance.
type Ledger struct {
	leaving map[types.UID]bool
	// doubtful holds the pods that an eviction without a definite answer may have removed.
	doubtful map[types.UID]bool
	// knocking holds those that leave only by another try of what was refused.
	knocking map[types.UID]bool
	// spent is keyed by the budget's version that does not know of them.
	spent map[budgetVersion]int
	busy  map[types.NamespacedName]bool
	// granted holds each budget's latest eviction that was accepted.
	granted map[types.NamespacedName]grant
	// down holds the pods that may read Ready although they stay on a node that restarts.
	down map[types.UID]bool
	// suspect holds those of them that only the failure of their node speaks against.
	suspect map[types.UID]bool
	// tried holds the pods of the pending evictions, by their node.
	tried map[types.UID][]types.UID
	fleet *fleet.Fleet
}

type budgetVersion struct {
	budget  types.NamespacedName
	version string
}

// grant is when an eviction was accepted, and its budget's version before that.
type grant struct {
	at      time.Time
	version string
}

func newLedger(f *fleet.Fleet, pending *fleet.Pending, clock *fleet.Clock) *Ledger {
	budgets := min(len(pending.Evictions), len(f.Covers()))
	l := &Ledger{
		leaving: make(map[types.UID]bool, len(pending.Evictions)), spent: make(map[budgetVersion]int, budgets), busy: map[types.NamespacedName]bool{},
		granted: make(map[types.NamespacedName]grant, budgets), down: map[types.UID]bool{}, suspect: map[types.UID]bool{},
		doubtful: map[types.UID]bool{}, knocking: map[types.UID]bool{}, tried: map[types.UID][]types.UID{}, fleet: f,
	}
	for pod, e := range pending.Evictions {
		l.tried[e.Node] = append(l.tried[e.Node], pod)
		if l.charge(pod, e); e.InDoubt(clock) {
			l.doubtful[pod] = true
		}
	}
	writes := pending.Open(fleet.NodeKind)
	for _, n := range f.Nodes() {
		// A claim counts from when it is sent.
		if w := writes[n.Name]; w.InFlight && w.Node != nil && w.Node.Claim != nil {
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
	if l.leaving[pod] = true; e.Answer == fleet.OverBudget || e.Answer == fleet.Denied {
		l.knocking[pod] = true
	}
	if e.BudgetVersion != "" {
		l.spent[budgetVersion{e.Budget, e.BudgetVersion}]++
		if e.InFlight {
			l.busy[e.Budget] = true
		} else if e.At.After(l.granted[e.Budget].at) {
			l.granted[e.Budget] = grant{e.At, e.BudgetVersion}
		}
	}
}

// Leaving reports whether the pod is terminating or about to.
func (l *Ledger) Leaving(p *fleet.Pod) bool { return p.Terminating() || l.leaving[p.UID] }

// Knocking reports whether the pod's eviction is being tried again after a refusal, which gives no cause to expect it to go.
func (l *Ledger) Knocking(p *fleet.Pod) bool { return l.knocking[p.UID] }

// Serving reports whether the pod is ready and will stay.
func (l *Ledger) Serving(p *fleet.Pod) bool { return l.kept(p) && !l.down[p.UID] }

// kept reports whether the pod is ready, and nobody removes it.
func (l *Ledger) kept(p *fleet.Pod) bool { return p.Ready && !l.Leaving(p) && !l.doubtful[p.UID] }

// Allowance is how many evictions the budget would grant now.
func (l *Ledger) Allowance(b *fleet.Budget) int {
	allowed := b.Allowed - l.spent[budgetVersion{b.NamespacedName, b.ResourceVersion}]
	if len(l.down) > 0 {
		allowed = min(allowed, l.Spare(b))
	}
	return max(allowed, 0)
}

// CertainAllowance asks the pods too: a budget's status may be newer than an eviction's start, and yet not know of it.
func (l *Ledger) CertainAllowance(b *fleet.Budget) int { return min(l.Allowance(b), l.Spare(b)) }
