//go:build providers

package clusterapi

import (
	"context"
	"errors"
	"fmt"
	"os"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"refit.dev/refit/test/sandbox"
)

// Each namespace has its own controllers, and a Cluster of its name that manages itself.
const (
	// stock runs as Cluster API does by default, with at most one pass a second over an object.
	stock = "stock"
	// hurried has no such limit, which would make the contract take several minutes.
	hurried = "hurried"
)

const (
	labelCluster    = "cluster.x-k8s.io/cluster-name"
	labelDeployment = "cluster.x-k8s.io/deployment-name"
	keyPaused       = "cluster.x-k8s.io/paused"
)

var (
	core            = schema.GroupVersion{Group: "cluster.x-k8s.io", Version: "v1beta2"}
	clusters        = core.WithResource("clusters")
	deployments     = core.WithResource("machinedeployments")
	machineSets     = core.WithResource("machinesets")
	machines        = core.WithResource("machines")
	sandboxMachines = schema.GroupVersionResource{Group: "infrastructure.cluster.x-k8s.io", Version: "v1", Resource: "sandboxmachines"}
)

// management is a sandbox that runs Cluster API.
type management struct {
	*sandbox.Cluster
	dynamic dynamic.Interface
	cloud   *cloud
}

// startManagement starts a cluster that runs until Stop, with a cloud that runs until the context ends.
func startManagement(ctx context.Context) (*management, error) {
	c, err := buildCounterpart(ctx)
	if err != nil {
		return nil, err
	}
	cluster, err := sandbox.Start(ctx, sandbox.Options{NoControllerManager: true, NoScheduler: true, APIServerFlags: []string{"--profiling=true"}})
	if err != nil {
		return nil, err
	}
	m := &management{Cluster: cluster, dynamic: dynamic.NewForConfigOrDie(cluster.Config)}
	if err := m.install(ctx, c); err != nil {
		return nil, errors.Join(fmt.Errorf("install Cluster API: %w\n%s", err, m.Logs()), m.Stop())
	}
	return m, nil
}

func (m *management) install(ctx context.Context, c counterpart) error {
	definitions, err := c.definitions()
	if err != nil {
		return err
	}
	if err := m.createObjects(ctx, definitions...); err != nil {
		return err
	}
	if err := m.Await(ctx, "the kinds", func(context.Context) error { return m.serves(definitions) }); err != nil {
		return err
	}
	if err := m.launch(ctx, c); err != nil {
		return err
	}
	if m.cloud, err = startCloud(ctx, m.ConfigFor(sandbox.Operator)); err != nil {
		return err
	}
	for _, namespace := range []string{stock, hurried} {
		if err := m.create(ctx, fmt.Sprintf(namespaceManifest, namespace)); err != nil {
			return err
		}
		if err := m.addCluster(ctx, namespace, namespace, m.Cluster); err != nil {
			return err
		}
	}
	return nil
}

func (m *management) serves(definitions []*unstructured.Unstructured) error {
	_, lists, err := m.Client.Discovery().ServerGroupsAndResources()
	served := map[string]bool{}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			served[resource.Kind] = true
		}
	}
	for _, definition := range definitions {
		if !served[text(definition.Object, "spec", "names", "kind")] {
			return fmt.Errorf("%s is not served", definition.GetName())
		}
	}
	return err
}

// launch starts the controllers, and returns once the API server calls their webhooks.
func (m *management) launch(ctx context.Context, c counterpart) error {
	address, err := m.FreeAddress()
	if err != nil {
		return err
	}
	for namespace, flags := range map[string][]string{
		stock:   {fmt.Sprint("-webhook-port=", address.Port()), "-cert-dir=" + m.Dir},
		hurried: {"-hurried"},
	} {
		flags = append(flags, "-namespace="+namespace, "-kubeconfig="+m.Kubeconfig(sandbox.Operator))
		if err := m.Launch("cluster-api-"+namespace, c.binary, flags, nil); err != nil {
			return err
		}
	}
	ca, err := os.ReadFile(m.CAFile())
	if err != nil {
		return err
	}
	webhooks, err := c.webhooks(address.String(), ca)
	if err != nil {
		return err
	}
	probe, err := parseObjects(fmt.Sprintf(deploymentManifest, metav1.NamespaceDefault, "probe", "probe", 0))
	if err = errors.Join(err, m.createObjects(ctx, webhooks...)); err != nil {
		return err
	}
	return m.Await(ctx, "the webhooks", func(ctx context.Context) error {
		defaulted, err := m.resourceOf(probe[0]).Create(ctx, probe[0], metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && defaulted.GetLabels()[labelCluster] == "" {
			return errors.New("a MachineDeployment gets no defaults")
		}
		return err
	})
}

// addCluster adds a Cluster whose machines join workload. It gets a control-plane
// Machine, without which Cluster API neither drains nor deletes nodes.
func (m *management) addCluster(ctx context.Context, namespace, name string, workload *sandbox.Cluster) error {
	kubeconfig, err := os.ReadFile(workload.Kubeconfig(sandbox.Operator))
	if err != nil {
		return err
	}
	m.cloud.workloads.Store(name, workload)
	return m.create(ctx, fmt.Sprintf(clusterManifest, namespace, name, kubeconfig))
}

func (m *management) create(ctx context.Context, manifest string) error {
	objects, err := parseObjects(manifest)
	if err != nil {
		return err
	}
	return m.createObjects(ctx, objects...)
}

func (m *management) createObjects(ctx context.Context, objects ...*unstructured.Unstructured) error {
	for _, object := range objects {
		if _, err := m.resourceOf(object).Create(ctx, object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict}); err != nil {
			return fmt.Errorf("create %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

func (m *management) resourceOf(object *unstructured.Unstructured) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	return m.dynamic.Resource(resource).Namespace(object.GetNamespace())
}
