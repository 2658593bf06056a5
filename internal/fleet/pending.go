package fleet

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
)

// Pending is what an engine knows and the cluster does not show: who it is, its
// acts in flight, and their results. Losing it costs time, never safety.
type Pending struct {
	Engine Engine
	// Stale says why the fleet cannot be trusted. Nothing is started meanwhile.
	Stale     string
	Writes    map[Object]Write
	Runs      map[RunKey]Run
	Evictions map[types.UID]Eviction
	// Recounts is keyed by the node's UID.
	Recounts map[types.UID]Recount
	Calls    map[CallKey]Call
	Tasks    map[TaskKey]TaskRun
	// Checks and Forecasts are keyed by the rollout's UID.
	Checks    map[types.UID]Check
	Forecasts map[types.UID]Forecast
	// Lists holds the lists of versions by the rollout's UID, and Heartbeats those of restarting nodes by theirs.
	Lists      map[types.UID]List
	Heartbeats map[types.UID][]Heartbeat
	Contests   map[Object]Contest
	// Releases holds the resource versions of the maintenance Leases whose release has been sent, for as long as the fleet shows those.
	Releases map[types.NamespacedName]string
	// NextPrune is when a rollout's history may next be searched for records to delete.
	NextPrune map[types.UID]time.Time
}

// NewPending returns the knowledge of an engine that has just started.
func NewPending() *Pending {
	return &Pending{
		Writes:     map[Object]Write{},
		Runs:       map[RunKey]Run{},
		Evictions:  map[types.UID]Eviction{},
		Recounts:   map[types.UID]Recount{},
		Calls:      map[CallKey]Call{},
		Tasks:      map[TaskKey]TaskRun{},
		Checks:     map[types.UID]Check{},
		Forecasts:  map[types.UID]Forecast{},
		Lists:      map[types.UID]List{},
		Heartbeats: map[types.UID][]Heartbeat{},
		Contests:   map[Object]Contest{},
		Releases:   map[types.NamespacedName]string{},
		NextPrune:  map[types.UID]time.Time{},
	}
}

// Engine describes the engine that decides.
type Engine struct {
	// Executes holds the rollouts whose steps it may run.
	Executes map[types.UID]bool
	// Resident means that it stays, so that it must report the rollouts that it cannot execute.
	Resident bool
	// Explains means that it only says what would happen, and takes stored versions on trust.
	Explains bool
	// Models means that it works on a model, where nobody reads the history or is burdened by it.
	Models bool
	// OnRequest means that it starts only the nodes that a person has asked for.
	OnRequest bool
	// Leaving means that it is about to stop with no successor.
	Leaving bool
	// Since is when it could begin to act. A drain's deadline does not count the time before.
	Since time.Time
	Host  Host
	// Server is the API server's version, once that is known.
	Server string
	// Unready says why the API server is not known to be ready. It is kept up to date while a control-plane node is due.
	Unready      string
	UnreadySince time.Time
}

// Host is where the engine itself runs, as far as it can tell.
type Host struct{ Node, BootID, Pod string }

// Is reports whether the engine runs on this node.
func (h Host) Is(n *Node) bool { return h.Node == n.Name || (h.BootID != "" && h.BootID == n.BootID) }

// Object identifies something that the engine writes.
type Object struct {
	Kind ObjectKind
	types.NamespacedName
}

// ObjectKind is the kind of an Object.
type ObjectKind string

// The kinds that the engine writes.
const (
	NodeKind    ObjectKind = "node"
	RolloutKind ObjectKind = "noderollout"
	StatusKind  ObjectKind = "noderollout/status"
	UpgradeKind ObjectKind = "nodeupgrade"
	MachineKind ObjectKind = "machine"
	LeaseKind   ObjectKind = "lease"
	PodKind     ObjectKind = "pod"

	ValidatingKind ObjectKind = "validatingwebhookconfiguration"
	MutatingKind   ObjectKind = "mutatingwebhookconfiguration"
)

// Named identifies a cluster-scoped object.
func Named(kind ObjectKind, name string) Object {
	return Object{Kind: kind, NamespacedName: types.NamespacedName{Name: name}}
}

// Ref names the object for people.
func (o Object) Ref() string {
	if o.Namespace == "" {
		return string(o.Kind) + " " + o.Name
	}
	return string(o.Kind) + " " + o.String()
}

