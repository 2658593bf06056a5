//go:build providers

package karpenter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/test/providers/karpenter/rig"
)

func TestNewMachineIsLikeTheOldAndOfTheTemplate(t *testing.T) {
	s := newScene(t, rig.PoolSpec{Name: "alike", Nodes: 1, Labels: map[string]string{"team": "blue"}})
	s.patch(`{"spec":{"template":{
		"metadata":{"labels":{"team":null},"annotations":{"note":"kept","karpenter.sh/do-not-disrupt":"false"}},
		"spec":{"taints":[{"key":"dedicated","effect":"NoSchedule"}],"terminationGracePeriod":"1h","requirements":[
			{"key":"node.kubernetes.io/instance-type","operator":"In","values":["small","large"],"minValues":2},
			{"key":"karpenter.kwok.sh/instance-family","operator":"Exists"},
			{"key":"team","operator":"In","values":["red","blue"]},
			{"key":"tier","operator":"Gt","values":["2"]},
			{"key":"tenant","operator":"Exists"}]}}}}`)
	order := s.newOrder()
	claim := s.made(order)
	node := s.node(order.Machine.Node)
	for key, want := range map[string]string{
		corev1.LabelInstanceTypeStable: rig.Type8CPUs, corev1.LabelTopologyZone: order.Like.Zone,
		"team": "blue", "tier": "3", "karpenter.kwok.sh/kwoknodeclass": s.Name,
	} {
		if node.Labels[key] != want {
			t.Errorf("the label %s is %q, want %q", key, node.Labels[key], want)
		}
	}
	if !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "dedicated" }) {
		t.Errorf("the taints are %v", node.Spec.Taints)
	}
	if grace, _, _ := unstructured.NestedString(claim.Object, "spec", "terminationGracePeriod"); grace == "" {
		t.Errorf("the spec is %v", claim.Object["spec"])
	}

	s.until(keep, order, fleet.Done, "")
	for _, annotations := range []map[string]string{s.node(node.Name).Annotations, s.claim(claim.GetName()).GetAnnotations()} {
		if annotations["note"] != "kept" || annotations[fleet.KeyDoNotDisrupt] != "false" || annotations["refit.dev/order"] != "" {
			t.Errorf("the annotations are %v", annotations)
		}
	}
	// A NodeClaim without a hash would not drift at birth either.
	s.must(s.ChangeTemplate(t.Context()))
}

func TestTemplateOverridesZoneAndType(t *testing.T) {
	s := newScene(t, rig.PoolSpec{Name: "moved", Nodes: 1})
	s.patch(`{"spec":{"template":{"spec":{"requirements":[
		{"key":"node.kubernetes.io/instance-type","operator":"In","values":["small"]},
		{"key":"topology.kubernetes.io/zone","operator":"NotIn","values":["a"]}]}}}}`)
	order := s.newOrder()
	if labels := s.made(order).GetLabels(); labels[corev1.LabelTopologyZone] == order.Like.Zone || labels[corev1.LabelInstanceTypeStable] != rig.Type2CPUs {
		t.Errorf("the labels are %v", labels)
	}
}

func TestEmptyNewNodeIsNotConsolidated(t *testing.T) {
	s := newScene(t, rig.PoolSpec{Name: "empty", Nodes: 1})
	order := s.newOrder()
	s.made(order)
	s.patch(`{"spec":{"disruption":{"consolidateAfter":"0s"}}}`)
	// Karpenter takes all empty nodes at once, so the old one's end shows that it has passed over the new one.
	s.eventually("Karpenter to consolidate the old node", func(ctx context.Context) error {
		claims, err := s.Claims(ctx)
		if slices.ContainsFunc(claims, func(c unstructured.Unstructured) bool { return c.GetName() == order.Like.Name }) {
			return errors.New("it is still there")
		}
		return err
	})
	if reply := s.call(create, order); reply.Progress != fleet.Done {
		t.Errorf("the order has the reply %+v", reply)
	}
}

