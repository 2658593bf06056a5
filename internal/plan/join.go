package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

// mismatchGrace is how long a usable new node may read as outdated. Controllers label it after it has joined.
const mismatchGrace = 10 * time.Second

// watchOrder takes a machine that is wanted from its order to a usable node.
func (p *pass) watchOrder(o *order) {
	if m := o.member; m != nil && (m.node.Arrival == nil || m.node.Arrival.Order != o.ID) {
		if s := o.swap; s.old != nil && s.Removal == "" {
			s.Heritage = s.pool.Heritage(s.old.node.Node, lifecycle.Bare(s.old.node.Node))
		}
		m.node.face = lifecycle.Welcome(m.node.face, o.swap.pool.Rollout, o.ID, o.swap.Heritage)
	}
	switch {
	case o.impostor != nil:
		p.failOrder(o, api.ReasonWrongMachine, fmt.Sprintf("the provider named %s as the new machine, but that node was there before. "+
			"Refit leaves it alone: look for a machine of the request %s yourself", o.impostor.Name, o.ID))
	case o.member == nil && o.Machine.NodeUID != "":
		p.failOrder(o, api.ReasonMachineLost, "the new node "+o.Machine.Node+" was deleted")
	case o.State == api.OrderOrdered && !p.made(o):
	case o.State == api.OrderUsable && !o.member.node.down():
		p.watchUsable(o)
	default:
		p.join(o)
	}
}

// watchUsable handles a new node that turns out to be outdated while the old one can still stay.
func (p *pass) watchUsable(o *order) {
	s, age := o.swap, o.swap.pool.Spec.Target.MaxAge
	switch {
	case o.member.standing < fleet.Behind || s.Removal != "":
	case s.superseded() && !s.draining():
		p.end(s, api.UpgradeCancelled, superseded("the target has changed, and the new node does not match it"))
	case !s.superseded() && (age == nil || !p.Clock.Reached(o.member.node.Created.Add(age.Duration))):
		p.join(o)
	}
}

// made asks the provider for the machine, and reports whether it has done its part.
func (p *pass) made(o *order) bool {
	s, e := o.swap, p.orderErrand(o, fleet.VerbCreate)
	if e.Reply.Step != nil {
		s.record.Status.LastStep = e.Reply.Step
	}
	s.await(moving, &api.Wait{Reason: api.ReasonProvisioning, Message: "a new machine is being made" + colon(e.words(""))})
	switch {
	case e.done():
		o.State = api.OrderMade
		return true
	case e.givenUp():
		p.failOrder(o, api.ReasonProviderRefused, "the provider made no machine: "+e.words("it gave no reason"))
	case e.Tries > 0 && !e.Running && p.joinOverdue(o):
		p.failOrder(o, api.ReasonJoinTimeout, fmt.Sprintf("the provider had made no machine after %s%s", s.pool.JoinTimeout, colon(e.words(""))))
	case p.due(e):
		e.call()
	}
	return false
}

func (p *pass) join(o *order) {
	s, pl := o.swap, o.swap.pool
	if o.State == api.OrderUsable {
		o.State, o.At = api.OrderMade, lifecycle.Stamp(p.Clock.Now)
	}
	if problem := p.unfit(o); problem != "" {
		o.Clear = nil
		s.await(moving, &api.Wait{Reason: api.ReasonJoining, Message: o.name() + " is not usable yet: " + problem})
		if p.joinOverdue(o) && !p.unasked(o.member) {
			p.failOrder(o, api.ReasonJoinTimeout, fmt.Sprintf("%s was not usable after %s: %s", o.name(), pl.JoinTimeout, problem))
		}
		return
	}
	wrong, lasting, why := o.mismatch(), pl.MinReady, fmt.Sprintf("it must stay usable for %s", pl.MinReady)
	if wrong == "" && !p.passesGates(o) {
		return
	}
	if wrong != "" {
		lasting, why = mismatchGrace, wrong
	} else if p.DaemonMissing(o.member.node.Node, s.Baseline) && lasting < lifecycle.DaemonGrace {
		lasting, why = lifecycle.DaemonGrace, "a DaemonSet of the old node has no pod on it"
	}
	if lasting > 0 {
		if o.Clear == nil {
			o.Clear = new(lifecycle.Stamp(p.Clock.Now))
		}
		if !p.Clock.Reached(o.Clear.Add(lasting)) {
			s.await(moving, &api.Wait{Reason: api.ReasonJoining, Message: o.name() + " is not usable yet: " + why})
			return
		}
	}
	o.State, o.Clear = api.OrderUsable, nil
	switch {
	case wrong == "" || (s.superseded() && s.Removal != ""):
	case s.superseded():
		p.end(s, api.UpgradeCancelled, superseded("the target has changed, and the new node does not match it"))
	default:
		// If the old machine is gone, one that works is better than none, and so the order stands.
		p.fail(s, api.ReasonWrongMachine, o.name()+" is not what was asked for: "+wrong)
	}
}

