// Package kubebin finds or installs Kubernetes binaries for Linux, without root.
//
// It looks in the directory named by KUBE_BIN, then on PATH, then in its cache
// under os.UserCacheDir. It fills the cache from conda-forge when micromamba,
// mamba or conda is present, and otherwise from the official releases.
package kubebin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"refit.dev/refit/test/kubebin/filelock"
)

// DefaultVersion is the Kubernetes release that Find installs.
const DefaultVersion = "1.34.3"

const (
	etcd    = "etcd"
	kubectl = "kubectl"
)

var (
	names        = []string{etcd, "kube-apiserver", "kube-controller-manager", "kube-scheduler", kubectl, "kubelet", "kubeadm"}
	plainVersion = regexp.MustCompile(`^\d+\.\d+\.\d+$`)
)

// Find returns the path of etcd or of a Kubernetes binary. A copy in KUBE_BIN
// is taken as it is. A copy on PATH must be an upstream build of
// DefaultVersion's minor release; for etcd, any version 3 will do.
func Find(ctx context.Context, name string) (string, error) {
	return find(ctx, request{name: name}, officialReleases())
}

// FindVersion is like Find, but passes over copies of any other version.
// The version has the form 1.34.3 or v1.34.3.
func FindVersion(ctx context.Context, name, version string) (string, error) {
	exact := strings.TrimPrefix(version, "v")
	if !plainVersion.MatchString(exact) {
		return "", fmt.Errorf("version %q of %s does not have the form %s", version, name, DefaultVersion)
	}
	return find(ctx, request{name: name, exact: exact}, officialReleases())
}

// request names a binary and, unless exact is empty, its version.
type request struct {
	name, exact string
}

// version is the version to install. It is empty where each source may choose.
func (r request) version() string {
	if r.exact != "" || r.name == etcd {
		return r.exact
	}
	return DefaultVersion
}

func find(ctx context.Context, r request, official releases) (string, error) {
	if !slices.Contains(names, r.name) {
		return "", fmt.Errorf("unknown binary %q: want one of %s", r.name, strings.Join(names, ", "))
	}
	if path, ok := findLocal(ctx, r); ok {
		return path, nil
	}
	cache, err := CacheDir("bin")
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, strings.TrimSuffix(r.name+"-"+r.version(), "-"), r.name)
	if isExecutable(path) {
		return path, nil
	}
	if err := install(ctx, r, official, cache, path); err != nil {
		return "", fmt.Errorf("install %s (or put it in a directory named by KUBE_BIN): %w", r.name, err)
	}
	return path, nil
}

// install makes the binary appear at path in one step, so readers need no lock.
func install(ctx context.Context, r request, official releases, cache, path string) (err error) {
	lock, err := filelock.Acquire(ctx, cache)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	if isExecutable(path) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	condaErr := installFromConda(ctx, r, cache, path)
	if condaErr == nil {
		return nil
	}
	if err := official.install(ctx, r, path); err != nil {
		return errors.Join(condaErr, err)
	}
	return nil
}

// CacheDir creates and returns a directory of the project's cache.
func CacheDir(name string) (string, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find the cache directory: %w", err)
	}
	dir := filepath.Join(base, "refit", name)
	return dir, os.MkdirAll(dir, 0o755)
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}
