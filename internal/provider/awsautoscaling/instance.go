package awsautoscaling

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	api "refit.dev/refit/api/v1alpha1"
)

// maxFilterValues is the most that EC2 takes in one request.
const maxFilterValues = 200

var providerIDPattern = regexp.MustCompile(`^aws://.*/(i-[0-9a-f]+)$`)

// instanceID is empty for a machine that is not an EC2 instance.
func instanceID(m api.Machine) string {
	if match := providerIDPattern.FindStringSubmatch(m.ProviderID); match != nil {
		return match[1]
	}
	return m.Name
}

// instance is EC2's word on an instance. Its state is empty if EC2 does not list it.
type instance struct {
	shape
	id    string
	state ec2types.InstanceStateName
	// reason says why it is not running.
	reason string
	tags   map[string]string
}

// shape is what a new instance takes over from the one that it is modelled on. It is stored as api.Machine.Shape.
type shape struct {
	Zone   string `json:"zone,omitempty"`
	Subnet string `json:"subnet,omitempty"`
	Type   string `json:"type,omitempty"`
	Spot   bool   `json:"spot,omitempty"`
}

func newInstance(from *ec2types.Instance) instance {
	i := instance{
		shape: shape{Subnet: aws.ToString(from.SubnetId), Type: string(from.InstanceType), Spot: from.InstanceLifecycle == ec2types.InstanceLifecycleTypeSpot},
		id:    aws.ToString(from.InstanceId),
		tags:  map[string]string{},
	}
	if from.Placement != nil {
		i.Zone = aws.ToString(from.Placement.AvailabilityZone)
	}
	if from.State != nil {
		i.state = from.State.Name
	}
	if from.StateReason != nil {
		i.reason = aws.ToString(from.StateReason.Message)
	}
	for _, tag := range from.Tags {
		i.tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return i
}

func (i instance) gone() bool {
	return i.state == "" || i.state == ec2types.InstanceStateNameTerminated
}

func (i instance) machine() api.Machine {
	return api.Machine{Name: i.id, ProviderID: "aws:///" + i.Zone + "/" + i.id}
}

func shapeOf(m api.Machine) (shape, error) {
	s := shape{Zone: m.Zone}
	if m.Shape == "" {
		return s, nil
	}
	err := json.Unmarshal([]byte(m.Shape), &s)
	return s, err
}

func filter(name string, values ...string) ec2types.Filter {
	return ec2types.Filter{Name: &name, Values: values}
}

func (p *Provider) instances(ctx context.Context, filters ...ec2types.Filter) ([]instance, error) {
	var all []instance
	pages := ec2.NewDescribeInstancesPaginator(p.ec2, &ec2.DescribeInstancesInput{Filters: filters, MaxResults: aws.Int32(1000)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, reservation := range page.Reservations {
			for i := range reservation.Instances {
				all = append(all, newInstance(&reservation.Instances[i]))
			}
		}
	}
	return all, nil
}

// instancesByID filters, because a request for IDs fails as a whole if one is unknown.
func (p *Provider) instancesByID(ctx context.Context, ids ...string) (map[string]instance, error) {
	byID := map[string]instance{}
	for _, id := range ids {
		byID[id] = instance{id: id}
	}
	for chunk := range slices.Chunk(ids, maxFilterValues) {
		found, err := p.instances(ctx, filter("instance-id", chunk...))
		if err != nil {
			return nil, err
		}
		for _, i := range found {
			byID[i.id] = i
		}
	}
	return byID, nil
}
