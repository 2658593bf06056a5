package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// LabelTemplate on a node numbers the template that it was made from, from 1.
const LabelTemplate = "template"

const classGroup, classKind = "karpenter.kwok.sh", "KWOKNodeClass"

// PoolSpec describes a NodePool of machines with 8 CPUs that never expire. Name and Nodes are required.
type PoolSpec struct {
	Name string
	// Nodes is how many it has at first. They take turns at the Zones.
	Nodes  int
	Labels map[string]string
	// BootTime, in whole seconds, is the time from the launch of a later machine until it has a Node.
	BootTime time.Duration
	// DriftBudget is how many drifted nodes Karpenter itself may replace at once. Refit needs 0.
	DriftBudget int
	// Static fixes the pool's size, so that Karpenter makes one machine for each that it replaces.
	// Otherwise it makes one only for pods that fit nowhere else, and the pool may shrink.
	Static bool
	// ConsolidateAfter is as in the NodePool. The default is Never.
	ConsolidateAfter string
}

// Pool is a NodePool with a node class of the same name.
type Pool struct {
	PoolSpec
	karpenter *Karpenter
	template  int
}

// AddPool makes a NodePool, and waits until its nodes can take pods.
func (k *Karpenter) AddPool(ctx context.Context, spec PoolSpec) (*Pool, error) {
	p := &Pool{PoolSpec: spec, karpenter: k, template: 1}
	if err := p.fill(ctx); err != nil {
		return nil, fmt.Errorf("make the NodePool %s: %w", spec.Name, err)
	}
	return p, nil
}

// fill makes the NodeClaims before their NodePool, which then stamps them with its hash.
// A static pool would otherwise make its own, in zones of its choice.
func (p *Pool) fill(ctx context.Context) error {
	k := p.karpenter
	if err := p.CreateClass(ctx, 0); err != nil {
		return err
	}
	for i := range p.Nodes {
		labels := p.labels()
		labels[LabelNodePool] = p.Name
		claim := object{
			"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim",
			"metadata": object{"generateName": p.Name + "-", "labels": labels},
			"spec":     p.claimSpec(Zones()[i%len(Zones())]),
		}
		if err := create(ctx, k.NodeClaims, claim); err != nil {
			return err
		}
	}
	if err := p.awaitInitialized(ctx); err != nil {
		return err
	}
	delay := fmt.Appendf(nil, `{"spec":{"nodeRegistrationDelay":%q}}`, p.BootTime)
	if _, err := k.NodeClasses.Patch(ctx, p.Name, types.MergePatchType, delay, metav1.PatchOptions{}); err != nil {
		return err
	}
	if err := create(ctx, k.NodePools, p.nodePool()); err != nil {
		return err
	}
	return k.cluster.Await(ctx, "the NodePool", p.ready)
}

// CreateClass creates the pool's node class. AddPool has done so once.
func (p *Pool) CreateClass(ctx context.Context, bootTime time.Duration) error {
	return create(ctx, p.karpenter.NodeClasses, object{
		"apiVersion": classGroup + "/v1alpha1", "kind": classKind,
		"metadata": object{"name": p.Name},
		"spec":     object{"nodeRegistrationDelay": bootTime.String()},
	})
}

func (p *Pool) labels() map[string]string {
	labels := map[string]string{LabelTemplate: strconv.Itoa(p.template)}
	maps.Copy(labels, p.Labels)
	return labels
}

func (p *Pool) claimSpec(zones ...string) object {
	return object{
		"expireAfter":  "Never",
		"nodeClassRef": object{"group": classGroup, "kind": classKind, "name": p.Name},
		"requirements": []object{in(corev1.LabelInstanceTypeStable, Type8CPUs), in(corev1.LabelTopologyZone, zones...)},
	}
}

func (p *Pool) nodePool() object {
	spec := object{
		"template": object{"metadata": object{"labels": p.labels()}, "spec": p.claimSpec(Zones()...)},
		"disruption": object{
			"consolidationPolicy": "WhenEmpty",
			"consolidateAfter":    cmp.Or(p.ConsolidateAfter, "Never"),
			"budgets":             []object{{"nodes": strconv.Itoa(p.DriftBudget), "reasons": []string{"Drifted"}}},
		},
	}
	if p.Static {
		spec["replicas"] = p.Nodes
	}
	return object{"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": object{"name": p.Name}, "spec": spec}
}

