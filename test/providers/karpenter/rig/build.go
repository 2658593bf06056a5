package rig

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"refit.dev/refit/test/kubebin"
	"refit.dev/refit/test/kubebin/filelock"
)

// Build compiles tools/karpenter into the cache, unless it is there, and returns the binary's path.
// Start calls it. Call it earlier to keep the minutes of a first build out of a time limit.
func Build(ctx context.Context) (binary string, err error) {
	dir, err := toolDir(ctx)
	if err != nil {
		return "", err
	}
	cache, err := kubebin.CacheDir("karpenter")
	if err != nil {
		return "", err
	}
	sources := sha256.New()
	for _, name := range []string{"go.mod", "main.go"} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return "", err
		}
		sources.Write(text)
	}
	binary = filepath.Join(cache, fmt.Sprintf("karpenter-%.6x", sources.Sum(nil)))

	lock, err := filelock.Acquire(ctx, cache)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	if _, err := os.Stat(binary); err == nil {
		return binary, nil
	}
	// A flag for the compiler would keep it from sharing the main module's build cache.
	if _, err := kubebin.Go(ctx, dir, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary+".new", "."); err != nil {
		return "", err
	}
	return binary, os.Rename(binary+".new", binary)
}

// crdFiles returns the definitions in Karpenter's module.
func crdFiles(ctx context.Context) ([]string, error) {
	dir, err := toolDir(ctx)
	if err != nil {
		return nil, err
	}
	const module = "sigs.k8s.io/karpenter"
	// The binary can outlast the module cache.
	if _, err := kubebin.Go(ctx, dir, "mod", "download", module); err != nil {
		return nil, err
	}
	source, err := kubebin.Go(ctx, dir, "list", "-m", "-f", "{{.Dir}}", module)
	return []string{
		filepath.Join(source, "pkg/apis/crds/karpenter.sh_nodepools.yaml"),
		filepath.Join(source, "pkg/apis/crds/karpenter.sh_nodeclaims.yaml"),
		filepath.Join(source, "kwok/apis/crds/karpenter.kwok.sh_kwoknodeclasses.yaml"),
	}, err
}

func toolDir(ctx context.Context) (string, error) {
	gomod, err := kubebin.Go(ctx, "", "env", "GOMOD")
	return filepath.Join(filepath.Dir(gomod), "tools", "karpenter"), err
}
