package observe

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"refit.dev/refit/internal/dump"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/preflight"
)

// loader reads a dump, which may be written by hand and then lacks what a server adds.
type loader struct {
	*builder
	// heartbeat is the nodes' latest, and so about when the dump was made. servers are the images of its API servers.
	heartbeat time.Time
	servers   []string
}

// Load makes a scene of a dump. Its time is the dump's own if that can be told, and else now.
func Load(paths []string, stdin io.Reader, now time.Time) (*preflight.Scene, error) {
	l := loader{builder: newBuilder(now)}
	contents, err := dump.Read(paths, stdin, l.visit)
	if err != nil {
		return nil, err
	}
	if len(l.Fleet.Nodes()) == 0 {
		return nil, fmt.Errorf("%s: the dump has no Node; make one with: refit snapshot", fleet.Sample(paths, 3))
	}
	contents.Kinds["EndpointSlice"] = contents.Kinds["EndpointSlice"] || contents.Kinds["Endpoints"]
	for _, k := range l.kinds {
		if !contents.Kinds[k.name] {
			l.Missing[k.name] = "the dump has no " + k.resource()
		}
	}
	l.Offline, l.Server, l.Now = true, cmp.Or(contents.ServerVersion, l.server()), cmp.Or(l.heartbeat, now)
	if header := contents.Header; header != nil {
		l.Originals.Redacted, l.Now = true, cmp.Or(header.Taken, l.Now)
		l.APIs.Merge(header.APIs)
	}
	return l.finish(), nil
}

func (l *loader) visit(object runtime.Object) {
	l.APIs.Note(object)
	kind := object.GetObjectKind().GroupVersionKind()
	switch o := object.(type) {
	case *metav1.PartialObjectMetadata:
		if kind.GroupKind() != kube.MachineKind.GroupKind() {
			return
		}
	case *corev1.Node:
		l.completeNode(o)
	case *corev1.Pod:
		l.completePod(o)
	case *corev1.Endpoints: //nolint:staticcheck // Dumps still have them.
		l.endpoints(o.Namespace, o.Name, o.Subsets)
	}
	if o, ok := object.(metav1.Object); ok {
		identify(kind.Kind, o)
	}
	l.add(object)
}

// identify makes up the UIDs that are missing, so that an owner and the references to it agree.
func identify(kind string, o metav1.Object) {
	uid := func(kind, name string) types.UID { return types.UID(kind + "/" + o.GetNamespace() + "/" + name) }
	if o.GetUID() == "" {
		o.SetUID(uid(kind, o.GetName()))
	}
	owners := o.GetOwnerReferences()
	for i := range owners {
		owners[i].UID = cmp.Or(owners[i].UID, uid(owners[i].Kind, owners[i].Name))
	}
}

func (l *loader) completeNode(n *corev1.Node) {
	status := &n.Status
	if len(status.Conditions) == 0 {
		status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	}
	for _, c := range status.Conditions {
		if c.LastHeartbeatTime.After(l.heartbeat) {
			l.heartbeat = c.LastHeartbeatTime.Time
		}
	}
	if _, named := n.Labels[corev1.LabelHostname]; !named {
		metav1.SetMetaDataLabel(&n.ObjectMeta, corev1.LabelHostname, n.Name)
	}
	if status.Allocatable == nil {
		status.Allocatable = corev1.ResourceList{}
	}
	l.Unsized = l.Unsized || len(status.Allocatable)+len(status.Capacity) == 0
	for name, quantity := range status.Capacity {
		if _, given := status.Allocatable[name]; !given {
			status.Allocatable[name] = quantity
		}
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods, corev1.ResourceEphemeralStorage} {
		if _, given := status.Allocatable[name]; !given {
			status.Allocatable[name] = resource.MustParse(cmp.Or(map[corev1.ResourceName]string{corev1.ResourceCPU: "1M"}[name], "1Ti"))
		}
	}
}

func (l *loader) completePod(p *corev1.Pod) {
	if running := cmp.Or(p.Status.Phase, corev1.PodRunning) == corev1.PodRunning; running && p.Spec.NodeName != "" && len(p.Status.Conditions) == 0 &&
		!slices.ContainsFunc(p.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return !c.Ready }) {
		p.Status.Phase, p.Status.Conditions = corev1.PodRunning, []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	if p.Namespace == metav1.NamespaceSystem && p.Labels["component"] == "kube-apiserver" && len(p.Spec.Containers) > 0 {
		image, _, _ := strings.Cut(p.Spec.Containers[0].Image, "@")
		l.servers = append(l.servers, image[strings.LastIndexByte(image, ':')+1:])
	}
}

func (l *loader) endpoints(namespace, service string, subsets []corev1.EndpointSubset) { //nolint:staticcheck // Dumps still have them.
	slice := fleet.Slice{Service: name{Namespace: namespace, Name: service}}
	for _, subset := range subsets {
		for _, address := range subset.Addresses {
			slice.Ready = append(slice.Ready, fleet.NewEndpoint(address.TargetRef, address.NodeName))
		}
	}
	l.Fleet.Slices[name{Namespace: namespace, Name: "endpoints/" + service}] = slice
}

// server is the oldest API server, by its image or else by its node's kubelet.
func (l *loader) server() string {
	versions := slices.DeleteFunc(l.servers, func(version string) bool {
		_, ok := fleet.Minor(version)
		return !ok
	})
	if len(versions) == 0 {
		for _, n := range l.Fleet.Nodes() {
			if _, ok := fleet.Minor(n.Reports.KubeletVersion); ok && n.HasRole(fleet.APIServer) {
				versions = append(versions, n.Reports.KubeletVersion)
			}
		}
	}
	if len(versions) == 0 {
		return ""
	}
	return slices.MinFunc(versions, func(a, b string) int {
		x, _ := fleet.Minor(a)
		y, _ := fleet.Minor(b)
		return cmp.Compare(x, y)
	})
}
