package plan

import (
	"slices"
	"time"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

const (
	// A pod's recovery is taken from its siblings' start-up, within these bounds.
	minRecovery = time.Second
	maxRecovery = 30 * time.Minute
	// A budget is stuck when no pod of it has changed for this many recoveries, and stuckAtLeast.
	stuckAfter   = 3
	stuckAtLeast = time.Minute
)

// outlook is how a budget's allowance is expected to develop.
type outlook struct {
	// recovery is the time from an eviction to a ready successor.
	recovery time.Duration
	// grants are the times from now at which the next evictions will be granted, soonest first.
	grants []time.Duration
	// queued is how many evictions the drains under way still need, and reserved those of bound pods among them.
	queued, reserved int
	// outdated is how many of its pods are on nodes that have yet to start.
	outdated int
	// stuck means that it allows nothing, and that nothing suggests this will change.
	stuck bool
}

func (p *pass) outlookOf(b *fleet.Budget) *outlook {
	if o := p.outlooks[b.NamespacedName]; o != nil {
		return o
	}
	pods := p.Fleet.PodsUnder(b)
	o := &outlook{recovery: recoveryOf(pods)}
	p.outlooks[b.NamespacedName] = o

	allowance := p.Ledger.Allowance(b)
	o.grants = make([]time.Duration, allowance, max(b.Capacity(), allowance))
	o.stuck = allowance == 0
	for _, pod := range pods {
		if p.behind[pod.Node] {
			o.outdated++
		}
		age := p.Clock.Now.Sub(pod.Changed)
		if pod.Finished() {
			continue
		}
		o.stuck = o.stuck && !p.Ledger.Leaving(pod) && p.Clock.Reached(pod.Changed.Add(max(stuckAfter*o.recovery, stuckAtLeast)))
		if !pod.Ready && !p.Ledger.Leaving(pod) {
			// One that is late is expected to be later still.
			o.grants = append(o.grants, max(o.recovery-age, (age-o.recovery)/2, minRecovery/4))
		}
	}
	for len(o.grants) < b.Capacity() {
		o.grants = append(o.grants, o.recovery)
	}
	slices.Sort(o.grants)
	o.grants = o.grants[:b.Capacity()]
	for _, m := range p.draining {
		for _, t := range m.tenants {
			if t.Budget == b {
				o.charge(t)
			}
		}
	}
	return o
}

func (o *outlook) charge(t lifecycle.Tenant) {
	if t.Spends() {
		o.queued++
		if t.Bound {
			o.reserved++
		}
	}
}

// grant is when the nth eviction from now, counting from 1, is expected to be granted.
func (o *outlook) grant(n int) time.Duration {
	return o.grants[(n-1)%len(o.grants)] + time.Duration((n-1)/len(o.grants))*o.recovery
}

func recoveryOf(pods []*fleet.Pod) time.Duration {
	var startups []time.Duration
	for _, pod := range pods {
		if pod.Ready {
			startups = append(startups, pod.Startup)
		}
	}
	if len(startups) == 0 {
		return minRecovery
	}
	slices.Sort(startups)
	return min(max(startups[(len(startups)-1)/2], minRecovery), maxRecovery)
}

// forecast is what draining a node now would be like.
type forecast struct {
	// delay is how much longer it would take than with all of its budgets fully open. cause is the budget to blame.
	delay time.Duration
	cause *fleet.Budget
	// chain is the longest time that one of its budgets needs to get all its remaining pods moved.
	chain time.Duration
}

func (p *pass) forecast(m *member) forecast {
	var f forecast
	var now, best time.Duration
	for _, d := range demandsOf(m.tenants) {
		o := p.outlookOf(d.budget)
		if len(o.grants) == 0 {
			continue
		}
		if last := o.grant(o.queued + d.pods); last > now {
			now, f.cause = last, d.budget
		}
		best = max(best, time.Duration((d.pods-1)/len(o.grants))*o.recovery)
		f.chain = max(f.chain, time.Duration(o.outdated)*o.recovery/time.Duration(len(o.grants)))
	}
	f.delay = now - best
	return f
}

// demand is what one node's drain needs of one budget.
type demand struct {
	budget *fleet.Budget
	// pods need an eviction each, and bound of them hold it until the node is back.
	pods, bound int
	// example is one of them, a bound one if there is any.
	example lifecycle.Tenant
}

func demandsOf(tenants []lifecycle.Tenant) []demand {
	var demands []demand
	for _, t := range tenants {
		if !t.Spends() {
			continue
		}
		i := slices.IndexFunc(demands, func(d demand) bool { return d.budget == t.Budget })
		if i < 0 {
			i, demands = len(demands), append(demands, demand{budget: t.Budget, example: t})
		}
		demands[i].pods++
		if t.Bound {
			demands[i].bound++
			demands[i].example = t
		}
	}
	return demands
}
