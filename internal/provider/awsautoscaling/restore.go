package awsautoscaling

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"refit.dev/refit/internal/fleet"
)

// Restore implements provider.Provider. One group's trouble does not keep it from the others.
func (p *Provider) Restore(ctx context.Context) (fleet.Reply, error) {
	result, failure := done, error(nil)
	for _, name := range p.names {
		r, err := answer(p.change(ctx, name, func(g *group) (fleet.Reply, error) { return p.restore(ctx, g) }))
		if r.Progress != fleet.Done && result.Progress == fleet.Done {
			result, failure = r, err
		}
	}
	if result.Progress != fleet.Done {
		return result, failure
	}
	return answer(p.strays(ctx))
}

func (p *Provider) restore(ctx context.Context, g *group) (fleet.Reply, error) {
	if !g.exists {
		return done, nil
	}
	// A maximum below the desired capacity would make the group terminate undrained instances. This
	// step comes first, to leave an autoscaler the least time between the reading and the change.
	wanted := maxSize.owners(g)
	reached := max(wanted, g.desired)
	if err := p.move(ctx, g, maxSize, reached); err != nil {
		return fleet.Reply{}, err
	}
	if err := p.move(ctx, g, minSize, min(minSize.owners(g), reached)); err != nil {
		return fleet.Reply{}, err
	}
	if err := p.resumeRebalance(ctx, g); err != nil {
		return fleet.Reply{}, err
	}
	if reached != wanted {
		return fleet.Replyf(fleet.Later, "%s has grown to %d instances, so its maximum size cannot go back to %d: let it shrink, or delete its tag %s to keep the new maximum",
			g.name, g.desired, wanted, tagMaxSize), nil
	}
	return done, nil
}

func (p *Provider) resumeRebalance(ctx context.Context, g *group) error {
	if g.tags[tagSuspended] != rebalance {
		return nil
	}
	if _, err := p.scaling.ResumeProcesses(ctx, &autoscaling.ResumeProcessesInput{AutoScalingGroupName: &g.name, ScalingProcesses: []string{rebalance}}); err != nil {
		return err
	}
	return p.untag(ctx, g, tagSuspended)
}

// strays reports instances that EC2 listed only after their orders had been cancelled.
// It does not terminate them, because their nodes may have joined and taken pods.
func (p *Provider) strays(ctx context.Context) (fleet.Reply, error) {
	found, err := p.instances(ctx, filter("tag:"+tagGroup, p.names...),
		filter("instance-state-name", string(ec2types.InstanceStateNamePending), string(ec2types.InstanceStateNameRunning)))
	for _, i := range found {
		if i.tags[tagMemberOf] == "" {
			return fleet.Replyf(fleet.Refused, "the instance %s was launched for %s and never attached: drain its node, if it has one, and terminate it", i.id, i.tags[tagGroup]), nil
		}
	}
	return done, err
}
