//go:build providers

package clusterapi

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/test/sandbox"
)

// Each change is made in turn, and Cluster API's own verdict must agree with Refit's.
func TestDriftAgreesWithClusterAPI(t *testing.T) {
	t.Parallel()
	p := newPool(t, hurried, 1)
	nodes, first := p.inspect()
	born := p.get(machines, nodes[0].Name).GetCreationTimestamp()
	after := func(d time.Duration) string {
		return fmt.Sprintf("spec: {rollout: {after: %q}}", born.Add(d).UTC().Format(time.RFC3339))
	}
	time.Sleep(time.Until(born.Add(time.Second)))
	for _, change := range []struct{ patch, drift string }{
		{"spec: {template: {metadata: {labels: {team: blue}}, spec: {deletion: {nodeDrainTimeoutSeconds: 60}}}}", ""},
		{"spec: {template: {spec: {infrastructureRef: {name: image-2}}}}", "revision 1: infrastructureRef is SandboxMachineTemplate image-1, not SandboxMachineTemplate image-2"},
		{"spec: {template: {spec: {infrastructureRef: {name: image-1}}}}", ""},
		{"spec: {template: {spec: {version: v1.34.3}}}", "version is unset, not v1.34.3"},
		{"spec: {template: {spec: {version: null, failureDomain: b}}}", "failureDomain is unset, not b"},
		{"spec: {template: {spec: {failureDomain: null, bootstrap: {dataSecretName: other}}}}", "bootstrap.dataSecretName is unused, not other"},
		{"spec: {template: {spec: {bootstrap: {dataSecretName: unused}}}}", ""},
		{after(time.Hour), ""},
		{after(time.Second), "older than spec.rollout.after"},
	} {
		p.patch(deployments, p.name, change.patch)
		_, now := p.inspect()
		current := change.drift == ""
		if drift := now.Entries[nodes[0].NodeUID].Drift; (drift == "") != current || !strings.Contains(drift, change.drift) || (now.Template == first.Template) != current {
			t.Errorf("after %s the provider says %+v, want the drift %q", change.patch, now, change.drift)
		}
		p.awaitRevision(nodes[0], current)
	}
	p.wantEnd(1, nodes...)
}

// awaitRevision waits until the MachineDeployment has seen its spec, and the Machine's set is, or is not, its revision.
func (p pool) awaitRevision(m api.Machine, current bool) {
	p.t.Helper()
	const key = "machinedeployment.clusters.x-k8s.io/revision"
	p.eventually("Cluster API's verdict", func(context.Context) error {
		d := p.get(deployments, p.name)
		observed, _, _ := unstructured.NestedInt64(d.Object, "status", "observedGeneration")
		has := p.get(machineSets, metav1.GetControllerOf(p.get(machines, m.Name)).Name).GetAnnotations()[key]
		if wanted := d.GetAnnotations()[key]; observed != d.GetGeneration() || (has == wanted) != current {
			return fmt.Errorf("generation %d has revision %s, and the Machine has %s", observed, wanted, has)
		}
		return nil
	})
}

func (p pool) wantRefusal(inventory fleet.Inventory, node api.Machine, words string) {
	p.t.Helper()
	if refusal := inventory.Entries[node.NodeUID].Refusal; refusal == nil || !strings.Contains(fmt.Sprint(*refusal), words) || refusal.Remedy == "" {
		p.t.Errorf("the refusal of %s is %+v, want %q and a remedy", node.Node, refusal, words)
	}
}

func TestRollingUpdateIsRefused(t *testing.T) {
	t.Parallel()
	const remedy = "set spec.rollout.strategy to {type: OnDelete}"
	p := newPool(t, hurried, 1)
	nodes, _ := p.inspect()
	p.patch(deployments, p.name, "spec: {rollout: null}")
	_, inventory := p.inspect()
	p.wantRefusal(inventory, nodes[0], remedy)
	p.until(create, orderLike(nodes[0]), fleet.Refused, remedy)
	p.until(remove, removalOf(nodes[0]), fleet.Refused, remedy)
	p.wantEnd(1, nodes...)

	// The patch that the manual gives.
	p.patch(deployments, p.name, `{"spec":{"rollout":{"strategy":{"type":"OnDelete","rollingUpdate":null}}}}`)
	if _, inventory = p.inspect(); inventory.Entries[nodes[0].NodeUID].Refusal != nil {
		t.Errorf("the remedy does not help: %+v", inventory.Entries[nodes[0].NodeUID].Refusal)
	}
}

