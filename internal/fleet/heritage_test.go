package fleet_test

import (
	"reflect"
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
		"team":                                  true,
		"example.com/rack":                      true,
		"notkubernetes.io/rack":                 true,
		"node-role.kubernetes.io/ingress":       true,
		"node-restriction.kubernetes.io/pci":    true,
		"node.kubernetes.io/lifecycle":          true,
		"node.kubernetes.io/instance-type":      false,
		"topology.kubernetes.io/zone":           false,
		"topology.disk.example.com/node":        false,
		"karpenter.sh/nodepool":                 false,
		"karpenter.k8s.aws/instance-family":     false,
		"cluster.x-k8s.io/machine":              false,
		"eks.amazonaws.com/nodegroup":           false,
		"ToBeDeletedByClusterAutoscaler":        false,
		"node-role.kubernetes.io/control-plane": false,
		"kubernetes.io/hostname":                false,
		"refit.dev/upgrade":                     false,
		"revision.refit.dev/workers":            false,
		"template":                              false,
		"secret-key":                            false,
	} {
		n := fleet.NewNode(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{key: "x"}, Annotations: map[string]string{key: "x"}},
			Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}},
		})
		if h := r.Heritage(n, n.Face); (len(h.Labels) == 1) != want || (len(h.Annotations) == 1) != want || (len(h.Taints) == 1) != want {
			t.Errorf("%s gives %+v, want it carried: %t", key, h, want)
		}
	}
}

func TestAnAgentsKeyWithholdsNothingOfAnotherKind(t *testing.T) {
	r := fleet.NewRollout(&api.NodeRollout{Spec: api.NodeRolloutSpec{Replace: &api.Replace{}}})
	taints := []corev1.Taint{{Key: "dedicated", Value: "x", Effect: corev1.TaintEffectNoSchedule}, {Key: "address", Effect: corev1.TaintEffectNoExecute}}
	all := map[string]string{"dedicated": "x", "address": "x", "team": "x"}
	n := fleet.NewNode(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Labels: all, Annotations: all, ManagedFields: []metav1.ManagedFieldsEntry{
			{Manager: "kubelet", FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:labels":{"f:dedicated":{}}}}`)},
			{Manager: "cni", Subresource: "status", FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:annotations":{"f:address":{}}}}`)},
			{Manager: "kubectl-label", FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:labels":{"f:team":{}}}}`)},
		}},
		Spec: corev1.NodeSpec{Taints: taints},
	})
	want := api.Heritage{
		Labels:      map[string]string{"address": "x", "team": "x"},
		Annotations: map[string]string{"dedicated": "x", "team": "x"},
		Taints:      taints,
	}
	if got := r.Heritage(n, n.Face); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
