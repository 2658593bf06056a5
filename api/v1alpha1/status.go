package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// NodeRolloutStatus is the engine's account of a rollout. Its size does not depend on the pool's.
type NodeRolloutStatus struct {
	// ObservedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// ObservedRequest is the value of the refit.dev/request annotation that this status answers.
	// +optional
	ObservedRequest string `json:"observedRequest,omitempty"`
	// Revision identifies the target and the template.
	// +optional
	Revision string `json:"revision,omitempty"`
	// Template is a digest of the provider's templates for new machines.
	// +optional
	Template string `json:"template,omitempty"`
	// LastComplete is when the rollout last became Complete. Failures from before then no longer count.
	// +optional
	LastComplete *metav1.MicroTime `json:"lastComplete,omitempty"`
	// Phase is Progressing, Waiting, Complete, Paused, Blocked, Incomplete, Halted, Aborted or RolledBack.
	// +optional
	Phase RolloutPhase `json:"phase,omitempty"`
	// Nodes counts the pool's nodes by state.
	// +optional
	Nodes NodeCounts `json:"nodes,omitzero"`
	// MaxUnavailable is spec.maxUnavailable resolved to a number.
	// +optional
	MaxUnavailable int32 `json:"maxUnavailable,omitempty"`
	// MaxSurge is spec.maxSurge resolved to a number.
	// +optional
	MaxSurge int32 `json:"maxSurge,omitempty"`
	// Failures is the number that counts towards spec.maxFailures.
	// +optional
	Failures int32 `json:"failures,omitempty"`
	// Forecast is set while the rollout goes on by itself.
	// +optional
	Forecast *Forecast `json:"forecast,omitempty"`
	// FirstForecast is the course that was expected when the latest round began. It stays until the next one does.
	// +optional
	FirstForecast *FirstForecast `json:"firstForecast,omitempty"`

	// Followed is the version that target.follow has chosen.
	// +optional
	Followed *Followed `json:"followed,omitempty"`
	// DeadTime sums up how long the restarted nodes sent no heartbeat.
	// +optional
	DeadTime *DeadTime `json:"deadTime,omitempty"`

	// Round is the round that is open.
	// +optional
	Round *Round `json:"round,omitempty"`
	// History has the latest rounds, the open one included, oldest first. spec.historyLimit says how many.
	// +optional
	// +listType=atomic
	History []RoundRecord `json:"history,omitempty"`
	// Milestone is the latest one that was announced.
	// +optional
	Milestone *Milestone `json:"milestone,omitempty"`
	// Hooks is how far the hooks of the whole rollout have come.
	// +optional
	Hooks HookStatus `json:"hooks,omitzero"`
	// Window is set if the rollout has windows, or a freeze lies ahead.
	// +optional
	Window *WindowStatus `json:"window,omitempty"`
	// Holds is a sample of the outdated nodes under a hold, the longest held first.
	// +optional
	// +listType=atomic
	Holds []HeldNode `json:"holds,omitempty"`
	// Active is a sample of the nodes under way.
	// +optional
	// +listType=atomic
	Active []ActiveNode `json:"active,omitempty"`
	// Waits is a sample of what nodes wait for, grouped by cause, the most pressing first.
	// +optional
	// +listType=atomic
	Waits []WaitGroup `json:"waits,omitempty"`
	// Warnings is a sample of risks that do not stop the rollout.
	// +optional
	// +listType=atomic
	Warnings []WaitGroup `json:"warnings,omitempty"`
	// Conditions are Ready, Reconciling and Stalled.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// DeadTime sums up the dead times of each node's latest restart.
type DeadTime struct {
	// Nodes is how many were measured.
	Nodes int32 `json:"nodes"`
	// Median is their median.
	Median metav1.Duration `json:"median"`
	// P99 is their 99th percentile.
	P99 metav1.Duration `json:"p99"`
}

// NodeCounts counts a pool's nodes. All but Total, Unavailable and Surge add up to Total.
type NodeCounts struct {
	// Total is the size of the pool.
	Total int32 `json:"total"`
	// Current nodes are at the target.
	Current int32 `json:"current"`
	// Outdated nodes wait for their turn, are blocked or were skipped.
	Outdated int32 `json:"outdated"`
	// Upgrading nodes are under way.
	Upgrading int32 `json:"upgrading"`
	// Held nodes are outdated and under a hold.
	Held int32 `json:"held"`
	// Failed nodes wait for a retry.
	Failed int32 `json:"failed"`
	// Unknown nodes have a version that has not been read.
	Unknown int32 `json:"unknown"`
	// Unavailable nodes are out of service, whatever the cause.
	Unavailable int32 `json:"unavailable"`
	// Surge is how many new machines have been ordered, and are not yet kept or returned.
	// +optional
	Surge int32 `json:"surge,omitempty"`
}

// ActiveNode is a node under way.
type ActiveNode struct {
	// Name is the node's name.
	Name string `json:"name"`
	// Phase is how far it has come.
	Phase UpgradePhase `json:"phase"`
	// Since is when that phase began.
	Since metav1.Time `json:"since"`
}

// Wait says why something does not go on, or went wrong, and what would help.
type Wait struct {
	// Reason is the kind of cause.
	Reason Reason `json:"reason"`
	// Object is the object at the root of it, as "kind namespace/name".
	// +optional
	Object string `json:"object,omitempty"`
	// Message gives the facts.
	Message string `json:"message"`
	// Remedy is what a person can do.
	// +optional
	Remedy string `json:"remedy,omitempty"`
}

// WaitGroup is one cause and the nodes that share it.
type WaitGroup struct {
	Wait `json:",inline"`
	// Count is the number of nodes.
	Count int32 `json:"count"`
	// Nodes is a sample of their names.
	// +optional
	// +listType=atomic
	Nodes []string `json:"nodes,omitempty"`
}

// RolloutPhase sums up a rollout.
type RolloutPhase string

// The phases of a rollout. In all but Progressing no node is under way.
const (
	// RolloutProgressing means that work is going on, or will go on by itself.
	RolloutProgressing RolloutPhase = "Progressing"
	// RolloutWaiting means that it will go on by itself, after a soak, a freeze or another rollout, or in its next window.
	RolloutWaiting RolloutPhase = "Waiting"
	// RolloutComplete means that every node is at the target.
	RolloutComplete RolloutPhase = "Complete"
	// RolloutPaused means that a person paused it.
	RolloutPaused RolloutPhase = "Paused"
	// RolloutBlocked means that the cluster has to change before another node can start.
	RolloutBlocked RolloutPhase = "Blocked"
	// RolloutIncomplete means that what is left waits for a person, or is held, leased, skipped, newer or failed.
	RolloutIncomplete RolloutPhase = "Incomplete"
	// RolloutHalted means that maxFailures is reached, or that the first wave, a rollback or a hook of the rollout has failed.
	RolloutHalted RolloutPhase = "Halted"
	// RolloutAborted means that a person aborted it and its temporary changes are undone.
	RolloutAborted RolloutPhase = "Aborted"
	// RolloutRolledBack means that a person has refused its revision, and the nodes run what they ran before.
	RolloutRolledBack RolloutPhase = "RolledBack"
)

// The condition types of a NodeRollout.
const (
	ConditionReady       = "Ready"
	ConditionReconciling = "Reconciling"
	ConditionStalled     = "Stalled"
)
