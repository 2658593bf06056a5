package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"sigs.k8s.io/yaml"
)

// Rollout is a plain in-place upgrade of simulated machines.
type Rollout struct {
	Name           string
	NodeLabels     map[string]string
	Version        string
	MaxUnavailable int
}

// WriteRollout writes a NodeRollout manifest that uses the cluster's Steps, and
// returns its path.
func (c *Cluster) WriteRollout(r Rollout) (string, error) {
	type object = map[string]any
	steps := c.Steps()
	manifest, err := yaml.Marshal(object{
		"apiVersion": "refit.dev/v1alpha1",
		"kind":       "NodeRollout",
		"metadata":   object{"name": r.Name},
		"spec": object{
			"nodeSelector":   object{"matchLabels": r.NodeLabels},
			"target":         object{"version": r.Version},
			"maxUnavailable": r.MaxUnavailable,
			"inPlace": object{
				"transport": "Local",
				"steps":     object{"version": steps.Version, "stage": steps.Stage, "apply": steps.Apply},
			},
		},
	})
	if err != nil {
		return "", fmt.Errorf("encode rollout %s: %w", r.Name, err)
	}
	path := c.path("rollout-" + r.Name + ".yaml")
	return path, os.WriteFile(path, manifest, 0o600)
}

// RunChild runs a command that is killed if this process ends first.
func RunChild(cmd *exec.Cmd) error {
	// Pdeathsig fires when the thread that forked ends, not the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd.Run()
}
