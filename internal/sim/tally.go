package sim

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// maxNotes bounds the notes, some of which are about single objects.
const maxNotes = 12

// tally is what is counted while the model runs.
type tally struct {
	moves     int
	movesFrom map[turn]int
	// touched holds the names of the records that were written.
	touched map[string]bool
	// progressed is when a node of each rollout was last done.
	progressed map[string]time.Time
	// chains holds how long each budget's pods were away, and evictedBy for which rollout each workload's last was.
	chains    map[chainKey]*chain
	evictedBy map[types.UID]string
	// peakOf is the most nodes that each rollout had under way, and curbs what besides its limits kept others back.
	peakOf              map[string]int
	curbs               map[string]api.Reason
	peakDown, peakSurge int
	pauses              []Pause
	approving           map[string]bool
	notes               []string
}

type turn struct {
	rollout types.UID
	node    string
}

type chainKey struct {
	rollout string
	budget  types.NamespacedName
}

// chain is the pods that have moved under one budget.
type chain struct {
	pods, atOnce int
	away         time.Duration
}

func newTally() tally {
	return tally{
		movesFrom: map[turn]int{}, touched: map[string]bool{}, progressed: map[string]time.Time{}, chains: map[chainKey]*chain{},
		evictedBy: map[types.UID]string{}, peakOf: map[string]int{}, curbs: map[string]api.Reason{}, approving: map[string]bool{},
	}
}

func (t *tally) note(text string) {
	if text = fleet.Text(text, 1000); len(t.notes) < maxNotes && !slices.Contains(t.notes, text) {
		t.notes = append(t.notes, text)
	}
}

func (w *world) moved(p *fleet.Pod) {
	if p.StandsIn() != "" {
		return
	}
	w.moves++
	if n := w.fleet.Node(p.Node); n != nil && n.Claim != nil {
		w.movesFrom[turn{n.Claim.RolloutUID, n.Name}]++
		w.evictedBy[p.Owner.UID] = n.Claim.Rollout
	}
}

func (w *world) recovered(p *fleet.Pod, away time.Duration) {
	for _, b := range w.fleet.BudgetsOf(p) {
		w.lengthen(w.evictedBy[p.Owner.UID], b, away)
	}
}

// lengthen adds a pod to a budget's chain.
func (t *tally) lengthen(rollout string, b *fleet.Budget, away time.Duration) {
	key := chainKey{rollout, b.NamespacedName}
	c := t.chains[key]
	if c == nil {
		c = &chain{atOnce: max(b.Capacity(), 1)}
		t.chains[key] = c
	}
	c.pods, c.away = c.pods+1, c.away+away
}

func (w *world) ended(u *api.NodeUpgrade) {
	w.progressed[u.Spec.Rollout] = w.now
	w.recheck()
}

// observe takes the peaks.
func (w *world) observe() {
	down, surge := 0, 0
	for _, n := range w.fleet.Nodes() {
		if n.Claim != nil && !n.Claim.Phase.Ended() {
			down++
		}
	}
	for _, u := range w.fleet.Unsettled() {
		for _, o := range u.Status.Replacement.Orders {
			if !o.State.Settled() && u.Status.Replacement.Removal != api.RemovalDone {
				surge++
			}
		}
	}
	w.peakDown, w.peakSurge = max(w.peakDown, down), max(w.peakSurge, surge)
	for _, name := range w.active {
		status := w.fleet.Rollouts[name].Status
		w.peakOf[name] = max(w.peakOf[name], int(status.Nodes.Upgrading))
		for _, g := range status.Waits {
			if g.Reason == api.ReasonMaxConcurrent || g.Reason == api.ReasonTopology || g.Reason == api.ReasonNoRoom {
				w.curbs[name] = g.Reason
			}
		}
	}
}

// pausing are the waits in which a rollout stands still and goes on later.
var pausing = []api.Reason{api.ReasonAwaitingApproval, api.ReasonSoaking, api.ReasonAfter, api.ReasonFrozen, api.ReasonOutsideWindow}

// elapse notes which rollouts have stood still since the last decision.
func (w *world) elapse(from time.Time) {
	for _, name := range w.active {
		status := w.fleet.Rollouts[name].Status
		i := slices.IndexFunc(pausing, func(reason api.Reason) bool {
			return slices.ContainsFunc(status.Waits, func(g api.WaitGroup) bool { return g.Reason == reason })
		})
		if i >= 0 && status.Nodes.Upgrading == 0 {
			w.pause(Pause{Rollout: name, Reason: pausing[i], Span: Span{w.offset(from), w.offset(w.now)}})
		}
	}
}

// pause adds one, or makes the rollout's last one longer.
func (t *tally) pause(p Pause) {
	for i, last := range slices.Backward(t.pauses) {
		if last.Rollout == p.Rollout && last.Reason == p.Reason && last.End == p.Start {
			t.pauses[i].End = p.End
			return
		} else if last.Rollout == p.Rollout {
			break
		}
	}
	if p.End > p.Start {
		t.pauses = append(t.pauses, p)
	}
}

// paused sums a rollout's pauses by reason.
func (t *tally) paused(rollout string) (all Seconds, by map[api.Reason]Seconds) {
	by = map[api.Reason]Seconds{}
	for _, p := range t.pauses {
		if p.Rollout == rollout {
			all, by[p.Reason] = all+p.End-p.Start, by[p.Reason]+p.End-p.Start
		}
	}
	return all, by
}
