package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

const (
	// statusEvery is how often a status is rewritten while its phase stays the same.
	statusEvery = time.Second
	// The sizes of the samples in a status.
	maxActive, maxGroups, maxGroupNodes = 20, 10, 5
)

// report gives the verdicts on a pool's members, and writes its status.
func (p *pass) report(pl *pool) {
	if pl.gone {
		return
	}
	speakers := pl.speakers()
	p.out.Verdicts = slices.Grow(p.out.Verdicts, len(speakers))
	for _, m := range speakers {
		m.wait = m.withRollback(m.wait)
		if m.trouble != nil {
			m.wait = m.trouble
			if !m.node.Claimed() || m.hope != moving {
				m.hope = blocked
			} else {
				m.hope = overdue
			}
		}
		if s := m.swap(); (s == nil && m.node.UID != "") || (s != nil && (m != s.voice || s.vacant())) {
			p.out.Verdicts = append(p.out.Verdicts, Verdict{Rollout: pl.Name, Node: m.node.Name, State: m.state(), Wait: m.wait, Upgrade: m.latest()})
		}
	}
	if pl.Deleting() || pl.mute || (!pl.tended() && !p.Pending.Engine.Resident) {
		return
	}
	status := api.NodeRolloutStatus{
		ObservedGeneration: pl.Generation, ObservedRequest: pl.Request(), Revision: pl.Revision,
		Nodes: pl.counted(), MaxUnavailable: int32(pl.limit), Failures: int32(pl.failures),
		MaxSurge: int32(pl.surge), Template: pl.template, LastComplete: pl.Status.LastComplete,
		Active: pl.active(), Waits: group(speakers, func(m *member) *api.Wait { return m.wait }),
		Warnings: slices.Concat(pl.warnings, group(pl.members, p.skewWarning), group(pl.members, p.remediationWarning), pl.providerWarnings()),
		Followed: pl.followed, DeadTime: pl.deadTime(),
		Round: pl.round, Window: pl.calendar.status, Holds: pl.held(),
	}
	status.Warnings = append(status.Warnings, p.deadTimeWarnings(pl, status.DeadTime)...)
	var cause *api.Wait
	status.Phase, cause = pl.phase(p.Fleet, status)
	if cause != nil && (cause == pl.trouble || len(status.Waits) == 0 || (cause.Reason == api.ReasonCannotRollBack && status.Waits[0].Reason == api.ReasonRolledBack)) {
		status.Waits = []api.WaitGroup{{Wait: *cause}}
	}
	cause = p.afterRollout(pl, &status, cause)
	if status.Hooks = pl.hooks; status.Phase == api.RolloutComplete {
		status.Round = nil
		if pl.Status.Phase != api.RolloutComplete {
			status.LastComplete, status.Failures = new(lifecycle.Stamp(p.Clock.Now)), 0
		}
	}
	if cause == nil && (status.Phase == api.RolloutProgressing || status.Phase == api.RolloutWaiting) && pl.standstill() == nil {
		status.Forecast = p.expectation(pl)
	}
	status.Milestone = p.milestone(pl, &status)
	status.FirstForecast = p.firstForecast(pl, status.Round)
	p.writeStatus(pl, status, cause)
}

// expectation is the engine's latest forecast, or else that of the one before it, while it is of the present spec.
func (p *pass) expectation(pl *pool) *api.Forecast {
	switch latest, made := p.Pending.Forecasts[pl.UID]; {
	case made && latest.Generation == pl.Generation && !latest.Finish.IsZero():
		return &latest.Forecast
	case !made && pl.Status.ObservedGeneration == pl.Generation:
		return pl.Status.Forecast
	}
	return nil
}

// firstForecast keeps a round's first forecast, also after the round has closed.
func (p *pass) firstForecast(pl *pool, round *api.Round) *api.FirstForecast {
	stored, latest := pl.Status.FirstForecast, p.Pending.Forecasts[pl.UID]
	switch {
	case round == nil && pl.Status.Revision == pl.Revision, round != nil && stored != nil && stored.Round == round.ID:
		return stored
	case round != nil && latest.Course.Round == round.ID && latest.Generation == pl.Generation:
		return &latest.Course
	}
	return nil
}

// speakers are the pool's members, its own voices, and those of the swaps for which no member speaks.
func (pl *pool) speakers() []*member {
	speakers := slices.Concat(pl.members, pl.voices)
	for _, s := range pl.swaps {
		if s.old == nil || (s.ended() && s.Removal == "") {
			speakers = append(speakers, s.voice)
		}
	}
	return speakers
}

// reportStale says that the engine cannot tell what is going on.
func (p *pass) reportStale() {
	wait := api.Wait{Reason: api.ReasonStaleView, Message: "Refit waits, because its view of the cluster may be out of date: " + p.Pending.Stale}
	for _, pl := range p.pools {
		if pl.executes && !pl.Deleting() && pl.Status.Phase != api.RolloutComplete {
			status := *pl.Status.DeepCopy()
			status.Phase, status.Waits = api.RolloutProgressing, []api.WaitGroup{{Wait: wait}}
			p.writeStatus(pl, status, &wait)
		}
	}
}

