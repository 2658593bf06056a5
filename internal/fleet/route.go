package fleet

import (
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
)

// Route says where a script runs.
type Route struct {
	Transport api.Transport
	// SSH is the rollout's inPlace.ssh, which may be nil.
	SSH *api.SSH
	// Node, NodeUID and Address are the node's, and empty if there is none.
	Node    string
	NodeUID types.UID
	Address string
	// Machine tells whether the address leads to the node.
	Machine Identity
}

// Identity is what a Node reports of its machine that no other machine should have. Either may be empty.
type Identity struct{ BootID, SystemUUID string }

// RouteTo leads to a node, which may be nil, by the rollout's own transport.
func (r *Rollout) RouteTo(n *Node) Route {
	route := Route{Transport: r.InPlace.Transport, SSH: r.InPlace.SSH}
	if n != nil {
		route.Node, route.NodeUID, route.Address = n.Name, n.UID, n.Address
		route.Machine = Identity{BootID: n.BootID, SystemUUID: n.SystemUUID}
	}
	return route
}