// Write is the latest write to an object.
type Write struct {
	InFlight bool
	// Node or Upgrade is what the object will be if a write in flight succeeds.
	Node    *Node
	Upgrade *api.NodeUpgrade
	// At is when it ended. Failures counts the tries in a row that have failed, the last with Err.
	At       time.Time
	Failures int
	Err      string
	// Conflicting is since when writes in a row have found the object changed or gone, or zero if the last has not.
	Conflicting time.Time
}

// doubtFor is how long the watch gets to show whether a write that failed was stored after all, or what it has conflicted with.
const doubtFor = 5 * time.Second

// InDoubt reports whether a write of Refit's may have undone what the fleet shows of an object: it is on its way, or its reply
// was lost, which a later write then finds as a conflict.
func (p *Pending) InDoubt(o Object, clock *Clock) bool {
	w := p.Writes[o]
	return w.InFlight || ((w.Failures > 0 || !w.Conflicting.IsZero()) && !clock.Reached(w.At.Add(doubtFor)))
}

// Open returns, by name, the writes to a cluster-scoped kind that are in flight or were refused.
// They are few, so a lookup for each node costs much less there than in Writes.
func (p *Pending) Open(kind ObjectKind) map[string]Write {
	open := map[string]Write{}
	for o, w := range p.Writes {
		if (w.InFlight || w.Failures > 0) && o.Kind == kind {
			open[o.Name] = w
		}
	}
	return open
}

// RunKey identifies one step of one rollout on one node.
type RunKey struct {
	Rollout, Node types.UID
	Step          api.Step
}

// Run is what is known of a step.
type Run struct {
	// Running is the tag of the run in progress, which began at Started.
	Running string
	Started time.Time
	// Tag says what the last finished run was good for.
	Tag    string
	Ended  time.Time
	Result api.StepResult
	// Printed is the last line of its standard output.
	Printed string
	// Misses counts the runs in a row with that tag that did not succeed.
	Misses int
	// Changed means that the host has given another answer since the last run began.
	Changed bool
}

// Succeeded reports whether the last finished run did its job. A version step must also print something.
func (r Run) Succeeded() bool {
	return r.Result.Exited(0) && (r.Result.Step != api.StepVersion || r.Printed != "")
}

// Finish records the end of the run in progress.
func (r Run) Finish(result api.StepResult, stdout string, now time.Time) Run {
	next := Run{Tag: r.Running, Ended: now, Result: result, Printed: PrintedVersion(stdout), Changed: r.Changed}
	if !next.Succeeded() {
		next.Misses = 1
		if r.Tag == r.Running {
			next.Misses += r.Misses
		}
	}
	return next
}

// Removal is a way to make a pod leave.
type Removal int

// The removals, from the gentlest. All but Evict need the Force policy.
const (
	Evict Removal = iota
	// Delete passes over budgets and keeps the grace period.
	Delete
	// Kill also ends a grace period that has run out.
	Kill
)

// Answer is the API server's reply to a removal.
type Answer int

// The answers.
const (
	Unanswered Answer = iota
	Accepted
	// OverBudget is a budget's refusal.
	OverBudget
	// Denied is any other refusal or error.
	Denied
)

// Eviction is the latest try to remove a pod. Node is the one that is drained, if any.
type Eviction struct {
	Removal        Removal
	Node, Workload types.UID
	// Budget is the pod's budget, and BudgetVersion its resource version before the try.
	Budget        types.NamespacedName
	BudgetVersion string
	// MayReturn means that the pod's successor may get past the cordon, and Returned that the pod came after it.
	MayReturn, Returned bool

	InFlight bool
	Sent     time.Time
	// Answer, Message and At are those of the last try that was answered.
	Answer  Answer
	Message string
	At      time.Time
	Tries   int
	// Unsure is when the last try ended that may have been carried out although it has failed.
	Unsure time.Time
}

// InDoubt reports whether the pod may be gone, and the watch has yet to show that.
func (e Eviction) InDoubt(clock *Clock) bool {
	return !e.Unsure.IsZero() && !clock.Reached(e.Unsure.Add(doubtFor))
}

// Recount is an uncached list of the pods on a node.
type Recount struct {
	InFlight bool
	// For is the start of the drain that it belongs to.
	For  time.Time
	At   time.Time
	Pods []*Pod
	Err  string
}
