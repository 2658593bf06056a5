package contract

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/provider"
)

// maxRequests is more than any call needs to change things with.
const maxRequests = 20

// Run tests a provider. Its parts run one after another, and leave the group at its size.
func Run(t *testing.T, rig Rig) {
	serial := 0
	for _, part := range []struct {
		name string
		test func(run)
	}{
		{"drift follows the template", run.drift},
		{"a replacement survives a crash after any request", run.replaceWithCrashes},
		{"an order can be cancelled after any request", run.cancelWithCrashes},
		{"a machine is named before it is cancelled", run.cancelUnnamed},
		{"orders at the same time get a machine each", run.manyAtOnce},
		{"the old machine can go first", run.deleteFirst},
		{"an engine that has lost the Lease makes no machine", run.fenced},
		{"a refusal has the provider's words and leaks nothing", run.starve},
	} {
		if !t.Run(part.name, func(t *testing.T) { part.test(run{Rig: rig, t: t, serial: &serial}) }) {
			return
		}
	}
}

func (r run) drift() {
	nodes, before := r.inspected()
	for _, n := range nodes {
		if drift := before.Entries[n.NodeUID].Drift; drift != "" {
			r.t.Errorf("%s has drifted from a template that has not changed: %s", n.Node, drift)
		}
	}
	if marks := r.census().Marks; len(marks) > 0 {
		r.t.Errorf("looking has left %v", marks)
	}
	if r.ChangeTemplate == nil {
		return
	}
	stranger := api.Machine{Node: "stranger", NodeUID: "stranger", ProviderID: "other:///stranger"}
	inventory, err := r.Open(nil).Inspect(r.t.Context(), []api.Machine{stranger})
	r.must(err)
	if inventory.Entries[stranger.NodeUID].Refusal == nil || inventory.Template != before.Template {
		r.t.Errorf("a node of no group is not refused, or changes the template: %+v", inventory)
	}
	r.must(r.ChangeTemplate(r.t.Context()))
	r.eventually("all nodes have drifted", func() error {
		_, after := r.inspected()
		if after.Template == before.Template || slices.ContainsFunc(nodes, func(n api.Machine) bool { return after.Entries[n.NodeUID].Drift == "" }) {
			return fmt.Errorf("the provider says %+v", after)
		}
		return nil
	})
}

func (r run) fenced() {
	if r.RunsScripts {
		return
	}
	nodes, _ := r.inspected()
	born, order := r.census().Born, r.request()
	order.Like = nodes[0]
	if reply, err := r.Open(nil).Create(provider.While(r.t.Context(), func() bool { return false }), order); !errors.Is(err, kube.ErrFenced) {
		r.t.Errorf("it replies %+v, %v", reply, err)
	}
	r.wantGroup(nodes, born, born)
}

// replaceWithCrashes crashes each call after its first request, then each after its second, and so on.
func (r run) replaceWithCrashes() {
	for after, crashed := 1, true; crashed; after++ {
		if after > maxRequests {
			r.t.Fatal("the calls keep changing things")
		}
		nodes, before := r.inspected()
		born, at := r.census().Born, after%len(nodes)
		order, removal := r.request(), r.request()
		order.Like, removal.Machine = nodes[at], nodes[at]

		crashed = r.crash(provider.Provider.Create, order, after)
		r.finish(provider.Provider.Create, &order)
		made := r.joined(order)
		r.wantGroup(append(slices.Clone(nodes), made), born+1, born+1)
		if r.ChoosesZone && made.Zone != order.Like.Zone {
			r.t.Errorf("%s is in zone %q, want %q", made.Node, made.Zone, order.Like.Zone)
		}
		if _, now := r.inspected(); now.Entries[made.NodeUID].Drift != "" || now.Template != before.Template {
			r.t.Errorf("%s has drifted at birth, or the template has changed: %+v", made.Node, now)
		}

		crashed = r.crash(provider.Provider.Delete, removal, after) || crashed
		r.finish(provider.Provider.Delete, &removal)
		r.finish(provider.Provider.Delete, &removal)
		crashed = r.crash(provider.Provider.Keep, order, after) || crashed
		r.finish(provider.Provider.Keep, &order)
		crashed = r.crash(restore, fleet.Request{}, after) || crashed
		r.wantRestored()
		nodes[at] = made
		r.wantGroup(nodes, born+1, born+1)
	}
}

func (r run) cancelWithCrashes() {
	cancel := func(createAfter, cancelAfter int) (createCrashed, cancelCrashed bool) {
		if min(createAfter, cancelAfter) > maxRequests {
			r.t.Fatal("the calls keep changing things")
		}
		nodes, _ := r.inspected()
		born, order := r.census().Born, r.request()
		order.Like = nodes[0]
		if createAfter > 0 {
			createCrashed = r.crash(provider.Provider.Create, order, createAfter)
		}
		cancelCrashed = r.crash(provider.Provider.Cancel, order, cancelAfter)
		r.finish(provider.Provider.Cancel, &order)
		r.finish(provider.Provider.Cancel, &order)
		r.wantRestored()
		r.wantGroup(nodes, born, born+1)
		return createCrashed, cancelCrashed
	}
	const never = maxRequests + 1
	cancel(0, never)
	for after, crashed := 1, true; crashed; after++ {
		crashed, _ = cancel(after, never)
	}
	for after, crashed := 1, true; crashed; after++ {
		_, crashed = cancel(never, after)
	}
}

