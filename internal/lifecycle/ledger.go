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
	// accounts is indexed like the fleet's covers.
	accounts []account
	// down holds the pods that may read Ready although they stay on a node that restarts.
	down map[types.UID]bool
	// suspect holds those of them that only the failure of their node speaks against.
	suspect map[types.UID]bool
	// tried holds the pods of the pending evictions, by their node.
	tried map[types.UID][]types.UID
	fleet *fleet.Fleet
}

// account is what the evictions have done to one budget.
type account struct {
	// spent counts those that its present version does not know of, and busy means that one is in flight.
	spent int
	busy  bool
	// granted is when the latest was accepted, and unwritten means that the budget has not changed since before that one.
	granted   time.Time
	unwritten bool
}

func newLedger(f *fleet.Fleet, pending *fleet.Pending, clock *fleet.Clock) *Ledger {
	l := &Ledger{
		leaving: make(map[types.UID]bool, len(pending.Evictions)), accounts: make([]account, len(f.Covers())),
		down: map[types.UID]bool{}, suspect: map[types.UID]bool{}, doubtful: map[types.UID]bool{}, knocking: map[types.UID]bool{},
		tried: map[types.UID][]types.UID{}, fleet: f,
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
	id, exists := l.fleet.CoverNamed(e.Budget)
	if !exists || e.BudgetVersion == "" {
		return
	}
	a, unwritten := &l.accounts[id], e.BudgetVersion == l.fleet.Covers()[id].Budget.ResourceVersion
	if unwritten {
		a.spent++
	}
	switch {
	case e.InFlight:
		a.busy = true
	case e.At.After(a.granted), e.At.Equal(a.granted) && unwritten:
		a.granted, a.unwritten = e.At, unwritten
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

// Allowance is how many evictions one of the fleet's budgets would grant now.
func (l *Ledger) Allowance(b *fleet.Budget) int { return l.AllowanceAt(l.fleet.CoverOf(b)) }

// AllowanceAt is Allowance for the budget of a cover.
func (l *Ledger) AllowanceAt(id fleet.CoverID) int {
	b := l.fleet.Covers()[id].Budget
	allowed := b.Allowed - l.accounts[id].spent
	if len(l.down) > 0 {
		allowed = min(allowed, l.Spare(b))
	}
	return max(allowed, 0)
}

// CertainAllowance asks the pods too: a budget's status may be newer than an eviction's start, and yet not know of it.
func (l *Ledger) CertainAllowance(b *fleet.Budget) int { return min(l.Allowance(b), l.Spare(b)) }
