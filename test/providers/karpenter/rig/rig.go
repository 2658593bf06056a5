// Package rig runs the real Karpenter, with its KWOK cloud provider, on a sandbox.
// The sandbox plays the machines behind the Nodes that KWOK creates.
package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"refit.dev/refit/test/sandbox"
)

// The instance types, by the CPUs that pods can use. The small one is the cheapest.
const (
	Type2CPUs = "small"
	Type8CPUs = "large"
)

// Karpenter's labels.
const (
	LabelNodePool     = "karpenter.sh/nodepool"
	LabelCapacityType = "karpenter.sh/capacity-type"
)

// Zones returns the zones that offer machines.
func Zones() []string { return []string{"a", "b", "c"} }

type object = map[string]any

// Karpenter is a running Karpenter.
type Karpenter struct {
	// The clients act as sandbox.Admin.
	NodePools, NodeClaims, NodeClasses dynamic.ResourceInterface

	cluster *sandbox.Cluster
	cloud   *cloud
}

// Start installs Karpenter's kinds and runs it as sandbox.Operator, until the cluster stops.
// Its settings are the defaults, but for leader election (off) and static NodePools (on).
// The context bounds only the start. Call Close before the cluster's Stop.
func Start(ctx context.Context, c *sandbox.Cluster) (*Karpenter, error) {
	binary, err := Build(ctx)
	if err != nil {
		return nil, fmt.Errorf("build Karpenter: %w", err)
	}
	client, err := dynamic.NewForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	k := &Karpenter{
		NodePools:   client.Resource(schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodepools"}),
		NodeClaims:  client.Resource(schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodeclaims"}),
		NodeClasses: client.Resource(schema.GroupVersionResource{Group: classGroup, Version: "v1alpha1", Resource: "kwoknodeclasses"}),
		cluster:     c,
	}
	if err := k.install(ctx, client); err != nil {
		return nil, fmt.Errorf("install Karpenter's kinds: %w", err)
	}
	types := filepath.Join(c.Dir, "instance-types.json")
	if err := writeInstanceTypes(types); err != nil {
		return nil, err
	}
	flags := []string{"--disable-leader-election", "--feature-gates=StaticCapacity=true", "--instance-types-file-path=" + types}
	if err := c.Launch("karpenter", binary, flags, c.Env(sandbox.Operator)); err != nil {
		return nil, err
	}
	if k.cloud, err = startCloud(ctx, c, k.NodeClaims); err != nil {
		return nil, err
	}
	return k, nil
}

// Peak returns the most machines, of all pools, that were alive at once.
func (k *Karpenter) Peak() int {
	k.cloud.mu.Lock()
	defer k.cloud.mu.Unlock()
	return k.cloud.peak
}

// Close stops playing machines, and reports what went wrong with that.
func (k *Karpenter) Close() error { return k.cloud.close() }

func (k *Karpenter) install(ctx context.Context, client dynamic.Interface) error {
	files, err := crdFiles(ctx)
	if err != nil {
		return err
	}
	crds := client.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		var crd object
		if err := yaml.Unmarshal(text, &crd); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		if err := create(ctx, crds, crd); err != nil {
			return err
		}
	}
	return k.cluster.Await(ctx, "Karpenter's kinds", func(ctx context.Context) error {
		for _, kind := range []dynamic.ResourceInterface{k.NodePools, k.NodeClaims, k.NodeClasses} {
			if _, err := kind.List(ctx, metav1.ListOptions{}); err != nil {
				return err
			}
		}
		return nil
	})
}

func writeInstanceTypes(path string) error {
	var types []object
	for name, cpus := range map[string]int{Type2CPUs: 2, Type8CPUs: 8} {
		var offerings []object
		for _, zone := range Zones() {
			offerings = append(offerings, object{
				"Price":        cpus,
				"Requirements": []object{in(LabelCapacityType, "on-demand"), in(corev1.LabelTopologyZone, zone)},
			})
		}
		types = append(types, object{
			"name": name, "offerings": offerings, "architecture": "amd64", "operatingSystems": []string{"linux"},
			// KWOK reserves 100m and 10Mi. What is left is what the sandbox's own nodes have.
			"resources": object{"cpu": fmt.Sprintf("%dm", cpus*1000+100), "memory": fmt.Sprintf("%dMi", cpus*4096+10)},
		})
	}
	text, err := json.Marshal(types)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

func in(key string, values ...string) object {
	return object{"key": key, "operator": "In", "values": values}
}

func create(ctx context.Context, kind dynamic.ResourceInterface, content object) error {
	_, err := kind.Create(ctx, &unstructured.Unstructured{Object: content}, metav1.CreateOptions{})
	return err
}
