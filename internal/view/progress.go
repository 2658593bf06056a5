package view

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// Progress turns the changes in one rollout into lines for a terminal or a log.
type Progress struct {
	phases map[string]api.UpgradePhase
	// told holds the waits that were printed, by object: their numbers change too often to repeat.
	told map[told]bool
	// finishes holds the end that was last printed for each rollout.
	finishes map[string]time.Time
	// spoke is when each rollout last had a line.
	spoke map[string]time.Time
	// brief leaves out what a board beside it shows.
	brief bool
}

// longSilence is when a log is told that a rollout is still going: CI systems end jobs that print nothing.
const longSilence = 5 * time.Minute

type told struct {
	subject string
	reason  api.Reason
	object  string
}

// lasting are the waits that need no person, and yet can be long.
var lasting = []api.Reason{
	api.ReasonPodProtected, api.ReasonStaleView, api.ReasonSoaking, api.ReasonOutsideWindow, api.ReasonFrozen, api.ReasonAfter, api.ReasonGate, api.ReasonStandIn,
}

// NewProgress starts from the present: attempts that have ended are not news. Beside a board it tells only ends and troubles.
func NewProgress(f *fleet.Fleet, besideBoard bool) *Progress {
	p := &Progress{
		phases: map[string]api.UpgradePhase{}, told: map[told]bool{}, finishes: map[string]time.Time{},
		spoke: map[string]time.Time{}, brief: besideBoard,
	}
	for name, u := range f.Upgrades {
		if u.Status.Phase.Ended() {
			p.phases[name] = u.Status.Phase
		}
	}
	return p
}

// News returns the lines for what has happened since the last call.
func (p *Progress) News(f *fleet.Fleet, r *fleet.Rollout, now time.Time) string {
	var out page
	stamp := now.Format(time.TimeOnly)
	var changed []string
	for name, u := range f.Upgrades {
		if u.Spec.RolloutUID == r.UID && (p.phases[name] != u.Status.Phase || (u.Status.Cause != nil && !u.Status.Phase.Ended())) {
			changed = append(changed, name)
		}
	}
	slices.Sort(changed)
	for _, name := range changed {
		u := f.Upgrades[name]
		phase, cause := u.Status.Phase, u.Status.Cause
		if p.phases[name] != phase && phase != api.UpgradePending && (phase.Ended() || !p.brief) {
			out.line(0, "%s  %s", stamp, headline(f, r, u))
			if phase.Ended() && cause != nil {
				out.wait(5, *cause)
			}
			if phase == api.UpgradeFailed {
				out.output(5, u.Status.LastStep)
			}
		}
		p.phases[name] = phase
		if !phase.Ended() && cause != nil && cause.Remedy != "" && (!p.brief || cause.Reason == api.ReasonVersionUnknown) && p.first(name, *cause) {
			out.line(0, "%s  %s  waits: %s", stamp, u.Spec.Node, cause.Message)
			if cause.Reason == api.ReasonVersionUnknown {
				out.output(5, u.Status.LastStep)
			}
		}
	}
	if r.Status.ObservedRequest == r.Request() {
		p.trouble(&out, r, stamp)
		if f := r.Status.Forecast; f != nil && !p.brief && !f.Finish.Time.Equal(p.finishes[r.Name]) {
			p.finishes[r.Name] = f.Finish.Time
			out.line(0, "%s  %s  will finish %s", stamp, r.Name, finish(f, now, when))
		}
	}
	last, known := p.spoke[r.Name]
	if known && out.Len() == 0 && !p.brief && r.Status.Phase != api.RolloutComplete && now.Sub(last) >= longSilence {
		out.line(0, "%s  %s  still %s (%s)", stamp, r.Name, NewRollout(r).state(), counts(r.Status.Nodes))
	}
	if !known || out.Len() > 0 {
		p.spoke[r.Name] = now
	}
	return out.String()
}

func (p *Progress) trouble(out *page, r *fleet.Rollout, stamp string) {
	for _, g := range r.Status.Warnings {
		if p.first(r.Name, g.Wait) {
			out.line(0, "%s  %s  warning: %s. %s", stamp, r.Name, g.Message, g.Remedy)
		}
	}
	c := meta.FindStatusCondition(r.Status.Conditions, api.ConditionStalled)
	active := r.Status.Phase == api.RolloutProgressing || r.Status.Phase == api.RolloutBlocked
	if c != nil && c.Message != "" && active && p.first(r.Name, api.Wait{Reason: api.Reason(c.Reason), Object: c.Message}) {
		out.line(0, "%s  %s  stalled: %s", stamp, r.Name, c.Message)
	}
	for _, g := range r.Status.Waits {
		if g.Reason == api.ReasonStaleView {
			// Its cause is only in its message.
			g.Object = g.Message
		}
		if g.Reason == api.ReasonSoaking {
			g.Object = g.Message
		}
		if !p.brief && slices.Contains(lasting, g.Reason) && p.first(r.Name, g.Wait) {
			out.line(0, "%s  %s  waits: %s", stamp, r.Name, g.Message)
		}
	}
}

func (p *Progress) first(subject string, w api.Wait) bool {
	key := told{subject: subject, reason: w.Reason, object: w.Object}
	was := p.told[key]
	p.told[key] = true
	return !was
}

func headline(f *fleet.Fleet, r *fleet.Rollout, u *api.NodeUpgrade) string {
	phase, replacement := u.Status.Phase, u.Status.Replacement
	if u.Spec.Rollback != "" {
		return fmt.Sprintf("%s  rollback %s", u.Spec.Node, phase)
	}
	if replacement == nil {
		return fmt.Sprintf("%s  %s%s", u.Spec.Node, phase, tally(f, r, phase))
	}
	var names []string
	for _, o := range replacement.Orders {
		if o.Machine.Node != "" && (o.State == api.OrderUsable || o.State == api.OrderKept) {
			names = append(names, o.Machine.Node)
		}
	}
	machines := ""
	if len(names) > 0 && (phase == api.UpgradeProvisioned || phase == api.UpgradeSucceeded) {
		machines = ": " + fleet.Sample(names, 3)
	}
	if replacement.Way == api.WayBorrow {
		return fmt.Sprintf("loan %d  %s%s", u.Spec.Attempt, phase, machines)
	}
	return fmt.Sprintf("%s  %s%s%s", u.Spec.Node, phase, machines, tally(f, r, phase))
}

func tally(f *fleet.Fleet, r *fleet.Rollout, phase api.UpgradePhase) string {
	if phase != api.UpgradeSucceeded {
		return ""
	}
	var c api.NodeCounts
	for _, n := range f.Nodes() {
		if r.Selects(n) && (n.Arrival == nil || kept(f, n.Arrival)) {
			c.Total++
			if n.Labels[r.RevisionLabel()] == r.Revision {
				c.Current++
			}
		}
	}
	return " (" + counts(c) + ")"
}

// kept reports whether a new node has taken its place in the pool, although it still has its mark.
func kept(f *fleet.Fleet, arrival *api.Arrival) bool {
	return !slices.ContainsFunc(f.Unsettled(), func(u *api.NodeUpgrade) bool {
		r := u.Status.Replacement
		return r.Removal != api.RemovalDone && slices.ContainsFunc(r.Orders, func(o api.Order) bool { return o.ID == arrival.Order })
	})
}