// cancelUnnamed loses the replies to an order. Its node may have pods, which only the engine can drain.
func (r run) cancelUnnamed() {
	nodes, _ := r.inspected()
	born, order := r.census().Born, r.request()
	order.Like = nodes[0]
	told := order
	r.finish(provider.Provider.Create, &told)
	made := r.joined(told)
	r.eventually("the provider names the machine", func() error {
		err := r.try(provider.Provider.Cancel, &order)
		if err == nil {
			r.t.Fatal("the order was cancelled before its node could be drained")
		}
		if order.Named() {
			return nil
		}
		return err
	})
	if !fleet.SameMachine(order.Machine, made) {
		r.t.Errorf("the provider names %+v, want %+v", order.Machine, made)
	}
	r.wantGroup(append(slices.Clone(nodes), made), born+1, born+1)
	r.finish(provider.Provider.Cancel, &order)
	r.wantRestored()
	r.wantGroup(nodes, born+1, born+1)
}

// manyAtOnce replaces two machines and cancels a third order, with the calls of each step side by side.
func (r run) manyAtOnce() {
	nodes, _ := r.inspected()
	born := r.census().Born
	var orders, removals [3]fleet.Request
	for i := range orders {
		orders[i], removals[i] = r.request(), r.request()
		orders[i].Like, removals[i].Machine = nodes[i], nodes[i]
	}
	create, remove := provider.Provider.Create, provider.Provider.Delete
	r.together([]call{create, create}, &orders[0], &orders[1])
	r.together([]call{remove, create}, &removals[0], &orders[2])
	r.together([]call{provider.Provider.Keep, remove, provider.Provider.Cancel}, &orders[0], &removals[1], &orders[2])
	r.finish(provider.Provider.Keep, &orders[1])
	nodes[0], nodes[1] = r.joined(orders[0]), r.joined(orders[1])
	r.wantRestored()
	r.wantGroup(nodes, born+3, born+3)
}

// together shares one provider among the calls, as an engine does.
func (r run) together(calls []call, requests ...*fleet.Request) {
	r.t.Helper()
	p, done := r.Open(nil), make([]bool, len(calls))
	r.eventually("the calls are done", func() error {
		errs := make([]error, len(calls))
		var all sync.WaitGroup
		for i, do := range calls {
			all.Go(func() {
				if done[i] {
					return
				}
				reply, err := do(p, r.t.Context(), *requests[i])
				requests[i].Machine = fleet.Learn(requests[i].Machine, reply.Machine)
				if done[i] = err == nil && reply.Progress == fleet.Done; !done[i] {
					errs[i] = fmt.Errorf("%s has the reply %+v and the error %w", requests[i].ID, reply, err)
				}
			})
		}
		all.Wait()
		return errors.Join(errs...)
	})
}

func (r run) deleteFirst() {
	nodes, _ := r.inspected()
	born := r.census().Born
	order, removal := r.request(), r.request()
	order.Like, removal.Machine = nodes[0], nodes[0]
	r.finish(provider.Provider.Delete, &removal)
	r.wantGroup(nodes[1:], born, born)
	r.finish(provider.Provider.Create, &order)
	r.finish(provider.Provider.Keep, &order)
	nodes[0] = r.joined(order)
	if r.ChoosesZone && nodes[0].Zone != order.Like.Zone {
		r.t.Errorf("%s is in zone %q, want %q", nodes[0].Node, nodes[0].Zone, order.Like.Zone)
	}
	r.wantRestored()
	r.wantGroup(nodes, born+1, born+1)
}

func (r run) starve() {
	nodes, _ := r.inspected()
	born, order := r.census().Born, r.request()
	order.Like = nodes[0]
	words, feed, err := r.Starve(r.t.Context())
	r.must(err)
	r.eventually("the provider says "+words, func() error {
		reply, err := r.Open(nil).Create(r.t.Context(), order)
		if reply.Progress == fleet.Done {
			r.t.Fatal("the order is done")
		}
		order.Machine, order.Refused = fleet.Learn(order.Machine, reply.Machine), reply.Progress == fleet.Later || reply.Progress == fleet.Refused
		if err != nil || !strings.Contains(reply.Message, words) {
			return fmt.Errorf("its reply is %+v, and its error %w", reply, err)
		}
		return nil
	})
	r.finish(provider.Provider.Cancel, &order)
	r.must(feed(r.t.Context()))
	r.wantRestored()
	r.wantGroup(nodes, born, born+1)
}
