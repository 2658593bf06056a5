package plan

import (
	"math"
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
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
	// budget is nil until outlookAt has been asked. Only the counts are kept before that.
	budget *fleet.Budget
	// recovery is the time from an eviction to a ready successor.
	recovery time.Duration
	// grants are the times from now at which the next evictions will be granted, soonest first.
	grants []time.Duration
	// queued is how many evictions the drains under way still need, and reserved those of bound pods among them.
	queued, reserved int
	// outdated is how many of its pods are on nodes that have yet to start.
	outdated int
	// homed means that its pods come back to their own nodes, going by the first of them.
	homed bool

	// The rest is known once gauged is set.
	gauged    bool
	allowance int
	// stuck means that it allows nothing, and that nothing suggests this will change. shut includes one that never could.
	stuck, shut bool
}

func (p *pass) outlookOf(b *fleet.Budget) *outlook { return p.outlookAt(p.Fleet.CoverOf(b)) }

func (p *pass) outlookAt(id fleet.CoverID) *outlook {
	o := p.gauge(id)
	if o.budget == nil {
		p.lookOut(o, &p.Fleet.Covers()[id])
	}
	return o
}

// gauge finds out only whether a budget is shut, which every decision asks of most budgets.
func (p *pass) gauge(id fleet.CoverID) *outlook {
	o := &p.outlooks[id]
	if !o.gauged {
		b := p.Fleet.Covers()[id].Budget
		o.gauged, o.allowance = true, p.Ledger.AllowanceAt(id)
		o.stuck = o.allowance == 0 && p.stagnant(b)
		o.shut = o.stuck || b.Capacity() == 0
	}
	return o
}

func (p *pass) lookOut(o *outlook, cover *fleet.Cover) {
	b := cover.Budget
	o.budget, o.recovery = b, recoveryOf(cover.Startups)
	o.homed = len(cover.Pods) > 0 && p.Fleet.HasLocalVolume(cover.Pods[0])
	o.grants = make([]time.Duration, o.allowance, max(b.Capacity(), o.allowance))
	for _, pod := range cover.Unready {
		if age := p.Clock.Now.Sub(pod.Changed); !p.Ledger.Leaving(pod) {
			// One that is late is expected to be later still.
			o.grants = append(o.grants, max(o.recovery-age, (age-o.recovery)/2, minRecovery/4))
		}
	}
	for len(o.grants) < b.Capacity() {
		o.grants = append(o.grants, o.recovery)
	}
	slices.Sort(o.grants)
	o.grants = o.grants[:b.Capacity()]
}

// stagnant reports whether nothing suggests that a budget will come to allow more than it does.
func (p *pass) stagnant(b *fleet.Budget) bool {
	cover := &p.Fleet.Covers()[p.Fleet.CoverOf(b)]
	quiet := max(stuckAfter*recoveryOf(cover.Startups), stuckAtLeast)
	return !slices.ContainsFunc(cover.Pods, func(pod *fleet.Pod) bool {
		switch {
		case pod.Finished():
			return false
		case pod.Terminating():
			// On a node that is dead it never ends.
			return !p.Clock.Reached(pod.Deadline.Add(quiet))
		}
		return (p.Ledger.Leaving(pod) && !p.Ledger.Knocking(pod)) || !p.Clock.Reached(pod.Changed.Add(quiet))
	})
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
	if n <= len(o.grants) {
		return o.grants[n-1]
	}
	return o.grants[(n-1)%len(o.grants)] + time.Duration((n-1)/len(o.grants))*o.recovery
}

// recoveryOf takes sorted start-up times.
func recoveryOf(startups []time.Duration) time.Duration {
	if len(startups) == 0 {
		return minRecovery
	}
	return min(max(startups[(len(startups)-1)/2], minRecovery), maxRecovery)
}

// forecast is what draining a node now would be like.
type forecast struct {
	// delay is how much longer it would take than with all of its budgets fully open. cause is the budget to blame.
	delay time.Duration
	cause *fleet.Budget
	// chain is the longest time that one of its budgets needs to get all its remaining pods moved.
	// Lesser chains add a little, so that a node on two long ones comes before a node on one.
	chain time.Duration
	// detour is the longest recovery of a pod that would be moved twice. Its budget has no part in chain, since that gets no shorter.
	detour time.Duration
}

// loss is the time that the drain would cost the rollout. A detour delays the end only if its budget sets the pace, so it counts half.
func (f forecast) loss() time.Duration { return f.delay + f.detour/2 }

// forecast is that of a member of the queue.
func (p *pass) forecast(m *member) forecast {
	if m.weighed != p.charges+1 {
		m.expected, m.weighed = p.forecastOf(m.glance.Shares, m.glance.Others, m.detours()), p.charges+1
	}
	return m.expected
}

// detours reports whether the member's pods have only outdated nodes of its pool to go to.
func (m *member) detours() bool {
	return !m.pool.haven && m.pool.surge == 0 && m.pool.Drain.Mode != api.DrainNone
}

// forecastOf is that of some plain pods and some tenants together.
func (p *pass) forecastOf(shares []fleet.Share, tenants []lifecycle.Tenant, detours bool) forecast {
	var f forecast
	var now, best time.Duration
	var squares float64
	add := func(o *outlook, pods int) {
		if len(o.grants) == 0 {
			return
		}
		if last := o.grant(o.queued + pods); last > now {
			now, f.cause = last, o.budget
		}
		if pods > len(o.grants) {
			best = max(best, time.Duration((pods-1)/len(o.grants))*o.recovery)
		}
		if chain := float64(o.outdated) * float64(o.recovery) / float64(len(o.grants)); detours && !o.homed {
			f.detour = max(f.detour, o.recovery)
		} else {
			squares += chain * chain
		}
	}
	for _, share := range shares {
		if share.Plain > 0 {
			add(p.outlookAt(share.Cover), int(share.Plain))
		}
	}
	// More pods of one budget take no less time, so its second mention overrules the first.
	for _, d := range demandsOf(tenants) {
		id := p.Fleet.CoverOf(d.budget)
		if i := slices.IndexFunc(shares, func(s fleet.Share) bool { return s.Cover == id }); i >= 0 {
			d.pods += int(shares[i].Plain)
		}
		add(p.outlookAt(id), d.pods)
	}
	f.delay, f.chain = now-best, time.Duration(math.Sqrt(squares))
	return f
}

// demand is what one node's drain needs of one budget.
type demand struct {
	budget *fleet.Budget
	// pods need an eviction each, and bound of them hold it until the node is back.
	pods, bound int
	// example is one of them, a bound one if there is any.
	example *lifecycle.Tenant
}

func demandsOf(tenants []lifecycle.Tenant) []demand {
	demands := make([]demand, 0, len(tenants))
	for j := range tenants {
		t := &tenants[j]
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
