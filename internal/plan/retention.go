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
	maxPruning = 4
	// A search reads every record, so most decisions go without: with 50,000, one a second has it, or one in 30 s after it found nothing.
	restPerRecord, quietRests = 20 * time.Microsecond, 30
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
	// This sets no wake-up: the next decision will do, whenever it comes.
	if p.Clock.Now.Before(p.Pending.NextPrune[pl.UID]) {
		return
	}
	rest, spare := time.Duration(len(p.Fleet.Upgrades))*restPerRecord, p.spare(pl)
	if len(spare) == 0 {
		rest *= quietRests
	}
	p.out.NextPrune[pl.UID] = p.Clock.Now.Add(rest)
	room := maxPruning - count(spare, func(u *api.NodeUpgrade) bool {
		return p.Pending.Writes[fleet.Named(fleet.UpgradeKind, u.Name)].InFlight
	})
	for _, u := range spare {
		object := fleet.Named(fleet.UpgradeKind, u.Name)
		if ok, _ := p.writable(object); ok && room > 0 && p.Clock.Reached(p.Pending.Writes[object].At.Add(pruneAgain)) {
			p.out.Records, room = append(p.out.Records, RecordWrite{Upgrade: u, Delete: true}), room-1
		}
	}
}

// spare returns the surplus that is not needed, the oldest first.
func (p *pass) spare(pl *pool) []*api.NodeUpgrade {
	spare := p.surplus(pl)
	if len(spare) == 0 {
		return nil
	}
	needed := p.needed(pl)
	for _, w := range p.out.Records {
		needed.add(w.Upgrade)
	}
	// The times come last, since they cost a sort of all records.
	if spare = slices.DeleteFunc(spare, needed.has); len(spare) > 0 {
		needed.add(pl.timed()...)
		spare = slices.DeleteFunc(spare, needed.has)
	}
	slices.SortFunc(spare, byLastMove)
	return spare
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
