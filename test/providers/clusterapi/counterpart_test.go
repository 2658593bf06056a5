//go:build providers

package clusterapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"refit.dev/refit/test/kubebin"
	"refit.dev/refit/test/kubebin/filelock"
)

const toolDir = "../../../tools/clusterapi"

// counterpart is Cluster API: the built controllers, and the manifests in its module.
type counterpart struct{ binary, config string }

func buildCounterpart(ctx context.Context) (c counterpart, err error) {
	cache, err := kubebin.CacheDir("clusterapi")
	if err != nil {
		return c, err
	}
	lock, err := filelock.Acquire(ctx, cache)
	if err != nil {
		return c, err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	c.binary = filepath.Join(cache, "clusterapi")
	if _, err := kubebin.Go(ctx, toolDir, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", c.binary, "."); err != nil {
		return c, err
	}
	module, err := kubebin.Go(ctx, toolDir, "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/cluster-api")
	c.config = filepath.Join(module, "core", "config")
	return c, err
}

// definitions returns the CRDs that the controllers watch.
func (c counterpart) definitions() ([]*unstructured.Unstructured, error) {
	files := []string{"testdata/infrastructure.yaml"}
	for _, resource := range []string{"clusters", "machinedeployments", "machinesets", "machines", "machinehealthchecks", "machinedrainrules", "machinepools"} {
		files = append(files, filepath.Join(c.config, "crd", "bases", "cluster.x-k8s.io_"+resource+".yaml"))
	}
	definitions, err := readObjects(files...)
	for _, d := range definitions {
		// Older versions would need the conversion webhook.
		spec := d.Object["spec"].(fields)
		spec["versions"] = slices.DeleteFunc(spec["versions"].([]any), func(version any) bool { return version.(fields)["storage"] != true })
	}
	return definitions, err
}

// webhooks returns the configurations of the webhooks that the binary serves, pointed at an address.
func (c counterpart) webhooks(address string, ca []byte) ([]*unstructured.Unstructured, error) {
	configurations, err := readObjects(filepath.Join(c.config, "webhook", "manifests.yaml"))
	if err != nil {
		return nil, err
	}
	for _, configuration := range configurations {
		var served []any
		for _, item := range configuration.Object["webhooks"].([]any) {
			hook := item.(map[string]any)
			path := text(hook, "clientConfig", "service", "path")
			if !slices.Contains([]string{"machinedeployment", "machineset", "machine", "machinehealthcheck"}, path[strings.LastIndex(path, "-")+1:]) {
				continue
			}
			hook["clientConfig"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&admissionv1.WebhookClientConfig{URL: new("https://" + address + path), CABundle: ca})
			if err != nil {
				return nil, err
			}
			served = append(served, hook)
		}
		configuration.Object["webhooks"] = served
	}
	return configurations, nil
}

func readObjects(files ...string) (all []*unstructured.Unstructured, _ error) {
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		objects, err := parseObjects(string(data))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		all = append(all, objects...)
	}
	return all, nil
}

func parseObjects(manifest string) (all []*unstructured.Unstructured, _ error) {
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		var object map[string]any
		switch err := decoder.Decode(&object); {
		case errors.Is(err, io.EOF):
			return all, nil
		case err != nil:
			return nil, err
		case object != nil:
			all = append(all, &unstructured.Unstructured{Object: object})
		}
	}
}

func text(object map[string]any, path ...string) string {
	value, _, _ := unstructured.NestedString(object, path...)
	return value
}
