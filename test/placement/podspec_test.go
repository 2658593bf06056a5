package placement

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// heavyRuntime is a RuntimeClass with overhead.
const heavyRuntime = "heavy"

func (w *world) podSpec(app string) corev1.PodSpec {
	spec := corev1.PodSpec{Containers: []corev1.Container{w.container("main")}, Affinity: &corev1.Affinity{}}
	if w.chance(25) {
		spec.InitContainers = append(spec.InitContainers, w.container("init"))
	}
	if w.chance(20) {
		sidecar := w.container("sidecar")
		sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		spec.InitContainers = append(spec.InitContainers, sidecar)
	}
	if w.chance(15) {
		spec.RuntimeClassName = new(heavyRuntime)
	}
	if w.chance(40) {
		spec.Tolerations = some(w.dice, 2,
			corev1.Toleration{Key: dedicated, Operator: corev1.TolerationOpExists},
			corev1.Toleration{Key: dedicated, Value: "x"},
			corev1.Toleration{Key: dedicated, Value: "y", Effect: corev1.TaintEffectNoExecute},
			corev1.Toleration{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists},
			corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
	}
	w.addNodeRules(&spec)
	w.addPodRules(&spec, app)
	return spec
}

func (w *world) container(name string) corev1.Container {
	c := corev1.Container{Name: name, Image: "none"}
	if w.roomy {
		return c
	}
	c.Resources.Requests = corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse(pick(w.dice, "0", "100m", "250m", "500m", "1")),
		corev1.ResourceMemory: resource.MustParse(pick(w.dice, "0", "256Mi", "512Mi", "2Gi")),
	}
	if w.chance(10) {
		c.Resources.Requests[corev1.ResourceEphemeralStorage] = resource.MustParse("2Gi")
	}
	if w.chance(8) {
		request(&c, gpu)
	}
	if name != "sidecar" && w.chance(25) {
		c.Ports = []corev1.ContainerPort{{
			ContainerPort: 80,
			HostPort:      pick[int32](w.dice, 80, 80, 80, 443),
			HostIP:        pick(w.dice, "", "0.0.0.0", "192.0.2.1", "192.0.2.2"),
			Protocol:      pick(w.dice, "", corev1.ProtocolTCP, corev1.ProtocolUDP),
		}}
	} else if name == "sidecar" && w.chance(50) {
		c.Ports = []corev1.ContainerPort{{ContainerPort: 81, HostPort: 81}}
	}
	return c
}

// request asks for one unit of an extended resource.
func request(c *corev1.Container, name corev1.ResourceName) {
	if c.Resources.Limits == nil {
		c.Resources.Limits = corev1.ResourceList{}
	}
	c.Resources.Limits[name] = resource.MustParse("1")
}

func (w *world) addNodeRules(spec *corev1.PodSpec) {
	if w.chance(10) {
		spec.NodeSelector = map[string]string{"disk": pick(w.dice, "ssd", "hdd")}
	}
	if w.chance(25) {
		terms := some(w.dice, 2, w.nodeTerm(), w.nodeTerm())
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms}}
	}
}

func (w *world) nodeTerm() corev1.NodeSelectorTerm {
	inOrOut := pick(w.dice, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn)
	return pick(w.dice,
		labelTerm(corev1.LabelTopologyZone, inOrOut, some(w.dice, 2, zones...)...),
		labelTerm("disk", pick(w.dice, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist)),
		labelTerm("generation", pick(w.dice, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt), pick(w.dice, "1", "2")),
		corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: inOrOut, Values: []string{w.anyNode()}}}})
}

func labelTerm(key string, operator corev1.NodeSelectorOperator, values ...string) corev1.NodeSelectorTerm {
	return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
}

func (w *world) addPodRules(spec *corev1.PodSpec, app string) {
	often := 10
	if w.roomy {
		often = 30
	}
	if w.chance(often) {
		terms := some(w.dice, 2, w.podTerm(app), w.podTerm(app))
		for _, t := range terms {
			t.LabelSelector.MatchExpressions = append(t.LabelSelector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: leaving, Operator: metav1.LabelSelectorOpDoesNotExist})
		}
		spec.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}
	}
	if w.chance(often) {
		terms := some(w.dice, 2, w.podTerm(app), w.podTerm(app))
		spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}
	}
	if w.chance(2 * often) {
		for _, key := range some(w.dice, 2, corev1.LabelHostname, corev1.LabelTopologyZone, "disk") {
			spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, w.spread(app, key))
		}
	}
}

func (w *world) podSelector(app string) *metav1.LabelSelector {
	expression := func(operator metav1.LabelSelectorOperator) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: operator, Values: some(w.dice, 2, apps...)}}}
	}
	switch w.IntN(10) {
	case 0:
		return &metav1.LabelSelector{}
	case 1:
		return expression(metav1.LabelSelectorOpNotIn)
	case 2, 3:
		return expression(metav1.LabelSelectorOpIn)
	}
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func (w *world) podTerm(app string) corev1.PodAffinityTerm {
	t := corev1.PodAffinityTerm{LabelSelector: w.podSelector(app), TopologyKey: pick(w.dice, corev1.LabelHostname, corev1.LabelTopologyZone)}
	if w.chance(25) {
		t.Namespaces = some(w.dice, 2, namespaces...)
	}
	if w.chance(25) {
		t.NamespaceSelector = &metav1.LabelSelector{MatchLabels: pick(w.dice, nil, map[string]string{"team": "warm"}, map[string]string{"team": "cold"})}
	}
	switch w.IntN(10) {
	case 0:
		t.MatchLabelKeys = []string{"hash"}
	case 1:
		t.MismatchLabelKeys = []string{"hash"}
	}
	return t
}

func (w *world) spread(app, key string) corev1.TopologySpreadConstraint {
	policy := func() *corev1.NodeInclusionPolicy {
		return pick(w.dice, nil, new(corev1.NodeInclusionPolicyHonor), new(corev1.NodeInclusionPolicyIgnore))
	}
	c := corev1.TopologySpreadConstraint{
		TopologyKey:        key,
		MaxSkew:            pick[int32](w.dice, 1, 1, 1, 2),
		WhenUnsatisfiable:  corev1.DoNotSchedule,
		LabelSelector:      w.podSelector(app),
		NodeAffinityPolicy: policy(),
		NodeTaintsPolicy:   policy(),
	}
	if w.chance(25) {
		c.MatchLabelKeys = []string{"hash"}
	}
	switch w.IntN(10) {
	case 0:
		c.WhenUnsatisfiable = corev1.ScheduleAnyway
	case 1, 2, 3:
		c.MinDomains = new(pick[int32](w.dice, 2, 3, 5))
	}
	return c
}
