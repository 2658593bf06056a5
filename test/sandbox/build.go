package sandbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"refit.dev/refit/test/kubebin"
	"refit.dev/refit/test/kubebin/filelock"
)

// built holds this process's copy of the binary, and its lock, until exit.
var built struct {
	sync.Mutex
	dir *scratch
}

// BuildRefit returns the path of the refit binary: REFIT_BIN if that is set,
// else ./cmd/refit, built once per process unless the cache is cleared.
//
// The go command does not know that a test depends on that binary's sources,
// so run such tests with -count=1.
func BuildRefit(ctx context.Context) (string, error) {
	if path := os.Getenv("REFIT_BIN"); path != "" {
		if _, err := os.Stat(path); err != nil {
			return "", fmt.Errorf("REFIT_BIN: %w", err)
		}
		return filepath.Abs(path)
	}
	built.Lock()
	defer built.Unlock()
	if built.dir == nil || !exists(built.dir.path) {
		dir, err := build(ctx)
		if err != nil {
			return "", fmt.Errorf("build refit: %w", err)
		}
		built.dir = dir
	}
	return filepath.Join(built.dir.path, "refit"), nil
}

// build writes to one path for each checkout, which spares the link step when
// nothing has changed. A hard link keeps the result safe from later builds.
func build(ctx context.Context) (dir *scratch, err error) {
	gomod, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return nil, fmt.Errorf("find the module: %w", err)
	}
	cache, err := kubebin.CacheDir("build")
	if err != nil {
		return nil, err
	}
	lock, err := filelock.Acquire(ctx, cache)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()

	shared := filepath.Join(cache, fmt.Sprintf("refit-%.6x", sha256.Sum256(gomod)))
	cmd := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", shared, "./cmd/refit")
	cmd.Dir = filepath.Dir(strings.TrimSpace(string(gomod)))
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, out)
	}
	if dir, err = newScratch(cache); err != nil {
		return nil, err
	}
	if err := os.Link(shared, filepath.Join(dir.path, "refit")); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
