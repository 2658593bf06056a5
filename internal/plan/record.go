package plan

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

// causeEvery is how often a NodeUpgrade is rewritten only because its wait has changed.
const causeEvery = 2 * time.Second

// RecordName is the name of an attempt's NodeUpgrade. It follows from the
// attempt, so that creating it twice creates it once.
func RecordName(spec api.NodeUpgradeSpec) string {
	node := strings.TrimRight(spec.Node[:min(len(spec.Node), 100)], ".-")
	return spec.Rollout + "-" + node + "-" + fleet.AttemptID(spec)[:8]
}

// attempt identifies the member's open attempt, or else its next one.
func (m *member) attempt() api.NodeUpgradeSpec {
	spec := api.NodeUpgradeSpec{
		Rollout: m.pool.Name, RolloutUID: m.pool.UID, Node: m.node.Name, NodeUID: m.node.UID,
		Attempt: 1, Revision: m.pool.Revision, Target: m.pool.Want,
	}
	if u := m.latest(); u != nil {
		if spec.Attempt = u.Spec.Attempt + 1; !u.Status.Phase.Ended() {
			spec = u.Spec
		}
	}
	if m.back != nil {
		spec.Target, spec.Rollback = m.back.to, m.back.request
	}
	return spec
}

func newRecord(spec api.NodeUpgradeSpec) *api.NodeUpgrade {
	return &api.NodeUpgrade{Spec: spec, ObjectMeta: metav1.ObjectMeta{
		Name: RecordName(spec), Labels: map[string]string{api.LabelRollout: spec.Rollout},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: api.GroupVersion.String(), Kind: api.KindNodeRollout, Name: spec.Rollout, UID: spec.RolloutUID}},
	}}
}

// edit returns an attempt's record, to be changed and written.
func (p *pass) edit(m *member, spec api.NodeUpgradeSpec) *api.NodeUpgrade {
	if m.record != nil && m.record.Upgrade.Spec == spec {
		return m.record.Upgrade
	}
	name := RecordName(spec)
	u, attempts := newRecord(spec), m.history
	if i := slices.IndexFunc(attempts, func(u *api.NodeUpgrade) bool { return u.Name == name }); i >= 0 {
		u = attempts[i].DeepCopy()
		u.Spec = spec
	} else if len(attempts) > 0 {
		u.Status.StagedFor = attempts[len(attempts)-1].Status.StagedFor
	}
	m.record = &RecordWrite{Upgrade: u}
	return u
}

// enter moves the record that is being edited to a phase.
func (p *pass) enter(m *member, phase api.UpgradePhase, cause *api.Wait) {
	setPhase(m.record.Upgrade, phase, cause, p.Clock.Now, m.pool.Retry())
}

func setPhase(u *api.NodeUpgrade, phase api.UpgradePhase, cause *api.Wait, at time.Time, retry string) {
	s := &u.Status
	s.Phase, s.Cause = phase, cause
	if !entered(u, phase) {
		s.Timeline = append(s.Timeline, api.PhaseTime{Phase: phase, At: lifecycle.Stamp(at)})
	}
	if phase.Ended() {
		s.Retry = retry
	}
	if phase == api.UpgradeSucceeded || phase == api.UpgradeFailed || phase == api.UpgradeRestarting {
		s.StagedFor = ""
	}
}

func entered(u *api.NodeUpgrade, phase api.UpgradePhase) bool {
	return slices.ContainsFunc(u.Status.Timeline, func(t api.PhaseTime) bool { return t.Phase == phase })
}

// notePending stores what only the version step can tell, so that "why" can say it.
func (p *pass) notePending(m *member, cause *api.Wait, step *api.StepResult) {
	u := p.edit(m, m.attempt())
	phase := cmp.Or(u.Status.Phase, api.UpgradePending)
	if step != nil {
		u.Status.LastStep = step
	} else {
		u.Status.From = m.reading.Have
	}
	p.enter(m, phase, cause)
}

