package karpenter

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// Cancel deletes the order's NodeClaim.
func (p *Provider) Cancel(ctx context.Context, order fleet.Request) (fleet.Reply, error) {
	claim, err := get[nodeClaim](ctx, p.claims, claimName(order))
	if err != nil {
		return failed(err)
	}
	if claim != nil && !order.Named() && claim.DeletionTimestamp == nil && claim.Status.ProviderID != "" {
		return fleet.Reply{Progress: fleet.Underway, Machine: claim.machine(), Message: "the order has the NodeClaim " + claim.Name}, nil
	}
	return p.remove(ctx, claim)
}

// Delete deletes a machine's NodeClaim. Karpenter then evicts whatever is on the node, outside its
// own budgets, terminates the machine and deletes the Node. That cannot be called off.
func (p *Provider) Delete(ctx context.Context, removal fleet.Request) (fleet.Reply, error) {
	if removal.Machine.Name == "" && removal.Machine.ProviderID == "" {
		return fleet.Replyf(fleet.Refused, "the node %s has no provider ID, by which to find its NodeClaim", removal.Machine.Node), nil
	}
	claim, err := p.find(ctx, removal.Machine)
	if err != nil {
		return failed(err)
	}
	if claim != nil && !slices.Contains(p.names, claim.Labels[labelNodePool]) {
		return fleet.Replyf(fleet.Refused, "the NodeClaim %s is in none of the NodePools %s", claim.Name, strings.Join(p.names, ", ")), nil
	}
	return p.remove(ctx, claim)
}

// find returns nil if the machine has no NodeClaim, in any pool.
func (p *Provider) find(ctx context.Context, machine api.Machine) (*nodeClaim, error) {
	if machine.Name != "" {
		claim, err := get[nodeClaim](ctx, p.claims, machine.Name)
		if claim == nil || (machine.ProviderID != "" && claim.Status.ProviderID != machine.ProviderID) {
			return nil, err
		}
		return claim, nil
	}
	claims, err := list[nodeClaim](ctx, p.claims, metav1.ListOptions{})
	if i := slices.IndexFunc(claims, func(c nodeClaim) bool { return c.Status.ProviderID == machine.ProviderID }); i >= 0 {
		return &claims[i], nil
	}
	return nil, err
}

// remove is Done when the NodeClaim is gone. Karpenter's finalizer keeps it until the machine is.
func (p *Provider) remove(ctx context.Context, claim *nodeClaim) (fleet.Reply, error) {
	if claim == nil {
		return fleet.Reply{Progress: fleet.Done}, nil
	}
	if claim.DeletionTimestamp == nil {
		only := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &claim.UID}}
		if err := unlessGone(p.claims.Delete(ctx, claim.Name, only)); err != nil {
			return failed(err)
		}
	}
	for _, step := range []string{"Drained", "VolumesDetached"} {
		if c := meta.FindStatusCondition(claim.Status.Conditions, step); c != nil && c.Status == metav1.ConditionUnknown {
			return fleet.Replyf(fleet.Underway, "Karpenter is terminating the NodeClaim %s: %s", claim.Name, c.Reason), nil
		}
	}
	return fleet.Replyf(fleet.Underway, "Karpenter is terminating the NodeClaim %s", claim.Name), nil
}
