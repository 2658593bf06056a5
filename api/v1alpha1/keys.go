package v1alpha1

// Keys on a Node.
const (
	// LabelState holds the node's NodeState over all rollouts.
	LabelState = "refit.dev/state"
	// LabelRevisionPrefix, followed by a rollout's name, holds the revision
	// that the node was last found to match.
	LabelRevisionPrefix = "revision.refit.dev/"
	// AnnotationHold keeps a node from being upgraded. Its value is the reason.
	AnnotationHold = "refit.dev/hold"
	// AnnotationClaim holds a Claim as JSON while a rollout upgrades the node.
	AnnotationClaim = "refit.dev/claim"
	// AnnotationArrival holds an Arrival as JSON on a new node, until it is kept or returned.
	AnnotationArrival = "refit.dev/arrival"
	// AnnotationOrder is on a NodeClaim that Refit has made, until it is kept. Karpenter copies it to the Node.
	AnnotationOrder = "refit.dev/order"
	// AnnotationUpgrade asks for a node's replacement under the strategy OnDelete, whatever its value.
	AnnotationUpgrade = "refit.dev/upgrade"
	// TaintOutdated is the PreferNoSchedule taint that steers pods away from
	// nodes that will soon be drained.
	TaintOutdated = "refit.dev/outdated"
)

// Keys on a NodeRollout. Steering lives in annotations so that applying the
// manifest again cannot undo it.
const (
	// AnnotationPaused pauses the rollout, whatever its value.
	AnnotationPaused = "refit.dev/paused"
	// AnnotationAborted holds the revision that was aborted. Another target is not affected.
	AnnotationAborted = "refit.dev/aborted"
	// AnnotationRetry forgives earlier failures and skips whenever its value changes.
	AnnotationRetry = "refit.dev/retry"
	// AnnotationRequest makes the engine read every node's version afresh
	// whenever its value changes. status.observedRequest echoes it.
	AnnotationRequest = "refit.dev/request"
	// Finalizer is present while nodes carry temporary changes of the rollout,
	// and on a NodeUpgrade while it is the only record of a machine.
	Finalizer = "refit.dev/cleanup"
)

// LabelRollout on a NodeUpgrade names its rollout.
const LabelRollout = "refit.dev/rollout"

// The Lease that elects the single active engine, and its labels.
const (
	LeaseNamespace = "kube-system"
	LeaseName      = "refit"
	// LabelEngine names the command that holds the Lease.
	LabelEngine = "refit.dev/engine"
	// LabelLocalCommands is "true" if the holder runs steps of the Local transport.
	LabelLocalCommands = "refit.dev/local-commands"
)

// NodeState is the value of LabelState.
type NodeState string

// The states of a node.
const (
	NodeCurrent   NodeState = "Current"
	NodeOutdated  NodeState = "Outdated"
	NodeUpgrading NodeState = "Upgrading"
	NodeHeld      NodeState = "Held"
	NodeFailed    NodeState = "Failed"
)

// Exit codes with which a step says more than "failed".
const (
	// ExitNotInPlace means that the update cannot be done in place and nothing was changed.
	ExitNotInPlace = 69
	// ExitRetry asks for a bounded retry.
	ExitRetry = 75
	// ExitConnectionLost is how ssh ends when a restart takes its connection.
	ExitConnectionLost = 255
)
