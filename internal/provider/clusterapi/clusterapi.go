// Package clusterapi replaces the Machines of Cluster API's MachineDeployments.
//
// An order raises the MachineDeployment's replicas by one, and a removal lowers them.
// Each such change is stored with its request's ID in the same conditional patch,
// so a repeat changes nothing. removal.go says how the right Machine is made to go.
package clusterapi

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/provider"
)

// A call waits this long for Cluster API's controllers to notice a write, which keeps
// pauses short. They look at an object at most once a second.
const (
	firstPoll = 20 * time.Millisecond
	lastPoll  = 500 * time.Millisecond
	patience  = 5 * time.Second
)

// maxWrites ends a call whose changes somebody keeps undoing. A removal takes eight.
const maxWrites = 50

// Provider acts on some MachineDeployments of one namespace.
type Provider struct {
	client  *client
	rollout string
	names   []string
	// turns has a token for each MachineDeployment. Safety does not rest on it:
	// it spares calls that run at the same time from conflicting with each other.
	turns map[string]chan struct{}
}

var _ provider.Provider = (*Provider)(nil)

// New makes the provider of the named rollout, and sends no request. Refit's own cluster
// is own, and rules, which may be nil, find its own kubeconfig. The spec chooses between them.
func New(spec api.ClusterAPI, rollout string, own *rest.Config, rules *clientcmd.ClientConfigLoadingRules) (*Provider, error) {
	config, err := management(own, rules, spec)
	if err != nil {
		return nil, fmt.Errorf("replace.clusterAPI leads to no management cluster: %w", err)
	}
	c, err := newClient(config, spec.Namespace)
	if err != nil {
		return nil, fmt.Errorf("the connection settings for the management cluster %s cannot be used: %w", config.Host, err)
	}
	p := &Provider{client: c, rollout: rollout, names: spec.MachineDeployments, turns: map[string]chan struct{}{}}
	for _, name := range p.names {
		p.turns[name] = make(chan struct{}, 1)
	}
	return p, nil
}

// outcome is how one step of a call ended.
type outcome struct {
	reply fleet.Reply
	// wrote asks for the next step at once, and soon for one after a short wait.
	wrote, soon bool
}

func wrote(err error) (outcome, error) { return outcome{wrote: true}, err }

func replied(progress fleet.Progress, message string) (outcome, error) {
	return outcome{reply: fleet.Reply{Progress: progress, Message: message}}, nil
}

// work takes steps on one MachineDeployment until one has a reply. Each step
// reads afresh and writes at most once, so a crash is no special case.
func (p *Provider) work(ctx context.Context, name string, step func() (outcome, error)) (fleet.Reply, error) {
	turn, named := p.turns[name]
	if !named {
		return fleet.Reply{Progress: fleet.Refused, Message: fmt.Sprintf("MachineDeployment %q is not among replace.clusterAPI.machineDeployments", name)}, nil
	}
	poll, until := firstPoll, time.Now().Add(patience)
	for writes := 0; writes < maxWrites; {
		select {
		case turn <- struct{}{}:
		case <-ctx.Done():
			return fleet.Reply{}, fmt.Errorf("wait for other calls about MachineDeployment %s: %w", name, ctx.Err())
		}
		out, err := step()
		<-turn
		switch {
		case errors.Is(err, errChanged):
			writes++
		case isDenial(err):
			return fleet.Reply{Progress: fleet.Refused, Message: words(err.Error())}, nil
		case err != nil:
			return fleet.Reply{}, err
		case out.wrote:
			poll, writes = firstPoll, writes+1
		case !out.soon || time.Now().After(until):
			return out.reply, nil
		default:
			select {
			case <-time.After(poll):
				poll = min(poll*3/2, lastPoll)
			case <-ctx.Done():
				return out.reply, nil
			}
		}
	}
	return fleet.Reply{}, fmt.Errorf("somebody else keeps changing MachineDeployment %s/%s or what it owns", p.client.namespace, name)
}

// isDenial tells the "no" of RBAC, validation or admission from a failure that may pass.
func isDenial(err error) bool {
	return errors.Is(err, errAltered) || apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}
