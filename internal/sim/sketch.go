package sim

import (
	"cmp"
	"container/heap"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/window"
)

// sketch is a coarser model of the rest of one rollout, which makes no decisions and costs a few events for each pod.
// It has the slots, staging, stages, the calendar, the budgets and the control plane. Room is taken for granted.
type sketch struct {
	w        *world
	rollout  *fleet.Rollout
	calendar window.Calendar
	// before and after are those of bareTurn.
	before, after time.Duration

	now    time.Time
	events agenda
	// busy is until when the control plane has work, and asleep until when no node may start.
	busy, asleep time.Time

	gates map[*fleet.Budget]*gate
	// unsteady holds, for each workload with no budget, when its successors so far are ready. Its next drain waits for that.
	unsteady map[types.UID]*time.Time
	waiting  []*draft
	// done counts the pool's nodes that are current, and begun those too that have started.
	slots, running, done, begun int
	// staged of the nodes that begun counts were staged by stagedAt. soaked is its value when the last stage ended.
	staged, soaked int
	stagedAt       time.Time
	// strays counts the pods that have had no upgraded node to go to.
	strays int
	turns  []Node
}

// draft is one node's turn.
type draft struct {
	name  string
	pods  []mover
	start time.Time
	moves int
	// left counts what its drain still waits for, and settling is how long its own pods need after the restart.
	left       int
	settling   time.Duration
	successors []successor
}

func (w *world) newSketch(r *fleet.Rollout, nodes []string) *sketch {
	s := &sketch{
		w: w, rollout: r, calendar: window.Calendar{Windows: r.Windows, Freezes: slices.Concat(r.Spec.Freezes, w.fleet.Policy().Freezes)},
		now: w.now, busy: w.busy, gates: map[*fleet.Budget]*gate{}, unsteady: map[types.UID]*time.Time{},
		slots: w.atOnce(r), done: int(r.Status.Nodes.Current), stagedAt: w.now, soaked: -1,
	}
	s.before, s.after = w.bareTurn(r)
	s.begun = s.done
	records := map[string]*api.NodeUpgrade{}
	for _, v := range w.verdicts {
		if u := v.Upgrade; v.Rollout == r.Name && u != nil && (!u.Status.Phase.Ended() || v.State == api.NodeUpgrading) {
			records[v.Node] = u
		}
	}
	for _, name := range nodes {
		d, u := s.newDraft(name), cmp.Or(records[name], &api.NodeUpgrade{})
		d.start = fleet.EnteredAt(u, api.UpgradeProvisioning, api.UpgradeDraining)
		if n := w.fleet.Node(name); d.start.IsZero() && n != nil && n.Claim != nil {
			d.start = n.Claim.Started.Time
		}
		if !d.start.IsZero() {
			s.resume(d, fleet.EnteredAt(u, api.UpgradeRestarting, api.UpgradeRemoving))
			continue
		}
		if s.waiting = append(s.waiting, d); u.Status.Phase == api.UpgradeStaged {
			s.staged++
		} else if began := fleet.EnteredAt(u, api.UpgradeStaging); !began.IsZero() && began.Before(s.stagedAt) {
			s.stagedAt = began
		}
	}
	s.staged += s.begun
	for _, d := range slices.SortedFunc(maps.Values(w.owed), func(a, b debt) int { return fleet.ComparePods(a.pod, b.pod) }) {
		if w.evictedBy[d.pod.Owner.UID] == r.Name {
			s.stray(s.moverOf(d.pod), d.due)
		}
	}
	s.sortWaiting()
	return s
}

// resume takes over a turn that is under way. drained is zero if its drain has not ended.
func (s *sketch) resume(d *draft, drained time.Time) {
	s.running, s.begun = s.running+1, s.begun+1
	if !drained.IsZero() {
		s.at(drained.Add(s.after), func() { s.finish(d) })
		return
	}
	// Its pods that are leaving already are somewhere in the control plane's backlog.
	backlog := max(s.busy.Sub(s.now), 0) * time.Duration(min(s.running, s.slots)) / time.Duration(s.slots)
	s.drain(d, s.now.Add(backlog))
}

func (s *sketch) run(from time.Time) {
	s.asleep = from
	s.at(from, s.fill)
	for len(s.events) > 0 {
		e := heap.Pop(&s.events).(event)
		s.now = e.at
		e.do()
	}
}

func (s *sketch) at(t time.Time, do func()) {
	s.w.serial++
	heap.Push(&s.events, event{latest(t, s.now), s.w.serial, do})
}

// fill gives the free slots to the nodes whose turn it is.
func (s *sketch) fill() {
	for s.running < s.slots && len(s.waiting) > 0 && !s.now.Before(s.asleep) {
		next, known := s.nextStart()
		if !known {
			return
		}
		if next.After(s.now) {
			s.asleep = next
			s.at(next, s.fill)
			return
		}
		d, steady := s.pick()
		if d == nil {
			s.asleep = steady
			s.at(steady, s.fill)
			return
		}
		d.start, s.running, s.begun = s.now, s.running+1, s.begun+1
		s.notePeak()
		s.drain(d, s.now)
	}
}

// nextStart returns when the next node may start. That is not known while it depends on the end of those under way.
func (s *sketch) nextStart() (next time.Time, known bool) {
	w, r := s.w, s.rollout
	if stage, ends := endsStage(r, s.begun); ends && s.soaked != s.begun {
		if s.running > 0 {
			return next, false
		}
		// No node of a later stage is staged.
		s.soaked, s.staged, s.stagedAt = s.begun, s.begun, w.sitOut(r, stage, s.now)
		if s.stagedAt.After(s.now) {
			return s.stagedAt, true
		}
	}
	if opens, reason := opening(s.calendar, s.now, s.need()); reason != "" {
		if s.running > 0 {
			return next, false
		}
		return w.waitFor(r, reason, s.now, opens), true
	}
	if !w.stages(r) || s.begun < s.staged {
		return s.now, true
	}
	rounds := 1 + (s.begun-s.staged)/max(r.MaxStaging(int(r.Status.Nodes.Total)), 1)
	return s.stagedAt.Add(time.Duration(rounds) * w.timings.of(r, Stage)), true
}

// need is how long the calendar expects a node to take.
func (s *sketch) need() time.Duration {
	if s.rollout.Spec.NodeDuration != nil {
		return s.rollout.Spec.NodeDuration.Duration
	}
	if len(s.turns) == 0 {
		return (s.before + s.after) * 3 / 2
	}
	last := s.turns[len(s.turns)-1]
	return time.Duration(last.End-last.Start) * 3 / 2
}

func (s *sketch) notePeak() {
	w, r := s.w, s.rollout
	w.peakOf[r.Name] = max(w.peakOf[r.Name], s.running)
	if w.peakDown = max(w.peakDown, s.running); surges(r) {
		w.peakSurge = max(w.peakSurge, s.running)
	}
}

func (s *sketch) finish(d *draft) {
	w := s.w
	moves := d.moves + w.movesFrom[turn{s.rollout.UID, d.name}]
	s.turns = append(s.turns, Node{Name: d.name, Rollout: s.rollout.Name, Span: Span{w.offset(d.start), w.offset(s.now)}, PodMoves: moves, Estimated: true})
	s.running, s.done, w.moves = s.running-1, s.done+1, w.moves+d.moves
	s.fill()
}
