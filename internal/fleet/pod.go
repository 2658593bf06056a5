package fleet

import (
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Pod is what Refit keeps of a pod. It is never changed once made.
type Pod struct {
	// These first fields lie together because a decision reads them of many pods, and waits for memory each time.

	// Node is empty while the pod is unscheduled.
	Node  string
	Phase corev1.PodPhase
	// Deadline is when the grace period of a terminating pod ends.
	Deadline time.Time
	Ready    bool
	Mirror   bool
	Priority int32

	UID types.UID
	types.NamespacedName
	Labels  map[string]string
	Owner   Owner
	Created time.Time
	// Changed is when Ready last changed, or else when the pod was created.
	Changed time.Time
	// Startup is how long the pod took to become ready, to the second.
	Startup time.Duration
	// Timed means that Startup is known.
	Timed bool
	// Ailment is why it cannot become ready as it is, such as CrashLoopBackOff.
	Ailment string
	// Containers is a digest of the running containers' IDs, or empty if none is reported.
	Containers string
	Grace      time.Duration
	Finalizers []string
	// Disrupted means that the pod was evicted or preempted, and did not end by itself.
	Disrupted bool
	// Unschedulable means that its scheduler has looked for a node and found none.
	Unschedulable bool

	// Component is set on the static pods of the control plane.
	Component Component
	EmptyDir  bool
	// HostPath is a folder of its node that it may write to.
	HostPath string
	Marks    Marks
	// Claims are the names of its PersistentVolumeClaims, those of ephemeral volumes included.
	Claims []string
	Needs  Needs
}

// Owner is a pod's controller. A bare pod has the zero value.
type Owner struct {
	UID        types.UID
	Kind, Name string
}

// Needs is what a pod asks of a node.
type Needs struct {
	// Requests counts init and sidecar containers and overhead, and one of the resource "pods".
	Requests     Resources
	NodeSelector map[string]string
	Affinity     *corev1.Affinity
	Tolerations  []corev1.Toleration
	Spread       []corev1.TopologySpreadConstraint
	HostPorts    []corev1.ContainerPort
	Scheduler    string
	// DeviceClaims means that the pod uses dynamic resource allocation.
	DeviceClaims bool
	// Gated means that scheduling gates keep the pod from being scheduled.
	Gated bool
	// EphemeralClaims are those of the pod's Claims that are deleted with it.
	EphemeralClaims []string
}

// Resources are amounts by name: thousandths for CPU, whole units for the rest.
type Resources map[corev1.ResourceName]int64

// NewResources converts a resource list.
func NewResources(list corev1.ResourceList) Resources {
	r := make(Resources, len(list)+1)
	for name, q := range list {
		if name == corev1.ResourceCPU {
			r[name] = q.MilliValue()
		} else {
			r[name] = q.Value()
		}
	}
	return r
}

// NewPod keeps what Refit needs of a pod.
func NewPod(p *corev1.Pod) *Pod {
	pod := &Pod{
		UID:            p.UID,
		NamespacedName: types.NamespacedName{Namespace: p.Namespace, Name: p.Name},
		Labels:         p.Labels,
		Node:           p.Spec.NodeName,
		Owner:          ownerOf(p),
		Created:        p.CreationTimestamp.Time,
		Phase:          p.Status.Phase,
		Containers:     containerDigest(p),
		Finalizers:     p.Finalizers,
		Marks:          marksOf(p),
		Needs:          needsOf(p),
	}
	_, pod.Mirror = p.Annotations[corev1.MirrorPodAnnotationKey]
	if pod.Mirror {
		pod.Component = componentOf(p)
	}
	if p.Spec.Priority != nil {
		pod.Priority = *p.Spec.Priority
	}
	if p.DeletionTimestamp != nil {
		pod.Deadline = p.DeletionTimestamp.Time
	}
	pod.readConditions(p.Status)
	if pod.Grace = corev1.DefaultTerminationGracePeriodSeconds * time.Second; p.Spec.TerminationGracePeriodSeconds != nil {
		pod.Grace = time.Duration(min(*p.Spec.TerminationGracePeriodSeconds, math.MaxInt32)) * time.Second
	}
	pod.readVolumes(p.Spec.Volumes)
	pod.Ailment, pod.HostPath = ailmentOf(&p.Status), hostPathOf(&p.Spec)
	return pod
}

// Terminating reports whether the pod has been asked to stop.
func (p *Pod) Terminating() bool { return !p.Deadline.IsZero() }

// Finished reports whether all of the pod's containers have ended for good.
func (p *Pod) Finished() bool { return p.Phase == corev1.PodSucceeded || p.Phase == corev1.PodFailed }

// Serving reports whether the pod counts as healthy for a budget.
func (p *Pod) Serving() bool { return p.Ready && !p.Terminating() }

// Daemon reports whether a DaemonSet owns the pod.
func (p *Pod) Daemon() bool { return p.Owner.Kind == "DaemonSet" }

// Ref names the pod for people.
func (p *Pod) Ref() string { return "pod " + p.Namespace + "/" + p.Name }

// ToleratesCordon reports whether the scheduler may put the pod on a cordoned node.
func (p *Pod) ToleratesCordon() bool {
	return p.Tolerates(corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
}

// Tolerates reports whether one of the pod's tolerations matches the taint.
func (p *Pod) Tolerates(taint corev1.Taint) bool {
	return slices.ContainsFunc(p.Needs.Tolerations, func(t corev1.Toleration) bool {
		if (t.Effect != "" && t.Effect != taint.Effect) || (t.Key != "" && t.Key != taint.Key) {
			return false
		}
		equal := t.Operator == "" || t.Operator == corev1.TolerationOpEqual
		return t.Operator == corev1.TolerationOpExists || (equal && t.Value == taint.Value)
	})
}

func ownerOf(o metav1.Object) Owner {
	ref := metav1.GetControllerOfNoCopy(o)
	if ref == nil {
		return Owner{}
	}
	return Owner{UID: ref.UID, Kind: ref.Kind, Name: ref.Name}
}

func (p *Pod) readConditions(status corev1.PodStatus) {
	p.Changed = p.Created
	for _, c := range status.Conditions {
		if c.Type == corev1.PodReady && c.LastTransitionTime.After(p.Changed) {
			p.Changed = c.LastTransitionTime.Time
		}
		if c.Status != corev1.ConditionTrue {
			p.Unschedulable = p.Unschedulable || (c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable)
			continue
		}
		p.Disrupted = p.Disrupted || c.Type == corev1.DisruptionTarget
		if c.Type == corev1.PodReady {
			p.Ready = true
			if status.StartTime != nil {
				p.Startup, p.Timed = max(0, c.LastTransitionTime.Sub(status.StartTime.Time)), !c.LastTransitionTime.IsZero()
			}
		}
	}
}

func (p *Pod) readVolumes(volumes []corev1.Volume) {
	for _, v := range volumes {
		switch {
		case v.EmptyDir != nil:
			p.EmptyDir = true
		case v.PersistentVolumeClaim != nil:
			p.Claims = append(p.Claims, v.PersistentVolumeClaim.ClaimName)
		case v.Ephemeral != nil:
			p.Claims = append(p.Claims, p.Name+"-"+v.Name)
			p.Needs.EphemeralClaims = append(p.Needs.EphemeralClaims, p.Name+"-"+v.Name)
		}
	}
}

// ailments are the reasons for which a container waits that do not pass with time.
var ailments = []string{"CrashLoopBackOff", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError"}

func ailmentOf(status *corev1.PodStatus) string {
	for _, containers := range [...][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for i := range containers {
			if waiting := containers[i].State.Waiting; waiting != nil && slices.Contains(ailments, waiting.Reason) {
				return waiting.Reason
			}
		}
	}
	return ""
}

// hostPathOf passes over sockets, devices and logs, which are no data of the pod's.
func hostPathOf(spec *corev1.PodSpec) string {
	for _, v := range spec.Volumes {
		if v.HostPath == nil || slices.ContainsFunc([]string{"/run/", "/var/run/", "/dev/", "/sys/", "/proc/", "/var/log/"}, func(prefix string) bool {
			return strings.HasPrefix(v.HostPath.Path+"/", prefix)
		}) {
			continue
		}
		for i := range spec.Containers {
			if slices.ContainsFunc(spec.Containers[i].VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == v.Name && !m.ReadOnly }) {
				return Text(v.HostPath.Path, 200)
			}
		}
	}
	return ""
}

func containerDigest(p *corev1.Pod) string {
	var ids []string
	for _, c := range p.Status.ContainerStatuses {
		if c.ContainerID != "" {
			ids = append(ids, c.ContainerID)
		}
	}
	if len(ids) == 0 {
		return ""
	}
	return Digest(ids...)
}

func needsOf(p *corev1.Pod) Needs {
	n := Needs{
		Requests:     NewResources(resourcehelper.PodRequests(p, resourcehelper.PodResourcesOptions{UseStatusResources: true})),
		NodeSelector: p.Spec.NodeSelector,
		Affinity:     p.Spec.Affinity,
		Tolerations:  p.Spec.Tolerations,
		Spread:       p.Spec.TopologySpreadConstraints,
		Scheduler:    p.Spec.SchedulerName,
		DeviceClaims: len(p.Spec.ResourceClaims) > 0,
		Gated:        len(p.Spec.SchedulingGates) > 0,
	}
	n.Requests[corev1.ResourcePods] = 1
	running := slices.Clip(p.Spec.Containers)
	for _, c := range p.Spec.InitContainers {
		if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			running = append(running, c)
		}
	}
	for _, c := range running {
		for _, port := range c.Ports {
			if port.HostPort > 0 {
				n.HostPorts = append(n.HostPorts, port)
			}
		}
	}
	return n
}
