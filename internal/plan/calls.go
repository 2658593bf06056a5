package plan

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

const (
	// maxProviderText bounds what a provider's words add to a record or a status.
	maxProviderText = 1000
	// A provider that is at work is asked again after pollStep times the number of calls so far, up to maxPoll.
	pollStep, maxPoll = 50 * time.Millisecond, 5 * time.Second
	// maxCallBackoff is the longest pause after a call that failed.
	maxCallBackoff = time.Minute
)

// callTag says what a reply is good for. A new spec, a retry or another apply asks afresh.
func (pl *pool) callTag() string {
	if pl.tag == "" {
		// It holds only strings, booleans and durations, so it always encodes.
		spec, _ := json.Marshal(pl.Replace)
		pl.tag = fleet.Digest(string(spec), pl.Retry(), pl.Request())
	}
	return pl.tag
}

func (pl *pool) key(verb fleet.Verb) fleet.CallKey { return fleet.CallKey{Rollout: pl.UID, Verb: verb} }

func (s *swap) key(verb fleet.Verb, id string) fleet.CallKey {
	return fleet.CallKey{Rollout: s.pool.UID, Verb: verb, ID: id}
}

// errand is one thing that a swap needs of its provider.
type errand struct {
	swap    *swap
	verb    fleet.Verb
	request fleet.Request
	// Call is what has come of it so far.
	fleet.Call
}

func (p *pass) errand(s *swap, verb fleet.Verb, request fleet.Request) errand {
	spec := s.record.Spec
	request.Version, request.PreviousVersion = fleet.Headline(spec.Target, spec.Target), fleet.Headline(s.record.Status.From, spec.Target)
	e := errand{swap: s, verb: verb, request: request, Call: p.Pending.Calls[s.key(verb, request.ID)]}
	if e.Tag != s.pool.callTag() {
		e.Call = fleet.Call{Running: e.Running}
	}
	return e
}

func (p *pass) orderErrand(o *order, verb fleet.Verb) errand {
	e := p.errand(o.swap, verb, fleet.Request{ID: o.ID, Machine: o.Machine, Like: o.swap.Old, Refused: o.Refused})
	if verb == fleet.VerbCreate {
		e.request.Refused = e.refused()
	}
	return e
}

func (e errand) refused() bool {
	return !e.Running && (e.Reply.Progress == fleet.Later || e.Reply.Progress == fleet.Refused)
}

func (e errand) done() bool { return !e.Running && e.Reply.Progress == fleet.Done }

// givenUp reports whether the provider has said no for good. A request to an API that
// keeps failing is no answer, but a script that keeps being cut off is.
func (e errand) givenUp() bool {
	r := e.Reply
	return !e.Running && (r.Progress == fleet.Refused || ((r.Progress == fleet.Later || r.Step != nil) && e.Misses >= lifecycle.MaxTries))
}

// words are the provider's, or else these.
func (e errand) words(otherwise string) string {
	return fleet.Text(cmp.Or(e.Reply.Message, otherwise), maxProviderText)
}

// due reports whether an errand should be called now. If not, and that needs a person, the swap says so.
func (p *pass) due(e errand) bool {
	s, pl := e.swap, e.swap.pool
	switch {
	case !pl.executes || pl.Replace.Provider != s.Provider:
		s.stick(s.unreachable())
		return false
	case e.givenUp():
		s.stick(&api.Wait{Reason: api.ReasonProviderRefused, Message: "the provider refuses to " + string(e.verb) + " for request " + e.request.ID + ": " + e.words("it gave no reason"),
			Remedy: "Fix the cause, then run the same command again, or: refit retry " + pl.Name})
		return false
	case e.Misses >= patience && e.Reply.Progress == fleet.Unsure && e.Reply.Step == nil:
		_, wait := p.providerTrouble(pl, e.Call)
		s.stick(wait)
	}
	running := func(verb fleet.Verb) bool { return p.Pending.Calls[s.key(verb, e.request.ID)].Running }
	if slices.ContainsFunc([]fleet.Verb{fleet.VerbCreate, fleet.VerbKeep, e.verb}, running) || p.Pending.Calls[s.key(fleet.VerbRestore, "")].Running || p.Pending.Engine.Explains {
		return false
	}
	pause := min(time.Duration(e.Tries)*pollStep, maxPoll)
	if e.Misses > 0 {
		pause = fleet.Backoff(e.Misses, maxCallBackoff)
	}
	return p.Clock.Reached(e.Ended.Add(pause))
}

func (e errand) call() {
	s := e.swap
	s.calls = append(s.calls, Call{Key: s.key(e.verb, e.request.ID), Tag: s.pool.callTag(), Rollout: s.pool.Name, Replace: s.pool.Replace, Request: e.request})
}

// stick says why only a person can get the swap any further.
func (s *swap) stick(wait *api.Wait) {
	s.Stuck = wait
	s.await(blocked, wait)
}

func (s *swap) unreachable() *api.Wait {
	pl := s.pool
	if pl.Replace.Provider != s.Provider {
		return &api.Wait{Reason: api.ReasonCannotExecute, Object: "nodeupgrade " + s.record.Name,
			Message: "the attempt began with the provider " + string(s.Provider) + ", which the rollout no longer has",
			Remedy:  "Put that provider back in spec.replace until the attempt has ended."}
	}
	return &api.Wait{Reason: api.ReasonCannotExecute, Object: "noderollout " + pl.Name,
		Message: "machines are left to settle with the provider, which the active engine may not call",
		Remedy:  "Run: refit abort " + pl.Name + " -f FILE"}
}

func (p *pass) providerTrouble(pl *pool, call fleet.Call) (hope, *api.Wait) {
	wait := &api.Wait{Reason: api.ReasonProviderError, Object: "provider " + string(pl.Replace.Provider),
		Message: "the provider does not answer: " + fleet.Text(call.Reply.Message, maxProviderText), Remedy: "Remove the cause. Refit keeps trying."}
	if call.Misses >= patience {
		return blocked, wait
	}
	return moving, wait
}
