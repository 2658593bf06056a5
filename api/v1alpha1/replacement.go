package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Replacement is the part of a NodeUpgrade that makes and removes machines. It is
// stored before each call to the provider, and outlives the old Node.
type Replacement struct {
	// Provider is the provider that it began with.
	Provider Provider `json:"provider"`
	// Way is Surge, DeleteFirst, Shrink or Borrow.
	Way Way `json:"way"`
	// Old is the machine that goes or, for Borrow, the one that the new machine is modelled on.
	Old Machine `json:"old"`
	// Outdated says how the old machine differed from the target, and so what to restore in order to go back.
	// +optional
	Outdated string `json:"outdated,omitempty"`
	// Domain is the old node's value of the rollout's topology key.
	// +optional
	Domain string `json:"domain,omitempty"`
	// KeepName means that the new node must have the old one's name and address.
	// +optional
	KeepName bool `json:"keepName,omitempty"`
	// Heritage is what new nodes get from the old one.
	// +optional
	Heritage Heritage `json:"heritage,omitzero"`
	// Baseline is what worked on the old node, and so must work on a new one.
	// +optional
	Baseline Baseline `json:"baseline,omitzero"`
	// Orders are the new machines.
	// +optional
	// +listType=atomic
	Orders []Order `json:"orders,omitempty"`
	// Removal is Intended once the old machine's removal cannot be called off, and Done when that
	// is over: the machine is gone, or its removal has failed and the rollout was aborted.
	// +optional
	Removal Removal `json:"removal,omitempty"`
	// Blocked is since when the new machines have been usable and the drain has had no way to start.
	// +optional
	Blocked *metav1.MicroTime `json:"blocked,omitempty"`
	// Stuck says why only a person can get the machines settled.
	// +optional
	Stuck *Wait `json:"stuck,omitempty"`
}

// Way is the order in which a Replacement makes and removes machines.
type Way string

// The ways.
const (
	// WaySurge makes the new machines before the drain.
	WaySurge Way = "Surge"
	// WayDeleteFirst makes one after the old machine is gone.
	WayDeleteFirst Way = "DeleteFirst"
	// WayShrink makes none.
	WayShrink Way = "Shrink"
	// WayBorrow makes one as room for upgrades in place, and then removes it.
	WayBorrow Way = "Borrow"
)

// Removal is how far the removal of a machine has come.
type Removal string

// The stages of a removal.
const (
	RemovalIntended Removal = "Intended"
	RemovalDone     Removal = "Done"
)

// Machine is what is known of a machine. Any field may be empty.
type Machine struct {
	// Node is the name of its Node.
	// +optional
	Node string `json:"node,omitempty"`
	// NodeUID tells that from another Node of the name.
	// +optional
	NodeUID types.UID `json:"nodeUID,omitempty"`
	// ProviderID is the Node's spec.providerID.
	// +optional
	ProviderID string `json:"providerID,omitempty"`
	// Address is the node's address.
	// +optional
	Address string `json:"address,omitempty"`
	// Zone is the node's zone.
	// +optional
	Zone string `json:"zone,omitempty"`
	// Group is its MachineDeployment, NodePool or Auto Scaling group.
	// +optional
	Group string `json:"group,omitempty"`
	// Name is the provider's own name for it: that of a Machine or NodeClaim, or an instance ID.
	// +optional
	Name string `json:"name,omitempty"`
	// Shape is what else the provider needs to make one like it when it is gone.
	// +optional
	Shape string `json:"shape,omitempty"`
}

// Heritage is what a new node gets from the one that it replaces.
type Heritage struct {
	// Labels are labels.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are annotations.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
	// Taints are taints.
	// +optional
	// +listType=atomic
	Taints []corev1.Taint `json:"taints,omitempty"`
}

// Order is the request for one new machine.
type Order struct {
	// ID is the same in every call to the provider about this machine.
	ID string `json:"id"`
	// State is Ordered, Made, Usable or Returning, and at the end Kept or Returned.
	State OrderState `json:"state"`
	// At is when it was ordered.
	At metav1.MicroTime `json:"at"`
	// Machine is what is known of the machine.
	// +optional
	Machine Machine `json:"machine,omitzero"`
	// Refused means that the provider's last word was that it has made nothing that is of use.
	// +optional
	Refused bool `json:"refused,omitempty"`
	// Unwanted means that the machine is to be returned.
	// +optional
	Unwanted bool `json:"unwanted,omitempty"`
	// Clear is since when nothing has kept its node from being usable, where that must last.
	// +optional
	Clear *metav1.MicroTime `json:"clear,omitempty"`
}

// OrderState is how far an Order has come.
type OrderState string

// The states of an order.
const (
	// OrderOrdered means that the provider has been asked, or is about to be.
	OrderOrdered OrderState = "Ordered"
	// OrderMade means that the provider has done its part.
	OrderMade OrderState = "Made"
	// OrderUsable means that the machine's node can take pods.
	OrderUsable OrderState = "Usable"
	// OrderReturning means that the provider has been asked to undo the order, or is about to be.
	OrderReturning OrderState = "Returning"
	// OrderKept means that the node is an ordinary one of its pool.
	OrderKept OrderState = "Kept"
	// OrderReturned means that no machine of this order is left.
	OrderReturned OrderState = "Returned"
)

// Settled reports whether nothing is left to do about an order in this state.
func (s OrderState) Settled() bool { return s == OrderKept || s == OrderReturned }

// Arrival marks a new node until its order is settled. It is stored on the Node in
// the same conditional patch as the heritage and the changes that it lists.
type Arrival struct {
	// Rollout is the name of the NodeRollout.
	Rollout string `json:"rollout"`
	// Order is the ID of the order.
	Order string `json:"order"`
	// Changes is what to undo.
	Changes Changes `json:"changes,omitzero"`
}
