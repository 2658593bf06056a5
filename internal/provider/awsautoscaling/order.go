package awsautoscaling

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"refit.dev/refit/internal/fleet"
)

// Create implements provider.Provider.
func (p *Provider) Create(ctx context.Context, order fleet.Request) (fleet.Reply, error) {
	if !p.listed(order.Like.Group) {
		return refuse(unlisted(order.Like.Group)), nil
	}
	i, err := p.ordered(ctx, order)
	switch {
	case err != nil:
		return answer(fleet.Reply{}, err)
	case i.id == "":
		return answer(p.launch(ctx, order))
	}
	r, err := p.enlist(ctx, order, i)
	// An instance is named only once EC2 lists it. If it is then missing, it is gone.
	if i.state != "" {
		r.Machine = i.machine()
	}
	return answer(r, err)
}

// ordered returns the order's instance. Its ID is empty if there is no sign of one.
func (p *Provider) ordered(ctx context.Context, order fleet.Request) (instance, error) {
	if id := instanceID(order.Machine); id != "" {
		byID, err := p.instancesByID(ctx, id)
		return byID[id], err
	}
	found, err := p.instances(ctx, filter("tag:"+tagOrder, order.ID), filter("tag:"+tagGroup, order.Like.Group))
	if len(found) == 0 {
		return instance{}, err
	}
	return slices.MinFunc(found, func(a, b instance) int { return strings.Compare(a.id, b.id) }), nil
}

// enlist takes an order's instance one step towards service in its group.
func (p *Provider) enlist(ctx context.Context, order fleet.Request, i instance) (fleet.Reply, error) {
	switch {
	case i.state == ec2types.InstanceStateNamePending, i.state == "" && p.recent.has(actLaunch, order.ID):
		return fleet.Replyf(fleet.Underway, "the instance %s is pending", i.id), nil
	case i.state != ec2types.InstanceStateNameRunning:
		return fleet.Replyf(fleet.Refused, "the instance %s is %s: %s", i.id, cmp.Or(i.state, "gone"), cmp.Or(i.reason, "EC2 gives no reason")), nil
	}
	return p.change(ctx, order.Like.Group, func(g *group) (fleet.Reply, error) {
		switch state, member := g.members[i.id]; {
		case state == astypes.LifecycleStateInService:
			return done, nil
		case strings.HasPrefix(string(state), string(astypes.LifecycleStatePending)):
			return fleet.Replyf(fleet.Underway, "the instance %s is %s in %s", i.id, state, g.name), nil
		case member:
			return fleet.Replyf(fleet.Refused, "the instance %s is %s in %s", i.id, state, g.name), nil
		case i.tags[tagMemberOf] != "", p.recent.has(actAttach, i.id):
			return fleet.Replyf(fleet.Underway, "%s does not list the instance %s yet", g.name, i.id), nil
		}
		return p.attach(ctx, g, i.id)
	})
}

func (p *Provider) attach(ctx context.Context, g *group, id string) (fleet.Reply, error) {
	if refusal := g.cannotGrow(p.region); refusal != nil {
		return refuse(refusal), nil
	}
	if err := p.suspendRebalance(ctx, g); err != nil {
		return fleet.Reply{}, err
	}
	if g.desired >= maxSize.of(g) {
		if err := p.move(ctx, g, maxSize, g.desired+1); err != nil {
			return fleet.Reply{}, err
		}
	}
	_, err := p.scaling.AttachInstances(ctx, &autoscaling.AttachInstancesInput{AutoScalingGroupName: &g.name, InstanceIds: []string{id}}, once)
	p.recent.add(write{actAttach, id}, 0, err)
	// The code is the same when an autoscaler has just taken the room, or the group does not see the
	// instance running yet. A lasting fault is shown, and ends with the order's timeout.
	if codeOf(err) == codeValidation {
		return fleet.Replyf(fleet.Underway, "%s", words(err)), nil
	}
	return fleet.Replyf(fleet.Underway, "attaching the instance %s to %s", id, g.name), err
}

// once keeps the SDK from repeating a request that changes the desired capacity. The next call looks first.
func once(o *autoscaling.Options) { o.RetryMaxAttempts = 1 }

// Keep implements provider.Provider.
func (p *Provider) Keep(ctx context.Context, order fleet.Request) (fleet.Reply, error) {
	i, err := p.ordered(ctx, order)
	if err == nil && !i.gone() && i.tags[tagOrder] != "" {
		_, err = p.ec2.DeleteTags(ctx, &ec2.DeleteTagsInput{Resources: []string{i.id}, Tags: []ec2types.Tag{{Key: new(tagOrder)}, {Key: new(tagGroup)}}})
	}
	return answer(done, err)
}
