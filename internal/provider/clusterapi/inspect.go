package clusterapi

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// survey is the named MachineDeployments, and all that their Clusters have.
type survey struct {
	namespace string
	// missing are the names without a MachineDeployment, and lacks the permissions that Refit has not got.
	missing, lacks []string
	deployments    []*deployment
	clusters       map[string]*cluster
	sets           []*machineSet
	machines       []*machine
}

// Inspect finds each node's Machine, and compares its MachineSet with its MachineDeployment.
func (p *Provider) Inspect(ctx context.Context, nodes []api.Machine) (fleet.Inventory, error) {
	s, err := p.survey(ctx)
	if err != nil {
		return fleet.Inventory{}, err
	}
	return s.inventory(nodes, time.Now()), nil
}

func (p *Provider) survey(ctx context.Context) (*survey, error) {
	all, err := list[deployment](ctx, p.client, deployments, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	s := &survey{namespace: p.client.namespace, clusters: map[string]*cluster{}}
	for _, name := range slices.Sorted(slices.Values(p.names)) {
		i := slices.IndexFunc(all, func(d *deployment) bool { return d.Name == name })
		if i < 0 {
			s.missing = append(s.missing, name)
			continue
		}
		s.deployments, s.clusters[all[i].Spec.ClusterName] = append(s.deployments, all[i]), nil
	}
	if len(s.deployments) == 0 {
		return s, nil
	}
	names := slices.Sorted(maps.Keys(s.clusters))
	for _, name := range names {
		if s.clusters[name], err = find[cluster](ctx, p.client, clusters, name); err != nil {
			return nil, err
		}
	}
	// Machines come first, so that the MachineSet of each is in the later list.
	ofClusters := metav1.ListOptions{LabelSelector: fmt.Sprintf("%s in (%s)", labelCluster, strings.Join(names, ","))}
	if s.machines, err = list[machine](ctx, p.client, machines, ofClusters); err != nil {
		return nil, err
	}
	if s.sets, err = list[machineSet](ctx, p.client, machineSets, ofClusters); err != nil {
		return nil, err
	}
	s.lacks, err = p.client.lacks(ctx)
	return s, err
}

func (s *survey) inventory(nodes []api.Machine, now time.Time) fleet.Inventory {
	inventory := fleet.Inventory{Entries: make(map[types.UID]fleet.Entry, len(nodes))}
	for _, name := range s.missing {
		inventory.Warnings = append(inventory.Warnings, s.absent(name))
	}
	var fingerprints []string
	for _, d := range s.deployments {
		fingerprints = append(fingerprints, fingerprint(d, now))
		inventory.Warnings = append(inventory.Warnings, rivals(d)...)
	}
	inventory.Template = fleet.Digest(fingerprints...)

	byID, claims := map[string][]*machine{}, map[string]int{}
	for _, m := range s.machines {
		byID[m.Spec.ProviderID] = append(byID[m.Spec.ProviderID], m)
	}
	for _, n := range nodes {
		claims[n.ProviderID]++
	}
	for _, n := range nodes {
		inventory.Entries[n.NodeUID] = s.entry(n, match(n, byID[n.ProviderID], claims[n.ProviderID] > 1), now)
	}
	return inventory
}

// match picks a node's Machine from those with its provider ID. A kubelet may give any ID, but
// Cluster API sets a Machine's nodeRef only once. Until it has, an ID that nobody contests will do.
func match(node api.Machine, candidates []*machine, contested bool) (found *machine) {
	for _, m := range candidates {
		if ref := m.Status.NodeRef.Name; node.ProviderID == "" || (ref != node.Node && (ref != "" || contested)) {
			continue
		}
		if found != nil {
			return nil
		}
		found = m
	}
	return found
}

func (s *survey) entry(node api.Machine, m *machine, now time.Time) fleet.Entry {
	if m == nil {
		return fleet.Entry{Refusal: s.stranger(node)}
	}
	set, d := s.owners(m)
	if d == nil {
		return fleet.Entry{Refusal: outsider(m)}
	}
	c := s.clusters[d.Spec.ClusterName]
	entry := fleet.Entry{Group: d.Name, Name: m.Name, Drift: drift(set, d, now)}
	entry.Refusal = cmp.Or(s.unauthorized(), unfit(d, c), halted(d, c), haltedMachine(set, m), going(m, d))
	return entry
}

func (s *survey) owners(m *machine) (*machineSet, *deployment) {
	if i := slices.IndexFunc(s.sets, func(set *machineSet) bool { return metav1.IsControlledBy(m, set) }); i >= 0 {
		for _, d := range s.deployments {
			if metav1.IsControlledBy(s.sets[i], d) {
				return s.sets[i], d
			}
		}
	}
	return nil, nil
}

func (s *survey) absent(name string) fleet.Objection {
	return fleet.Objection{
		Object:  "MachineDeployment " + s.namespace + "/" + name,
		Message: "it does not exist",
		Remedy:  "correct the namespace, the name or the management cluster under replace.clusterAPI",
	}
}

func (s *survey) stranger(node api.Machine) *fleet.Objection {
	if len(s.deployments) == 0 && len(s.missing) > 0 {
		return new(s.absent(s.missing[0]))
	}
	return &fleet.Objection{
		Object:  "Node " + node.Node,
		Message: words(fmt.Sprintf("no single Machine in the namespace %s has both this node and its provider ID %q", s.namespace, node.ProviderID)),
		Remedy:  "narrow nodeSelector to the nodes of replace.clusterAPI.machineDeployments",
	}
}

func (s *survey) unauthorized() *fleet.Objection {
	if len(s.lacks) == 0 {
		return nil
	}
	return &fleet.Objection{
		Object:  "Namespace " + s.namespace,
		Message: "Refit may not " + strings.Join(s.lacks, ", ") + " there, in the management cluster",
		Remedy:  "grant the permissions that docs/providers/clusterapi.md lists",
	}
}
