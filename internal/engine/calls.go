package engine

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/plan"
	"refit.dev/refit/internal/provider"
)

// callLimit cuts off a call to a provider's API. Scripts have a timeout of their own.
const callLimit = 2 * time.Minute

// opened is a rollout's provider, and the tag of the spec that it was made from.
type opened struct {
	provider.Provider
	tag string
}

// call asks a provider beside the loop. Calls end with the engine, and the next one repeats them.
func (e *engine) call(c plan.Call) {
	last := e.pending.Calls[c.Key]
	if last.Running {
		return
	}
	p, err := e.provider(c)
	last.Running = true
	e.pending.Calls[c.Key] = last
	started, ctx := time.Now(), provider.While(e.acting, e.writer.held)
	e.acts.Go(func() {
		var reply fleet.Reply
		var inventory *fleet.Inventory
		if err == nil {
			reply, inventory, err = ask(ctx, p, c)
		}
		if err != nil {
			reply = fleet.Reply{Progress: fleet.Unsure, Machine: reply.Machine, Message: err.Error()}
		}
		ended := time.Now()
		e.inbox.post(func() {
			if err != nil && reply.Message != last.Reply.Message {
				e.Log.Warn("a call to the provider failed and will be tried again", "rollout", c.Rollout, "call", c.Key.Verb, "error", fleet.Text(reply.Message, 500))
			}
			e.pending.Calls[c.Key] = e.pending.Calls[c.Key].Finish(c.Tag, reply, inventory, started, ended)
		})
	})
}

func (e *engine) provider(c plan.Call) (provider.Provider, error) {
	if p := e.providers[c.Key.Rollout]; p.tag == c.Tag {
		return p.Provider, nil
	}
	p, err := e.Providers(e.acting, c.Rollout, c.Replace)
	if err == nil {
		e.providers[c.Key.Rollout] = opened{Provider: p, tag: c.Tag}
	}
	return p, err
}

func ask(ctx context.Context, p provider.Provider, c plan.Call) (reply fleet.Reply, _ *fleet.Inventory, err error) {
	if c.Replace.Command == nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, callLimit)
		defer cancel()
	}
	switch c.Key.Verb {
	case fleet.VerbInspect:
		inventory, err := p.Inspect(ctx, c.Nodes)
		if err != nil {
			return reply, nil, err
		}
		return fleet.Reply{Progress: fleet.Done}, &inventory, nil
	case fleet.VerbCreate:
		reply, err = p.Create(ctx, c.Request)
	case fleet.VerbKeep:
		reply, err = p.Keep(ctx, c.Request)
	case fleet.VerbCancel:
		reply, err = p.Cancel(ctx, c.Request)
	case fleet.VerbDelete:
		reply, err = p.Delete(ctx, c.Request)
	case fleet.VerbRestore:
		reply, err = p.Restore(ctx)
	default:
		err = fmt.Errorf("providers have no call %q", c.Key.Verb)
	}
	return reply, nil, err
}

// retire deletes the Node of a machine that is gone, and no other of its name.
func (e *engine) retire(n *fleet.Node) {
	e.write(fleet.Named(fleet.NodeKind, n.Name), fleet.Write{}, true, func(s sender) outcome {
		return deletion(s, func(ctx context.Context) error {
			return s.Core.CoreV1().Nodes().Delete(ctx, n.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &n.UID}})
		})
	})
}
