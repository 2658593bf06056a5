//go:build providers

package karpenter

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/test/providers/karpenter/rig"
)

func TestDriftBudgetMustStandAtZero(t *testing.T) {
	s := newScene(t, rig.PoolSpec{Name: "budgets", Nodes: 1})
	order := s.newOrder()
	for budgets, accepted := range map[string]bool{
		`[{"nodes":"0","reasons":["Drifted"]},{"nodes":"10%"}]`: true,
		`[{"nodes":"0%"}]`:                      true,
		`null`:                                  false,
		`[{"nodes":"1","reasons":["Drifted"]}]`: false,
		`[{"nodes":"0","reasons":["Empty"]}]`:   false,
		`[{"nodes":"0","reasons":[]}]`:          false,
		`[{"nodes":"0","schedule":"0 9 * * *","duration":"8h"}]`: false,
	} {
		s.patch(`{"spec":{"disruption":{"budgets":` + budgets + `}}}`)
		_, entry, _ := s.first()
		if (entry.Refusal == nil) != accepted {
			t.Fatalf("with the budgets %s the refusal is %+v", budgets, entry.Refusal)
		}
		if accepted {
			continue
		}
		if !strings.Contains(entry.Refusal.Remedy, `{nodes: "0", reasons: [Drifted]}`) {
			t.Errorf("the remedy is %q", entry.Refusal.Remedy)
		}
		if reply := s.call(create, order); reply.Progress != fleet.Refused {
			t.Errorf("with the budgets %s an order has the reply %+v", budgets, reply)
		}
	}
	s.wantMachines(1, 1)
}

func TestStaticPoolIsRefused(t *testing.T) {
	s := newScene(t, rig.PoolSpec{Name: "static", Nodes: 1, Static: true})
	if _, entry, _ := s.first(); entry.Refusal == nil || !strings.Contains(entry.Refusal.Message, "static") {
		t.Errorf("the refusal is %+v", entry.Refusal)
	}
	s.until(create, s.newOrder(), fleet.Refused, "static")
	s.wantMachines(1, 1)
}

func TestWarnings(t *testing.T) {
	s := newScene(t, rig.PoolSpec{Name: "warnings", Nodes: 1})
	s.provider = s.open(nil, s.Name, "misspelt")
	for _, step := range []struct {
		spec string
		want []string
	}{
		{`{}`, nil},
		{`{"disruption":{"consolidateAfter":"1h"}}`, []string{"consolidated"}},
		{`{"disruption":{"budgets":[{"nodes":"0","reasons":["Drifted","Empty"]}]}}`, nil},
		{`{"disruption":{"consolidationPolicy":"WhenEmptyOrUnderutilized"}}`, []string{"consolidated"}},
		{`{"template":{"spec":{"expireAfter":null}}}`, []string{"expire", "consolidated"}},
		{`{"disruption":{"budgets":[{"nodes":"0"}]}}`, []string{"expire"}},
	} {
		s.patch(`{"spec":` + step.spec + `}`)
		_, _, inventory := s.first()
		want := append([]string{"misspelt does not exist"}, step.want...)
		if !slices.EqualFunc(inventory.Warnings, want, func(w fleet.Objection, words string) bool { return strings.Contains(w.Message, words) }) {
			t.Errorf("after %s the warnings are %+v, want %q", step.spec, inventory.Warnings, want)
		}
	}
}

func TestTemplateChangesOnlyWithNewMachines(t *testing.T) {
	s := newScene(t, rig.PoolSpec{Name: "revision", Nodes: 1})
	_, _, before := s.first()
	s.patch(`{"spec":{"limits":{"cpu":"100"},"weight":5,"template":{"spec":{"requirements":[
		{"key":"topology.kubernetes.io/zone","operator":"In","values":["c","b","a"]},
		{"key":"node.kubernetes.io/instance-type","operator":"In","values":["large"]}]}}}}`)
	if _, entry, after := s.first(); after.Template != before.Template || entry.Drift != "" {
		t.Errorf("limits, weight or order have changed the template, or the node: %+v", after)
	}
	_, err := counterpart.NodeClasses.Patch(t.Context(), s.Name, types.MergePatchType, []byte(`{"spec":{"nodeRegistrationDelay":"1s"}}`), metav1.PatchOptions{})
	s.must(err)
	s.eventually("the template to follow the node class", func(context.Context) error {
		if _, _, after := s.first(); after.Template == before.Template {
			return errors.New("it is the same")
		}
		return nil
	})
}

// Silence about drift must not pass for "nothing to do". Karpenter ignores a pool of another cloud, as it would all if it were down.
func TestPoolThatKarpenterHasNotSeen(t *testing.T) {
	s := newScene(t, rig.PoolSpec{Name: "seen"})
	pool, err := counterpart.NodePools.Get(t.Context(), s.Name, metav1.GetOptions{})
	s.must(err)
	status := pool.Object["status"]
	pool.Object["metadata"] = map[string]any{"name": "unseen"}
	s.must(unstructured.SetNestedField(pool.Object, "other.test", "spec", "template", "spec", "nodeClassRef", "group"))
	pool, err = counterpart.NodePools.Create(t.Context(), pool, metav1.CreateOptions{})
	s.must(err)
	wantSeen := func(seen bool) {
		t.Helper()
		if _, err := s.open(nil, "unseen").Inspect(t.Context(), nil); (err == nil) != seen {
			t.Errorf("at generation %d the error is %v", pool.GetGeneration(), err)
		}
	}
	wantSeen(false)
	pool.Object["status"] = status
	pool, err = counterpart.NodePools.UpdateStatus(t.Context(), pool, metav1.UpdateOptions{})
	s.must(err)
	wantSeen(true)
	pool, err = counterpart.NodePools.Patch(t.Context(), "unseen", types.MergePatchType, []byte(`{"spec":{"weight":5}}`), metav1.PatchOptions{})
	s.must(err)
	wantSeen(false)
}
