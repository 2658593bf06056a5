//go:build providers

package clusterapi

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"k8s.io/client-go/rest"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/provider"
	"refit.dev/refit/internal/provider/clusterapi"
	"refit.dev/refit/test/providers/contract"
	"refit.dev/refit/test/sandbox"
)

type call func(provider.Provider, context.Context, fleet.Request) (fleet.Reply, error)

var (
	create  call = provider.Provider.Create
	keep    call = provider.Provider.Keep
	cancel  call = provider.Provider.Cancel
	remove  call = provider.Provider.Delete
	restore call = func(p provider.Provider, ctx context.Context, _ fleet.Request) (fleet.Reply, error) {
		return p.Restore(ctx)
	}
)

func (p pool) spec() api.ClusterAPI {
	return api.ClusterAPI{Namespace: p.namespace, MachineDeployments: append([]string{p.name}, p.also...)}
}

func (p pool) open(fuse *contract.Fuse) provider.Provider {
	config := shared.ConfigFor(sandbox.Refit)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return fuse.Guard(next, func(r *http.Request) bool { return contract.NotGet(r) && !isDryRun(r) })
	})
	return p.openWith(config, p.spec())
}

func (p pool) openWith(config *rest.Config, spec api.ClusterAPI) provider.Provider {
	p.t.Helper()
	opened, err := clusterapi.New(spec, p.rollout, config, nil)
	p.must(err)
	return opened
}

// isDryRun looks into the body, where client-go puts the options of a deletion.
func isDryRun(r *http.Request) bool {
	if r.Method != http.MethodDelete {
		return false
	}
	body, err := r.GetBody()
	if err != nil {
		return false
	}
	options, err := io.ReadAll(body)
	return err == nil && strings.Contains(string(options), `"dryRun"`)
}

// inspect returns the pool's nodes as the engine would pass them on, and the provider's word.
func (p pool) inspect() ([]api.Machine, fleet.Inventory) {
	p.t.Helper()
	nodes, err := p.nodes(p.t.Context())
	p.must(err)
	inventory, err := p.open(nil).Inspect(p.t.Context(), nodes)
	p.must(err)
	for i, n := range nodes {
		nodes[i].Group, nodes[i].Name = inventory.Entries[n.NodeUID].Group, inventory.Entries[n.NodeUID].Name
	}
	return nodes, inventory
}

func orderLike(m api.Machine) *fleet.Request { return &fleet.Request{ID: unique("order"), Like: m} }

func removalOf(m api.Machine) *fleet.Request {
	return &fleet.Request{ID: unique("removal"), Machine: m}
}

// until repeats a call until its reply has this progress, and these words in its message.
func (p pool) until(do call, request *fleet.Request, progress fleet.Progress, words string) {
	p.t.Helper()
	opened := p.open(nil)
	p.eventually(fmt.Sprintf("progress %d and %q for %s", progress, words, request.ID), func(ctx context.Context) error {
		reply, err := do(opened, ctx, *request)
		request.Machine = fleet.Learn(request.Machine, reply.Machine)
		switch {
		case err != nil:
			return err
		case reply.Progress == progress && strings.Contains(reply.Message, words):
			return nil
		case reply.Progress != fleet.Underway:
			p.t.Fatalf("the reply to %s is %+v, want progress %d and %q", request.ID, reply, progress, words)
		}
		return fmt.Errorf("the reply is %+v", reply)
	})
}

func (p pool) finish(do call, request *fleet.Request) {
	p.t.Helper()
	p.until(do, request, fleet.Done, "")
}

// grow orders a machine and keeps it.
func (p pool) grow(like api.Machine) api.Machine {
	p.t.Helper()
	order := orderLike(like)
	p.finish(create, order)
	p.finish(keep, order)
	order.Machine.Group = p.name
	return order.Machine
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// interrupt repeats a call until it is about to send a request that before picks, and ends it there as a crash would.
func (p pool) interrupt(do call, request *fleet.Request, before func(*http.Request) bool) {
	p.t.Helper()
	config, crashed := shared.ConfigFor(sandbox.Refit), false
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if crashed = crashed || before(r); crashed {
				return nil, context.Canceled
			}
			return next.RoundTrip(r)
		})
	})
	opened := p.openWith(config, p.spec())
	p.eventually("the crash of "+request.ID, func(ctx context.Context) error {
		if reply, err := do(opened, ctx, *request); !crashed {
			return fmt.Errorf("the reply is %+v, and the error %w", reply, err)
		}
		return nil
	})
}

func deletesMachine(r *http.Request) bool { return r.Method == http.MethodDelete && !isDryRun(r) }

// afterDeletion picks the first change that follows the deletion of a Machine.
func afterDeletion() func(*http.Request) bool {
	deleted := false
	return func(r *http.Request) bool {
		follows := deleted && contract.NotGet(r)
		deleted = deleted || deletesMachine(r)
		return follows
	}
}
