package plan

import (
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// writeNodes writes the faces that have changed.
func (p *pass) writeNodes() {
	for _, n := range p.nodes {
		if n.face.HasTaint(api.TaintOutdated) != n.tainted {
			n.face.Taints = slices.DeleteFunc(slices.Clone(n.face.Taints), func(t corev1.Taint) bool { return t.Key == api.TaintOutdated })
			if n.tainted {
				n.face.Taints = append(n.face.Taints, outdatedTaint())
			}
		}
		annotated := differ(n.face.Annotations, n.Annotations)
		urgent := n.face.Unschedulable != n.Unschedulable || (annotated &&
			(n.face.Annotations[api.AnnotationClaim] != n.Annotations[api.AnnotationClaim] || n.face.Annotations[api.AnnotationArrival] != n.Annotations[api.AnnotationArrival]))
		changed := urgent || annotated || len(n.face.Taints) != len(n.Taints) || differ(n.face.Labels, n.Labels)
		if (changed || n.busy) && !n.retired && p.mayWrite(fleet.Named(fleet.NodeKind, n.Name), n.members...) {
			p.out.Nodes = append(p.out.Nodes, NodeWrite{Node: n.Node, Face: n.face, Urgent: urgent, Then: n.then})
		}
	}
}

// differ need not read the maps of most faces, which are the node's own.
func differ(a, b map[string]string) bool {
	return reflect.ValueOf(a).UnsafePointer() != reflect.ValueOf(b).UnsafePointer() && !maps.Equal(a, b)
}

// shieldMachines suspends the health check of each claimed node's Machine, and resumes the others.
func (p *pass) shieldMachines() {
	if len(p.Fleet.Machines) == 0 {
		return
	}
	nodes := map[types.NamespacedName]*node{}
	for _, n := range p.nodes {
		if machine, ok := p.Fleet.MachineOf(n.Node); ok {
			nodes[machine.NamespacedName] = n
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(p.Fleet.Machines), compareNames) {
		machine, n := p.Fleet.Machines[name], nodes[name]
		shield := n != nil && n.Claimed() && (n.Claim == nil || n.Claim.Purpose == "")
		var members []*member
		if n != nil {
			members = n.members
		}
		if ((shield && !machine.Shielded) || (!shield && machine.Ours)) && p.mayWrite(machine.Object(), members...) {
			p.out.Machines = append(p.out.Machines, MachineWrite{Machine: machine, Shield: shield})
		}
	}
}

// maxWriteBackoff is the longest pause between tries of a write that is refused.
const maxWriteBackoff = 30 * time.Second

// writable reports whether an object may be written now. If its writes keep
// being refused, it also says so.
func (p *pass) writable(o fleet.Object) (bool, *api.Wait) {
	w := p.Pending.Writes[o]
	var wait *api.Wait
	if w.Err != "" {
		wait = &api.Wait{
			Reason: api.ReasonWriteFailed, Object: o.Ref(),
			Message: o.Ref() + " cannot be written: " + w.Err,
			Remedy:  "Remove the cause. Refit keeps trying.",
		}
	}
	return !w.InFlight && (w.Failures == 0 || p.Clock.Reached(w.At.Add(fleet.Backoff(w.Failures, maxWriteBackoff)))), wait
}

// mayWriteFor is writable for an object that needs a write on behalf of a pool, which may be nil.
func (p *pass) mayWriteFor(o fleet.Object, pl *pool) bool {
	ok, refusal := p.writable(o)
	switch {
	case pl == nil:
	case p.Pending.Writes[o].Failures < patience:
		pl.unsettled = true
	default:
		pl.trouble = refusal
	}
	return ok
}

// mayWrite is writable for an object that needs a write on behalf of these members.
func (p *pass) mayWrite(o fleet.Object, members ...*member) bool {
	ok, wait := p.writable(o)
	for _, m := range members {
		switch {
		case p.Pending.Writes[o].Failures >= patience:
			m.trouble = wait
		case wait != nil:
			m.wait, m.unsettled = wait, true
		default:
			m.unsettled = true
		}
	}
	return ok
}
