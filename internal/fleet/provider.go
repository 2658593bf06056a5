package fleet

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
)

// Request is what a provider is told about one machine.
type Request struct {
	// ID is the same in every call about one order, or one removal. It is a valid
	// label value and part of an object's name, of at most 32 characters.
	ID string
	// Machine is the machine to remove or, for an order, what the provider has said of it so far.
	Machine api.Machine
	// Like is the machine that an order is modelled on. It may be gone.
	Like api.Machine
	// Refused means that the order's last answer was Refused or Later.
	Refused bool
	// Version and PreviousVersion are for scripts.
	Version, PreviousVersion string
}

// Named reports whether the request says enough of its machine to find that machine's node.
func (r Request) Named() bool { return r.Machine.Node != "" || r.Machine.ProviderID != "" }

// Progress is how far a provider has come with a request.
type Progress int

// The kinds of progress.
const (
	// Unsure means that the call failed, and may or may not have had its effect.
	Unsure Progress = iota
	// Underway means that the provider is at work, and should be asked again.
	Underway
	// Done means that nothing is left to do.
	Done
	// Later is a refusal that may pass, such as a lack of capacity. It is tried a few times more.
	Later
	// Refused is a refusal that needs a person.
	Refused
)

// Reply is a provider's answer to a request.
type Reply struct {
	Progress Progress
	// Machine holds an order's Name, Node and ProviderID, as soon as each is known.
	Machine api.Machine
	// Message is in the provider's own words, as far as it has any.
	Message string
	// Step is how the script ended, if one ran.
	Step *api.StepResult
}

// Replyf returns a reply with a formatted message.
func Replyf(progress Progress, format string, args ...any) Reply {
	return Reply{Progress: progress, Message: fmt.Sprintf(format, args...)}
}

// Inventory is a provider's word on the nodes of a pool.
type Inventory struct {
	// Template changes when, and only when, new machines would be different.
	Template string
	// Entries has one for each node that was asked about, by the node's UID.
	Entries map[types.UID]Entry
	// Warnings are risks that do not stop the rollout.
	Warnings []Objection
}

// Entry is a provider's word on one node.
type Entry struct {
	// Group, Name and Shape are as in api.Machine. They are empty if the provider does not have the machine.
	Group, Name, Shape string
	// Drift says how the machine differs from its group's template. It is empty if it does not.
	Drift string
	// Refusal says why the provider cannot replace the node, or Refit must not.
	Refusal *Objection
}

// Objection is a fault or risk in a provider's set-up.
type Objection struct {
	// Object is the one at the root of it, as "kind namespace/name".
	Object          string
	Message, Remedy string
}

// Verb names one of the calls to a provider.
type Verb string

// The verbs. The package provider says what each does.
const (
	VerbInspect Verb = "inspect"
	VerbCreate  Verb = "create"
	VerbKeep    Verb = "keep"
	VerbCancel  Verb = "cancel"
	VerbDelete  Verb = "delete"
	VerbRestore Verb = "restore"
)

// CallKey identifies the calls of one verb about one request. ID is empty for those about the whole pool.
type CallKey struct {
	Rollout types.UID
	Verb    Verb
	ID      string
}

// Call is what is known of the calls with one key.
type Call struct {
	Running bool
	// Tag says what the last reply was good for. That call lasted from Started to Ended.
	Tag            string
	Started, Ended time.Time
	Reply          Reply
	// Inventory is the last one that a call to inspect returned with that tag.
	Inventory *Inventory
	// Misses counts the replies in a row with that tag that were neither Underway nor Done, and Tries all with it.
	Misses, Tries int
}

// Finish records a reply.
func (c Call) Finish(tag string, reply Reply, inventory *Inventory, started, ended time.Time) Call {
	// What a provider has said of a machine holds, whatever it says next.
	reply.Machine = Learn(c.Reply.Machine, reply.Machine)
	if c.Tag != tag {
		c = Call{Tag: tag}
	}
	c.Running, c.Started, c.Ended, c.Reply = false, started, ended, reply
	c.Misses, c.Tries = c.Misses+1, c.Tries+1
	if reply.Progress == Underway || reply.Progress == Done {
		c.Misses = 0
	}
	if inventory != nil {
		c.Inventory = inventory
	}
	return c
}

// Learn adds a provider's news of a machine to what was known. What was known stays.
func Learn(known, news api.Machine) api.Machine {
	known.Name = cmp.Or(known.Name, news.Name)
	known.Node = cmp.Or(known.Node, news.Node)
	known.ProviderID = cmp.Or(known.ProviderID, news.ProviderID)
	return known
}

// SameMachine reports whether a node is that of an ordered machine, by the best evidence that both have.
func SameMachine(ordered, node api.Machine) bool {
	switch {
	case ordered.NodeUID != "":
		return ordered.NodeUID == node.NodeUID
	case ordered.ProviderID != "" && node.ProviderID != "":
		return ordered.ProviderID == node.ProviderID
	}
	return ordered.Node != "" && ordered.Node == node.Node
}
