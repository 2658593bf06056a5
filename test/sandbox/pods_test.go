package sandbox_test

import (
	"context"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

func (r rig) startPod(app workload.App, finalizers ...string) {
	r.t.Helper()
	pod := app.Pod()
	pod.Spec.NodeName, pod.Finalizers = r.Name(), finalizers
	must(r.t, workload.Run(r.t.Context(), r.c, pod))
}

func (r rig) awaitPod(name string, good func(*corev1.Pod) bool) *corev1.Pod {
	r.t.Helper()
	return await(r.t, r.c, "pod "+name, good, func(ctx context.Context) (*corev1.Pod, error) {
		return r.c.Client.CoreV1().Pods("default").Get(ctx, name, metav1.GetOptions{})
	})
}

func (r rig) deletePod(name string) {
	r.t.Helper()
	must(r.t, r.c.Client.CoreV1().Pods("default").Delete(r.t.Context(), name, metav1.DeleteOptions{}))
}

func (r rig) awaitPodGone(name string) {
	r.t.Helper()
	await(r.t, r.c, "the end of pod "+name, func(gone bool) bool { return gone }, func(ctx context.Context) (bool, error) {
		_, err := r.c.Client.CoreV1().Pods("default").Get(ctx, name, metav1.GetOptions{})
		return apierrors.IsNotFound(err), nil
	})
}

func inPhase(phase corev1.PodPhase) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool { return pod.Status.Phase == phase }
}

func testPodLife(t *testing.T, c *sandbox.Cluster) {
	const delay = 500 * time.Millisecond
	r := newRig(t, c, sandbox.NodeSpec{Name: "life"})
	began := time.Now()
	r.startPod(workload.App{Name: "life", Start: delay, Stop: delay})
	if took := time.Since(began); took < delay {
		t.Errorf("ready after %v", took)
	}
	began = time.Now()
	r.deletePod("life")
	r.awaitPodGone("life")
	if took := time.Since(began); took < delay {
		t.Errorf("gone after %v", took)
	}
}

func testPodEndings(t *testing.T, c *sandbox.Cluster) {
	r := newRig(t, c, sandbox.NodeSpec{Name: "endings"})
	r.startPod(workload.App{Name: "done", Annotations: map[string]string{sandbox.RunForAnnotation: "200ms"}})
	r.startPod(workload.App{Name: "failed", Annotations: map[string]string{sandbox.RunForAnnotation: "0s", sandbox.FailAnnotation: "true"}})
	r.startPod(workload.App{Name: "crashing", Annotations: map[string]string{sandbox.CrashLoopAnnotation: "true"}})
	r.startPod(workload.App{Name: "held"}, "sandbox.test/hold")

	r.awaitPod("done", inPhase(corev1.PodSucceeded))
	r.awaitPod("failed", inPhase(corev1.PodFailed))
	if pod := r.awaitPod("crashing", inPhase(corev1.PodRunning)); sandbox.Serving(pod) || pod.Status.ContainerStatuses[0].State.Waiting == nil {
		t.Errorf("a crash-looping pod has the status %+v", pod.Status)
	}
	r.deletePod("held")
	r.awaitPod("held", func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodSucceeded && *pod.DeletionGracePeriodSeconds == 0
	})
}

func testPodsAcrossAReboot(t *testing.T, c *sandbox.Cluster) {
	const start = time.Second
	r := newRig(t, c, sandbox.NodeSpec{Name: "reboot", Faults: sandbox.Faults{NeverReturns: true, NotReady: true}})
	r.startPod(workload.App{Name: "stays", Start: start})
	r.startPod(workload.App{Name: "leaves"})

	r.run(c.Steps().Apply, "2")
	if got := r.Restarts()[0].Undrained(); !slices.Equal(got, []string{"default/leaves", "default/stays"}) {
		t.Errorf("undrained pods = %v", got)
	}
	r.deletePod("leaves")
	r.awaitNode("not ready", func(node *corev1.Node) bool { return !sandbox.IsReady(node) })
	r.awaitPod("stays", func(pod *corev1.Pod) bool { return !sandbox.Serving(pod) })
	r.awaitPod("leaves", inPhase(corev1.PodRunning))

	began := time.Now()
	r.Up()
	r.awaitPodGone("leaves")
	pod := r.awaitPod("stays", sandbox.Serving)
	if took := time.Since(began); took < start || pod.Status.ContainerStatuses[0].RestartCount != 1 {
		t.Errorf("ready again after %v with the status %+v", took, pod.Status)
	}
}
