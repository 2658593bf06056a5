package kubebin

import (
	"context"
	"debug/buildinfo"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

var printedVersion = regexp.MustCompile(`\d+\.\d+\.\d+\S*`)

func findLocal(ctx context.Context, r request) (string, bool) {
	if dir := os.Getenv("KUBE_BIN"); dir != "" {
		path, err := filepath.Abs(filepath.Join(dir, r.name))
		if err == nil && isExecutable(path) && (r.exact == "" || r.accepts(versionOf(ctx, r.name, path))) {
			return path, true
		}
	}
	path, err := exec.LookPath(r.name)
	if err == nil && isGenuine(r.name, path) && r.accepts(versionOf(ctx, r.name, path)) {
		return path, true
	}
	return "", false
}

// accepts refuses versions with a suffix, which mark a vendor's build.
func (r request) accepts(version string) bool {
	switch {
	case !plainVersion.MatchString(version):
		return false
	case r.exact != "":
		return version == r.exact
	case r.name == etcd:
		return strings.HasPrefix(version, "3.")
	default:
		return strings.HasPrefix(version, DefaultVersion[:strings.LastIndex(DefaultVersion, ".")+1])
	}
}

// isGenuine tells, without running it, a real binary from the wrappers that
// often go by its name: shell scripts, links to a multi-call binary, and the
// Google Cloud SDK's dispatcher, which asks the current cluster what to run.
func isGenuine(name, path string) bool {
	target, err := filepath.EvalSymlinks(path)
	if err != nil || filepath.Base(target) != name {
		return false
	}
	if f, err := elf.Open(target); err != nil || f.Close() != nil {
		return false
	}
	info, err := buildinfo.ReadFile(target)
	if err != nil {
		// Packagers that rewrite binaries leave no readable build information.
		return true
	}
	if name == etcd {
		return strings.HasPrefix(info.Path, "go.etcd.io/etcd")
	}
	return info.Path == "k8s.io/kubernetes/cmd/"+name
}

// versionOf returns the version that a binary prints, or "" if it prints none.
func versionOf(ctx context.Context, name, path string) string {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	args := []string{"--version"}
	switch name {
	case kubectl:
		args = []string{"version", "--client"}
	case "kubeadm":
		args = []string{"version", "--output=short"}
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = []string{"KUBECONFIG=" + os.DevNull}
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return printedVersion.FindString(string(out))
}
