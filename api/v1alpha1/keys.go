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
	// AnnotationHoldSince and AnnotationHoldUntil are times in RFC 3339: when a hold began, and when it ends by itself.
	AnnotationHoldSince = "refit.dev/hold-since"
	AnnotationHoldUntil = "refit.dev/hold-until"
	// AnnotationWeight is an integer. A node waits until all of a higher weight have started.
	AnnotationWeight = "refit.dev/weight"
	// AnnotationClaim holds a Claim as JSON while a rollout upgrades the node.
	AnnotationClaim = "refit.dev/claim"
	// AnnotationArrival holds an Arrival as JSON on a new node, until it is kept or returned.
	AnnotationArrival = "refit.dev/arrival"
	// AnnotationOrder is on a NodeClaim that Refit has made, until it is kept. Karpenter copies it to the Node.
	AnnotationOrder = "refit.dev/order"
	// AnnotationUpgrade asks for a node's upgrade ahead of its turn, and is removed when the node is current.
	// A value that begins with "targets:" holds only for the digests of targets that follow.
	AnnotationUpgrade = "refit.dev/upgrade"
	// AnnotationRebootRequested holds the boot ID in which the node has asked the FleetLock server for leave to reboot.
	AnnotationRebootRequested = "refit.dev/reboot-requested"
	// TaintOutdated is the PreferNoSchedule taint that steers pods away from
	// nodes that will soon be drained.
	TaintOutdated = "refit.dev/outdated"
)

// Keys on a NodeRollout. Steering lives in annotations so that applying the
// manifest again cannot undo it.
const (
	// AnnotationPaused pauses the rollout, whatever its value. With that of AnnotationRolledBack, it pauses the rollback too.
	AnnotationPaused = "refit.dev/paused"
	// AnnotationAborted holds the revision that was aborted. Another target is not affected.
	AnnotationAborted = "refit.dev/aborted"
	// AnnotationApproved holds the token of the stage that was last approved.
	AnnotationApproved = "refit.dev/approved"
	// AnnotationApprovedBy holds an Approved as JSON: who gave that approval, and when.
	AnnotationApprovedBy = "refit.dev/approved-by"
	// AnnotationRolledBack holds the revision that is refused, without the template if nodes are upgraded in place, and optionally "/" and any text: when that
	// changes, rollbacks that have failed are tried again. Another revision is not affected.
	AnnotationRolledBack = "refit.dev/rolled-back"
	// AnnotationRetry forgives earlier failures and skips whenever its value changes.
	AnnotationRetry = "refit.dev/retry"
	// AnnotationRequest makes the engine read every node's version afresh
	// whenever its value changes. status.observedRequest echoes it.
	AnnotationRequest = "refit.dev/request"
	// Finalizer is present while nodes carry temporary changes of the rollout,
	// and on a NodeUpgrade while it is the only record of a machine.
	Finalizer = "refit.dev/cleanup"
)

// Keys on what Refit creates.
const (
	// LabelRollout names the rollout of a NodeUpgrade, a maintenance Lease, a hook's Job or a stand-in.
	LabelRollout = "refit.dev/rollout"
	// LabelStandIn marks an extra pod of drain.makeBeforeBreak, and holds the UID of its Deployment.
	LabelStandIn = "refit.dev/stand-in"
)

// AnnotationRelaxed holds a Relaxation as JSON on a webhook configuration. It is stored in the same conditional patch as the change.
const AnnotationRelaxed = "refit.dev/relaxed"

// MaintenanceHolder is Refit's identity in a node's maintenance Lease, whichever engine runs.
const MaintenanceHolder = "refit"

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