func TestTheClusterCanRuleReplacementOut(t *testing.T) {
	t.Parallel()
	cluster := unique("cluster")
	if err := shared.addCluster(t.Context(), hurried, cluster, shared.Cluster); err != nil {
		t.Fatal(err)
	}
	p := newPoolIn(t, hurried, cluster, shared.Cluster, 1)
	p.patch(clusters, cluster, "spec: {paused: true}")
	nodes, inventory := p.inspect()
	p.wantRefusal(inventory, nodes[0], "set its spec.paused to false")
	p.until(create, orderLike(nodes[0]), fleet.Underway, "it is paused")

	p.patch(deployments, p.name, "metadata: {labels: {topology.cluster.x-k8s.io/deployment-name: general}}")
	p.patch(clusters, cluster, `spec: {topology: {classRef: {name: any}, version: v1.34.3,
  workers: {machineDeployments: [{class: any, name: general, replicas: 1}]}}}`)
	_, inventory = p.inspect()
	p.wantRefusal(inventory, nodes[0], "remove replicas from general")
	p.wantEnd(1, nodes...)
}

func TestNodesOfOthersAreRefused(t *testing.T) {
	t.Parallel()
	p, other := newPool(t, hurried, 1), newPool(t, hurried, 1)
	ours, _ := p.inspect()
	theirs, _ := other.inspect()
	controlPlane := api.Machine{Node: hurried + "-control-plane", NodeUID: "1", ProviderID: sandbox.ProviderIDPrefix + hurried + "-control-plane"}
	twin := api.Machine{Node: "twin", NodeUID: "2", ProviderID: ours[0].ProviderID}
	inventory, err := p.open(nil).Inspect(t.Context(), []api.Machine{theirs[0], controlPlane, twin})
	p.must(err)
	p.wantRefusal(inventory, theirs[0], "add "+other.name+" to replace.clusterAPI.machineDeployments")
	p.wantRefusal(inventory, controlPlane, "part of the control plane")
	p.wantRefusal(inventory, twin, "no single Machine")

	p.name = "misspelt"
	inventory, err = p.open(nil).Inspect(t.Context(), ours)
	p.must(err)
	p.wantRefusal(inventory, ours[0], "MachineDeployment hurried/misspelt it does not exist")
}

func TestRivalsForTheReplicasAreWarnedOf(t *testing.T) {
	t.Parallel()
	p := newPool(t, hurried, 1)
	if _, inventory := p.inspect(); len(inventory.Warnings) > 0 {
		t.Errorf("a plain pool has the warnings %+v", inventory.Warnings)
	}
	p.annotate(deployments, p.name, "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size", `"5"`)
	applied := fmt.Appendf(nil, "{apiVersion: %s, kind: MachineDeployment, metadata: {name: %s}, spec: {replicas: 1}}", core, p.name)
	_, err := p.resource(deployments).Patch(t.Context(), p.name, types.ApplyPatchType, applied, metav1.PatchOptions{FieldManager: "gitops"})
	p.must(err)
	_, inventory := p.inspect()
	for _, want := range []string{"the cluster autoscaler scales it too", "gitops sets its replicas"} {
		if !strings.Contains(fmt.Sprint(inventory.Warnings), want) {
			t.Errorf("the warnings %+v lack %q", inventory.Warnings, want)
		}
	}
}

// manualRole returns the Role that the manual gives.
func manualRole(t *testing.T) *unstructured.Unstructured {
	t.Helper()
	page, err := os.ReadFile("../../../docs/providers/clusterapi.md")
	if err != nil {
		t.Fatal(err)
	}
	objects, err := parseObjects(string(regexp.MustCompile("apiVersion: rbac[^`]*").Find(page)))
	if err != nil || len(objects) != 1 {
		t.Fatalf("the manual has the roles %v: %v", objects, err)
	}
	return objects[0]
}

const bindingManifest = `
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: %[1]s, name: %[2]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[2]s}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: limited}]
`

// grant gives a Role to the user Limited in the pool's namespace.
func (p pool) grant(role *unstructured.Unstructured) {
	p.t.Helper()
	role.SetNamespace(p.namespace)
	role.SetName(p.name)
	p.must(shared.createObjects(p.t.Context(), role))
	p.must(shared.create(p.t.Context(), fmt.Sprintf(bindingManifest, p.namespace, p.name)))
}

func TestMissingPermissionsAreNamedBeforeAnyChange(t *testing.T) {
	t.Parallel()
	p := newPool(t, hurried, 1)
	nodes, _ := p.inspect()
	role := manualRole(t)
	for _, rule := range role.Object["rules"].([]any) {
		rule.(fields)["verbs"] = []any{"list"}
	}
	p.grant(role)
	var inventory fleet.Inventory
	p.eventually("the role", func(ctx context.Context) (err error) {
		inventory, err = p.openWith(shared.ConfigFor(sandbox.Limited), p.spec()).Inspect(ctx, nodes)
		return err
	})
	p.wantRefusal(inventory, nodes[0], "may not patch machinedeployments, patch machinesets, patch machines, delete machines")
}
