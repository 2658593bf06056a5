package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

// keepRound opens a round when a node is outdated. The status closes it.
func (p *pass) keepRound(pl *pool) {
	if r := pl.round; r != nil && (r.Revision != pl.Revision || pl.Rollback() != "" || pl.recurred()) {
		pl.round = nil
	}
	outdated := func(m *member) bool { return m.selected && m.node.order == nil && m.standing >= fleet.Behind }
	if pl.round == nil && pl.stop() == nil && slices.ContainsFunc(pl.members, outdated) {
		now := lifecycle.Stamp(p.Clock.Now)
		pl.round = &api.Round{
			ID: fleet.Digest(string(pl.UID), pl.Revision, fmt.Sprint(now.UnixMicro())), Revision: pl.Revision,
			Started: now, Stage: 1, StageStarted: now, State: api.StageUpgrading, Since: now,
		}
	}
}

func stageDigest(s api.Stage) string {
	// It holds only strings, numbers and durations, so it always encodes.
	spec, _ := json.Marshal(s)
	return fleet.Digest(string(spec))
}

// followStage keeps a round at its stage when earlier ones are removed from the list.
func followStage(r *api.Round, stages []api.Stage) {
	for i := min(int(r.Stage), len(stages)); i > 0 && r.StageDigest != ""; i-- {
		if stageDigest(stages[i-1]) == r.StageDigest {
			r.Stage = int32(i)
			return
		}
	}
}

// keepStage takes the round through its stages, and the members of later ones out of the queue.
func (p *pass) keepStage(pl *pool) {
	if !pl.executes {
		return
	}
	p.keepRound(pl)
	r, stages := pl.round, pl.Spec.Stages
	if r == nil || len(stages) == 0 {
		return
	}
	followStage(r, stages)
	var d deferral
	for int(r.Stage) <= len(stages) && !pl.holdsRest() {
		finished := false
		r.StageDigest = stageDigest(stages[r.Stage-1])
		if finished, d = p.workStage(pl, int(r.Stage)-1); !finished {
			break
		}
		if approval := pl.Approval(r, p.Clock.Now); approval != nil {
			pl.approvals = append(pl.approvals, *approval)
		}
		r.Stage, r.StageStarted, r.StageDigest, r.Approval, r.State = r.Stage+1, lifecycle.Stamp(p.Clock.Now), "", "", ""
		p.enterState(r, api.StageUpgrading)
	}
	r.Idle = r.Idle || pl.spent()
	if d.wait != nil {
		pl.speak("", d.hope, d.wait)
	}
	if stored := pl.Status.Round; d.wait == nil && !p.Pending.Engine.Explains && (stored == nil || stored.ID != r.ID || stored.Stage != r.Stage) {
		d = deferral{moving, &api.Wait{Reason: api.ReasonLaterStage, Message: fmt.Sprintf("stage %d is about to begin", r.Stage)}}
	}
	p.holdRest(pl)
	pl.queue = slices.DeleteFunc(pl.queue, func(m *member) bool {
		switch {
		case !m.ordinary():
			return false
		case m.hold != nil:
			m.await(shelved, &m.hold.Wait)
		case d.wait != nil:
			m.await(d.hope, d.wait)
		case !pl.admits(m):
			m.await(blocked, pl.laterStage())
		default:
			return false
		}
		return true
	})
}

func (p *pass) enterState(r *api.Round, state api.StageState) {
	if r.State != state {
		r.State, r.Since = state, lifecycle.Stamp(p.Clock.Now)
	}
	if state == api.StageUpgrading {
		r.Seeds = nil
	} else {
		r.Idle, r.Remaining = false, 0
	}
}

func (pl *pool) laterStage() *api.Wait {
	return &api.Wait{Reason: api.ReasonLaterStage, Message: fmt.Sprintf("the node comes after stage %d of %d", pl.round.Stage, len(pl.Spec.Stages))}
}

// named reports whether one of the first stages has chosen the member by name or by label.
func (pl *pool) named(m *member, stages int) bool {
	for i, s := range pl.Spec.Stages[:min(stages, len(pl.Spec.Stages))] {
		if s.UpTo == nil && pl.InStage(i, m.node.Node) {
			return true
		}
	}
	return false
}

// admits reports whether the present stage may take the member, its number aside.
func (pl *pool) admits(m *member) bool {
	stage := int(pl.round.Stage)
	return stage > len(pl.Spec.Stages) || pl.InStage(stage-1, m.node.Node) || pl.named(m, stage)
}

// holdsRest reports whether a stage that holds the rest has finished.
func (pl *pool) holdsRest() bool {
	finished := pl.Spec.Stages[:min(int(pl.round.Stage)-1, len(pl.Spec.Stages))]
	return slices.ContainsFunc(finished, func(s api.Stage) bool { return s.HoldRest })
}

