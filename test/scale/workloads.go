package main

import (
	"fmt"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const appLabel = "app.kubernetes.io/name"

// workload is what the pods of one controller have in common.
type workload struct {
	namespace, name string
	owner           metav1.OwnerReference
	labels          map[string]string
	milliCPU        int64
	start           time.Duration
	// rules is a spec with nothing but what it asks of the scheduler.
	rules corev1.PodSpec
}

func (w *workload) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{appLabel: w.name}}
}

func controller(kind string, o metav1.ObjectMeta) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "apps/v1", Kind: kind, Name: o.Name, UID: o.UID, Controller: new(true)}
}

// workloads makes one with a budget for each node, and fills up with small ones that have none.
func (c *cluster) workloads() {
	var namespaces []string
	for i := range largeNamespaces + c.nodes/10 + 1 {
		namespaces = append(namespaces, fmt.Sprint("team-", i))
		c.emit(&corev1.Namespace{ObjectMeta: c.meta("", namespaces[i], map[string]string{corev1.LabelMetadataName: namespaces[i]})})
	}
	for i := range daemonSets {
		c.daemonSet(c.workload(namespaces[0], fmt.Sprint("node-agent-", i)))
	}
	for i, left := 0, c.nodes*(podsPerNode-daemonSets); left > 0; i++ {
		namespace := namespaces[c.between(largeNamespaces, len(namespaces)-1)]
		if c.chance(40) {
			namespace = namespaces[c.random.IntN(largeNamespaces)]
		}
		// Each budget that is still to come needs a few pods.
		w, most := c.workload(namespace, fmt.Sprint("service-", i)), left-3*max(c.nodes-i-1, 0)
		switch {
		case i >= c.nodes:
			left -= c.deployment(w, min(c.between(1, 12), most))
		case c.chance(10):
			left -= c.budget(w, c.statefulSet(w, min(c.between(3, 7), most)), intstr.FromInt32(1))
		default:
			left -= c.budget(w, c.deployment(w, min(c.size(), most)), intstr.FromString("25%"))
		}
	}
}

// size is mostly small, with a long tail.
func (c *cluster) size() int {
	switch n := c.random.IntN(100); {
	case n < 60:
		return c.between(3, 12)
	case n < 90:
		return c.between(12, 40)
	case n < 99:
		return c.between(40, 120)
	}
	return c.between(200, 400)
}

func (c *cluster) workload(namespace, name string) *workload {
	w := &workload{
		namespace: namespace, name: name, milliCPU: int64(50 * c.between(2, 14)), start: time.Duration(c.between(5, 60)) * time.Second,
		labels: map[string]string{appLabel: name, "app.kubernetes.io/part-of": namespace, "app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/version": fmt.Sprint("1.", c.between(0, 40))},
	}
	if c.chance(50) {
		w.rules.NodeSelector = map[string]string{corev1.LabelOSStable: "linux"}
	}
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		w.rules.Tolerations = append(w.rules.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300))})
	}
	return w
}

func (w *workload) onePodANode() {
	terms := []corev1.PodAffinityTerm{{LabelSelector: w.selector(), TopologyKey: corev1.LabelHostname}}
	w.rules.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
}

func (c *cluster) daemonSet(w *workload) {
	w.owner, w.milliCPU = controller("DaemonSet", c.meta(w.namespace, w.name, nil)), 100
	w.rules.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	for node := range c.nodes {
		p := c.pod(w, fmt.Sprintf("%s-%05d", w.name, node), node)
		p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{nodeName(node)}}},
		}}}}}
		c.emit(p)
	}
}

// deployment also makes two ReplicaSets of earlier revisions. It returns the number of pods.
func (c *cluster) deployment(w *workload, pods int) int {
	if c.chance(20) {
		w.rules.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: w.selector()}}
	} else if pods <= 12 && c.chance(20) {
		w.onePodANode()
	}
	parent := controller("Deployment", c.meta(w.namespace, w.name, nil))
	for _, replicas := range []int{0, 0, pods} {
		w.labels[appsv1.DefaultDeploymentUniqueLabelKey] = string(c.uid())[:8]
		set := &appsv1.ReplicaSet{ObjectMeta: c.meta(w.namespace, w.name+"-"+w.labels[appsv1.DefaultDeploymentUniqueLabelKey], maps.Clone(w.labels))}
		set.OwnerReferences, set.Spec.Replicas, w.owner = []metav1.OwnerReference{parent}, new(int32(replicas)), controller("ReplicaSet", set.ObjectMeta)
		c.emit(set)
	}
	zone := c.random.IntN(zones)
	for i := range pods {
		c.emit(c.pod(w, fmt.Sprintf("%s-%05d", w.owner.Name, i), c.deal((zone+i)%zones)))
	}
	return pods
}

