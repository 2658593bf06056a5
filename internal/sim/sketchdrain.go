package sim

import (
	"cmp"
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

const (
	// lateBindings is the least time from a cordon to the restart.
	lateBindings = time.Second
	// A sketch chooses among the first few waiting nodes, and as many from all over the rest.
	sketchChoice = 24
	// chainShare is the part of a budget's remaining time that counts against a node's wait.
	chainShare = 8
)

// mover is a pod that a sketched drain moves.
type mover struct {
	pod *fleet.Pod
	// gate is nil without a budget. steady is then its workload's entry in the sketch's unsteady, if it has one.
	steady      *time.Time
	gate        *gate
	start, stop time.Duration
	// bound means that it is down until its own node is back.
	bound bool
}

// successor is that of a pod with no budget. It holds other nodes back from the end of its own node's drain.
type successor struct {
	steady *time.Time
	ready  time.Time
}

// gate is a budget in a sketch.
type gate struct {
	budget *fleet.Budget
	// free of its capacity is not in use. queue holds the evictions that wait for more.
	capacity, free int
	queue          []func()
	// asked counts the evictions that are in use or that drains under way still need, and outdated its pods on waiting nodes.
	asked, outdated int
	// recovery is what a decision expects of its pods, whatever is assumed.
	recovery time.Duration
}

func (s *sketch) newDraft(name string) *draft {
	w, d := s.w, &draft{name: name}
	n, clock := w.fleet.Node(name), &fleet.Clock{Now: w.now}
	for _, p := range w.fleet.PodsOn(name) {
		if fate, _ := w.fleet.FateOf(p, s.rollout.Drain, clock); fate != fleet.Evictable || n == nil {
			continue
		}
		m := s.moverOf(p)
		m.bound = s.stay() || w.fleet.HasLocalVolume(p)
		d.add(m)
	}
	return d
}

func (s *sketch) moverOf(p *fleet.Pod) mover {
	m := mover{pod: p, start: s.w.timings.podStart(p), stop: s.w.timings.podStop(p)}
	if b := s.w.fleet.SoleBudget(p); b != nil {
		m.gate = s.gateOf(b, p, m.start)
	} else if uid := s.w.fleet.WorkloadOf(p).UID; uid != "" && p.Owner.Kind != "Job" {
		m.steady = cmp.Or(s.unsteady[uid], new(time.Time))
		s.unsteady[uid] = m.steady
	}
	return m
}

func (s *sketch) stay() bool { return s.rollout.Drain.Mode == api.DrainNone }

func (d *draft) add(m mover) {
	if d.pods = append(d.pods, m); m.gate != nil {
		m.gate.outdated++
	}
}

// gateOf takes a budget that allows nothing for an operator's, which lets one pod go at a time.
func (s *sketch) gateOf(b *fleet.Budget, of *fleet.Pod, start time.Duration) *gate {
	g := s.gates[b]
	if g != nil {
		return g
	}
	g = &gate{budget: b, capacity: max(b.Capacity(), 1), recovery: max(of.Startup, time.Second)}
	if s.gates[b], g.free = g, g.capacity; b.Capacity() > 0 {
		g.free = b.Allowed
	}
	// The pods that it lacks now are taken to be evenly far on their way.
	g.asked = g.capacity - g.free
	for i := range g.asked {
		s.at(s.now.Add((max(s.busy.Sub(s.now), 0)+start)*time.Duration(i+1)/time.Duration(g.asked+1)), g.release)
	}
	return g
}

func (g *gate) ask(evict func()) {
	if g.free == 0 {
		g.queue = append(g.queue, evict)
		return
	}
	g.free--
	evict()
}

func (g *gate) release() {
	if g.asked, g.free = g.asked-1, g.free+1; len(g.queue) > 0 {
		next := g.queue[0]
		g.queue = g.queue[1:]
		g.ask(next)
	}
}

// outlook returns how long the node would wait for a budget, and the longest time that one of its budgets still needs.
func (d *draft) outlook() (delay, chain time.Duration) {
	for _, m := range d.pods {
		if g := m.gate; g != nil {
			delay = max(delay, time.Duration(g.asked/g.capacity)*g.recovery)
			chain = max(chain, time.Duration(g.outdated)*g.recovery/time.Duration(g.capacity))
		}
	}
	return delay, chain
}

// sortWaiting puts the nodes on the longest chains first.
func (s *sketch) sortWaiting() {
	chains := make(map[*draft]time.Duration, len(s.waiting))
	for _, d := range s.waiting {
		_, chains[d] = d.outlook()
	}
	slices.SortStableFunc(s.waiting, func(a, b *draft) int { return cmp.Compare(chains[b], chains[a]) })
}

// steady is when the workloads without a budget let the node start.
func (d *draft) steady() (at time.Time) {
	for _, m := range d.pods {
		if m.steady != nil {
			at = latest(at, *m.steady)
		}
	}
	return at
}

// pick takes a waiting node that the budgets can release soon, roughly as a decision would. If none can start, it says when one can.
func (s *sketch) pick() (d *draft, steady time.Time) {
	best, least, weighed := -1, time.Duration(0), 0
	for i, step := 0, 1; i < len(s.waiting); i += step {
		if at := s.waiting[i].steady(); at.After(s.now) {
			if steady.IsZero() || at.Before(steady) {
				steady = at
			}
			continue
		}
		if delay, chain := s.waiting[i].outlook(); best < 0 || delay-chain/chainShare < least {
			best, least = i, delay-chain/chainShare
		}
		if weighed++; weighed == sketchChoice {
			step += len(s.waiting) / sketchChoice
		}
	}
	if best >= 0 {
		d = s.waiting[best]
		s.waiting = slices.Delete(s.waiting, best, best+1)
	}
	return d, steady
}

// drain empties a node, which is not before a time, and then finishes its turn.
func (s *sketch) drain(d *draft, earliest time.Time) {
	d.left = len(d.pods) + 1
	for _, m := range d.pods {
		if m.gate != nil {
			m.gate.asked, m.gate.outdated = m.gate.asked+1, m.gate.outdated-1
		}
	}
	s.at(d.start.Add(s.before), func() {
		for _, m := range d.pods {
			if m.gate == nil {
				s.evict(d, m)
			} else {
				m.gate.ask(func() { s.evict(d, m) })
			}
		}
	})
	s.at(latest(earliest, d.start.Add(s.before+lateBindings)), func() { s.lighten(d) })
}

func (s *sketch) evict(d *draft, m mover) {
	gone := s.now
	if !s.stay() {
		s.busy = latest(s.busy, s.now).Add(s.w.timings.plain(ControlPlane))
		gone, d.moves = latest(s.busy, s.now.Add(m.stop)), d.moves+1
	}
	born := gone
	if m.bound {
		born, d.settling = gone.Add(s.after), max(d.settling, m.start)
	} else if replacedAtOnce(m.pod) {
		born = s.busy
	}
	if !m.bound && m.pod.Owner.UID != "" {
		s.stray(m, born)
	}
	s.at(gone, func() { s.lighten(d) })
	ready := born.Add(m.start)
	if m.gate == nil {
		if s.at(ready, func() {}); m.steady != nil {
			d.successors = append(d.successors, successor{m.steady, ready})
		}
		return
	}
	s.w.lengthen(s.rollout.Name, m.gate.budget, ready.Sub(s.now))
	s.at(ready, m.gate.release)
}

// stray puts a successor on a node that has yet to start, if no other will take it when it is born.
func (s *sketch) stray(m mover, born time.Time) {
	if r := s.rollout; r.Steers() && (s.done > 0 || r.Status.MaxSurge > 0) {
		return
	}
	s.at(born, func() {
		// Without steering it is as likely to land on each node.
		s.strays++
		place := s.strays * 7919 % max(len(s.waiting)+s.done, 1)
		if place < len(s.waiting) && (s.done == 0 || !s.rollout.Steers()) {
			s.waiting[place].add(m)
		}
	})
}

// lighten notes that the drain waits for one thing less.
func (s *sketch) lighten(d *draft) {
	if d.left--; d.left > 0 {
		return
	}
	for _, next := range d.successors {
		*next.steady = latest(*next.steady, next.ready)
	}
	s.at(s.now.Add(s.after+d.settling), func() { s.finish(d) })
}
