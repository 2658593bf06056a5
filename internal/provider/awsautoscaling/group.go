package awsautoscaling

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"refit.dev/refit/internal/fleet"
)

// maxGroups is the most names that one request takes, if it asks for as many records.
const maxGroups = 100

// group is an Auto Scaling group as it was read. Only its name is set if it does not exist.
type group struct {
	astypes.AutoScalingGroup
	name    string
	exists  bool
	desired int32
	tags    map[string]string
	members map[string]astypes.LifecycleState
}

func newGroup(from astypes.AutoScalingGroup) *group {
	g := &group{
		AutoScalingGroup: from,
		name:             aws.ToString(from.AutoScalingGroupName),
		exists:           true,
		desired:          aws.ToInt32(from.DesiredCapacity),
		tags:             map[string]string{},
		members:          map[string]astypes.LifecycleState{},
	}
	for _, tag := range from.Tags {
		g.tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	for _, member := range from.Instances {
		g.members[aws.ToString(member.InstanceId)] = member.LifecycleState
	}
	return g
}

// groups returns a group for each name.
func (p *Provider) groups(ctx context.Context, names ...string) (map[string]*group, error) {
	all := map[string]*group{}
	for _, name := range names {
		all[name] = &group{name: name}
	}
	for chunk := range slices.Chunk(names, maxGroups) {
		input := &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: chunk, MaxRecords: aws.Int32(maxGroups)}
		for pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(p.scaling, input); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return nil, err
			}
			for _, found := range page.AutoScalingGroups {
				g := newGroup(found)
				all[g.name] = g
			}
		}
	}
	return all, nil
}

func (p *Provider) group(ctx context.Context, name string) (*group, error) {
	all, err := p.groups(ctx, name)
	return all[name], err
}

// change reads a listed group, and keeps this provider's other changes out until act returns.
func (p *Provider) change(ctx context.Context, name string, act func(*group) (fleet.Reply, error)) (fleet.Reply, error) {
	p.locks[name].Lock()
	defer p.locks[name].Unlock()
	g, err := p.group(ctx, name)
	if err != nil {
		return fleet.Reply{}, err
	}
	// A maximum worked out from a stale read could be below the group's size, and the group would scale in.
	for _, l := range []limit{minSize, maxSize} {
		if set, ok := p.recent.value(write{l.tag, name}); ok && g.exists && set != l.of(g) {
			return fleet.Reply{}, errStale
		}
	}
	return act(g)
}

func (g *group) suspended(process string) bool {
	return slices.ContainsFunc(g.SuspendedProcesses, func(s astypes.SuspendedProcess) bool { return aws.ToString(s.ProcessName) == process })
}

func (g *group) objection(remedy, format string, args ...any) *fleet.Objection {
	return &fleet.Objection{Object: "AutoScalingGroup " + g.name, Message: fmt.Sprintf(format, args...), Remedy: remedy}
}

func unlisted(name string) *fleet.Objection {
	return (&group{name: name}).objection("add it to replace.awsAutoScaling.groups, or narrow the nodeSelector", "is not one of the rollout's groups")
}

// cannotShrink says why Refit must not terminate the group's instances.
func (g *group) cannotShrink() *fleet.Objection {
	switch {
	case g.tags[tagEKSNodeGroup] != "":
		return g.objection("update the node group through EKS, and leave its nodes out of the rollout",
			"belongs to the EKS managed node group %s, which rolls itself", g.tags[tagEKSNodeGroup])
	case g.suspended("Terminate"):
		return g.objection("resume it", "has the process Terminate suspended")
	}
	return nil
}

// cannotGrow says why Refit must not attach an instance, its template aside.
func (g *group) cannotGrow(region string) *fleet.Objection {
	balanced := len(g.TargetGroupARNs)+len(g.LoadBalancerNames)+len(g.TrafficSources) > 0
	switch {
	case !g.exists:
		return g.objection("check its name, the region and the account of Refit's credentials", "does not exist in %s", region)
	case aws.ToString(g.Status) != "":
		return g.objection("leave its nodes out of the rollout", "has the status %q", aws.ToString(g.Status))
	case g.cannotShrink() != nil:
		return g.cannotShrink()
	case g.suspended("Launch"):
		return g.objection("resume it", "has the process Launch suspended, and so takes no instance")
	case balanced && g.suspended("AddToLoadBalancer"):
		return g.objection("resume it", "has the process AddToLoadBalancer suspended, so a new instance would get no traffic")
	}
	return nil
}

func (g *group) warnings() []fleet.Objection {
	var all []fleet.Objection
	if aws.ToInt32(g.MaxInstanceLifetime) > 0 {
		all = append(all, *g.objection("clear it, and set target.maxAge", "has a maximum instance lifetime, and so replaces instances without Refit's drain"))
	}
	if aws.ToBool(g.CapacityRebalance) {
		all = append(all, *g.objection("have a termination handler drain them", "has Capacity Rebalancing on, and so replaces Spot Instances without Refit's drain"))
	}
	return all
}
