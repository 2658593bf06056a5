package fleet

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Component is what a static pod of the control plane runs.
type Component struct {
	Name ComponentName
	// Version is the tag of its image.
	Version string
}

// ComponentName is the value of the label "component" that kubeadm, RKE2 and others give.
type ComponentName string

// The components.
const (
	APIServer         ComponentName = "kube-apiserver"
	ControllerManager ComponentName = "kube-controller-manager"
	Scheduler         ComponentName = "kube-scheduler"
	Etcd              ComponentName = "etcd"
)

// OfKubernetes reports whether the component has the version of Kubernetes.
func (c Component) OfKubernetes() bool { return c.Name != "" && c.Name != Etcd }

func componentOf(p *corev1.Pod) Component {
	name := ComponentName(p.Labels["component"])
	if p.Namespace != metav1.NamespaceSystem || len(p.Spec.Containers) == 0 || !slices.Contains([]ComponentName{APIServer, ControllerManager, Scheduler, Etcd}, name) {
		return Component{}
	}
	image, _, _ := strings.Cut(p.Spec.Containers[0].Image, "@")
	_, tag, _ := strings.Cut(image[strings.LastIndexByte(image, '/')+1:], ":")
	// A tag cannot have the "+" of a build.
	return Component{Name: name, Version: Text(strings.ReplaceAll(tag, "_", "+"), maxVersionLength)}
}

// Components returns the static pods of the control plane on a node. Any kubelet can make such a pod, so only control-plane nodes have them.
func (f *Fleet) Components(n *Node) (pods []*Pod) {
	if !n.ControlPlane() {
		return nil
	}
	for _, p := range f.PodsOn(n.Name) {
		if p.Component.Name != "" {
			pods = append(pods, p)
		}
	}
	return pods
}

// Component returns one of them, or nil.
func (f *Fleet) Component(n *Node, name ComponentName) *Pod {
	for _, p := range f.Components(n) {
		if p.Component.Name == name {
			return p
		}
	}
	return nil
}

// ServerMinor is the minor version of the API server on a node, if it shows. That of k3s is one program with the kubelet.
func (f *Fleet) ServerMinor(n *Node) (minor int, known bool) {
	if p := f.Component(n, APIServer); p != nil {
		return Minor(p.Component.Version)
	}
	if n.HasRole(APIServer) && strings.Contains(n.Reports.KubeletVersion, "+k3s") {
		return Minor(n.Reports.KubeletVersion)
	}
	return 0, false
}
