package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

const (
	// maxPruning is how many deletions of a pool may be in flight. They share their room with records that people wait for.
	maxPruning = 2
	// pruneAgain lets the watch show a deletion before it is sent once more.
	pruneAgain = 5 * time.Second
	// longRound is the age from which records count against a pool's cap. A round
	// never closes while one node is held, however often the others are patched.
	longRound = 7 * 24 * time.Hour
	// smallPool is the least size that the cap reckons with.
	smallPool = 10
)

// prune deletes the records that are past the rollout's historyLimit, and that nothing is decided from.
func (p *pass) prune(pl *pool) {
	// Which records count is known only once the revision is.
	if !pl.executes || pl.Deleting() || pl.mute || pl.Unresolved() || pl.Status.Revision != pl.Revision || p.Pending.Engine.Explains || p.Pending.Engine.Models {
		return
	}
	surplus := p.surplus(pl)
	if len(surplus) == 0 {
		return
	}
	room := maxPruning - count(surplus, func(u *api.NodeUpgrade) bool {
		return p.Pending.Writes[fleet.Named(fleet.UpgradeKind, u.Name)].InFlight
	})
	if room <= 0 {
		return
	}
	needed := p.needed(pl)
	for _, w := range p.out.Records {
		needed[w.Upgrade.Name] = true
	}
	// The times come last, since they cost a sort of all records.
	if surplus = slices.DeleteFunc(surplus, needed.has); len(surplus) > 0 {
		needed.add(pl.timed()...)
		surplus = slices.DeleteFunc(surplus, needed.has)
	}
	slices.SortFunc(surplus, byLastMove)
	for _, u := range surplus {
		object := fleet.Named(fleet.UpgradeKind, u.Name)
		if ok, _ := p.writable(object); ok && room > 0 && p.Clock.Reached(p.Pending.Writes[object].At.Add(pruneAgain)) {
			p.out.Records, room = append(p.out.Records, RecordWrite{Upgrade: u, Delete: true}), room-1
		}
	}
}

func byLastMove(a, b *api.NodeUpgrade) int {
	return cmp.Or(fleet.LastMoved(a).Compare(fleet.LastMoved(b)), cmp.Compare(a.Name, b.Name))
}

// surplus returns the records of the rounds before the latest ones, and the old records past the pool's cap.
func (p *pass) surplus(pl *pool) (surplus []*api.NodeUpgrade) {
	limit := pl.HistoryLimit()
	rounds, total := map[string][]*api.NodeUpgrade{}, 0
	for _, attempts := range pl.history {
		for _, u := range attempts {
			id := fleet.RoundOf(u, pl.Status.History)
			rounds[id], total = append(rounds[id], u), total+1
		}
	}
	if len(rounds) > limit {
		for _, id := range pl.newestFirst(rounds)[limit:] {
			surplus, total = append(surplus, rounds[id]...), total-len(rounds[id])
			delete(rounds, id)
		}
	}
	if over := total - limit*max(pl.size, smallPool); over > 0 {
		old := slices.DeleteFunc(slices.Concat(slices.Collect(maps.Values(rounds))...), func(u *api.NodeUpgrade) bool {
			return p.Clock.Now.Sub(fleet.LastMoved(u)) < longRound
		})
		slices.SortFunc(old, byLastMove)
		surplus = append(surplus, old[:min(over, len(old))]...)
	}
	return surplus
}

// newestFirst orders rounds by their records, so that a status that is lost costs no history.
func (pl *pool) newestFirst(rounds map[string][]*api.NodeUpgrade) []string {
	latest := map[string]*api.NodeUpgrade{}
	for id, records := range rounds {
		latest[id] = slices.MaxFunc(records, byLastMove)
	}
	open := func(id string) bool { return pl.round != nil && pl.round.ID == id }
	return slices.SortedFunc(maps.Keys(rounds), func(a, b string) int {
		return cmp.Or(compareBool(!open(a), !open(b)), byLastMove(latest[b], latest[a]))
	})
}