// Patch applies a JSON merge patch to the NodePool, and waits until Karpenter has seen it.
func (p *Pool) Patch(ctx context.Context, patch string) error {
	if _, err := p.karpenter.NodePools.Patch(ctx, p.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}); err != nil {
		return err
	}
	return p.karpenter.cluster.Await(ctx, "the NodePool", p.ready)
}

// ChangeTemplate raises LabelTemplate in the template, and waits until Karpenter has found the nodes drifted.
func (p *Pool) ChangeTemplate(ctx context.Context) error {
	old, err := p.Claims(ctx)
	if err != nil {
		return err
	}
	p.template++
	if err := p.Patch(ctx, fmt.Sprintf(`{"spec":{"template":{"metadata":{"labels":{%q:"%d"}}}}}`, LabelTemplate, p.template)); err != nil {
		return err
	}
	return p.karpenter.cluster.Await(ctx, "drift", func(ctx context.Context) error {
		claims, err := p.Claims(ctx)
		for _, claim := range claims {
			wasThere := slices.ContainsFunc(old, func(o unstructured.Unstructured) bool { return o.GetUID() == claim.GetUID() })
			if wasThere && claim.GetDeletionTimestamp() == nil && !Is(claim, "Drifted") {
				return fmt.Errorf("%s has not drifted", claim.GetName())
			}
		}
		return err
	})
}

// AwaitReplaced waits until the pool has nodes of the present template only, all in service.
// A context without a deadline gets three minutes.
func (p *Pool) AwaitReplaced(ctx context.Context) error {
	return p.karpenter.cluster.Await(ctx, "all nodes to be replaced", func(ctx context.Context) error {
		// This check costs little, and so takes little from what is being measured.
		old, err := p.karpenter.cluster.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{
			LabelSelector: fmt.Sprintf("%s=%s,%s!=%d", LabelNodePool, p.Name, LabelTemplate, p.template), Limit: 1,
		})
		if err != nil {
			return err
		}
		if len(old.Items) > 0 {
			return fmt.Errorf("%s is still there", old.Items[0].Name)
		}
		claims, err := p.Claims(ctx)
		for _, claim := range claims {
			if claim.GetLabels()[LabelTemplate] != strconv.Itoa(p.template) || !Is(claim, "Initialized") {
				return fmt.Errorf("the NodeClaim %s is old, or not in service", claim.GetName())
			}
		}
		return err
	})
}

// Claims returns the pool's NodeClaims, those being deleted included.
func (p *Pool) Claims(ctx context.Context) ([]unstructured.Unstructured, error) {
	list, err := p.karpenter.NodeClaims.List(ctx, metav1.ListOptions{LabelSelector: LabelNodePool + "=" + p.Name})
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		p.karpenter.cloud.count(&list.Items[i])
	}
	return list.Items, nil
}

// Born returns how many machines the pool has ever had.
func (p *Pool) Born() int { return p.karpenter.cloud.born(p.Name) }

func (p *Pool) awaitInitialized(ctx context.Context) error {
	return p.karpenter.cluster.Await(ctx, "the NodeClaims", func(ctx context.Context) error {
		claims, err := p.Claims(ctx)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(claims, func(c unstructured.Unstructured) bool { return !Is(c, "Initialized") }); i >= 0 {
			return fmt.Errorf("%s is not initialized: %v", claims[i].GetName(), claims[i].Object["status"])
		}
		if len(claims) != p.Nodes {
			return fmt.Errorf("there are %d, want %d", len(claims), p.Nodes)
		}
		return nil
	})
}

func (p *Pool) ready(ctx context.Context) error {
	pool, err := p.karpenter.NodePools.Get(ctx, p.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	class, _, _ := unstructured.NestedInt64(pool.Object, "status", "nodeClassObservedGeneration")
	switch {
	case pool.GetAnnotations()["karpenter.sh/nodepool-hash"] == "" || class == 0:
		return errors.New("it has no hash, or has not seen its class")
	case !Is(*pool, "Ready") || condition(*pool, "ValidationSucceeded")["observedGeneration"] != pool.GetGeneration():
		return fmt.Errorf("its status is %v", pool.Object["status"])
	}
	return nil
}

// Is reports whether a condition of a NodeClaim or NodePool is true.
func Is(u unstructured.Unstructured, kind string) bool { return condition(u, kind)["status"] == "True" }

func condition(u unstructured.Unstructured, kind string) object {
	all, _, _ := unstructured.NestedSlice(u.Object, "status", "conditions")
	for _, item := range all {
		if c, ok := item.(object); ok && c["type"] == kind {
			return c
		}
	}
	return nil
}