// closeStaleRecord ends an open record whose claim is gone or whose purpose has
// passed, and reports whether there was one.
func (p *pass) closeStaleRecord(m *member) bool {
	u := m.latest()
	if u == nil || u.Status.Phase.Ended() || !m.pool.tended() || p.Pending.Engine.Explains || p.passLingers(m.pool, u) {
		return false
	}
	phase, cause := api.UpgradeCancelled, &api.Wait{Reason: api.ReasonSuperseded}
	claimed := slices.Contains([]api.UpgradePhase{api.UpgradeDraining, api.UpgradeRestarting, api.UpgradeVerifying, api.UpgradeSettling}, u.Status.Phase)
	standing := fleet.Behind
	if claimed {
		standing, _ = fleet.Compare(m.reading.Have, u.Spec.Target)
	}
	switch {
	case claimed && standing == fleet.AtTarget:
		phase, cause = api.UpgradeSucceeded, nil
	case m.pool.Aborted():
		cause = m.pool.stop()
	case (u.Status.Phase == api.UpgradeVerifying || u.Status.Phase == api.UpgradeSettling) && lacksAtMostAReboot(m.reading.Have, u.Spec.Target):
		// It has passed, and has come to need another reboot since.
		phase, cause = api.UpgradeSucceeded, nil
	case claimed && standing == fleet.Unread && !m.reading.Settled:
		return false
	case claimed:
		cause.Message = "the claim was removed from the node"
	case u.Spec.Revision != m.pool.Revision:
		cause.Message = "the target has changed"
	case u.Spec.Rollback != "" && p.wayBack(m) == nil:
		cause.Message = "the node is no longer to be rolled back"
	case m.standing == fleet.AtTarget && u.Spec.Rollback == "":
		cause.Message = "the node reached the target by other means"
	case u.Status.Cause != nil && u.Status.Cause.Reason == api.ReasonVersionUnknown && !m.unread(),
		u.Status.Cause != nil && u.Status.Cause.Reason == api.ReasonCannotReplace && (!m.pool.inspects() || (m.entry != nil && m.entry.Refusal == nil)),
		u.Status.Cause != nil && u.Status.Cause.Reason == api.ReasonNewerThanTarget && (m.standing == fleet.Behind || m.pool.Spec.Target.AllowDowngrade):
		p.edit(m, u.Spec).Status.Cause = nil
		return false
	default:
		return false
	}
	awaited := func(moved api.Moved) bool { return drainedAt(u).IsZero() || p.successorProblem(u, moved) != "" }
	if next := p.edit(m, u.Spec); phase == api.UpgradeSucceeded && !slices.ContainsFunc(u.Status.Moved, awaited) {
		// That saves followUp a write of its own.
		next.Status.Moved = nil
	}
	// One that never began is no history.
	m.record.Delete = u.Status.Phase == api.UpgradePending
	p.enter(m, phase, cause)
	m.await(moving, nil)
	return true
}

// keepRecords makes the pool's NodeUpgrades follow its claims, and writes those that changed.
func (p *pass) keepRecords(pl *pool) {
	if !pl.tended() || pl.Deleting() {
		return
	}
	for _, u := range pl.amended {
		p.writeRecord(&RecordWrite{Upgrade: u})
		p.mayWriteFor(fleet.Named(fleet.UpgradeKind, u.Name), pl)
	}
	orphans := maps.Clone(pl.eventful)
	for _, m := range pl.members {
		if len(m.history) > 0 {
			delete(orphans, m.node.UID)
		}
		// The stored claim is mirrored, not the intended one, which may yet be refused.
		n := m.node.Node
		if m.node.busy {
			n = p.Fleet.Node(n.Name)
		}
		if n.Claim != nil && n.Claim.RolloutUID == pl.UID && n.Claim.Purpose == "" {
			// A drain does not wait for the end of its staging to be stored.
			if w := m.record; w == nil || (w.Upgrade.Spec == n.Claim.NodeUpgradeSpec && w.Upgrade.Status.Phase == api.UpgradeStaged) {
				p.mirror(m, n.Claim)
			}
		}
		if p.noteDeadTime(m); m.record != nil {
			p.writeRecord(m.record, m)
		} else if u := m.latest(); u != nil && p.Pending.Writes[fleet.Named(fleet.UpgradeKind, u.Name)].InFlight {
			m.unsettled = true
		}
	}
	for _, uid := range slices.Sorted(maps.Keys(orphans)) {
		if last := pl.history[uid][len(pl.history[uid])-1]; p.passLingers(pl, last) {
			pl.unsettled = true
		} else if !last.Status.Phase.Ended() && !fleet.Unsettled(last) {
			u := last.DeepCopy()
			phase, cause := p.orphanEnd(u)
			setPhase(u, phase, cause, p.Clock.Now, pl.Retry())
			p.writeRecord(&RecordWrite{Upgrade: u})
			pl.unsettled = true
		}
	}
}