func TestOrdersRespectLimits(t *testing.T) {
	s := newScene(t, rig.PoolSpec{Name: "limits", Nodes: 1})
	like := s.newOrder().Like
	s.patch(`{"spec":{"limits":{"cpu":"20"}}}`)
	var replies [3]fleet.Reply
	var all errgroup.Group
	for i := range replies {
		all.Go(func() (err error) {
			replies[i], err = s.provider.Create(t.Context(), fleet.Request{ID: fmt.Sprint("limits-", i), Like: like})
			return err
		})
	}
	s.must(all.Wait())
	later := slices.DeleteFunc(replies[:], func(r fleet.Reply) bool { return r.Progress != fleet.Later })
	if len(later) != 2 || !strings.Contains(later[0].Message, "24 cpu, above its limit of 20") {
		t.Fatalf("with room for one of three, these must wait: %+v", later)
	}

	order := &fleet.Request{ID: "limits-3", Like: like}
	s.patch(`{"spec":{"limits":{"cpu":null,"nodes":"2"}}}`)
	s.until(create, order, fleet.Later, "3 nodes, above its limit of 2")
	s.call(remove, &fleet.Request{Machine: like})
	if reply := s.call(create, order); reply.Progress != fleet.Underway {
		t.Errorf("once a machine is on its way out, the reply is %+v", reply)
	}
}

// KWOK reports a node class that does not exist as a lack of capacity.
func withoutCapacity(claim *unstructured.Unstructured) error {
	return unstructured.SetNestedField(claim.Object, "absent", "spec", "nodeClassRef", "name")
}

func TestLackOfCapacityIsTriedAgainAFewTimes(t *testing.T) {
	s := newScene(t, rig.PoolSpec{Name: "shortage", Nodes: 1})
	launches := 0
	s.tamper(func(claim *unstructured.Unstructured) error {
		launches++
		return withoutCapacity(claim)
	})
	order := s.newOrder()
	s.until(create, order, fleet.Refused, "insufficient capacity")
	s.until(cancel, order, fleet.Done, "")
	// An event that is late can cost one more.
	if launches < 4 || launches > 5 {
		t.Errorf("there were %d launches, want 4", launches)
	}
	s.wantMachines(1, 1)

	order = &fleet.Request{ID: "shortage-2", Like: order.Like}
	s.until(create, order, fleet.Later, "insufficient capacity")
	s.provider = s.open(nil, s.Name)
	claim := s.made(order)
	if cpu, _, _ := unstructured.NestedString(claim.Object, "spec", "resources", "requests", "cpu"); cpu != "7200m" {
		t.Errorf("the second launch asks for %v", claim.Object["spec"])
	}
	s.wantMachines(2, 2)
}

func TestStaleHashIsMended(t *testing.T) {
	s := newScene(t, rig.PoolSpec{Name: "hash", Nodes: 1})
	s.tamper(func(claim *unstructured.Unstructured) error {
		return unstructured.SetNestedField(claim.Object, "1", "metadata", "annotations", "karpenter.sh/nodepool-hash")
	})
	order := s.newOrder()
	s.made(order)

	// Real drift must not be mended away.
	s.must(s.ChangeTemplate(t.Context()))
	before := s.claim(order.Machine.Name).GetAnnotations()["karpenter.sh/nodepool-hash"]
	s.call(create, order)
	if after := s.claim(order.Machine.Name).GetAnnotations()["karpenter.sh/nodepool-hash"]; after != before {
		t.Errorf("the hash went from %s to %s", before, after)
	}
}

func TestLostMachineIsNotMadeAgain(t *testing.T) {
	s := newScene(t, rig.PoolSpec{Name: "lost", Nodes: 1})
	order := s.newOrder()
	s.made(order)
	s.must(counterpart.NodeClaims.Delete(t.Context(), order.Machine.Name, metav1.DeleteOptions{}))
	s.until(create, order, fleet.Refused, "is being deleted")
	s.until(create, order, fleet.Refused, "has been deleted")
	s.wantMachines(1, 2)
}
