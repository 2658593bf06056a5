package awsautoscaling

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// survey is what one call to Inspect has read.
type survey struct {
	region     string
	groups     map[string]*group
	blueprints map[string]blueprint
	instances  map[string]instance
}

// Inspect implements provider.Provider.
func (p *Provider) Inspect(ctx context.Context, nodes []api.Machine) (fleet.Inventory, error) {
	s, err := p.survey(ctx, nodes)
	if err != nil {
		return fleet.Inventory{}, err
	}
	inventory := fleet.Inventory{Entries: map[types.UID]fleet.Entry{}}
	var digests []string
	for _, name := range p.names {
		digests = append(digests, name, s.blueprints[name].digest())
		inventory.Warnings = append(inventory.Warnings, s.groups[name].warnings()...)
		if !s.groups[name].exists {
			inventory.Warnings = append(inventory.Warnings, *s.groups[name].cannotGrow(p.region))
		}
	}
	inventory.Template = fleet.Digest(digests...)
	for _, node := range nodes {
		if inventory.Entries[node.NodeUID], err = s.entry(node); err != nil {
			return fleet.Inventory{}, err
		}
	}
	return inventory, nil
}

func (p *Provider) survey(ctx context.Context, nodes []api.Machine) (s survey, err error) {
	s = survey{region: p.region, blueprints: map[string]blueprint{}}
	if s.groups, err = p.groups(ctx, p.names...); err != nil {
		return s, err
	}
	known := templates{}
	for _, name := range p.names {
		if s.blueprints[name], err = p.blueprint(ctx, s.groups[name], known); err != nil {
			return s, err
		}
	}
	var ids []string
	for _, node := range nodes {
		if id := instanceID(node); id != "" {
			ids = append(ids, id)
		}
	}
	s.instances, err = p.instancesByID(ctx, ids...)
	return s, err
}

func (s survey) entry(node api.Machine) (fleet.Entry, error) {
	refused := func(remedy, format string, args ...any) (fleet.Entry, error) {
		return fleet.Entry{Refusal: &fleet.Objection{Object: "Node " + node.Node, Message: fmt.Sprintf(format, args...), Remedy: remedy}}, nil
	}
	i := s.instances[instanceID(node)]
	// A node may join before its instance has been attached.
	name := cmp.Or(i.tags[tagMemberOf], i.tags[tagGroup])
	switch {
	case i.id == "":
		return refused("run the AWS cloud controller manager, or narrow the nodeSelector", "has the provider ID %q, which names no EC2 instance", node.ProviderID)
	case i.state == "":
		return refused("check the region and the account of Refit's credentials", "has the instance %s, which EC2 does not list in %s", i.id, s.region)
	case name == "":
		return refused("narrow the nodeSelector", "has the instance %s, which is in no Auto Scaling group", i.id)
	case s.groups[name] == nil:
		return fleet.Entry{Refusal: unlisted(name)}, nil
	}
	shape, err := json.Marshal(i.shape)
	b := s.blueprints[name]
	entry := fleet.Entry{Group: name, Name: i.id, Shape: string(shape), Refusal: cmp.Or(s.groups[name].standby(i.id), b.refusal)}
	if len(b.choices) > 0 {
		entry.Drift = b.drift(i)
	}
	return entry, err
}

// standby objects to an instance that somebody has set aside, and that the desired capacity does not count.
func (g *group) standby(id string) *fleet.Objection {
	if state := g.members[id]; state != astypes.LifecycleStateStandby && state != astypes.LifecycleStateEnteringStandby {
		return nil
	}
	return g.objection("return it to service", "has the instance %s on standby", id)
}
