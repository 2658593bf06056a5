package kubebin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// installFromConda links path to the binary in a prefix of its own package.
func installFromConda(ctx context.Context, r request, cache, path string) error {
	tool, err := condaTool()
	if err != nil {
		return err
	}
	spec := condaSpec(r)
	prefix := filepath.Join(cache, "conda", strings.ReplaceAll(spec, "==", "-"))
	complete := filepath.Join(prefix, ".complete")
	if _, err := os.Stat(complete); err != nil {
		if err := os.RemoveAll(prefix); err != nil {
			return err
		}
		cmd := exec.CommandContext(ctx, tool, "create", "--yes", "--quiet", "--prefix", prefix,
			"--override-channels", "--channel", "conda-forge", spec)
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s create %s: %w\n%s", filepath.Base(tool), spec, err, out)
		}
		if err := os.WriteFile(complete, nil, 0o644); err != nil {
			return err
		}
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