func (p *pass) holdRest(pl *pool) {
	if !pl.holdsRest() {
		return
	}
	last := 1 + slices.IndexFunc(pl.Spec.Stages, func(s api.Stage) bool { return s.HoldRest })
	hold := &fleet.Hold{Why: fmt.Sprintf("holdRest of stage %d", last), Wait: api.Wait{Reason: api.ReasonHeld,
		Message: fmt.Sprintf("the node is held because stage %d holds the rest", last), Remedy: "Add the node to a stage that names nodes, or remove holdRest."}}
	for _, m := range pl.members {
		if m.candidate() && m.claim() == nil && m.ordinary() && !pl.named(m, last) {
			m.hold = hold
		}
	}
}

// outstanding reports whether the member may yet be upgraded in this round, if a person lets it.
func (m *member) outstanding() bool {
	pl := m.pool
	if u := cmp.Or(pl.last(m.node.UID), pl.maker(m.node.UID)); m.standing == fleet.Unread && u != nil && pl.succeeded(u) {
		// A new engine has yet to read its version again, or it has gone silent, which the gates judge.
		return false
	}
	return m.selected && m.node.order == nil && m.standing != fleet.AtTarget && (m.standing != fleet.Ahead || pl.Spec.Target.AllowDowngrade)
}

func (pl *pool) succeeded(u *api.NodeUpgrade) bool {
	return u.Status.Phase == api.UpgradeSucceeded && u.Spec.Revision == pl.Revision && u.Spec.Rollback == "" && u.Spec.NodeUID != ""
}

// candidate reports whether the round has yet to upgrade the member, whether or not the rollout moves now.
func (m *member) candidate() bool {
	phase, cause := m.outcome()
	return m.outstanding() && m.hold == nil && phase != api.UpgradeSkipped && (phase != api.UpgradeFailed || (m.replaces && m.pool.fallsBack(cause)))
}

// upgrading reports whether the present stage has nodes left to upgrade. One that gives a number does not
// end short of it while any node is left: those would go with no canary when their holds end.
func (pl *pool) upgrading(stage api.Stage) bool {
	// Once the stage's nodes are done, only a node that is known to be outdated takes that back.
	counts := func(m *member) bool { return m.standing != fleet.Unread || pl.round.State == api.StageUpgrading }
	switch {
	case pl.stop() != nil || len(pl.engaged())+len(pl.following) > 0 || slices.ContainsFunc(pl.swaps, func(s *swap) bool { return pl.awaitsSuccessors(s.record) }):
		return true
	case slices.ContainsFunc(pl.members, func(m *member) bool { return m.leads && counts(m) && m.candidate() }):
		return true
	case stage.UpTo != nil:
		return pl.quota() > 0 && slices.ContainsFunc(pl.members, func(m *member) bool { return counts(m) && (m.outstanding() || m.state() == api.NodeFailed) })
	}
	return slices.ContainsFunc(pl.members, func(m *member) bool { return counts(m) && m.candidate() && pl.admits(m) })
}

// workStage reports whether a stage has finished. If its nodes are done and it has not, the rest waits for the deferral.
func (p *pass) workStage(pl *pool, i int) (bool, deferral) {
	r, stage := pl.round, pl.Spec.Stages[i]
	if pl.upgrading(stage) {
		p.enterState(r, api.StageUpgrading)
		r.Approval = ""
		return false, deferral{}
	}
	if d := p.canvass(pl, i); d.wait != nil {
		return false, d
	}
	subjects, left := pl.upgraded(r.StageStarted.Time), slices.ContainsFunc(pl.members, (*member).outstanding)
	soaks := stage.Soak != nil && stage.Soak.Duration > 0
	if soaks && left && len(subjects) == 0 {
		subjects = p.forerunners(pl, i)
	}
	proven := func(m *member) bool {
		return m.selected && pl.InStage(i, m.node.Node) && (m.state() == api.NodeCurrent || (m.standing == fleet.Unread && !m.outstanding()))
	}
	if left && stage.UpTo == nil && len(subjects) == 0 && !slices.ContainsFunc(pl.members, proven) {
		p.enterState(r, api.StageUpgrading)
		if r.Approval = ""; !slices.ContainsFunc(pl.members, (*member).candidate) {
			return false, deferral{}
		}
		return false, deferral{blocked, &api.Wait{Reason: api.ReasonEmptyStage, Object: "noderollout " + pl.Name,
			Message: fmt.Sprintf("stage %d chooses no node of the pool that can be upgraded, so it would prove nothing", i+1),
			Remedy:  "Correct its selector or names, or release its nodes."}}
	}
	if r.Approval = ""; left && stage.Approval == api.ApprovalManual {
		r.Approval = fmt.Sprintf("stage%d-%s", i+1, fleet.Digest(r.ID, pl.Retry(), r.StageDigest))
	}
	// A soak that has begun lasts its time, even if its records are deleted.
	if soaks && (len(subjects) > 0 || r.State == api.StageSoaking) && r.State != api.StageAwaitingApproval {
		if d := p.soak(pl, stage, subjects); d.wait != nil {
			return false, d
		}
	}
	if r.Approval == "" || pl.Approved(r.Approval) {
		return true, deferral{}
	}
	p.enterState(r, api.StageAwaitingApproval)
	return false, deferral{shelved, &api.Wait{Reason: api.ReasonAwaitingApproval, Object: "noderollout " + pl.Name,
		Message: fmt.Sprintf("stage %d of %d is done, and waits for an approval", i+1, len(pl.Spec.Stages)),
		Remedy:  "Run: refit approve " + pl.Name + ", or add " + r.Approval + " to spec.approvals."}}
}

