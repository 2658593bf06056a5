package karpenter

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// Inspect finds each node's NodeClaim by its provider ID, and passes on Karpenter's word on drift.
func (p *Provider) Inspect(ctx context.Context, nodes []api.Machine) (fleet.Inventory, error) {
	inventory := fleet.Inventory{Entries: make(map[types.UID]fleet.Entry, len(nodes))}
	var templates []string
	known := map[string]fleet.Entry{}
	for _, name := range p.names {
		pool, err := get[nodePool](ctx, p.pools, name)
		if err != nil {
			return fleet.Inventory{}, fmt.Errorf("read the NodePool %s: %w", name, err)
		}
		if pool == nil {
			inventory.Warnings = append(inventory.Warnings, objection(name, "does not exist",
				"correct replace.karpenter.nodePools, and check that the cluster serves "+group+"/"+version))
			continue
		}
		if pool.unseen() {
			return fleet.Inventory{}, fmt.Errorf("the NodePool %s has an edit that Karpenter has not seen; if this lasts, check that Karpenter runs", name)
		}
		claims, err := p.claimsOf(ctx, name)
		if err != nil {
			return fleet.Inventory{}, fmt.Errorf("list the NodeClaims of %s: %w", name, err)
		}
		templates = append(templates, name, pool.Spec.Template.digest(), strconv.FormatInt(pool.Status.ClassGeneration, 10))
		inventory.Warnings = append(inventory.Warnings, pool.warnings(claims)...)
		for i := range claims {
			if claim := &claims[i]; claim.Status.ProviderID != "" {
				known[claim.Status.ProviderID] = fleet.Entry{
					Group: name, Name: claim.Name, Shape: encode(shapeOf(claim, pool.Spec.Template)),
					Drift: claim.drift(), Refusal: pool.refusal(),
				}
			}
		}
	}
	inventory.Template = fleet.Digest(templates...)
	for _, node := range nodes {
		entry, ok := known[node.ProviderID]
		if !ok {
			entry.Refusal = &fleet.Objection{
				Object:  "node " + node.Node,
				Message: "the node has no NodeClaim in the NodePools " + strings.Join(p.names, ", "),
				Remedy:  "add its NodePool to replace.karpenter.nodePools, or leave it out of nodeSelector",
			}
		}
		inventory.Entries[node.NodeUID] = entry
	}
	return inventory, nil
}

func (c *nodeClaim) drift() string {
	drifted := meta.FindStatusCondition(c.Status.Conditions, "Drifted")
	if drifted == nil || drifted.Status != metav1.ConditionTrue {
		return ""
	}
	return fmt.Sprintf("its NodeClaim %s has drifted (%s)", c.Name, cmp.Or(drifted.Message, drifted.Reason))
}
