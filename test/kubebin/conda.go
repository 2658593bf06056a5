package kubebin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"refit.dev/refit/test/kubebin/filelock"
)

// installFromConda links path to the binary in a prefix of its own package.
func installFromConda(ctx context.Context, r request, cache, path string) error {
	spec := condaSpec(r)
	prefix, err := createPrefix(ctx, cache, spec)
	if err != nil {
		return err
	}
	binary := filepath.Join(prefix, "bin", r.name)
	if !isExecutable(binary) {
		return fmt.Errorf("conda-forge's %s has no %s", spec, r.name)
	}
	// A link to a prefix that has since been removed may be in the way.
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return os.Symlink(binary, path)
}

// Conda installs packages from conda-forge into the cache, once, and returns their prefix.
func Conda(ctx context.Context, specs ...string) (prefix string, err error) {
	cache, err := CacheDir("tools")
	if err != nil {
		return "", err
	}
	lock, err := filelock.Acquire(ctx, cache)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	return createPrefix(ctx, cache, specs...)
}

// createPrefix names the prefix after the first package.
func createPrefix(ctx context.Context, cache string, specs ...string) (string, error) {
	tool, err := condaTool()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "conda", strings.ReplaceAll(specs[0], "==", "-"))
	complete := filepath.Join(prefix, ".complete")
	if _, err := os.Stat(complete); err == nil {
		return prefix, nil
	}
	if err := os.RemoveAll(prefix); err != nil {
		return "", err
	}
	args := []string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
	if out, err := exec.CommandContext(ctx, tool, append(args, specs...)...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s create %s: %w\n%s", filepath.Base(tool), specs[0], err, out)
	}
	return prefix, os.WriteFile(complete, nil, 0o644)
}

func condaTool() (string, error) {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("none of micromamba, mamba and conda is on PATH")
}

func condaSpec(r request) string {
	pkg := "kubernetes-server"
	switch r.name {
	case etcd:
		pkg = etcd
	case kubectl:
		pkg = "kubernetes-client"
	}
	if r.version() == "" {
		return pkg
	}
	return pkg + "==" + r.version()
}