// forerunners returns the upgrades of a stage's nodes from before it began. They still owe its soak.
func (p *pass) forerunners(pl *pool, stage int) (subjects []*api.NodeUpgrade) {
	var since time.Time
	if pl.Recurs() {
		// A held node keeps the records of earlier rounds open.
		since = pl.round.Started.Time
	}
	hosts, records := p.hostsOf(pl, slices.DeleteFunc(pl.upgraded(since), pl.closed))
	for i, m := range hosts {
		if m.standing <= fleet.Unread && pl.InStage(stage, m.node.Node) && !slices.Contains(subjects, records[i]) {
			subjects = append(subjects, records[i])
		}
	}
	return subjects
}

// upgraded returns the upgrades that have succeeded since some time, and those
// whose later failure has been forgiven while their nodes are still in the pool.
func (pl *pool) upgraded(since time.Time) []*api.NodeUpgrade {
	var records []*api.NodeUpgrade
	for u := range pl.lasts {
		if pl.succeeded(u) {
			records = append(records, u)
		}
	}
	for _, m := range pl.members {
		u := cmp.Or(pl.last(m.node.UID), pl.maker(m.node.UID))
		if u != nil && u.Status.Phase == api.UpgradeFailed && u.Spec.Revision == pl.Revision && u.Spec.Rollback == "" && !pl.current(u) && m.standing <= fleet.Unread {
			records = append(records, u)
		}
	}
	records = slices.DeleteFunc(records, func(u *api.NodeUpgrade) bool { return fleet.EnteredAt(u, api.UpgradeSucceeded).Before(since) })
	slices.SortFunc(records, func(a, b *api.NodeUpgrade) int { return cmp.Compare(a.Name, b.Name) })
	return slices.Compact(records)
}

// quota is how many more nodes a stage that gives a number may start.
func (pl *pool) quota() int {
	taken := pl.engaged()
	for _, u := range pl.upgraded(pl.round.Started.Time) {
		taken[u.Spec.NodeUID] = ""
	}
	return pl.StageSize(int(pl.round.Stage)-1, pl.size) - len(taken)
}

// limitToStage leaves no more in the queue than the stage may take, so that no others are staged.
func (p *pass) limitToStage(pl *pool, stuck func(*member) bool) {
	r := pl.round
	if r == nil || int(r.Stage) > len(pl.Spec.Stages) || pl.Spec.Stages[r.Stage-1].UpTo == nil || pl.holdsRest() {
		return
	}
	queue := slices.DeleteFunc(slices.Clone(pl.queue), func(m *member) bool { return !m.ordinary() })
	// A node that is kept after a failure goes first, since it may have the slot that any other would need.
	kept := func(m *member) bool { return m.claim() != nil }
	quota := pl.quota()
	// One that has timed out and waits for others must leave them the place.
	passes := func(m *member) bool {
		return (m.requested() || m.leads) && m.swap() == nil && (m.rank != rankTimedOut || m.deferral.wait == nil)
	}
	quota = max(quota-count(pl.queue, passes), min(quota, count(queue, kept)), 0)
	if !p.surveyed(pl) {
		// The node that has been staged may be among those that have yet to say their version.
		quota = 0
	} else if quota >= len(queue) {
		return
	}
	if quota > 0 {
		p.order(queue)
		open := func(m *member) bool { return m.latest() != nil && !m.latest().Status.Phase.Ended() }
		// One that has made way in the stage must not take its place back.
		yielded := func(m *member) bool { return pl.Recurs() && p.timedOut(m) }
		slices.SortStableFunc(queue, func(a, b *member) int {
			return cmp.Or(compareBool(a.deferral.wait != nil, b.deferral.wait != nil), compareBool(!kept(a), !kept(b)), compareBool(yielded(a), yielded(b)),
				cmp.Compare(b.node.weight, a.node.weight), compareBool(!open(a), !open(b)))
		})
		// The stage must have one node that can start, if there is any.
		if i := slices.IndexFunc(queue, func(m *member) bool { return !stuck(m) }); i >= quota {
			queue[quota-1], queue[i] = queue[i], queue[quota-1]
		}
	}
	later := map[*member]bool{}
	for _, m := range queue[quota:] {
		m.await(blocked, pl.laterStage())
		later[m] = true
	}
	pl.queue = slices.DeleteFunc(pl.queue, func(m *member) bool { return later[m] })
}
