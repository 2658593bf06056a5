package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/admission"
	"refit.dev/refit/internal/fleet"
)

const (
	// reloadTime lets every API server load a configuration that has changed.
	reloadTime = time.Second
	// rewriteEvery slows a contest with whatever keeps replacing a configuration as a whole.
	rewriteEvery = 5 * time.Second
	// successorTime is how long after a drain a webhook stays relaxed for the sake of its own backend.
	successorTime = 2 * time.Minute
)

// relaxed reports whether the webhooks that the pool relaxes are so.
func (p *pass) relaxed(pl *pool) bool {
	if len(pl.Spec.Preflight.RelaxWebhooks) == 0 {
		return true
	}
	pl.relaxing = true
	for _, set := range p.Fleet.Webhooks {
		for i := range set.Webhooks {
			w, write := &set.Webhooks[i], p.Pending.Writes[set.Object]
			if pl.Relaxes(set, w) && (!slices.Contains(set.Relaxed[w.Name], pl.Name) || p.Pending.InDoubt(set.Object, p.Clock) || !p.Clock.Reached(write.At.Add(reloadTime))) {
				if p.Pending.Contests[set.Object].Rounds >= patience {
					pl.trouble = &api.Wait{Reason: api.ReasonPreflight, Object: set.Ref(), Message: "something keeps replacing " + set.Ref() + ", so its webhooks do not stay relaxed",
						Remedy: "Relax them through whatever manages it, or take it out of preflight.relaxWebhooks."}
				}
				return false
			}
		}
	}
	return true
}

// needsRelaxing reports whether the pool moves, or has pods or machines on their way that a webhook could strand.
func (p *pass) needsRelaxing(pl *pool) bool {
	underWay := slices.ContainsFunc(pl.members, func(m *member) bool {
		c := m.node.Claim
		return m.node.owner == m && (!c.Phase.Ended() || !c.Quarantined || m.back != nil)
	})
	if underWay || slices.ContainsFunc(pl.swaps, func(s *swap) bool { return !s.settled() && s.Stuck == nil }) {
		return true
	}
	return !p.Pending.Engine.Leaving && (pl.relaxing || (pl.hasWork() && (pl.busy() || (pl.standstill() == nil && pl.working()))))
}

// hasWork tells a pool that is busy from one whose nodes only another rollout is busy with.
func (pl *pool) hasWork() bool {
	behind := func(m *member) bool { return m.standing == fleet.Behind }
	return len(pl.queue)+len(pl.following)+len(pl.swaps) > 0 || (pl.standstill() == nil && slices.ContainsFunc(pl.members, behind))
}

// wantsRelaxed reports whether a pool belongs in a webhook's record. It had a place there, or else may take one.
func (p *pass) wantsRelaxed(pl *pool, w *admission.Webhook, had, named bool) bool {
	switch {
	case !had:
		return pl.executes && p.guarded(pl) && p.needsRelaxing(pl)
	case !pl.tended():
		return true
	case w.FailClosed && named && pl.standstill() == nil && !p.Pending.Engine.Leaving:
		// Somebody has undone the change. Without the record, Refit would make it again.
		return slices.ContainsFunc(pl.members, (*member).outstanding)
	}
	return (named || pl.gone) && (p.needsRelaxing(pl) || p.backendOnItsWay(pl, w))
}

// backendOnItsWay reports whether a drain has just taken a webhook's last backend, whose successor may not exist yet.
// Failing closed now could keep it from ever being made.
func (p *pass) backendOnItsWay(pl *pool, w *admission.Webhook) bool {
	if w.Service == nil || w.FailClosed || p.Pending.Engine.Leaving {
		return false
	}
	service, leaving := p.Fleet.Services[*w.Service], false
	for _, pod := range p.Fleet.PodsIn(w.Service.Namespace) {
		if service.Selects(pod) && pod.Serving() {
			return false
		}
		leaving = leaving || (service.Selects(pod) && pod.Terminating())
	}
	if !leaving && !p.Fleet.OwesPods() {
		return false
	}
	for u := range pl.lasts {
		if times := u.Status.Timeline; entered(u, api.UpgradeDraining) && !p.Clock.Reached(times[len(times)-1].At.Add(successorTime)) {
			pl.unsettled = true
			pl.speak("", moving, &api.Wait{Reason: api.ReasonLastBackend, Message: "the webhook " + fleet.Text(w.Name, 253) + " stays relaxed until its evicted backend has a successor"})
			return true
		}
	}
	return false
}

// keepWebhooks relaxes the webhooks that moving rollouts name, and restores the others.
func (p *pass) keepWebhooks() {
	sets := slices.SortedFunc(maps.Values(p.Fleet.Webhooks), func(a, b *fleet.WebhookSet) int { return cmp.Compare(a.Ref(), b.Ref()) })
	for _, set := range sets {
		write, concerned := WebhookWrite{Set: set, Relaxed: api.Relaxation{}}, []*pool{}
		for i := range set.Webhooks {
			w := &set.Webhooks[i]
			for _, pl := range p.pools {
				had := slices.Contains(set.Relaxed[w.Name], pl.Name)
				if !had && !pl.Relaxes(set, w) {
					continue
				}
				if p.wantsRelaxed(pl, w, had, pl.Names(set, w)) {
					write.Relaxed[w.Name] = append(write.Relaxed[w.Name], pl.Name)
				} else if !had {
					// Without its finalizer it has asked for nothing, and the write is another rollout's.
					if !pl.Guarded() || !p.Pending.InDoubt(set.Object, p.Clock) {
						continue
					}
					pl.unsettled = true
				}
				pl.leftovers, concerned = true, append(concerned, pl)
			}
			_, was := set.Relaxed[w.Name]
			switch _, is := write.Relaxed[w.Name]; {
			case is && !was:
				write.Relax = append(write.Relax, i)
			case was && !is && !w.FailClosed:
				write.Restore = append(write.Restore, i)
			}
		}
		p.writeWebhooks(write, concerned)
	}
}

func (p *pass) writeWebhooks(write WebhookWrite, concerned []*pool) {
	set := write.Set
	if maps.EqualFunc(write.Relaxed, set.Relaxed, slices.Equal) {
		return
	}
	ok, _ := p.writable(set.Object)
	for _, pl := range concerned {
		p.mayWriteFor(set.Object, pl)
	}
	if ok && (len(write.Relax) == 0 || p.Clock.Reached(p.Pending.Writes[set.Object].At.Add(rewriteEvery))) {
		p.out.Webhooks = append(p.out.Webhooks, write)
	}
}
