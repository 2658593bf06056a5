package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RoundRecord is what no single attempt knows of a round or a rollback. Nothing is decided from it.
type RoundRecord struct {
	// ID is the round's. Its NodeUpgrades have it as status.round.
	ID string `json:"id"`
	// Revision is what it aimed at or, in a rollback, went back from.
	Revision string `json:"revision"`
	// Rollback means that it took nodes back, because a person refused the revision.
	// +optional
	Rollback bool `json:"rollback,omitempty"`
	// Phase is the rollout's latest phase in it.
	Phase RolloutPhase `json:"phase"`
	// Started is when it opened.
	Started metav1.MicroTime `json:"started"`
	// Counted is up to when its waits are counted.
	Counted metav1.MicroTime `json:"counted"`
	// Closed means that it ended then, with its work done or because another took its place.
	// +optional
	Closed bool `json:"closed,omitempty"`
	// Idle means that no node was under way then.
	// +optional
	Idle bool `json:"idle,omitempty"`
	// Waits are the costliest waits of nodes that were not under way.
	// +optional
	// +listType=atomic
	Waits []WaitCost `json:"waits,omitempty"`
	// Approvals are those that let it go on.
	// +optional
	// +listType=atomic
	Approvals []Approved `json:"approvals,omitempty"`
}

// WaitCost is how long one cause was waited for.
type WaitCost struct {
	// Reason is the kind of cause.
	Reason Reason `json:"reason"`
	// Object is the object at the root of it. It is left out where several are counted together.
	// +optional
	Object string `json:"object,omitempty"`
	// Time is how long at least one node waited for it.
	Time metav1.Duration `json:"time"`
	// Idle is the part of that time in which no node was under way. Only a round has it.
	// +optional
	Idle metav1.Duration `json:"idle,omitzero"`
	// Nodes is the most nodes that waited for it at once. Only a round has it.
	// +optional
	Nodes int32 `json:"nodes,omitempty"`
	// Open means that it went on when it was last counted.
	// +optional
	Open bool `json:"open,omitempty"`
}

// Approved is the approval of one stage.
type Approved struct {
	// Stage counts from 1.
	Stage int32 `json:"stage"`
	// Token is the one that was approved.
	Token string `json:"token"`
	// InSpec means that the token was in spec.approvals, which names nobody.
	// +optional
	InSpec bool `json:"inSpec,omitempty"`
	// User is whom the API server took "refit approve" for. Whoever may edit the rollout can forge it.
	// +optional
	User string `json:"user,omitempty"`
	// At is when that command ran, by its own clock, or else when the engine acted on the approval.
	At metav1.Time `json:"at"`
}
