package karpenter

import (
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"refit.dev/refit/internal/fleet"
)

func claimName(order fleet.Request) string { return "refit-" + order.ID }

// newClaim returns a NodeClaim that Karpenter takes for one of the pool's own.
func newClaim(name string, pool *nodePool, like shape, shortages int) *unstructured.Unstructured {
	t := pool.Spec.Template
	wanted, requests := like.narrow(t, shortages)

	labels := map[string]string{}
	maps.Copy(labels, t.Metadata.Labels)
	// A NodeClaim that lacks a label which the pool requires has drifted, and only its maker sets these.
	for _, r := range t.requirements() {
		if t.setByCloud(r.Key) {
			continue
		}
		if value, ok := wanted.choose(r.Key, like.Labels); ok {
			labels[r.Key], wanted = value, wanted.pin(r.Key, value)
		}
	}
	labels[labelNodePool] = pool.Name
	labels[t.classGroup()+"/"+strings.ToLower(t.text("nodeClassRef", "kind"))] = t.text("nodeClassRef", "name")

	annotations := map[string]string{}
	maps.Copy(annotations, t.Metadata.Annotations)
	annotations[annotationHash], annotations[annotationHashVersion] = pool.Annotations[annotationHash], pool.Annotations[annotationHashVersion]
	shield(annotations, t)

	spec := maps.Clone(t.Spec)
	spec["requirements"] = wanted.pin(labelNodePool, pool.Name)
	if requests != nil {
		spec["resources"] = map[string]any{"requests": requests}
	}

	claim := &unstructured.Unstructured{Object: map[string]any{"apiVersion": group + "/" + version, "kind": "NodeClaim", "spec": spec}}
	claim.SetName(name)
	claim.SetLabels(labels)
	claim.SetAnnotations(annotations)
	claim.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: group + "/" + version, Kind: "NodePool", Name: pool.Name, UID: pool.UID}})
	return claim
}
