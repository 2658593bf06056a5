package karpenter

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// mark is the value of api.AnnotationOrder, as JSON.
type mark struct {
	// Template is the digest of the template that the NodeClaim was made from.
	Template string `json:"template"`
	// DoNotDisrupt is that template's own value of the annotation, if it has one.
	DoNotDisrupt *string `json:"doNotDisrupt,omitempty"`
}

// shield keeps Karpenter from consolidating a new node, from the moment at which that registers.
func shield(annotations map[string]string, t template) {
	m := mark{Template: t.digest()}
	if value, ok := annotations[fleet.KeyDoNotDisrupt]; ok {
		m.DoNotDisrupt = &value
	}
	annotations[api.AnnotationOrder], annotations[fleet.KeyDoNotDisrupt] = encode(m), "true"
}

// markOf takes an unreadable mark for an empty one, so that it is still removed.
func markOf(object metav1.ObjectMeta) (m mark, marked bool) {
	text, marked := object.Annotations[api.AnnotationOrder]
	if json.Unmarshal([]byte(text), &m) != nil {
		return mark{}, marked
	}
	return m, marked
}

// Keep takes the shield from an order's Node and NodeClaim.
func (p *Provider) Keep(ctx context.Context, order fleet.Request) (fleet.Reply, error) {
	claim, err := get[nodeClaim](ctx, p.claims, claimName(order))
	if err != nil {
		return failed(err)
	}
	if claim == nil {
		return fleet.Reply{Progress: fleet.Done}, nil
	}
	if name := claim.Status.NodeName; name != "" {
		node, err := get[metav1.PartialObjectMetadata](ctx, p.nodes, name)
		if node != nil {
			err = unshield(ctx, p.nodes, node.ObjectMeta)
		}
		if err != nil {
			return failed(err)
		}
	}
	if err := unshield(ctx, p.claims, claim.ObjectMeta); err != nil {
		return failed(err)
	}
	return fleet.Reply{Progress: fleet.Done}, nil
}

func unshield(ctx context.Context, kind dynamic.ResourceInterface, object metav1.ObjectMeta) error {
	m, marked := markOf(object)
	if !marked {
		return nil
	}
	return annotate(ctx, kind, object, map[string]*string{api.AnnotationOrder: nil, fleet.KeyDoNotDisrupt: m.DoNotDisrupt})
}
