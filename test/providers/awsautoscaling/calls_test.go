//go:build providers

package awsautoscaling

import (
	"context"
	"strings"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/provider"
)

// call is one of a provider's methods, bound to the provider.
type call func(context.Context, fleet.Request) (fleet.Reply, error)

func restore(p provider.Provider) call {
	return func(ctx context.Context, _ fleet.Request) (fleet.Reply, error) { return p.Restore(ctx) }
}

// patience is more calls than any request needs. moto does everything at once, so the calls need no pauses.
const patience = 5

// settle repeats a call, as the engine does, while it fails or is Underway. It returns the last reply.
func (r *rig) settle(do call, request *fleet.Request) (reply fleet.Reply) {
	for range patience {
		var err error
		if reply, err = do(r.t.Context(), *request); err != nil {
			reply.Progress, reply.Message = fleet.Unsure, err.Error()
		}
		request.Machine = fleet.Learn(request.Machine, reply.Machine)
		if reply.Progress != fleet.Unsure && reply.Progress != fleet.Underway {
			break
		}
	}
	return reply
}

func (r *rig) want(progress fleet.Progress, words string, do call, request *fleet.Request) {
	r.t.Helper()
	if reply := r.settle(do, request); reply.Progress != progress || !strings.Contains(reply.Message, words) {
		r.t.Fatalf("the reply is %+v, want progress %d and %q", reply, progress, words)
	}
}

func (r *rig) finish(do call, request *fleet.Request) {
	r.t.Helper()
	r.want(fleet.Done, "", do, request)
}

func (r *rig) restore() {
	r.t.Helper()
	r.finish(restore(r.open(nil)), &fleet.Request{})
}

// replace replaces the nth live instance, short of Restore, and returns its successor.
func (r *rig) replace(n int) instance {
	r.t.Helper()
	p := r.open(nil)
	order, removal := r.replacing(n)
	r.finish(p.Create, order)
	r.finish(p.Delete, removal)
	r.finish(p.Keep, order)
	return r.instance(order.Machine.Name)
}
