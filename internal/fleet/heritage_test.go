package fleet_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

func TestHeritage(t *testing.T) {
	r := fleet.NewRollout(&api.NodeRollout{Spec: api.NodeRolloutSpec{
		Target:  api.Target{Labels: map[string]string{"template": "2"}},
		Replace: &api.Replace{Carry: api.Carry{Include: []string{"*.kubernetes.io/life*", "kubernetes.io/*", "secret-*"}, Exclude: []string{"*-key"}}},
	}})
	for key, want := range map[string]bool{
		"team":                                    true,
		"example.com/rack":                        true,
		"notkubernetes.io/rack":                   true,
		"node-role.kubernetes.io/ingress":         true,
		"node-restriction.kubernetes.io/pci":      true,
		"node.kubernetes.io/lifecycle":            true,
		"node.kubernetes.io/instance-type":        false,
		"topology.kubernetes.io/zone":             false,
		"topology.disk.example.com/node":          false,
		"karpenter.sh/nodepool":                   false,
		"karpenter.k8s.aws/instance-family":       false,
		"cluster.x-k8s.io/machine":                false,
		"eks.amazonaws.com/nodegroup":             false,
		"ToBeDeletedByClusterAutoscaler":          false,
		"node-role.kubernetes.io/control-plane":   false,
		"kubernetes.io/hostname":                  false,
		"refit.dev/upgrade":                       false,
		"revision.refit.dev/workers":              false,
		"template":                                false,
		"secret-key":                              false,
		"by-kubelet":                              false,
		"network.example.com/address-of-the-node": false,
	} {
		n := fleet.NewNode(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{
				Labels: map[string]string{key: "x"}, Annotations: map[string]string{key: "x"},
				ManagedFields: []metav1.ManagedFieldsEntry{
					{Manager: "kubelet", FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:labels":{"f:by-kubelet":{}}}}`)},
					{Manager: "cni", Subresource: "status", FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:annotations":{"f:network.example.com/address-of-the-node":{}}}}`)},
					{Manager: "kubectl-label", FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:labels":{"f:team":{}}}}`)},
				},
			},
			Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}},
		})
		if h := r.Heritage(n, n.Face); (len(h.Labels) == 1) != want || (len(h.Annotations) == 1) != want || (len(h.Taints) == 1) != want {
			t.Errorf("%s gives %+v, want it carried: %t", key, h, want)
		}
	}
}