func inRestart(u *api.NodeUpgrade) bool {
	return u.Status.Phase == api.UpgradeRestarting || u.Status.Phase == api.UpgradeVerifying
}

// orphanEnd says how an open attempt ends whose node is no longer in the pool.
func (p *pass) orphanEnd(u *api.NodeUpgrade) (api.UpgradePhase, *api.Wait) {
	n := p.Fleet.Node(u.Spec.Node)
	exists := n != nil && n.UID == u.Spec.NodeUID
	if !exists && inRestart(u) {
		return api.UpgradeCancelled, &api.Wait{Reason: api.ReasonNodeLost, Message: "the node was deleted in mid-restart"}
	}
	if pl := p.Fleet.Rollouts[u.Spec.Rollout]; exists && occupies(u.Status.Phase) {
		// The upgrade itself may have changed the label that selected it.
		if standing, _ := fleet.Compare(p.Read(pl, n).Have, u.Spec.Target); standing == fleet.AtTarget {
			return api.UpgradeSucceeded, nil
		}
	}
	return api.UpgradeCancelled, &api.Wait{Reason: api.ReasonSuperseded, Message: "the node was deleted or has left the pool"}
}

func (p *pass) mirror(m *member, c *api.Claim) {
	stored := p.Fleet.Upgrades[RecordName(c.NodeUpgradeSpec)]
	if stored != nil && stored.Status.Phase.Ended() {
		return
	}
	u := p.edit(m, c.NodeUpgradeSpec)
	cause := c.Cause
	if !c.Phase.Ended() {
		cause = u.Status.Cause
		last := p.Pending.Writes[fleet.Named(fleet.UpgradeKind, u.Name)].At
		if u.Status.Phase != c.Phase {
			cause = nil
		} else if m.wait != nil && m.claim() != nil && m.claim().Phase == c.Phase && !same(cause, m.wait) && p.Clock.Reached(last.Add(causeEvery)) {
			cause = m.wait
		}
	}
	u.Status.From = c.From
	m.pool.noteDrain(u, c)
	if result, _ := p.ApplyRun(c); result != nil && (u.Status.Phase != c.Phase || cause != u.Status.Cause) {
		u.Status.LastStep = result
	}
	if c.Applies > 0 {
		u.Status.StagedFor = ""
	}
	setPhase(u, c.Phase, cause, c.Since.Time, c.Retry)
}

// same tries the strict comparison first, which is several times quicker.
func same[T any](a, b *T) bool {
	return reflect.DeepEqual(a, b) || equality.Semantic.DeepEqual(a, b)
}

func (p *pass) writeRecord(w *RecordWrite, members ...*member) {
	object := fleet.Named(fleet.UpgradeKind, w.Upgrade.Name)
	stored := p.Fleet.Upgrades[object.Name]
	if !w.Delete && !p.Pending.Writes[object].InFlight && stored != nil && stored.Spec == w.Upgrade.Spec &&
		slices.Equal(stored.Finalizers, w.Upgrade.Finalizers) && stored.Status.Phase == w.Upgrade.Status.Phase && same(&stored.Status, &w.Upgrade.Status) {
		return
	}
	if p.mayWrite(object, members...) {
		if !w.Delete {
			p.account(w.Upgrade)
		}
		// The marks of a large pool take longer than a node's upgrade, of which the record would then know nothing.
		phase := w.Upgrade.Status.Phase
		begins := occupies(phase) && (stored == nil || (stored.Status.Phase != phase && drainedAt(stored).IsZero()))
		w.Urgent = begins || phase == api.UpgradeFailed || w.Upgrade.Status.Replacement != nil
		takesTurn := phase == api.UpgradeControlPlane && (stored == nil || stored.Status.Phase != phase)
		w.Opens = takesTurn || (fleet.Unsettled(w.Upgrade) && (stored == nil || !fleet.Unsettled(stored)))
		p.out.Records = append(p.out.Records, *w)
	}
}
