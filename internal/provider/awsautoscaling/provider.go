// Package awsautoscaling replaces the instances of EC2 Auto Scaling groups.
//
// It never writes a group's desired capacity: that write is unconditional, would undo an
// autoscaler's, and leaves the group to choose the zone or the victim. An instance is launched
// under a client token and attached, which adds one, and terminated with a decrement.
package awsautoscaling

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/provider"
)

// Refit's tags. They have no slash, which EC2 forbids where an instance's tags are in its metadata.
const (
	// An instance has these from its launch until it is kept.
	tagOrder = "refit:order"
	tagGroup = "refit:group"
	// A group has these from before Refit changes it until that is undone.
	tagSuspended = "refit:suspended"
	tagMinSize   = "refit:min-size"
	tagMaxSize   = "refit:max-size"
)

// AWS's tags.
const (
	tagMemberOf        = "aws:autoscaling:groupName"
	tagTemplateID      = "aws:ec2launchtemplate:id"
	tagTemplateVersion = "aws:ec2launchtemplate:version"
	tagEKSNodeGroup    = "eks:nodegroup-name"
)

const requestTimeout = 30 * time.Second

// Provider is the provider AWSAutoScaling.
type Provider struct {
	scaling *autoscaling.Client
	ec2     *ec2.Client
	region  string
	// names are those of the rollout's groups, sorted.
	names []string
	// locks has one for each group. It is held from reading the group until the change that rests on that.
	locks  map[string]*sync.Mutex
	recent recent
}

var _ provider.Provider = (*Provider)(nil)

// New reads the SDK's usual settings from the environment and the shared files.
// Credentials are looked up with the first request.
func New(ctx context.Context, spec api.AWSAutoScaling, options ...func(*config.LoadOptions) error) (*Provider, error) {
	settings, err := config.LoadDefaultConfig(ctx, append([]func(*config.LoadOptions) error{
		config.WithRegion(spec.Region),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(requestTimeout)),
	}, options...)...)
	if err != nil {
		return nil, fmt.Errorf("read the AWS settings: %w", err)
	}
	if settings.Region == "" {
		return nil, errors.New("no AWS region is set: give replace.awsAutoScaling.region, or set AWS_REGION")
	}
	settings.HTTPClient = provider.Fence(settings.HTTPClient.Do)
	p := &Provider{
		scaling: autoscaling.NewFromConfig(settings),
		ec2:     ec2.NewFromConfig(settings),
		region:  settings.Region,
		names:   slices.Sorted(slices.Values(spec.Groups)),
		locks:   map[string]*sync.Mutex{},
	}
	for _, name := range p.names {
		p.locks[name] = new(sync.Mutex)
	}
	return p, nil
}

func (p *Provider) listed(group string) bool { return p.locks[group] != nil }
