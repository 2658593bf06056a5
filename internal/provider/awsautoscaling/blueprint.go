package awsautoscaling

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"refit.dev/refit/internal/fleet"
)

// blueprint is what a group's new instances would be.
type blueprint struct {
	// choices has at least one, unless there is a refusal.
	choices   []choice
	market    market
	spotPrice string
	refusal   *fleet.Objection
}

// choice is one kind of instance. Its type is empty where the template decides.
type choice struct {
	template
	instanceType string
}

// template is one version of a launch template.
type template struct {
	id, name, version string
	data              *ec2types.ResponseLaunchTemplateData
}

// market is how a group buys instances. Revisions are made of these values.
type market string

const (
	marketOfTemplate market = ""
	marketOnDemand   market = "On-Demand"
	marketSpot       market = "Spot"
	marketBoth       market = "both"
)

func marketOf(d *astypes.InstancesDistribution) market {
	switch {
	case d == nil || d.OnDemandPercentageAboveBaseCapacity == nil || *d.OnDemandPercentageAboveBaseCapacity == 100:
		return marketOnDemand
	case *d.OnDemandPercentageAboveBaseCapacity == 0 && aws.ToInt32(d.OnDemandBaseCapacity) == 0:
		return marketSpot
	}
	return marketBoth
}

// templates holds the versions that one call has looked up, by ID, name and version as the group gives them.
type templates map[[3]string]template

func (p *Provider) blueprint(ctx context.Context, g *group, known templates) (blueprint, error) {
	// A group that only cannot grow keeps its choices, so that a suspended process opens no new round.
	b := blueprint{refusal: g.cannotGrow(p.region)}
	if refusal := g.cannotBeCopied(); refusal != nil {
		return blueprint{refusal: cmp.Or(b.refusal, refusal)}, nil
	}
	if policy := g.MixedInstancesPolicy; policy != nil {
		b.market = marketOf(policy.InstancesDistribution)
		if policy.InstancesDistribution != nil {
			b.spotPrice = aws.ToString(policy.InstancesDistribution.SpotMaxPrice)
		}
	}
	for _, o := range g.overrides() {
		t, err := p.resolve(ctx, o.LaunchTemplateSpecification, known)
		switch {
		case strings.HasPrefix(codeOf(err), "InvalidLaunchTemplate"):
			return blueprint{refusal: cmp.Or(b.refusal, g.objection("point it at a version that exists", "has no launch template to use (%s)", words(err)))}, nil
		case err != nil:
			return blueprint{}, err
		case o.InstanceRequirements != nil, o.InstanceType == nil && t.data.InstanceRequirements != nil:
			return blueprint{refusal: cmp.Or(b.refusal, g.objection("list instance types", "chooses instance types by their attributes, which Refit cannot do"))}, nil
		}
		b.choices = append(b.choices, choice{template: t, instanceType: aws.ToString(o.InstanceType)})
	}
	return b, nil
}

// overrides returns the group's kinds of instance, each with the launch template that applies to it.
func (g *group) overrides() []astypes.LaunchTemplateOverrides {
	base, all := g.LaunchTemplate, []astypes.LaunchTemplateOverrides{{}}
	if policy := g.MixedInstancesPolicy; policy != nil && policy.LaunchTemplate != nil {
		base = policy.LaunchTemplate.LaunchTemplateSpecification
		if len(policy.LaunchTemplate.Overrides) > 0 {
			all = slices.Clone(policy.LaunchTemplate.Overrides)
		}
	}
	for i := range all {
		all[i].LaunchTemplateSpecification = cmp.Or(all[i].LaunchTemplateSpecification, base)
	}
	return all
}

// cannotBeCopied says why an instance that Refit launches would not be what the group launches.
func (g *group) cannotBeCopied() *fleet.Objection {
	for _, o := range g.overrides() {
		switch {
		case o.LaunchTemplateSpecification == nil:
			return g.objection("move it to a launch template", "uses the launch configuration %s, from which only the group itself can launch", aws.ToString(g.LaunchConfigurationName))
		case cmp.Or(aws.ToString(o.WeightedCapacity), "1") != "1":
			return g.objection("remove the weights", "has instance weights, so one instance for another would change its capacity")
		case o.ImageId != nil:
			return g.objection("name each image in a launch template", "names images in its mixed instances policy, which has no versions")
		}
	}
	if s := g.CapacityReservationSpecification; s != nil && cmp.Or(s.CapacityReservationPreference, astypes.CapacityReservationPreferenceDefault) != astypes.CapacityReservationPreferenceDefault {
		return g.objection("state it in the launch template", "has a Capacity Reservation preference of its own, which Refit's launches would ignore")
	}
	return nil
}

// resolve turns $Latest and $Default into a number.
func (p *Provider) resolve(ctx context.Context, spec *astypes.LaunchTemplateSpecification, known templates) (template, error) {
	version := cmp.Or(aws.ToString(spec.Version), "$Default")
	key := [3]string{aws.ToString(spec.LaunchTemplateId), aws.ToString(spec.LaunchTemplateName), version}
	if t, ok := known[key]; ok {
		return t, nil
	}
	// A group gives both the ID and the name, and EC2 takes only one.
	input := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: spec.LaunchTemplateId, Versions: []string{version}}
	if spec.LaunchTemplateId == nil {
		input.LaunchTemplateName = spec.LaunchTemplateName
	}
	output, err := p.ec2.DescribeLaunchTemplateVersions(ctx, input)
	if err != nil {
		return template{}, err
	}
	if len(output.LaunchTemplateVersions) != 1 {
		return template{}, fmt.Errorf("EC2 lists %d versions %s of the launch template %s", len(output.LaunchTemplateVersions), version, cmp.Or(key[1], key[0]))
	}
	found := output.LaunchTemplateVersions[0]
	known[key] = template{
		id:      aws.ToString(found.LaunchTemplateId),
		name:    aws.ToString(found.LaunchTemplateName),
		version: strconv.FormatInt(aws.ToInt64(found.VersionNumber), 10),
		data:    cmp.Or(found.LaunchTemplateData, &ec2types.ResponseLaunchTemplateData{}),
	}
	return known[key], nil
}

// digest is the same for blueprints that allow the same instances.
func (b blueprint) digest() string {
	parts := []string{string(b.market)}
	for _, c := range b.choices {
		parts = append(parts, fleet.Digest(c.id, c.version, c.instanceType))
	}
	slices.Sort(parts)
	return fleet.Digest(parts...)
}

// drift goes by the tags that EC2 gives an instance at its launch, whoever launched it.
func (b blueprint) drift(i instance) string {
	at := slices.IndexFunc(b.choices, func(c choice) bool { return c.instanceType == "" || c.instanceType == i.Type })
	if at < 0 {
		return fmt.Sprintf("its instance type %s is not one of the group's", i.Type)
	}
	switch want := b.choices[at]; {
	case i.tags[tagTemplateID] != want.id:
		return fmt.Sprintf("it was not launched from the launch template %s", want.name)
	case i.tags[tagTemplateVersion] != want.version:
		return fmt.Sprintf("it has version %s of the launch template %s, and the group has version %s", i.tags[tagTemplateVersion], want.name, want.version)
	case b.market != marketOfTemplate && b.spot(i.shape) != i.Spot:
		return fmt.Sprintf("the group buys only %s Instances", b.market)
	}
	return ""
}

// spot reports whether the successor of an instance must be asked for as Spot. Like for like keeps a group's mix.
func (b blueprint) spot(like shape) bool {
	return b.market == marketSpot || (b.market == marketBoth && like.Spot)
}
