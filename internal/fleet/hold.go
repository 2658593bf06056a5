package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	api "refit.dev/refit/api/v1alpha1"
)

// Hold is what keeps a node as it is.
type Hold struct {
	api.Wait
	// Why is the reason that a person gave.
	Why string
	// Until is when it ends by itself, if ever.
	Until time.Time
	// InSpec means that it is one of the rollout's, and not the node's own.
	InSpec bool
}

// HoldOn returns the hold on one of the rollout's nodes, if there is one.
func (r *Rollout) HoldOn(n *Node, clock *Clock) *Hold {
	if h := n.Hold(clock); h != nil {
		return h
	}
	for i, h := range r.Spec.Holds {
		chosen := r.held[i].Matches(labels.Set(n.Labels)) && (len(h.Nodes) == 0 || n.among(h.Nodes)) && !n.among(h.Except)
		if chosen && (h.Until == nil || !clock.Reached(h.Until.Time)) {
			hold := n.hold(fmt.Sprintf("spec.holds[%d]", i), h.Reason, "To release it, change that entry, or the labels by which it chooses the node.")
			if hold.InSpec = true; h.Until != nil {
				hold.Until = h.Until.Time
			}
			return hold
		}
	}
	return nil
}

// among reports whether a list has the node's name or the address that it reports.
func (n *Node) among(list []string) bool {
	return slices.Contains(list, n.Name) || (n.Address != "" && slices.Contains(list, n.Address))
}

// Hold returns the hold that the node's own annotations put on it, if any.
func (n *Node) Hold(clock *Clock) *Hold { return cmp.Or(n.ownHold(clock), n.badWeight()) }

func (n *Node) ownHold(clock *Clock) *Hold {
	if reason, ok := n.Annotations[api.AnnotationHold]; ok && !n.HoldExpired(clock) {
		until, err := n.annotatedTime(api.AnnotationHoldUntil)
		if err != nil {
			return n.badAnnotation(api.AnnotationHoldUntil, "a time such as 2030-01-31T18:00:00Z")
		}
		hold := n.hold(api.AnnotationHold, reason, "To release it, run: refit release NODE")
		hold.Until = until
		return hold
	}
	_, ordered := n.Annotations[api.AnnotationOrder]
	ours := ordered || n.Arrival != nil || (n.Claim != nil && slices.ContainsFunc(n.Claim.Changes.Annotations, func(c api.Change) bool { return c.Key == KeyDoNotDisrupt }))
	if n.Annotations[KeyDoNotDisrupt] == "true" && !ours {
		return n.hold(KeyDoNotDisrupt, "true", "To release it, run: kubectl annotate node NODE "+KeyDoNotDisrupt+"-")
	}
	return nil
}

func (n *Node) hold(by, reason, remedy string) *Hold {
	reason = Text(reason, 200)
	return &Hold{Why: reason, Wait: api.Wait{Reason: api.ReasonHeld, Object: n.Ref(), Message: fmt.Sprintf("the node is held by %s=%q", by, reason), Remedy: remedy}}
}

// HoldExpired reports whether the time in the node's own hold has passed.
func (n *Node) HoldExpired(clock *Clock) bool {
	until, err := n.annotatedTime(api.AnnotationHoldUntil)
	return err == nil && !until.IsZero() && clock.Reached(until)
}

// HeldSince is zero if that is not known.
func (n *Node) HeldSince() time.Time {
	since, _ := n.annotatedTime(api.AnnotationHoldSince)
	return since
}

func (n *Node) annotatedTime(key string) (time.Time, error) {
	text, ok := n.Annotations[key]
	if !ok {
		return time.Time{}, nil
	}
	return time.Parse(time.RFC3339, strings.TrimSpace(text))
}

// Weight is 0 unless the node has a valid one.
func (n *Node) Weight() int32 {
	weight, _ := n.weight()
	return weight
}

func (n *Node) weight() (int32, bool) {
	text, ok := n.Annotations[api.AnnotationWeight]
	if !ok {
		return 0, true
	}
	weight, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if err != nil {
		return 0, false
	}
	return int32(weight), true
}

func (n *Node) badWeight() *Hold {
	if _, ok := n.weight(); ok {
		return nil
	}
	return n.badAnnotation(api.AnnotationWeight, "a whole number of up to nine digits, such as 10 or -5")
}

// badAnnotation holds the node, since whoever wrote the value did not mean the default.
func (n *Node) badAnnotation(key, form string) *Hold {
	message := fmt.Sprintf("the node is held because its annotation %s is %q, and must be %s", key, Text(n.Annotations[key], 64), form)
	return &Hold{Why: "a bad " + key, Wait: api.Wait{Reason: api.ReasonBadAnnotation, Object: n.Ref(), Message: message, Remedy: "Correct or remove the annotation."}}
}

// requestPrefix begins a value of api.AnnotationUpgrade that lists the targets for which it holds.
const requestPrefix = "targets:"

// UpgradeRequest returns the value with which a person asks for a node's upgrade to these rollouts' present targets.
func UpgradeRequest(rollouts []*Rollout) string {
	request := requestPrefix
	for _, r := range rollouts {
		request += " " + r.TargetRevision
	}
	return request
}

// Requests reports whether a person has asked for a node's upgrade to the rollout's target.
func (r *Rollout) Requests(n *Node) bool {
	request, asked := n.Annotations[api.AnnotationUpgrade]
	targets, bound := strings.CutPrefix(request, requestPrefix)
	// A file does not say which version has been taken from its list.
	names := func(target string) bool {
		return target == r.TargetRevision || (r.Spec.Target.Follow != nil && target == Revision(r.Spec.Target))
	}
	return asked && (!bound || slices.ContainsFunc(strings.Fields(targets), names))
}

// selectorOf matches nothing if the selector cannot be used, and the rollout then has a Fault.
func (r *Rollout) selectorOf(field string, s *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		r.Fault = cmp.Or(r.Fault, field+": "+Text(err.Error(), 300))
		return labels.Nothing()
	}
	return selector
}
