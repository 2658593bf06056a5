package plan

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

// Decision is every effect that is due. An effect that is not performed is
// decided again, so the performer may put off those that are not urgent.
type Decision struct {
	Nodes    []NodeWrite
	Removals []lifecycle.Removal
	Recounts []Recount
	Steps    []Step
	// Cancels are running steps whose result is no longer wanted.
	Cancels  []fleet.RunKey
	Records  []RecordWrite
	Machines []MachineWrite
	Rollouts []RolloutWrite
	Calls    []Call
	Tasks    []fleet.Task
	Leases   []LeaseWrite
	StandIns []lifecycle.StandIn
	Webhooks []WebhookWrite
	// Checks are the rollouts whose preflight checks are due.
	Checks []*fleet.Rollout
	// Lists are the rollouts whose lists of versions are to be read.
	Lists []*fleet.Rollout
	// Probe asks to keep Engine.Unready up to date.
	Probe bool
	// Retired are Nodes to delete, whose machines are gone.
	Retired []*fleet.Node

	// NextPrune updates that of Pending.
	NextPrune map[types.UID]time.Time

	// Verdicts says for every node of every rollout where it stands.
	Verdicts []Verdict
	// Wake is when to decide again if nothing happens, or zero.
	Wake time.Time
}

// NodeWrite gives a node a new face, on condition that the node has not changed.
type NodeWrite struct {
	Node *fleet.Node
	Face fleet.Face
	// Urgent is false for mere labels and taints.
	Urgent bool
	// Then is the step to run once the write is stored.
	Then *Step
}

// Recount asks for an uncached list of a node's pods.
type Recount struct {
	Node *fleet.Node
	For  time.Time
}

// Step asks to run a script.
type Step struct {
	Key fleet.RunKey
	// Name is the key's step, except that a rollback has the key of apply.
	Name    api.Step
	Tag     string
	Script  string
	Env     []string
	Timeout time.Duration
	// Urgent is false for a version step that no slot waits for.
	Urgent bool
	Route  fleet.Route
	// ID names the act, which a host performs once, and BootID the only boot in which it may start. Either may be empty.
	ID, BootID string
	// Resume only asks the host for the outcome of that act.
	Resume bool
}

// Call asks a rollout's provider for something.
type Call struct {
	Key     fleet.CallKey
	Tag     string
	Rollout string
	Replace api.Replace
	Request fleet.Request
	// Nodes are those to inspect.
	Nodes []api.Machine
}

// RecordWrite creates a NodeUpgrade that has no resource version, and else updates or deletes it.
type RecordWrite struct {
	Upgrade *api.NodeUpgrade
	Delete  bool
	Urgent  bool
	// Opens means that a swap or a controlPlane step begins with it, so that it must stay in flight until its outcome is known.
	Opens bool
}

// LeaseWrite creates a maintenance Lease that has no resource version, and else updates or deletes it.
type LeaseWrite struct {
	Lease  *coordinationv1.Lease
	Delete bool
}

// Sent notes that the write is being sent, and returns its object.
func (w LeaseWrite) Sent(pending *fleet.Pending) fleet.Object {
	name := types.NamespacedName{Namespace: w.Lease.Namespace, Name: w.Lease.Name}
	if w.Lease.Spec.HolderIdentity == nil {
		pending.Releases[name] = w.Lease.ResourceVersion
	}
	return fleet.Object{Kind: fleet.LeaseKind, NamespacedName: name}
}

// WebhookWrite changes the failure policies of a configuration, on condition that it has not changed.
type WebhookWrite struct {
	Set *fleet.WebhookSet
	// Relaxed is the record to store, or to remove if it is empty.
	Relaxed api.Relaxation
	// Relax and Restore are indexes of its webhooks.
	Relax, Restore []int
}

// MachineWrite suspends or resumes a Machine's health check.
type MachineWrite struct {
	Machine fleet.Machine
	Shield  bool
}

// RolloutWrite sets a rollout's status or, if that is nil, its finalizers.
type RolloutWrite struct {
	Rollout    *fleet.Rollout
	Status     *api.NodeRolloutStatus
	Finalizers []string
}

// Object identifies what the write changes.
func (w RolloutWrite) Object() fleet.Object {
	if w.Status != nil {
		return fleet.Named(fleet.StatusKind, w.Rollout.Name)
	}
	return fleet.Named(fleet.RolloutKind, w.Rollout.Name)
}

// Verdict is where one node stands in one rollout.
type Verdict struct {
	Rollout, Node string
	// State is empty while the node's version is unknown.
	State api.NodeState
	Wait  *api.Wait
	// Upgrade is the latest attempt, if there is one.
	Upgrade *api.NodeUpgrade
}
