package fleet

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	api "refit.dev/refit/api/v1alpha1"
)

const (
	// maxVersionLength is the API's limit for a version.
	maxVersionLength    = 256
	maxProviderIDLength = 1024
)

// Node is what Refit keeps of a node. It is never changed once made.
type Node struct {
	UID             types.UID
	Name            string
	ResourceVersion string
	Face
	Own        OwnKeys
	ProviderID string
	Created    time.Time
	Deleting   bool
	Ready      bool
	// ReadyChanged is when Ready last changed.
	ReadyChanged time.Time
	Allocatable  Resources
	Address      string
	BootID       string
	SystemUUID   string
	// Reports holds the versions that the Node itself reports.
	Reports api.Versions
	// Claim is set while a rollout owns the node.
	Claim *api.Claim
	// ClaimError says why the node's claim cannot be read. Such a node is left alone.
	ClaimError string
	// Arrival is set on a new node until it is kept or returned.
	Arrival *api.Arrival
}

// Face is the part of a Node that Refit writes.
type Face struct {
	Labels        map[string]string
	Annotations   map[string]string
	Taints        []corev1.Taint
	Unschedulable bool
}

// NewNode keeps what Refit needs of a node.
func NewNode(n *corev1.Node) *Node {
	info := n.Status.NodeInfo
	node := &Node{
		UID:             n.UID,
		Name:            n.Name,
		ResourceVersion: n.ResourceVersion,
		Face:            Face{Labels: n.Labels, Annotations: n.Annotations, Taints: n.Spec.Taints, Unschedulable: n.Spec.Unschedulable},
		Own:             ownKeys(n.ManagedFields),
		ProviderID:      Text(n.Spec.ProviderID, maxProviderIDLength),
		Created:         n.CreationTimestamp.Time,
		Deleting:        n.DeletionTimestamp != nil,
		Allocatable:     NewResources(n.Status.Allocatable),
		Address:         addressOf(n),
		BootID:          Text(info.BootID, maxVersionLength),
		SystemUUID:      Text(info.SystemUUID, maxVersionLength),
		Reports: api.Versions{
			KubeletVersion:          Text(info.KubeletVersion, maxVersionLength),
			OSImage:                 Text(info.OSImage, maxVersionLength),
			KernelVersion:           Text(info.KernelVersion, maxVersionLength),
			ContainerRuntimeVersion: Text(info.ContainerRuntimeVersion, maxVersionLength),
		},
	}
	for _, c := range n.Status.Conditions {
		if c.Type == corev1.NodeReady {
			node.Ready, node.ReadyChanged = c.Status == corev1.ConditionTrue, c.LastTransitionTime.Time
		}
	}
	node.readClaim()
	node.readArrival()
	return node
}

// Wearing returns the node as it will be once face is written.
func (n *Node) Wearing(face Face) *Node {
	next := *n
	next.Face, next.Claim, next.ClaimError = face, nil, ""
	next.readClaim()
	next.readArrival()
	return &next
}

func (n *Node) readClaim() {
	text, ok := n.Annotations[api.AnnotationClaim]
	if !ok {
		return
	}
	var claim api.Claim
	err := json.Unmarshal([]byte(text), &claim)
	switch {
	case err != nil:
		n.ClaimError = Text(err.Error(), 200)
	case claim.Format != api.ClaimFormat:
		n.ClaimError = fmt.Sprintf("it has format %d, and this Refit reads format %d", claim.Format, api.ClaimFormat)
	default:
		n.Claim = &claim
	}
}

// readArrival takes a mark that cannot be read for one of no order, so that it is removed.
func (n *Node) readArrival() {
	n.Arrival = nil
	if text, ok := n.Annotations[api.AnnotationArrival]; ok {
		if n.Arrival = new(api.Arrival); json.Unmarshal([]byte(text), n.Arrival) != nil {
			n.Arrival = new(api.Arrival)
		}
	}
}

// Facts are those that the Node itself reports.
func (n *Node) Facts() api.Facts { return api.Facts{Versions: n.Reports} }

// Machine is what the Node says of its machine.
func (n *Node) Machine() api.Machine {
	return api.Machine{Node: n.Name, NodeUID: n.UID, ProviderID: n.ProviderID, Address: n.Address, Zone: n.Labels[corev1.LabelTopologyZone]}
}

// ControlPlane reports whether the node is labelled as part of the control plane.
func (n *Node) ControlPlane() bool { return n.HasRole(APIServer) || n.HasRole(Etcd) }

// HasRole reports whether the node's labels say that it runs a component. Most distributions have no label for etcd.
func (n *Node) HasRole(name ComponentName) bool {
	has := func(key string) bool { _, ok := n.Labels[key]; return ok }
	if name == Etcd {
		return has(labelEtcd)
	}
	return has(labelControlPlane) || has(labelMaster) || has(labelRKEControlPlane)
}

// Claimed reports whether some engine owns the node, readably or not.
func (n *Node) Claimed() bool { return n.Claim != nil || n.ClaimError != "" }

// Available reports whether the node is in service. One that is not uses a slot.
func (n *Node) Available() bool {
	return n.Ready && !n.Unschedulable && !n.Claimed() && n.Remover() == ""
}

// Remover names the sign that somebody else is removing the node, if there is one.
func (n *Node) Remover() string {
	for _, key := range []string{taintAutoscalerDeleting, taintKarpenterDisrupted} {
		if n.HasTaint(key) {
			return "the taint " + key
		}
	}
	if n.Deleting {
		return "a deletion timestamp"
	}
	return ""
}

// HasTaint reports whether the node has a taint with this key.
func (f Face) HasTaint(key string) bool {
	return slices.ContainsFunc(f.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

// Ref names the node for people.
func (n *Node) Ref() string { return "node " + n.Name }

// addressOf accepts only real addresses and host names: a kubelet writes this
// field, and steps pass it to commands such as ssh.
func addressOf(n *corev1.Node) string {
	for _, kind := range []corev1.NodeAddressType{corev1.NodeInternalIP, corev1.NodeExternalIP, corev1.NodeInternalDNS, corev1.NodeExternalDNS, corev1.NodeHostName} {
		for _, a := range n.Status.Addresses {
			if a.Type != kind {
				continue
			}
			if ip, err := netip.ParseAddr(a.Address); (err == nil && ip.Zone() == "") || len(validation.IsDNS1123Subdomain(a.Address)) == 0 {
				return a.Address
			}
		}
	}
	return ""
}
