//go:build providers

package awsautoscaling

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/provider"
	"refit.dev/refit/internal/provider/awsautoscaling"
	"refit.dev/refit/test/providers/contract"
)

var (
	zones  = []string{region + "a", region + "b", region + "c"}
	serial atomic.Int32
)

// rig is one group with a network, a launch template and a front of its own.
type rig struct {
	*front
	t *testing.T
	// name is that of the group, and of its template.
	name, templateID, vpc string
	// subnets has one for each of the zones.
	subnets []string
	latest  int
}

// newRig makes a group at version 1 of its template, which follows $Default. The parameters add to the template's.
func newRig(t *testing.T, size sizes, templateData ...string) *rig {
	t.Helper()
	r := newNetwork(t, templateData...)
	r.createGroup(size, "", "LaunchTemplate.LaunchTemplateId="+r.templateID, "LaunchTemplate.Version=$Default")
	return r
}

// newNetwork makes all of a rig but the group.
func newNetwork(t *testing.T, templateData ...string) *rig {
	t.Helper()
	r := &rig{front: newFront(t), t: t, name: fmt.Sprint("workers-", serial.Add(1)), latest: 1}
	var made struct {
		VPC      string `xml:"vpc>vpcId"`
		Template string `xml:"launchTemplate>launchTemplateId"`
	}
	r.must(ask(&made, serviceEC2, "CreateVpc", "CidrBlock=10.0.0.0/16"))
	r.must(ask(&made, serviceEC2, "CreateLaunchTemplate", append(imageAndType(1), append(templateData, "LaunchTemplateName="+r.name)...)...))
	r.vpc, r.templateID = made.VPC, made.Template
	for _, zone := range zones {
		r.addSubnet(zone)
	}
	return r
}

func imageAndType(version int) []string {
	return []string{fmt.Sprintf("LaunchTemplateData.ImageId=ami-%08d", version), "LaunchTemplateData.InstanceType=m5.large"}
}

func (r *rig) addSubnet(zone string) string {
	r.t.Helper()
	var made struct {
		ID string `xml:"subnet>subnetId"`
	}
	r.must(ask(&made, serviceEC2, "CreateSubnet", "VpcId="+r.vpc, "AvailabilityZone="+zone, fmt.Sprintf("CidrBlock=10.0.%d.0/24", len(r.subnets))))
	r.subnets = append(r.subnets, made.ID)
	return made.ID
}

// createGroup launches the instances itself, because moto would put them all in one subnet.
func (r *rig) createGroup(size sizes, instanceType string, parameters ...string) {
	r.t.Helper()
	r.scaling("CreateAutoScalingGroup", append(parameters, "MinSize=0", fmt.Sprint("MaxSize=", size.max), "VPCZoneIdentifier="+strings.Join(r.subnets, ","))...)
	for i := range size.desired {
		r.add("SubnetId="+r.subnets[i%len(r.subnets)], "InstanceType="+instanceType)
	}
	if size.min > 0 {
		r.scaling("UpdateAutoScalingGroup", fmt.Sprint("MinSize=", size.min))
	}
}

