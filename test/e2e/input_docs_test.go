package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"refit.dev/refit/test/docs"
)

// unservedKinds are shown in the docs, and unknown to a plain cluster: the Prometheus operator's, and the head of a dump.
var unservedKinds = []string{"PodMonitor", "Snapshot"}

// validateManifestsInDocs has the server judge each block of YAML that names a kind.
func (c *cluster) validateManifestsInDocs() {
	c.t.Helper()
	pages, err := docs.ReadAll("../..")
	c.must(err)
	dir, manifests, namespaces := c.t.TempDir(), 0, []string{"", metav1.NamespaceDefault, metav1.NamespaceSystem}
	for _, page := range pages {
		for _, block := range page.Blocks {
			if block.Language != "yaml" {
				continue
			}
			var head metav1.PartialObjectMetadata
			if err := yaml.Unmarshal([]byte(block.Text), &head); err != nil {
				c.t.Errorf("%s: %v", block.Place, err)
			}
			if head.Kind == "" || slices.Contains(unservedKinds, head.Kind) {
				continue
			}
			if !slices.Contains(namespaces, head.Namespace) {
				namespaces = append(namespaces, head.Namespace)
				c.adminKubectl("create", "namespace", head.Namespace)
			}
			// kubectl's errors name the file.
			name := strings.ReplaceAll(strings.TrimPrefix(block.Place, "../../"), "/", "_") + ".yaml"
			c.must(os.WriteFile(filepath.Join(dir, name), []byte(block.Text), 0o600))
			manifests++
		}
	}
	accepted := c.adminKubectl("create", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", dir)
	if strings.Count(accepted, " created") < manifests {
		c.t.Errorf("of %d manifests, the server took only these:\n%s", manifests, accepted)
	}
}
