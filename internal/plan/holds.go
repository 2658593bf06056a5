package plan

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

const maxHeld = 10

// keepAnnotations dates holds, and removes the holds and requests that are over, so that they cannot bear on a later round.
func (p *pass) keepAnnotations() {
	for _, n := range p.nodes {
		if n.leavesLastRollout() {
			n.unannotate(api.AnnotationUpgrade, api.AnnotationRebootRequested, api.AnnotationHoldSince)
		}
		if !slices.ContainsFunc(n.members, func(m *member) bool { return m.pool.tended() }) {
			continue
		}
		if n.HoldExpired(p.Clock) {
			n.unannotate(api.AnnotationHold, api.AnnotationHoldUntil)
		}
		_, own := n.face.Annotations[api.AnnotationHold]
		_, dated := n.face.Annotations[api.AnnotationHoldSince]
		held := slices.ContainsFunc(n.members, func(m *member) bool {
			return m.selected && m.hold != nil && m.standing >= fleet.Behind && !m.pool.Aborted()
		})
		unsure := slices.ContainsFunc(n.members, func(m *member) bool { return m.standing == fleet.Unread && !m.pool.Aborted() })
		if held && !dated {
			n.face.Annotations = maps.Collect(maps.All(n.face.Annotations))
			n.face.Annotations[api.AnnotationHoldSince] = moment(p.Clock.Now)
		} else if !held && !own && !unsure {
			n.unannotate(api.AnnotationHoldSince)
		}
		if _, asked := n.Annotations[api.AnnotationUpgrade]; asked && !slices.ContainsFunc(n.members, func(m *member) bool { return m.state() != api.NodeCurrent && !m.pool.Aborted() }) {
			n.unannotate(api.AnnotationUpgrade)
		}
	}
}

// leavesLastRollout reports whether this decision takes the state label off a node that no rollout selects.
// One that never had the label may bear a request for a rollout that this engine has yet to see.
func (n *node) leavesLastRollout() bool {
	_, had := n.Labels[api.LabelState]
	_, keeps := n.face.Labels[api.LabelState]
	return had && !keeps && !slices.ContainsFunc(n.members, func(m *member) bool { return m.selected })
}

func (n *node) unannotate(keys ...string) {
	for _, key := range keys {
		if _, has := n.face.Annotations[key]; has {
			n.face.Annotations = maps.Clone(n.face.Annotations)
			delete(n.face.Annotations, key)
		}
	}
}

// held is a sample of the outdated nodes under a hold.
func (pl *pool) held() []api.HeldNode {
	members := slices.DeleteFunc(slices.Clone(pl.members), func(m *member) bool { return m.hold == nil || m.state() != api.NodeHeld })
	slices.SortStableFunc(members, func(a, b *member) int { return a.node.HeldSince().Compare(b.node.HeldSince()) })
	var held []api.HeldNode
	for _, m := range members[:min(len(members), maxHeld)] {
		held = append(held, api.HeldNode{Name: m.node.Name, Reason: m.hold.Why, Since: timeOrNil(m.node.HeldSince()), Until: timeOrNil(m.hold.Until), Behind: m.detail})
	}
	return held
}

func timeOrNil(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return new(metav1.NewTime(t.Truncate(time.Second)))
}

func (p *pass) skewWarning(m *member) *api.Wait {
	if m.hold == nil {
		return nil
	}
	risk := fleet.SkewRisk(m.node.Reports.KubeletVersion, p.Pending.Engine.Server)
	if risk == "" {
		return nil
	}
	return &api.Wait{Reason: api.ReasonKubeletSkew, Object: "noderollout " + m.pool.Name, Message: "the node is held, and " + risk,
		Remedy: "Release and upgrade it before the control plane's next minor upgrade."}
}
