//go:build providers

package release

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"refit.dev/refit/test/kubebin"
	"refit.dev/refit/test/sandbox"
)

func TestInstalledCopiesUpgradeACluster(t *testing.T) {
	clone := taggedClone(t)
	installed, unpacked, plugins := t.TempDir(), t.TempDir(), t.TempDir()
	// That is the default in a clone, but GOFLAGS may say otherwise.
	clone.with("GOBIN="+installed).run(t, "go", "install", "-buildvcs=true", "./cmd/refit")

	dist := releaseForHost(t, clone)
	archive := fmt.Sprintf("refit_%s_%s_%s.tar.gz", tag[1:], runtime.GOOS, runtime.GOARCH)
	shell{dir: dist}.run(t, "sha256sum", "--check", "checksums.txt")
	shell{dir: dist}.run(t, "tar", "-xzf", archive, "-C", unpacked)
	// Krew makes the first link, and its caveats ask for the second.
	must(t, os.Symlink(filepath.Join(unpacked, pluginBinary(t, dist, archive)), filepath.Join(plugins, "kubectl-refit")))
	must(t, os.Symlink("kubectl-refit", filepath.Join(plugins, "kubectl_complete-refit")))
	// What follows cannot lean on the sources.
	must(t, os.RemoveAll(clone.dir))

	c := sandbox.New(t, sandbox.Options{})
	pool := map[string]string{"pool": "workers"}
	_, err := c.AddNodes(t.Context(), sandbox.Pool(2, sandbox.NodeSpec{Name: "worker", Labels: pool})...)
	must(t, err)
	kubectl, err := kubebin.Find(t.Context(), "kubectl")
	must(t, err)
	user := shell{dir: t.TempDir(), env: c.Env(sandbox.Admin)}.with("PATH=" + plugins + ":" + os.Getenv("PATH"))

	for i, way := range []struct {
		name    string
		command []string
	}{
		{"from the archive", []string{filepath.Join(unpacked, "refit")}},
		{"by go install", []string{filepath.Join(installed, "refit")}},
		{"as a plugin of kubectl", []string{kubectl, "refit"}},
	} {
		t.Run(way.name, func(t *testing.T) {
			refit := func(args ...string) string { return user.run(t, way.command[0], append(way.command[1:], args...)...) }
			if got := refit("version"); !strings.HasPrefix(got, "refit "+tag+" (") {
				t.Errorf("the version is %q, want %s", got, tag)
			}
			target := fmt.Sprint(i + 2)
			file, err := c.WriteRollout(sandbox.Rollout{Name: "workers", NodeLabels: pool, Version: target, MaxUnavailable: 2})
			must(t, err)
			refit("apply", "-f", file, "--yes")
			for _, m := range c.Machines() {
				if m.Version() != target {
					t.Errorf("%s runs %s, want %s", m.Name(), m.Version(), target)
				}
			}
		})
	}

	t.Run("kubectl completes the plugin's arguments", func(t *testing.T) {
		if got := user.run(t, kubectl, "__complete", "refit", "why", "w"); !strings.HasPrefix(got, "worker-1\nworker-2\n:") {
			t.Errorf("it offers %q", got)
		}
	})
	t.Run("the archive has the files that the README and the messages name", func(t *testing.T) {
		there := shell{dir: unpacked, env: user.env}
		there.run(t, filepath.Join(unpacked, "refit"), "plan", "-f", "examples/kubelet-upgrade.yaml", "--from", "examples/dump")
		there.run(t, kubectl, "apply", "--dry-run=server", "-f", "api/crds", "-f", "examples/rbac.yaml")
	})
}

// pluginBinary checks that the krew manifest leads to the archive, and returns the program that it names there.
func pluginBinary(t *testing.T, dist, archive string) string {
	t.Helper()
	var plugin struct {
		Metadata struct{ Name string }
		Spec     struct {
			Version, Homepage string
			Platforms         []struct{ Bin, URI, SHA256 string }
		}
	}
	text := read(t, dist, "krew", "refit.yaml")
	must(t, yaml.Unmarshal(text, &plugin))
	spec := plugin.Spec
	if plugin.Metadata.Name != "refit" || spec.Version != tag || !strings.HasSuffix(spec.Homepage, repository) || len(spec.Platforms) != 1 ||
		spec.Platforms[0].URI != spec.Homepage+"/releases/download/"+tag+"/"+archive ||
		spec.Platforms[0].SHA256 != fmt.Sprintf("%x", sha256.Sum256(read(t, dist, archive))) {
		t.Fatalf("the krew manifest does not describe %s of %s:\n%s", archive, repository, text)
	}
	return spec.Platforms[0].Bin
}
