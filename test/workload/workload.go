// Package workload builds and starts workloads for the sandbox's simulated nodes.
package workload

import (
	"cmp"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"refit.dev/refit/test/sandbox"
)

// AppLabel is the label that holds an App's name on its pods.
const AppLabel = "app"

// App describes a set of like pods. Only Name is required. Its methods return
// objects that the caller may change before Create.
type App struct {
	Name string
	// Namespace defaults to "default".
	Namespace string
	// Replicas defaults to 1.
	Replicas int32
	// MilliCPU is each pod's request.
	MilliCPU int64
	// Start is the time that a pod takes to become ready, and Stop to end.
	Start, Stop time.Duration
	// OnePerNode forbids two of the pods on one node.
	OnePerNode   bool
	NodeSelector map[string]string
	Tolerations  []corev1.Toleration
	// Labels and Annotations go on the pods. The sandbox package has
	// annotations that make pods crash, stay unready or finish.
	Labels, Annotations map[string]string
	// Mutate may change the pods' template.
	Mutate func(*corev1.PodTemplateSpec)
}

// Deployment returns the app as a Deployment.
func (a App) Deployment() *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: a.meta(),
		Spec:       appsv1.DeploymentSpec{Replicas: a.replicas(), Selector: a.Selector(), Template: a.template()},
	}
}

// StatefulSet returns the app as a StatefulSet whose pods start in parallel.
func (a App) StatefulSet() *appsv1.StatefulSet {
	return &appsv1.StatefulSet{
		ObjectMeta: a.meta(),
		Spec: appsv1.StatefulSetSpec{
			Replicas:            a.replicas(),
			Selector:            a.Selector(),
			Template:            a.template(),
			ServiceName:         a.Name,
			PodManagementPolicy: appsv1.ParallelPodManagement,
		},
	}
}

// DaemonSet returns the app as a DaemonSet.
func (a App) DaemonSet() *appsv1.DaemonSet {
	return &appsv1.DaemonSet{ObjectMeta: a.meta(), Spec: appsv1.DaemonSetSpec{Selector: a.Selector(), Template: a.template()}}
}

// Job returns the app as a Job whose pods run side by side for the given time.
func (a App) Job(runFor time.Duration) *batchv1.Job {
	template := a.template()
	template.Annotations[sandbox.RunForAnnotation] = runFor.String()
	template.Spec.RestartPolicy = corev1.RestartPolicyNever
	return &batchv1.Job{
		ObjectMeta: a.meta(),
		Spec:       batchv1.JobSpec{Parallelism: a.replicas(), Completions: a.replicas(), Template: template},
	}
}

// Pod returns one pod without a controller.
func (a App) Pod() *corev1.Pod {
	template := a.template()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name, pod.Namespace = a.Name, a.meta().Namespace
	return pod
}

// MaxUnavailable returns a budget over the app's pods, such as "1" or "25%".
func (a App) MaxUnavailable(value string) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: a.meta(),
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: a.Selector(), MaxUnavailable: new(intstr.Parse(value))},
	}
}

// MinAvailable returns a budget over the app's pods, such as "2" or "75%".
func (a App) MinAvailable(value string) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: a.meta(),
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: a.Selector(), MinAvailable: new(intstr.Parse(value))},
	}
}

// Selector selects the app's pods.
func (a App) Selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{AppLabel: a.Name}}
}

func (a App) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: a.Name, Namespace: cmp.Or(a.Namespace, metav1.NamespaceDefault)}
}

func (a App) replicas() *int32 {
	return new(cmp.Or(a.Replicas, 1))
}

func (a App) template() corev1.PodTemplateSpec {
	container := corev1.Container{Name: "main", Image: "simulated"}
	if a.MilliCPU > 0 {
		container.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(a.MilliCPU, resource.DecimalSI)}
	}
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{
			Labels:      a.Selector().MatchLabels,
			Annotations: map[string]string{sandbox.StartDelayAnnotation: a.Start.String(), sandbox.StopDelayAnnotation: a.Stop.String()},
		},
		Spec: corev1.PodSpec{
			Containers:                    []corev1.Container{container},
			NodeSelector:                  maps.Clone(a.NodeSelector),
			Tolerations:                   slices.Clone(a.Tolerations),
			TerminationGracePeriodSeconds: new(max(corev1.DefaultTerminationGracePeriodSeconds, int64(a.Stop.Seconds())+1)),
		},
	}
	maps.Copy(template.Labels, a.Labels)
	maps.Copy(template.Annotations, a.Annotations)
	if a.OnePerNode {
		template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
				{LabelSelector: a.Selector(), TopologyKey: corev1.LabelHostname},
			},
		}}
	}
	if a.Mutate != nil {
		a.Mutate(&template)
	}
	return template
}