// add launches an instance from the template's default version, and attaches it.
func (r *rig) add(parameters ...string) {
	r.t.Helper()
	var made struct {
		ID string `xml:"instancesSet>item>instanceId"`
	}
	r.must(ask(&made, serviceEC2, "RunInstances", append(parameters, "MinCount=1", "MaxCount=1", "LaunchTemplate.LaunchTemplateId="+r.templateID)...))
	r.scaling("AttachInstances", "InstanceIds.member.1="+made.ID)
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// scaling does something to the group, as its owner or an autoscaler would.
func (r *rig) scaling(action string, parameters ...string) {
	r.t.Helper()
	r.must(r.tryScaling(action, parameters...))
}

func (r *rig) tryScaling(action string, parameters ...string) error {
	return ask(nil, serviceScaling, action, append(parameters, "AutoScalingGroupName="+r.name)...)
}

func (r *rig) tagGroup(key, value string, propagate bool) {
	r.t.Helper()
	r.must(ask(nil, serviceScaling, "CreateOrUpdateTags", "Tags.member.1.ResourceType=auto-scaling-group", "Tags.member.1.ResourceId="+r.name,
		"Tags.member.1.Key="+key, "Tags.member.1.Value="+value, fmt.Sprint("Tags.member.1.PropagateAtLaunch=", propagate)))
}

func (r *rig) addVersion() error {
	r.latest++
	return ask(nil, serviceEC2, "CreateLaunchTemplateVersion", append(imageAndType(r.latest), "LaunchTemplateId="+r.templateID)...)
}

// changeTemplate adds a version and makes it the default.
func (r *rig) changeTemplate() error {
	if err := r.addVersion(); err != nil {
		return err
	}
	return ask(nil, serviceEC2, "ModifyLaunchTemplate", "LaunchTemplateId="+r.templateID, fmt.Sprint("SetDefaultVersion=", r.latest))
}

func (r *rig) group() groupState {
	r.t.Helper()
	g, err := readGroup(r.name)
	r.must(err)
	return g
}

// born returns all instances that the rig has ever had.
func (r *rig) born() []instance {
	r.t.Helper()
	all, err := instancesOf(r.templateID)
	r.must(err)
	return all
}

func (r *rig) instance(id string) instance {
	r.t.Helper()
	all := r.born()
	at := slices.IndexFunc(all, func(i instance) bool { return i.ID == id })
	if at < 0 {
		r.t.Fatalf("there is no instance %q", id)
	}
	return all[at]
}

// marks lists Refit's tags on the group and its live instances.
func marks(g groupState, all []instance) []string {
	keys := slices.Clone(g.TagKeys)
	for _, i := range alive(all) {
		for _, tag := range i.Tags {
			keys = append(keys, tag.Key)
		}
	}
	return slices.DeleteFunc(keys, func(key string) bool { return !strings.HasPrefix(key, "refit") })
}

// wantGroup checks the group's sizes, that its members are all live instances, and that none of Refit's tags is left.
func (r *rig) wantGroup(want sizes, suspended ...string) {
	r.t.Helper()
	g, all := r.group(), r.born()
	if g.sizes() != want || len(g.Members) != want.desired || len(alive(all)) != want.desired {
		r.t.Errorf("the group is %+v with %d members and %d live instances, want %+v", g.sizes(), len(g.Members), len(alive(all)), want)
	}
	if left := marks(g, all); len(left) > 0 || !slices.Equal(g.Suspended, suspended) {
		r.t.Errorf("the tags %v are left and %v is suspended, want none and %v", left, g.Suspended, suspended)
	}
}

// open returns a new provider for the rig's group and any others, which can reach only the front.
func (r *rig) open(fuse *contract.Fuse, others ...string) provider.Provider {
	r.t.Helper()
	p, err := awsautoscaling.New(r.t.Context(), api.AWSAutoScaling{Groups: append(others, r.name), Region: region},
		config.WithBaseEndpoint(r.url),
		config.WithHTTPClient(&http.Client{Transport: fuse.Guard(direct, changesSomething)}),
		config.WithRetryer(func() aws.Retryer { return retry.AddWithMaxBackoffDelay(retry.NewStandard(), time.Millisecond) }))
	r.must(err)
	return p
}

// nodes makes up a node for each live instance, for tests that have no cluster.
func (r *rig) nodes() []api.Machine {
	r.t.Helper()
	var nodes []api.Machine
	for _, i := range alive(r.born()) {
		nodes = append(nodes, api.Machine{Node: i.ID, NodeUID: types.UID(i.ID), ProviderID: i.providerID(), Zone: i.Zone})
	}
	return nodes
}

func (r *rig) inspect() fleet.Inventory {
	r.t.Helper()
	inventory, err := r.open(nil).Inspect(r.t.Context(), r.nodes())
	r.must(err)
	return inventory
}

// replacing returns the two requests that replace the nth live instance.
func (r *rig) replacing(n int) (order, removal *fleet.Request) {
	r.t.Helper()
	old := r.nodes()[n]
	entry := r.inspect().Entries[old.NodeUID]
	old.Group, old.Name, old.Shape = entry.Group, entry.Name, entry.Shape
	id := func() string { return fmt.Sprintf("%032d", serial.Add(1)) }
	return &fleet.Request{ID: id(), Like: old}, &fleet.Request{ID: id(), Machine: old}
}
