//go:build providers

package release

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"refit.dev/refit/test/kubebin"
	"refit.dev/refit/test/sandbox"
)

const (
	goReleaserVersion = "2.11.2"
	tag               = "v0.98.7"
	// repository is the path of the clone's remote, which nothing contacts.
	repository = "/some-owner/some-name"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return content
}

// shell is a place in which to run programs.
type shell struct {
	dir string
	env []string
}

func (s shell) run(t *testing.T, program string, args ...string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.dir, s.env, &stdout, &stderr
	if err := sandbox.RunChild(cmd); err != nil {
		t.Fatalf("%s %s: %v\n%s%s", program, strings.Join(args, " "), err, &stdout, &stderr)
	}
	return stdout.String()
}

func (s shell) with(env ...string) shell { return shell{s.dir, slices.Concat(s.env, env)} }

// taggedClone commits the checkout as it is to a new repository, tags it, and clones that.
// Its shell has the Go toolchain's settings and caches, and none of the user's tokens or git settings.
func taggedClone(t *testing.T) shell {
	t.Helper()
	checkout, err := filepath.Abs("../..")
	must(t, err)
	var toolchain map[string]string
	settings := shell{}.run(t, "go", "env", "-json", "GOCACHE", "GOMODCACHE", "GOPROXY", "GOSUMDB", "GOTOOLCHAIN", "GOFLAGS", "CGO_ENABLED")
	must(t, json.Unmarshal([]byte(settings), &toolchain))
	s := shell{dir: t.TempDir(), env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "GIT_CONFIG_NOSYSTEM=1"}}
	for name, value := range toolchain {
		s = s.with(name + "=" + value)
	}
	s.run(t, "git", "init", "--bare", "origin")
	origin := s.with("GIT_DIR="+filepath.Join(s.dir, "origin"), "GIT_WORK_TREE="+checkout)
	origin.run(t, "git", "add", "--all")
	origin.run(t, "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "--message=Release")
	origin.run(t, "git", "tag", tag)
	s.run(t, "git", "clone", "origin", "clone")
	s.dir = filepath.Join(s.dir, "clone")
	s.run(t, "git", "remote", "set-url", "origin", "https://example.invalid"+repository+".git")
	return s
}

// releaseForHost runs GoReleaser up to the point of publishing, and returns its folder.
// It leaves out the other platforms, each of which would compile every dependency again.
func releaseForHost(t *testing.T, clone shell) string {
	t.Helper()
	prefix, err := kubebin.Conda(t.Context(), "goreleaser=="+goReleaserVersion)
	must(t, err)
	goreleaser := filepath.Join(prefix, "bin", "goreleaser")
	clone.run(t, goreleaser, "check")

	var config map[string]json.RawMessage
	var builds []map[string]any
	must(t, yaml.Unmarshal(read(t, clone.dir, ".goreleaser.yaml"), &config))
	must(t, json.Unmarshal(config["builds"], &builds))
	builds[0]["goos"], builds[0]["goarch"] = []string{runtime.GOOS}, []string{runtime.GOARCH}
	config["builds"], err = json.Marshal(builds)
	must(t, err)
	text, err := yaml.Marshal(config)
	must(t, err)
	narrowed := filepath.Join(t.TempDir(), "goreleaser.yaml")
	must(t, os.WriteFile(narrowed, text, 0o600))
	clone.run(t, goreleaser, "release", "--skip=publish,announce", "--config="+narrowed)
	return filepath.Join(clone.dir, "dist")
}
