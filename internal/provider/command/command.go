// Package command is the provider that runs the user's own create and delete scripts.
package command

import (
	"cmp"
	"context"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
	"refit.dev/refit/internal/transport"
)

const defaultTimeout = 15 * time.Minute

// Run runs one script to its end. An error means that its outcome is unknown.
type Run func(context.Context, transport.Command) (transport.Outcome, error)

// Local runs scripts on this machine.
func Local(ctx context.Context, c transport.Command) (transport.Outcome, error) {
	out := transport.Local{}.Start(ctx, c)()
	return out, ctx.Err()
}

// Provider runs scripts. They have no template and no groups.
type Provider struct {
	spec api.Command
	run  Run
}

// New returns the provider of these scripts.
func New(spec api.Command, run Run) *Provider { return &Provider{spec: spec, run: run} }

// Inspect has nothing against any node.
func (*Provider) Inspect(_ context.Context, nodes []api.Machine) (fleet.Inventory, error) {
	inventory := fleet.Inventory{Entries: map[types.UID]fleet.Entry{}}
	for _, n := range nodes {
		inventory.Entries[n.NodeUID] = fleet.Entry{}
	}
	return inventory, nil
}

// Create runs the create script, unless that has named the machine already.
func (p *Provider) Create(ctx context.Context, order fleet.Request) (fleet.Reply, error) {
	if order.Named() {
		return fleet.Reply{Progress: fleet.Done}, nil
	}
	reply, printed, err := p.script(ctx, api.StepCreate, p.spec.Create, order.Like, order)
	switch {
	case err != nil || reply.Progress != fleet.Done:
	case strings.Contains(printed, "://") && !strings.Contains(printed, " "):
		reply.Machine.ProviderID = printed
	case len(validation.IsDNS1123Subdomain(printed)) == 0:
		reply.Machine.Node = printed
	default:
		reply.Progress = fleet.Refused
		reply.Message = "the create step exited 0, but its last line is no node name or provider ID: \"" + printed +
			"\". If it has made a machine for the request " + order.ID + ", remove that yourself"
	}
	return reply, err
}

// Keep has nothing to do: a script's machines carry no marks.
func (*Provider) Keep(context.Context, fleet.Request) (fleet.Reply, error) {
	return fleet.Reply{Progress: fleet.Done}, nil
}

// Cancel deletes the order's machine. Where the create script's answer was lost, only
// running it again can tell which that is. The engine then gets to drain its node first.
func (p *Provider) Cancel(ctx context.Context, order fleet.Request) (fleet.Reply, error) {
	switch {
	case order.Named():
		order.ID += "-delete"
		return p.Delete(ctx, order)
	case order.Refused:
		return fleet.Reply{Progress: fleet.Done}, nil
	}
	reply, err := p.Create(ctx, order)
	switch {
	case err != nil || reply.Progress == fleet.Unsure:
	case reply.Progress == fleet.Done:
		reply.Progress = fleet.Underway
	case !reply.Step.Exited(0):
		// A script that says no has no machine for the request.
		return fleet.Reply{Progress: fleet.Done}, nil
	}
	return reply, err
}

// Delete runs the delete script.
func (p *Provider) Delete(ctx context.Context, removal fleet.Request) (fleet.Reply, error) {
	reply, _, err := p.script(ctx, api.StepDelete, p.spec.Delete, removal.Machine, removal)
	return reply, err
}

// Restore has nothing to undo.
func (*Provider) Restore(context.Context) (fleet.Reply, error) {
	return fleet.Reply{Progress: fleet.Done}, nil
}

// script runs a step about a machine, and also returns the last line that it printed.
func (p *Provider) script(ctx context.Context, step api.Step, text string, about api.Machine, request fleet.Request) (fleet.Reply, string, error) {
	timeout := fleet.OrDefault(p.spec.Timeout, defaultTimeout)
	out, err := p.run(ctx, transport.Command{Step: step, Script: text, Timeout: timeout, Env: []string{
		"REFIT_NODE=" + about.Node,
		"REFIT_PROVIDER_ID=" + about.ProviderID,
		"REFIT_ADDRESS=" + about.Address,
		"REFIT_ZONE=" + about.Zone,
		"REFIT_VERSION=" + request.Version,
		"REFIT_PREVIOUS_VERSION=" + request.PreviousVersion,
		"REFIT_REQUEST_ID=" + request.ID,
	}})
	if err != nil {
		return fleet.Reply{}, "", err
	}
	reply := fleet.Reply{Progress: fleet.Refused, Step: &out.StepResult}
	switch {
	case out.Exited(0):
		reply.Progress = fleet.Done
		return reply, fleet.LastLine(out.Stdout), nil
	case out.Exited(api.ExitRetry):
		reply.Progress = fleet.Later
	case out.End != api.StepExited || out.Exited(api.ExitConnectionLost):
		reply.Progress = fleet.Unsure
	}
	reply.Message = lifecycle.Describe(out.StepResult) + ": " + cmp.Or(fleet.LastLine(out.Output), "it printed nothing")
	return reply, "", nil
}
