//go:build realnode && linux

package realnode

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"refit.dev/refit/test/kubebin"
)

// material is what a cluster's nodes are made of.
type material struct {
	kubeconfig []byte
	busybox    []byte // an image archive
	cniDir     string
	kubelets   map[string]string // version -> program
	initial    string            // the version that a new node runs
}

func gatherMaterial(ctx context.Context, kubeconfig string, kubeletVersions []string) (material, error) {
	m := material{kubelets: map[string]string{}, initial: kubeletVersions[0]}
	var err error
	if m.kubeconfig, err = os.ReadFile(kubeconfig); err != nil {
		return material{}, err
	}
	if m.cniDir, err = findCNI(); err != nil {
		return material{}, err
	}
	for _, version := range kubeletVersions {
		if m.kubelets[version], err = kubebin.FindVersion(ctx, "kubelet", version); err != nil {
			return material{}, fmt.Errorf("kubelet %s (was it passed to Main?): %w", version, err)
		}
	}
	busybox, err := findBusybox()
	if err != nil {
		return material{}, err
	}
	image, err := busyboxImage(ctx, busybox)
	if err != nil {
		return material{}, err
	}
	m.busybox, err = image.archive()
	return m, err
}

// provision puts on a node's disk what it needs to join the cluster.
func (m material) provision(n *Node) error {
	cni, err := n.port.cniConfig()
	if err != nil {
		return err
	}
	for name, content := range map[string][]byte{
		"/etc/hosts":                    fmt.Appendf(nil, "127.0.0.1 localhost\n%s %s\n", n.Address, n.Name),
		"/etc/resolv.conf":              nil,
		"/etc/machine-id":               fmt.Appendf(nil, "%032x\n", int(n.port)),
		"/etc/default/kubelet":          fmt.Appendf(nil, "KUBELET_EXTRA_ARGS='--node-ip=%s'\n", n.Address),
		"/etc/kubernetes/kubelet.conf":  m.kubeconfig,
		"/etc/cni/node.d/pods.conflist": cni,
		"/var/lib/images/busybox.tar":   m.busybox,
	} {
		if err := n.WriteFile(name, content, 0o644); err != nil {
			return err
		}
	}
	for _, plugin := range cniPlugins {
		if err := n.Share(filepath.Join(m.cniDir, plugin), path.Join("/mnt/cni", plugin)); err != nil {
			return err
		}
	}
	for version, program := range m.kubelets {
		if err := n.Share(program, path.Join("/mnt/releases", version, "kubelet")); err != nil {
			return err
		}
	}
	return n.disk.symlink(path.Join("/mnt/releases", m.initial), "/opt/kubernetes/current")
}