// phase sums up a pool and, if it is stalled or stands still, says why.
func (pl *pool) phase(f *fleet.Fleet, status api.NodeRolloutStatus) (api.RolloutPhase, *api.Wait) {
	best, unsettled := done, pl.unsettled
	var late *api.Wait
	for _, m := range pl.speakers() {
		best, unsettled = max(best, m.hope), unsettled || m.unsettled
		if m.hope == overdue && late == nil {
			late = &api.Wait{Reason: api.ReasonDrainTimeout, Message: fmt.Sprintf("%s is overdue: %s", m.node.Ref(), m.wait.Message), Remedy: m.wait.Remedy}
			if m.trouble != nil || m.wait.Reason == api.ReasonHookFailed || m.wait.Reason == api.ReasonGateUnreadable {
				late = m.wait
			}
		}
	}
	var first *api.Wait
	if len(status.Waits) > 0 {
		first = &status.Waits[0].Wait
	}
	stuck := slices.IndexFunc(pl.swaps, func(s *swap) bool { return s.Stuck != nil })
	switch still := pl.standstill(); {
	case pl.SelectorError != "":
		return api.RolloutBlocked, &api.Wait{Reason: api.ReasonInvalidSelector, Message: "nodeSelector is not valid: " + pl.SelectorError}
	case pl.trouble != nil && len(status.Active) == 0:
		return api.RolloutBlocked, pl.trouble
	case best >= overdue || (unsettled && pl.tended()):
		return api.RolloutProgressing, late
	case stuck >= 0:
		return api.RolloutBlocked, pl.swaps[stuck].Stuck
	case best == waiting:
		return api.RolloutWaiting, nil
	case pl.Rollback() != "" && !pl.Aborted() && pl.rollbackFailed == nil:
		return pl.rollbackPhase(f)
	case !pl.Aborted() && (pl.hooks.Failure != nil || (len(pl.members) == 0 && pl.halted())):
		return api.RolloutHalted, still
	case len(pl.members) == 0 && !pl.upgradedAny():
		return api.RolloutBlocked, pl.noNodes()
	case pl.Aborted() && pl.Recurs():
		// It asks no node whether a reboot is due, so it cannot know that none is.
		return api.RolloutAborted, still
	case best == done && (pl.tended() || status.Nodes.Current == status.Nodes.Total):
		return api.RolloutComplete, nil
	case pl.Aborted():
		return api.RolloutAborted, still
	case pl.halted():
		return api.RolloutHalted, still
	case pl.paused():
		return api.RolloutPaused, still
	case still != nil:
		return api.RolloutBlocked, still
	case best == blocked:
		return api.RolloutBlocked, first
	}
	return api.RolloutIncomplete, first
}

// upgradedAny tells a selector that is wrong from one whose nodes have all been upgraded out of it.
func (pl *pool) upgradedAny() bool {
	for uid, attempts := range pl.history {
		if u := attempts[len(attempts)-1]; uid != "" && u.Status.Phase == api.UpgradeSucceeded && u.Spec.Revision == pl.Revision {
			return true
		}
	}
	return false
}

func (pl *pool) noNodes() *api.Wait {
	return &api.Wait{Reason: api.ReasonNoNodes, Message: "no node matches the selector " + pl.Selector(), Remedy: "Compare it with: kubectl get nodes --show-labels"}
}

func (pl *pool) counted() api.NodeCounts {
	var c api.NodeCounts
	counters := map[api.NodeState]*int32{
		api.NodeCurrent: &c.Current, api.NodeOutdated: &c.Outdated, api.NodeUpgrading: &c.Upgrading,
		api.NodeHeld: &c.Held, api.NodeFailed: &c.Failed, "": &c.Unknown,
	}
	for _, s := range pl.swaps {
		c.Surge += int32(s.open())
		if s.vacant() {
			c.Total++
			c.Unavailable++
			*counters[s.voice.state()]++
		}
	}
	for _, m := range pl.members {
		if !m.selected || m.node.order != nil {
			continue
		}
		c.Total++
		*counters[m.state()]++
		if m.node.down() {
			c.Unavailable++
		}
	}
	return c
}

func (pl *pool) active() []api.ActiveNode {
	var active []api.ActiveNode
	for _, m := range pl.members {
		if c := m.claim(); c != nil && !c.Phase.Ended() && len(active) < maxActive {
			active = append(active, api.ActiveNode{Name: m.node.Name, Phase: c.Phase, Since: metav1.NewTime(c.Since.Truncate(time.Second))})
		}
	}
	for _, s := range pl.swaps {
		if status := s.record.Status; !s.ended() && !s.draining() && s.Way != api.WayBorrow && len(active) < maxActive {
			var since metav1.MicroTime
			for _, t := range status.Timeline {
				since = t.At
			}
			active = append(active, api.ActiveNode{Name: s.Old.Node, Phase: status.Phase, Since: metav1.NewTime(since.Truncate(time.Second))})
		}
	}
	return active
}

