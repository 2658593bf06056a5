// Package contract holds every provider to the same promises, those of
// provider.Provider, with a crash after each request that a call makes.
package contract

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/provider"
)

const (
	waitLimit = 2 * time.Minute
	pollEvery = 100 * time.Millisecond
)

// Rig is a provider's counterpart with one group of at least three machines.
// Its functions look at the counterpart directly, never through the provider.
type Rig struct {
	// Open returns a new provider whose requests pass through the fuse, which may be nil.
	Open func(*Fuse) provider.Provider
	// Nodes returns the group's live machines that have a node, with Node, NodeUID, ProviderID and Zone.
	Nodes func(context.Context) ([]api.Machine, error)
	// Census counts the group.
	Census func(context.Context) (Census, error)
	// ChangeTemplate makes all machines drift. It is nil for a provider that has no template.
	ChangeTemplate func(context.Context) error
	// Starve makes the counterpart fail to make machines, in words that contain
	// the returned text, until the returned function is called.
	Starve func(context.Context) (words string, feed func(context.Context) error, err error)
	// ChoosesZone means that a new machine must be in the zone of the one that it is modelled on.
	ChoosesZone bool
	// RunsScripts means that it sends no requests of its own, which provider.While could stop.
	RunsScripts bool
}

// Census is the state of a group.
type Census struct {
	// Machines is how many exist, those without a node and those being removed included.
	Machines int
	// Wanted is the size that the counterpart aims at. Where it has none, it is Machines.
	Wanted int
	// Born is how many machines there have ever been.
	Born int
	// Marks lists Refit's temporary changes to the group and its machines.
	Marks []string
}

// run is one test on a rig.
type run struct {
	Rig
	t      *testing.T
	serial *int
}

// call is one of a provider's methods.
type call func(provider.Provider, context.Context, fleet.Request) (fleet.Reply, error)

func restore(p provider.Provider, ctx context.Context, _ fleet.Request) (fleet.Reply, error) { //nolint:revive // It has the form of a method.
	return p.Restore(ctx)
}

func (r run) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r run) eventually(what string, check func() error) {
	r.t.Helper()
	for deadline := time.Now().Add(waitLimit); ; time.Sleep(pollEvery) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting until %s: %v", what, err)
		}
	}
}

func (r run) request() fleet.Request {
	*r.serial++
	return fleet.Request{ID: fleet.Digest(r.t.Name()) + fmt.Sprint("-", *r.serial)}
}

func (r run) census() Census {
	r.t.Helper()
	census, err := r.Census(r.t.Context())
	r.must(err)
	return census
}

// inspected returns the nodes as the engine would pass them on, and the provider's word.
func (r run) inspected() ([]api.Machine, fleet.Inventory) {
	r.t.Helper()
	nodes, err := r.Nodes(r.t.Context())
	r.must(err)
	inventory, err := r.Open(nil).Inspect(r.t.Context(), nodes)
	r.must(err)
	for i := range nodes {
		entry, ok := inventory.Entries[nodes[i].NodeUID]
		if !ok || entry.Refusal != nil {
			r.t.Fatalf("the provider has no word on %s, or refuses it: %+v", nodes[i].Node, entry.Refusal)
		}
		nodes[i].Group, nodes[i].Name, nodes[i].Shape = entry.Group, entry.Name, entry.Shape
	}
	return nodes, inventory
}

// finish repeats a call, each time on a new provider, until it is Done. As the engine
// does, it tells the provider what that has said before.
func (r run) finish(do call, request *fleet.Request) {
	r.t.Helper()
	r.eventually("the request "+request.ID+" is done", func() error { return r.try(do, request) })
}

func (r run) try(do call, request *fleet.Request) error {
	r.t.Helper()
	reply, err := do(r.Open(nil), r.t.Context(), *request)
	if err != nil {
		return err
	}
	request.Machine = fleet.Learn(request.Machine, reply.Machine)
	if reply.Progress == fleet.Refused {
		r.t.Fatalf("the request %s was refused: %s", request.ID, reply.Message)
	}
	if reply.Progress != fleet.Done {
		return fmt.Errorf("its progress is %d: %s", reply.Progress, reply.Message)
	}
	return nil
}

// crash repeats a call until it is Done or has made this many requests, and reports
// whether it crashed. Its replies are lost, as they are if the engine has not stored them.
func (r run) crash(do call, request fleet.Request, after int) bool {
	r.t.Helper()
	ctx, stop := context.WithCancel(r.t.Context())
	defer stop()
	fuse := &Fuse{left: after, onBlow: stop}
	p := r.Open(fuse)
	r.eventually("the call crashes or is done", func() error {
		reply, err := do(p, ctx, request)
		if fuse.Blown() || (err == nil && reply.Progress == fleet.Done) {
			return nil
		}
		request.Machine = fleet.Learn(request.Machine, reply.Machine)
		return fmt.Errorf("its reply is %+v, and its error %w", reply, err)
	})
	return fuse.Blown()
}

// joined waits for the node of an order.
func (r run) joined(order fleet.Request) (node api.Machine) {
	r.t.Helper()
	r.eventually("the machine of "+order.ID+" has a node", func() error {
		nodes, err := r.Nodes(r.t.Context())
		i := slices.IndexFunc(nodes, func(n api.Machine) bool { return fleet.SameMachine(order.Machine, n) })
		if err != nil || i < 0 {
			return fmt.Errorf("%+v is not among %+v: %w", order.Machine, nodes, err)
		}
		node = nodes[i]
		return nil
	})
	return node
}

// wantGroup waits until the group is exactly these nodes, and checks how many machines it has ever had.
func (r run) wantGroup(want []api.Machine, leastBorn, mostBorn int) {
	r.t.Helper()
	r.eventually("the group has settled", func() error {
		census := r.census()
		nodes, err := r.Nodes(r.t.Context())
		r.must(err)
		if census.Born > mostBorn {
			r.t.Fatalf("there have been %d machines, want at most %d", census.Born, mostBorn)
		}
		for _, w := range want {
			if !slices.ContainsFunc(nodes, func(n api.Machine) bool { return n.NodeUID == w.NodeUID }) {
				r.t.Fatalf("%s was removed", w.Node)
			}
		}
		if len(nodes) != len(want) || census.Machines != len(want) || census.Wanted != len(want) || census.Born < leastBorn {
			return fmt.Errorf("it has %d nodes and is %+v, want %d machines", len(nodes), census, len(want))
		}
		return nil
	})
}

func (r run) wantRestored() {
	r.t.Helper()
	r.finish(restore, &fleet.Request{})
	if marks := r.census().Marks; len(marks) > 0 {
		r.t.Errorf("these are left: %v", marks)
	}
}
