//go:build realnode && linux

package realnode_test

import (
	"context"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"refit.dev/refit/test/realnode"
)

const (
	namespace = metav1.NamespaceDefault
	// web is a Deployment with a budget. It has more replicas than there are
	// nodes, so some drain has to wait for the budget.
	web          = "web"
	webReplicas  = 4
	minAvailable = 3
	// daemon is a DaemonSet, whose pods a drain leaves alone.
	daemon = "daemon"
	port   = 8080
)

// server answers GET /hostname with its pod's name. It takes three seconds to
// start answering, well beyond the second that a kubelet may take to stop a pod,
// so evicting too early causes an outage. It stops answering at once but takes
// two seconds to exit, so rebooting too early finds it still there.
const server = `
trap 'kill $!; sleep 2; exit 0' TERM
sleep 3
httpd -f -p 8080 -h /etc &
wait`

func serverTemplate(app string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: selector(app).MatchLabels},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name:            "httpd",
			Image:           realnode.BusyboxImage,
			ImagePullPolicy: corev1.PullNever,
			Command:         []string{"sh", "-c", server},
			ReadinessProbe: &corev1.Probe{
				ProbeHandler:   corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/hostname", Port: intstr.FromInt32(port)}},
				PeriodSeconds:  1,
				TimeoutSeconds: 5,
			},
		}}},
	}
}

func selector(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func podsOf(app string) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(selector(app))}
}

func deployWeb(t *testing.T, c *realnode.Cluster) {
	t.Helper()
	template := serverTemplate(web)
	template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: selector(web),
	}}
	_, err := c.Client.AppsV1().Deployments(namespace).Create(t.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: web},
		Spec:       appsv1.DeploymentSpec{Replicas: new(int32(webReplicas)), Selector: selector(web), Template: template},
	}, metav1.CreateOptions{})
	must(t, err)
	_, err = c.Client.PolicyV1().PodDisruptionBudgets(namespace).Create(t.Context(), &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: web},
		Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(minAvailable)), Selector: selector(web)},
	}, metav1.CreateOptions{})
	must(t, err)
	await(t, "the budget to count every replica", func(ctx context.Context) (bool, error) {
		budget, err := c.Client.PolicyV1().PodDisruptionBudgets(namespace).Get(ctx, web, metav1.GetOptions{})
		return err == nil && budget.Status.CurrentHealthy == webReplicas, err
	})
}

func deployDaemon(t *testing.T, c *realnode.Cluster) {
	t.Helper()
	_, err := c.Client.AppsV1().DaemonSets(namespace).Create(t.Context(), &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: daemon},
		Spec:       appsv1.DaemonSetSpec{Selector: selector(daemon), Template: serverTemplate(daemon)},
	}, metav1.CreateOptions{})
	must(t, err)
	awaitAnswering(t, c, daemon, len(c.Machines))
}

func listPods(t *testing.T, c *realnode.Cluster, app string) []corev1.Pod {
	t.Helper()
	pods, err := c.Client.CoreV1().Pods(namespace).List(t.Context(), podsOf(app))
	must(t, err)
	return pods.Items
}
