package lifecycle

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// Welcome returns the face of a new node with its heritage, shielded from
// autoscalers, which would remove it for being empty.
func Welcome(face fleet.Face, r *fleet.Rollout, order string, heritage api.Heritage) fleet.Face {
	face = clone(face)
	inherit := func(own, given map[string]string) {
		for key, value := range given {
			if _, has := own[key]; !has || r.Overrides(key) {
				own[key] = value
			}
		}
	}
	inherit(face.Labels, heritage.Labels)
	inherit(face.Annotations, heritage.Annotations)
	for _, taint := range heritage.Taints {
		switch i := slices.IndexFunc(face.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }); {
		case i < 0:
			face.Taints = append(face.Taints, taint)
		case r.Overrides(taint.Key):
			face.Taints[i] = taint
		}
	}
	arrival := api.Arrival{Rollout: r.Name, Order: order}
	for _, key := range []string{fleet.KeyScaleDownDisabled, fleet.KeyDoNotDisrupt} {
		arrival.Changes.Annotations = set(face.Annotations, arrival.Changes.Annotations, key)
	}
	// It holds only strings, so it always encodes.
	text, _ := json.Marshal(arrival)
	face.Annotations[api.AnnotationArrival] = string(text)
	return face
}

// Naturalize returns the face of a new node without its mark and its shields.
func Naturalize(face fleet.Face, arrival api.Arrival) fleet.Face {
	face = undo(clone(face), arrival.Changes)
	delete(face.Annotations, api.AnnotationArrival)
	return face
}

// Bare returns a node's face without Refit's temporary changes, and without the taints that a failed upgrade has left.
func Bare(n *fleet.Node) fleet.Face {
	face := n.Face
	if c := n.Claim; c != nil {
		face = Shed(face, *c)
		face.Taints = slices.DeleteFunc(face.Taints, func(t corev1.Taint) bool {
			return (c.Applies > 0 || c.Quarantined) && repels(t) && !slices.Contains(c.Baseline.Taints, t.Key)
		})
	}
	if n.Arrival != nil {
		face = Naturalize(face, *n.Arrival)
	}
	return face
}
