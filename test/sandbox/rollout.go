package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	api "refit.dev/refit/api/v1alpha1"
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
	steps := c.Steps()
	return c.WriteSpec(r.Name, api.NodeRolloutSpec{
		NodeSelector:   metav1.LabelSelector{MatchLabels: r.NodeLabels},
		Target:         api.Target{Versions: api.Versions{Version: r.Version}},
		MaxUnavailable: new(intstr.FromInt(r.MaxUnavailable)),
		InPlace:        &api.InPlace{Transport: api.TransportLocal, Steps: api.Steps{Version: steps.Version, Stage: steps.Stage, Apply: steps.Apply}},
	})
}

// WriteSpec writes the manifest of any NodeRollout, and returns its path.
func (c *Cluster) WriteSpec(name string, spec api.NodeRolloutSpec) (string, error) {
	manifest, err := yaml.Marshal(api.NodeRollout{
		TypeMeta:   metav1.TypeMeta{APIVersion: api.GroupVersion.String(), Kind: api.KindNodeRollout},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       spec,
	})
	if err != nil {
		return "", fmt.Errorf("encode rollout %s: %w", name, err)
	}
	path := c.path("rollout-" + name + ".yaml")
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
