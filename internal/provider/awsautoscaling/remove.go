package awsautoscaling

import (
	"cmp"
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"refit.dev/refit/internal/fleet"
)

// Cancel implements provider.Provider.
func (p *Provider) Cancel(ctx context.Context, order fleet.Request) (fleet.Reply, error) {
	i, err := p.ordered(ctx, order)
	switch {
	case err != nil:
		return answer(fleet.Reply{}, err)
	case i.state == "" && p.recent.has(actLaunch, order.ID):
		return fleet.Replyf(fleet.Underway, "EC2 may have launched an instance that it does not list yet"), nil
	case i.id == "":
		return done, nil
	case !order.Named() && !i.gone():
		return fleet.Reply{Progress: fleet.Underway, Machine: i.machine(), Message: "the order has the instance " + i.id}, nil
	}
	return answer(p.remove(ctx, i, order.Like.Group))
}

// Delete implements provider.Provider.
func (p *Provider) Delete(ctx context.Context, removal fleet.Request) (fleet.Reply, error) {
	id := instanceID(removal.Machine)
	if id == "" {
		return fleet.Replyf(fleet.Refused, "the provider ID %q names no EC2 instance", removal.Machine.ProviderID), nil
	}
	byID, err := p.instancesByID(ctx, id)
	if err != nil {
		return answer(fleet.Reply{}, err)
	}
	return answer(p.remove(ctx, byID[id], removal.Machine.Group))
}

// remove takes an instance one step towards its end. It was last known to be in, or meant for, the named group.
func (p *Provider) remove(ctx context.Context, i instance, name string) (fleet.Reply, error) {
	name = cmp.Or(i.tags[tagMemberOf], i.tags[tagGroup], name)
	ending := fleet.Replyf(fleet.Underway, "the instance %s is being terminated", i.id)
	switch sent := p.recent.has(actTerminate, i.id); {
	case i.gone() && (sent || !p.listed(name)):
		return done, nil
	case sent:
		return ending, nil
	case !p.listed(name):
		return refuse(unlisted(name)), nil
	}
	return p.change(ctx, name, func(g *group) (fleet.Reply, error) {
		switch state, member := g.members[i.id]; {
		// Even if the instance has ended by itself: the group has not noticed, and would replace it.
		case member && !leaving(state):
			return p.terminateMember(ctx, g, i.id, ending)
		case i.gone():
			return done, nil
		case member:
			return fleet.Replyf(fleet.Underway, "the instance %s is %s in %s", i.id, state, name), nil
		case i.state == ec2types.InstanceStateNameShuttingDown:
			return ending, nil
		// If a member were terminated through EC2, the group would replace it.
		case i.tags[tagMemberOf] != "", p.recent.has(actAttach, i.id):
			return fleet.Replyf(fleet.Underway, "%s does not list the instance %s yet", name, i.id), nil
		case i.tags[tagGroup] == "":
			return fleet.Replyf(fleet.Refused, "somebody has detached the instance %s from %s: attach or terminate it", i.id, name), nil
		}
		_, err := p.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{i.id}})
		return ending, err
	})
}

// leaving reports whether the desired capacity has had its decrement, if it gets one.
func leaving(state astypes.LifecycleState) bool {
	return strings.HasPrefix(string(state), "Terminat") || strings.HasPrefix(string(state), "Detach")
}

// terminateMember leaves it to the group to deregister the instance from load balancers, and to run its lifecycle hooks.
func (p *Provider) terminateMember(ctx context.Context, g *group, id string, ending fleet.Reply) (fleet.Reply, error) {
	if refusal := cmp.Or(g.cannotShrink(), g.standby(id)); refusal != nil {
		return refuse(refusal), nil
	}
	if err := p.suspendRebalance(ctx, g); err != nil {
		return fleet.Reply{}, err
	}
	// Protection from scale-in can keep instances in a group that wants none.
	decrement := g.desired > 0
	if decrement && g.desired <= minSize.of(g) {
		if err := p.move(ctx, g, minSize, g.desired-1); err != nil {
			return fleet.Reply{}, err
		}
	}
	_, err := p.scaling.TerminateInstanceInAutoScalingGroup(ctx, &autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: &id, ShouldDecrementDesiredCapacity: &decrement}, once)
	p.recent.add(write{actTerminate, id}, 0, err)
	// The code is the same when an autoscaler has just removed this instance, or taken the group to its minimum.
	if codeOf(err) == codeValidation {
		return fleet.Replyf(fleet.Later, "%s", words(err)), nil
	}
	return ending, err
}