// unasked reports whether a new node's standing only waits for a first answer, as it does after a retry. No machine fails for want of that.
func (p *pass) unasked(m *member) bool {
	return m != nil && m.standing == fleet.Unread && m.node.Ready && (m.reading.Due() || (p.asks(m.pool) && m.pool.inspection.Tag == ""))
}

// passesGates holds a new node that is usable to the rollout's own gates.
func (p *pass) passesGates(o *order) bool {
	s, n := o.swap, o.member.node
	gates := p.ReadGates(s.pool.Rollout, n.Node, fleet.AttemptValues(s.record.Spec, s.record.Status.From, n.Node), o.At.Time)
	switch {
	case gates.Wait == nil:
		return true
	case gates.Failure != "" && p.joinOverdue(o):
		p.failOrder(o, api.ReasonGateFailed, "on "+o.name()+", "+lifecycle.GateFailure(gates.Name, gates.Failure))
	case gates.Unreadable():
		o.Clear = nil
		s.await(overdue, gates.Wait)
	default:
		if s.await(moving, gates.Wait); gates.Failure != "" {
			o.Clear = nil
		}
	}
	return false
}

// unfit says what keeps an order's node from being judged, or from taking pods.
func (p *pass) unfit(o *order) string {
	m := o.member
	if m == nil {
		return "it has not joined the cluster"
	}
	n, baseline := m.node, o.swap.Baseline
	baseline.Taints = slices.Concat(baseline.Taints, o.swap.pool.Replace.LastingTaints)
	for _, t := range o.swap.Heritage.Taints {
		baseline.Taints = append(baseline.Taints, t.Key)
	}
	if key := lifecycle.NewTaint(n.Node, baseline); n.Ready && key != "" {
		return "it has the taint " + key + ", which the old node lacks; if that is meant to stay, list it in replace.lastingTaints"
	}
	if problem := p.Unusable(n.Node, baseline, true); problem != "" {
		return problem
	}
	switch {
	case n.down():
		return "it " + cmp.Or(n.outOfService(), "is claimed")
	case n.Arrival == nil || n.Arrival.Order != o.ID:
		return "it has not got the old node's labels"
	case m.standing == fleet.Unread && m.unread():
		return m.reading.Unknown().Message
	case m.standing == fleet.Unread:
		return "the provider has not said whether it matches the template"
	}
	return ""
}

// mismatch says how a usable new node differs from what it should be.
func (o *order) mismatch() string {
	n, old := o.member.node, o.swap.Old
	switch {
	case o.member.standing != fleet.AtTarget:
		return o.member.detail
	case o.swap.KeepName && (n.Name != old.Node || n.Address != old.Address):
		return fmt.Sprintf("it is %s at %s, and the old node was %s at %s", n.Name, n.Address, old.Node, old.Address)
	}
	return ""
}

// joinOverdue does not count the time in which no engine could ask for the machine.
func (p *pass) joinOverdue(o *order) bool {
	began := o.At.Time
	if since := p.Pending.Engine.Since; since.After(began) {
		began = since
	}
	return !p.Pending.Engine.Explains && p.Clock.Reached(began.Add(o.swap.pool.JoinTimeout))
}

func (p *pass) failOrder(o *order, reason api.Reason, message string) {
	p.disown(o)
	p.fail(o.swap, reason, message)
}

func (o *order) name() string {
	if name := cmp.Or(o.Machine.Node, o.Machine.Name, o.Machine.ProviderID); name != "" {
		return "the new machine " + name
	}
	return "the machine of the request " + o.ID
}

// superseded reports whether the swap began for another revision.
func (s *swap) superseded() bool { return s.record.Spec.Revision != s.pool.Revision }

func colon(text string) string {
	if text == "" {
		return ""
	}
	return ": " + text
}