// statefulSet has slow pods, one on a node, each with a disk in its zone. It returns their number.
func (c *cluster) statefulSet(w *workload, pods int) int {
	set := &appsv1.StatefulSet{ObjectMeta: c.meta(w.namespace, w.name, w.labels), Spec: appsv1.StatefulSetSpec{Replicas: new(int32(pods))}}
	w.owner, w.start = controller("StatefulSet", set.ObjectMeta), time.Duration(c.between(30, 180))*time.Second
	w.onePodANode()
	c.emit(set)
	zone := c.random.IntN(zones)
	for i := range pods {
		node := c.deal((zone + i) % zones)
		p := c.pod(w, fmt.Sprint(w.name, "-", i), node)
		p.Labels[appsv1.StatefulSetPodNameLabel], p.Labels[appsv1.PodIndexLabel] = p.Name, fmt.Sprint(i)
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data-" + p.Name}
		p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}})
		c.volume(w.namespace, claim.ClaimName, node)
		c.emit(p)
	}
	return pods
}

func (c *cluster) budget(w *workload, pods int, maxUnavailable intstr.IntOrString) int {
	down, _ := intstr.GetScaledValueFromIntOrPercent(&maxUnavailable, pods, true)
	c.emit(&policyv1.PodDisruptionBudget{
		ObjectMeta: c.meta(w.namespace, w.name, nil), Spec: policyv1.PodDisruptionBudgetSpec{Selector: w.selector(), MaxUnavailable: &maxUnavailable},
		Status: policyv1.PodDisruptionBudgetStatus{
			ObservedGeneration: 1, ExpectedPods: int32(pods), CurrentHealthy: int32(pods), DesiredHealthy: int32(pods - down), DisruptionsAllowed: int32(down),
		},
	})
	return pods
}

// pod shares no map or slice with its siblings, as if each had been decoded by itself.
func (c *cluster) pod(w *workload, name string, node int) *corev1.Pod {
	p := &corev1.Pod{ObjectMeta: c.meta(w.namespace, name, maps.Clone(w.labels)), Spec: *w.rules.DeepCopy()}
	p.OwnerReferences, p.Spec.NodeName, p.Spec.SchedulerName, p.Spec.ServiceAccountName = []metav1.OwnerReference{w.owner}, nodeName(node), corev1.DefaultSchedulerName, w.name
	p.Spec.RestartPolicy, p.Spec.Priority, p.Spec.TerminationGracePeriodSeconds = corev1.RestartPolicyAlways, new(int32(0)), new(int64(30))
	p.Spec.Volumes = []corev1.Volume{{Name: "kube-api-access", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{}}}}
	memory := *resource.NewQuantity(w.milliCPU*3<<20, resource.BinarySI)
	container := corev1.Container{
		Name: "main", Image: "registry.example.com/" + w.namespace + "/" + w.name + ":1.2.3", ImagePullPolicy: corev1.PullIfNotPresent,
		Ports:          []corev1.ContainerPort{{Name: "http", ContainerPort: 8080, Protocol: corev1.ProtocolTCP}},
		VolumeMounts:   []corev1.VolumeMount{{Name: "kube-api-access", ReadOnly: true, MountPath: "/var/run/secrets/kubernetes.io/serviceaccount"}},
		ReadinessProbe: &corev1.Probe{TimeoutSeconds: 1, PeriodSeconds: 10, SuccessThreshold: 1, FailureThreshold: 3},
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(w.milliCPU, resource.DecimalSI), corev1.ResourceMemory: memory},
			Limits:   corev1.ResourceList{corev1.ResourceMemory: memory},
		},
	}
	began, ready := p.CreationTimestamp, metav1.NewTime(p.CreationTimestamp.Add(w.start))
	p.Spec.Containers, p.Status = []corev1.Container{container}, corev1.PodStatus{
		Phase: corev1.PodRunning, StartTime: &began, QOSClass: corev1.PodQOSBurstable, HostIP: "10.0.0.1", PodIP: "10.128.0.1",
		ContainerStatuses: []corev1.ContainerStatus{{
			Name: container.Name, Image: container.Image, ContainerID: "containerd://" + string(c.uid()), Ready: true, Started: new(true),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: began}},
		}},
	}
	for _, condition := range []corev1.PodConditionType{corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady, corev1.PodScheduled} {
		p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: ready})
	}
	return p
}