// group gathers members by what they wait for: failures first, then what a person can help, then the rest.
func group(members []*member, waitOf func(*member) *api.Wait) []api.WaitGroup {
	var groups []api.WaitGroup
	index, urgency := map[api.Wait]int{}, map[api.Wait]int{}
	for _, m := range members {
		wait := waitOf(m)
		if wait == nil {
			continue
		}
		w := *wait
		if name, isNode := strings.CutPrefix(w.Object, "node "); isNode && name == m.node.Name {
			w.Object = ""
		}
		i, seen := index[w]
		if !seen {
			i = len(groups)
			index[w], urgency[w], groups = i, m.urgency(w), append(groups, api.WaitGroup{Wait: w})
		}
		g := &groups[i]
		if m.node.Name == "" {
			continue
		}
		if g.Count++; len(g.Nodes) < maxGroupNodes {
			g.Nodes = append(g.Nodes, m.node.Name)
		}
	}
	slices.SortStableFunc(groups, func(a, b api.WaitGroup) int {
		return cmp.Or(cmp.Compare(urgency[b.Wait], urgency[a.Wait]), cmp.Compare(b.Count, a.Count))
	})
	return groups[:min(len(groups), maxGroups)]
}

func (m *member) urgency(w api.Wait) int {
	switch {
	case m.state() == api.NodeFailed:
		return 4
	case m.hope == overdue:
		return 3
	case w.Remedy != "" && w.Reason != api.ReasonNoSlot:
		return 2
	case w.Remedy != "":
		return 1
	}
	return 0
}

func (p *pass) writeStatus(pl *pool, status api.NodeRolloutStatus, cause *api.Wait) {
	old := pl.Status
	status.Conditions, status.History = p.conditions(pl, status, cause), old.History
	object := fleet.Named(fleet.StatusKind, pl.Name)
	if p.Pending.Writes[object].InFlight || p.guarding(pl) || same(&old, &status) {
		return
	}
	news := old.Phase != status.Phase || old.Revision != status.Revision || old.ObservedGeneration != status.ObservedGeneration || old.ObservedRequest != status.ObservedRequest ||
		!same(old.Milestone, status.Milestone) ||
		!same(old.Followed, status.Followed) || !same(old.Round, status.Round) || !same(&old.Hooks, &status.Hooks)
	if ok, _ := p.writable(object); ok && (news || p.Clock.Reached(p.Pending.Writes[object].At.Add(statusEvery))) {
		if !p.Pending.Engine.Models {
			status.History = p.chronicle(pl, status)
		}
		p.out.Rollouts = append(p.out.Rollouts, RolloutWrite{Rollout: pl.Rollout, Status: &status})
	}
}

// guarding reports whether a write of the finalizer is under way, with which one of the status would conflict.
func (p *pass) guarding(pl *pool) bool {
	return p.Pending.Writes[fleet.Named(fleet.RolloutKind, pl.Name)].InFlight ||
		slices.ContainsFunc(p.out.Rollouts, func(w RolloutWrite) bool { return w.Rollout == pl.Rollout })
}

// conditions is the one place where a phase becomes conditions.
func (p *pass) conditions(pl *pool, status api.NodeRolloutStatus, cause *api.Wait) []metav1.Condition {
	conditions := slices.Clone(pl.Status.Conditions)
	set := func(kind string, is bool, reason, message string) {
		// Under a stale view a new rollout still has the generation -1, which a condition may not.
		c := metav1.Condition{
			Type: kind, Status: metav1.ConditionFalse, Reason: reason, Message: message,
			ObservedGeneration: max(status.ObservedGeneration, 0), LastTransitionTime: metav1.NewTime(p.Clock.Now.Truncate(time.Second)),
		}
		if is {
			c.Status = metav1.ConditionTrue
		}
		meta.SetStatusCondition(&conditions, c)
	}
	phase := string(status.Phase)
	progress := fmt.Sprintf("%d of %d nodes are at the target", status.Nodes.Current, status.Nodes.Total)
	stalled := cause != nil && cause.Reason != api.ReasonPaused && cause.Reason != api.ReasonStaleView
	set(api.ConditionReady, status.Phase == api.RolloutComplete, phase, progress)
	set(api.ConditionReconciling, (status.Phase == api.RolloutProgressing || status.Phase == api.RolloutWaiting) && !stalled, phase, "")
	if stalled {
		set(api.ConditionStalled, true, string(cause.Reason), cause.Message)
	} else {
		set(api.ConditionStalled, false, phase, "")
	}
	return conditions
}
