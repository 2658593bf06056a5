package karpenter

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"refit.dev/refit/internal/fleet"
)

func objection(pool, message, remedy string) fleet.Objection {
	return fleet.Objection{Object: "nodepool " + pool, Message: "the NodePool " + pool + " " + message, Remedy: remedy}
}

// refusal says why Refit must not replace the pool's nodes.
func (p *nodePool) refusal() *fleet.Objection {
	switch {
	case p.DeletionTimestamp != nil:
		return new(objection(p.Name, "is being deleted", "let Karpenter remove its nodes"))
	case p.Spec.Replicas != nil:
		return new(objection(p.Name, "is static, so Karpenter would remove a new machine as one too many",
			"leave its drift to Karpenter, or use a NodePool without spec.replicas"))
	case !p.forbids("Drifted"):
		return new(objection(p.Name, "lets Karpenter replace drifted nodes by itself, ahead of Refit",
			`add {nodes: "0", reasons: [Drifted]}, without a schedule, to its spec.disruption.budgets`))
	}
	return nil
}

// forbids reports whether a budget of zero stands, at all times, against a reason for disruption.
func (p *nodePool) forbids(reason string) bool {
	return slices.ContainsFunc(p.Spec.Disruption.Budgets, func(b budget) bool {
		nodes, err := strconv.Atoi(strings.TrimSuffix(b.Nodes, "%"))
		// To Karpenter an absent list means all reasons, and an empty one none.
		return err == nil && nodes == 0 && b.Schedule == "" && (b.Reasons == nil || slices.Contains(b.Reasons, reason))
	})
}

// warnings names the ways in which Karpenter still removes nodes by itself.
func (p *nodePool) warnings(claims []nodeClaim) []fleet.Objection {
	var all []fleet.Objection
	// A NodeClaim keeps the lifetime that it was made with.
	expires := func(after string) bool { return after != "" && after != never }
	if expires(p.Spec.Template.text("expireAfter")) || slices.ContainsFunc(claims, func(c nodeClaim) bool { return expires(c.Spec.ExpireAfter) }) {
		all = append(all, objection(p.Name, "has nodes that expire, and Karpenter drains those regardless of Refit's pace and windows",
			"set its spec.template.spec.expireAfter to Never, and use the rollout's target.maxAge"))
	}
	d := p.Spec.Disruption
	if d.ConsolidateAfter != never && (!p.forbids("Empty") || (d.ConsolidationPolicy != "WhenEmpty" && !p.forbids("Underutilized"))) {
		all = append(all, objection(p.Name, "is consolidated by Karpenter regardless of Refit's pace and windows",
			"limit that in its spec.disruption.budgets, or set spec.disruption.consolidateAfter to Never"))
	}
	return all
}

// unseen reports whether Karpenter has yet to look at the last edit. The NodeClaims' conditions predate it then.
func (p *nodePool) unseen() bool {
	c := meta.FindStatusCondition(p.Status.Conditions, "ValidationSucceeded")
	return c == nil || (c.ObservedGeneration != 0 && c.ObservedGeneration < p.Generation)
}

// unready says why Karpenter would launch nothing from the pool, or returns "".
func (p *nodePool) unready() string {
	// Ready only names the conditions that it sums up, so their own words come first.
	for _, kind := range []string{"ValidationSucceeded", "NodeClassReady", "Ready"} {
		if c := meta.FindStatusCondition(p.Status.Conditions, kind); c != nil && c.Status != metav1.ConditionTrue {
			return cmp.Or(c.Message, c.Reason)
		}
	}
	if p.Annotations[annotationHash] == "" {
		return "Karpenter has not hashed its template"
	}
	return ""
}

// lacksRoom says which limit one more machine of a size would pass, or returns "". Karpenter checks
// limits only for NodeClaims that it makes itself. The pool's status lags by seconds, so this counts
// afresh, and takes a NodeClaim that has not been launched to be of the same size.
func (p *nodePool) lacksRoom(claims []nodeClaim, size corev1.ResourceList) string {
	for _, name := range slices.Sorted(maps.Keys(p.Spec.Limits)) {
		share := func(of corev1.ResourceList) resource.Quantity {
			if name == "nodes" {
				return *resource.NewQuantity(1, resource.DecimalSI)
			}
			return of[name].DeepCopy()
		}
		total := share(size)
		for i := range claims {
			switch c := &claims[i]; {
			case c.DeletionTimestamp != nil:
				// Karpenter does not count these either.
			case c.Status.ProviderID == "":
				total.Add(share(size))
			default:
				total.Add(share(c.capacity()))
			}
		}
		if limit := p.Spec.Limits[name]; total.Cmp(limit) > 0 {
			return fmt.Sprintf("one more machine would take the NodePool %s to %s %s, above its limit of %s; raise spec.limits, or use maxUnavailable in place of maxSurge",
				p.Name, &total, name, &limit)
		}
	}
	return ""
}
