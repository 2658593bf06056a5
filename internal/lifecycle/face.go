package lifecycle

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// Wear returns the face of a node that carries this claim. While the node is
// out of service it is cordoned, out of load balancers, and shielded from
// autoscalers and health checkers; the claim in the result lists what that changed.
func Wear(face fleet.Face, claim api.Claim) fleet.Face { return Rewear(face, claim, &fleet.Node{}) }

// Rewear is Wear for a node that has a claim. Most decisions leave that as it is, and need not encode it again.
func Rewear(face fleet.Face, claim api.Claim, n *fleet.Node) fleet.Face {
	face = clone(face)
	switch {
	case claim.Phase == api.UpgradeSettling, claim.Phase.Ended() && claim.Reopened:
		face, claim.Changes = undo(face, claim.Changes), api.Changes{}
	case !claim.Phase.Ended():
		changes := &claim.Changes
		// A node that is only verified again has been given no slot, so it stays in service if it is.
		if claim.Phase != api.UpgradeVerifying || claim.Applies > 0 {
			// Whoever uncordons a node in mid-upgrade has given up their own cordon too.
			changes.Cordon = changes.Cordon || !face.Unschedulable
			face.Unschedulable = true
		}
		if _, excluded := face.Labels[corev1.LabelNodeExcludeBalancers]; !excluded || face.Labels[corev1.LabelNodeExcludeBalancers] == "false" {
			changes.Labels = set(face.Labels, changes.Labels, corev1.LabelNodeExcludeBalancers)
		}
		changes.Labels = set(face.Labels, changes.Labels, fleet.KeyExcludeFromRemediation)
		changes.Annotations = set(face.Annotations, changes.Annotations, fleet.KeyScaleDownDisabled)
		changes.Annotations = set(face.Annotations, changes.Annotations, fleet.KeyDoNotDisrupt)
	}
	if reflect.DeepEqual(&claim, n.Claim) {
		face.Annotations[api.AnnotationClaim] = n.Annotations[api.AnnotationClaim]
		return face
	}
	// A claim holds only strings, numbers and times, so it always encodes.
	text, _ := json.Marshal(claim)
	face.Annotations[api.AnnotationClaim] = string(text)
	return face
}

// Shields lists the keys that Wear sets.
func Shields() []string {
	return []string{corev1.LabelNodeExcludeBalancers, fleet.KeyExcludeFromRemediation, fleet.KeyScaleDownDisabled, fleet.KeyDoNotDisrupt}
}

// Shed returns the face of a node without its claim and what the claim changed.
func Shed(face fleet.Face, claim api.Claim) fleet.Face {
	face = undo(clone(face), claim.Changes)
	delete(face.Annotations, api.AnnotationClaim)
	return face
}

func undo(face fleet.Face, changes api.Changes) fleet.Face {
	if changes.Cordon {
		face.Unschedulable = false
		// The node controller would remove this taint a moment later. In that moment
		// the next drain's pods would land on outdated nodes, and move twice.
		face.Taints = slices.DeleteFunc(face.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnschedulable })
	}
	restore(face.Labels, changes.Labels)
	restore(face.Annotations, changes.Annotations)
	return face
}

// set sets a key to "true", once: if somebody changes it afterwards, theirs stays.
func set(values map[string]string, changes []api.Change, key string) []api.Change {
	was, had := values[key]
	if was == "true" || slices.ContainsFunc(changes, func(c api.Change) bool { return c.Key == key }) {
		return changes
	}
	values[key] = "true"
	change := api.Change{Key: key}
	if had {
		change.Was = &was
	}
	return append(slices.Clip(changes), change)
}

func restore(values map[string]string, changes []api.Change) {
	for _, c := range changes {
		switch {
		case values[c.Key] != "true":
		case c.Was == nil:
			delete(values, c.Key)
		default:
			values[c.Key] = *c.Was
		}
	}
}

func clone(face fleet.Face) fleet.Face {
	next := fleet.Face{Labels: map[string]string{}, Annotations: map[string]string{}, Taints: slices.Clone(face.Taints), Unschedulable: face.Unschedulable}
	maps.Copy(next.Labels, face.Labels)
	maps.Copy(next.Annotations, face.Annotations)
	return next
}
