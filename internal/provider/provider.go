// Package provider says what Refit needs of whatever makes and removes machines.
// Its subpackages are the providers, and test/providers/contract holds them to this.
package provider

import (
	"context"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// Provider makes and removes the machines of one rollout.
//
// It keeps nothing in memory that matters. The process may end between any two of its
// requests, and the call is then made again on a new Provider with the same fleet.Request.ID.
// Calls about different requests run at the same time; calls about one never do.
//
// A call does not wait for a machine: it replies Underway and is made again. An error means
// that the outcome is unknown, and the call is made again too. A definite "no" is a reply.
type Provider interface {
	// Inspect gives the provider's word on some nodes, and changes nothing.
	Inspect(ctx context.Context, nodes []api.Machine) (fleet.Inventory, error)

	// Create makes sure that the order has one machine, from the present template of
	// Like's group and in Like's zone if that can be chosen. The group grows by one.
	// A machine that it has named, and that is gone, is not made again: the order is Refused.
	Create(ctx context.Context, order fleet.Request) (fleet.Reply, error)

	// Keep makes the machine of an order that is Done an ordinary one of its group, without Refit's marks.
	Keep(ctx context.Context, order fleet.Request) (fleet.Reply, error)

	// Cancel undoes whatever Create has done for the order, which may be nothing.
	// If the request names the machine, its node has been drained. If not, and there is a
	// machine that may have a node, Cancel only names it and replies Underway.
	Cancel(ctx context.Context, order fleet.Request) (fleet.Reply, error)

	// Delete removes one drained machine, and no other. Its group shrinks by one.
	// It is Done when the machine is gone, also if it was gone before.
	Delete(ctx context.Context, removal fleet.Request) (fleet.Reply, error)

	// Restore undoes the provider's temporary changes to the groups. It is called
	// when all requests have been settled, and no other call runs beside it but Inspect.
	Restore(ctx context.Context) (fleet.Reply, error)
}
