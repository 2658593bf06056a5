package awsautoscaling

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

const rebalance = "AZRebalance"

// suspendRebalance keeps the group from evening out its zones by terminating an undrained instance.
func (p *Provider) suspendRebalance(ctx context.Context, g *group) error {
	if g.suspended(rebalance) {
		return nil
	}
	if err := p.tag(ctx, g, tagSuspended, rebalance); err != nil {
		return err
	}
	_, err := p.scaling.SuspendProcesses(ctx, &autoscaling.SuspendProcessesInput{AutoScalingGroupName: &g.name, ScalingProcesses: []string{rebalance}})
	return err
}

// limit is a group's minimum or maximum size.
type limit struct {
	tag string
	of  func(*group) int32
	set func(*autoscaling.UpdateAutoScalingGroupInput, int32)
}

var (
	minSize = limit{
		tag: tagMinSize,
		of:  func(g *group) int32 { return aws.ToInt32(g.MinSize) },
		set: func(input *autoscaling.UpdateAutoScalingGroupInput, size int32) { input.MinSize = &size },
	}
	maxSize = limit{
		tag: tagMaxSize,
		of:  func(g *group) int32 { return aws.ToInt32(g.MaxSize) },
		set: func(input *autoscaling.UpdateAutoScalingGroupInput, size int32) { input.MaxSize = &size },
	}
)

// A limit's tag holds the owner's value, and Refit's. While Refit changes that, either of two is its own.
const (
	movedFormat  = "was=%d now=%d"
	movingFormat = movedFormat + " next=%d"
)

// owners returns the value that the group's owner wants: the present one, unless that is Refit's.
func (l limit) owners(g *group) int32 {
	var was, now, next int32
	fields, _ := fmt.Sscanf(g.tags[l.tag], movingFormat, &was, &now, &next)
	if (fields >= 2 && l.of(g) == now) || (fields == 3 && l.of(g) == next) {
		return was
	}
	return l.of(g)
}

// move sets a limit, and has a record of the owner's value on the group for as long as the two differ.
func (p *Provider) move(ctx context.Context, g *group, l limit, size int32) error {
	was := l.owners(g)
	if now := l.of(g); now != size {
		if err := p.tag(ctx, g, l.tag, fmt.Sprintf(movingFormat, was, now, size)); err != nil {
			return err
		}
		input := &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: &g.name}
		l.set(input, size)
		_, err := p.scaling.UpdateAutoScalingGroup(ctx, input, once)
		if p.recent.add(write{l.tag, g.name}, size, err); err != nil {
			return err
		}
	}
	if size == was {
		return p.untag(ctx, g, l.tag)
	}
	return p.tag(ctx, g, l.tag, fmt.Sprintf(movedFormat, was, size))
}

func (g *group) asTags(key, value string) []astypes.Tag {
	return []astypes.Tag{{ResourceType: new("auto-scaling-group"), ResourceId: &g.name, Key: &key, Value: &value, PropagateAtLaunch: new(false)}}
}

func (p *Provider) tag(ctx context.Context, g *group, key, value string) error {
	if g.tags[key] == value {
		return nil
	}
	_, err := p.scaling.CreateOrUpdateTags(ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: g.asTags(key, value)})
	if err == nil {
		g.tags[key] = value
	}
	return err
}

func (p *Provider) untag(ctx context.Context, g *group, key string) error {
	value, ok := g.tags[key]
	if !ok {
		return nil
	}
	_, err := p.scaling.DeleteTags(ctx, &autoscaling.DeleteTagsInput{Tags: g.asTags(key, value)})
	return err
}
