package sandbox_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"refit.dev/refit/test/sandbox"
)

func TestBuildRefit(t *testing.T) {
	goCache, err := exec.CommandContext(t.Context(), "go", "env", "GOCACHE").Output()
	must(t, err)
	module := t.TempDir()
	must(t, os.CopyFS(module, fstest.MapFS{
		"go.mod":            {Data: []byte("module small\n")},
		"cmd/refit/main.go": {Data: []byte("package main\nfunc main() { print(`built`) }\n")},
	}))
	t.Chdir(filepath.Join(module, "cmd"))
	t.Setenv("GOCACHE", strings.TrimSpace(string(goCache)))
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("REFIT_BIN", "")

	path, err := sandbox.BuildRefit(t.Context())
	must(t, err)
	if out, err := exec.CommandContext(t.Context(), path).CombinedOutput(); err != nil || string(out) != "built" {
		t.Errorf("the binary printed %q, %v", out, err)
	}

	t.Setenv("REFIT_BIN", filepath.Join(module, "missing"))
	if path, err := sandbox.BuildRefit(t.Context()); err == nil {
		t.Errorf("a missing REFIT_BIN gave %s", path)
	}
}
