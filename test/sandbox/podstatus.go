package sandbox

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// activity is what all of a pod's containers are doing.
type activity int

const (
	notReady activity = iota
	ready
	crashing
	exited
)

func setStatus(pod *corev1.Pod, life podLife, doing activity, now time.Time) {
	status := &pod.Status
	if status.StartTime == nil {
		status.StartTime = new(stamp(life.started))
	}
	status.Phase = corev1.PodRunning
	container := corev1.ContainerStatus{Ready: doing == ready, Started: new(false), RestartCount: life.restarts}
	switch doing {
	case notReady, ready:
		container.Started = new(true)
		container.State.Running = &corev1.ContainerStateRunning{StartedAt: stamp(life.started)}
	case crashing:
		container.RestartCount++
		container.State.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}
	case exited:
		end := &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: stamp(life.started), FinishedAt: stamp(now)}
		status.Phase, container.State.Terminated = corev1.PodSucceeded, end
		if flagged(pod, FailAnnotation) {
			status.Phase, end.Reason, end.ExitCode = corev1.PodFailed, "Error", 1
		}
	}
	status.ContainerStatuses = nil
	for i := range pod.Spec.Containers {
		container.Name, container.Image = pod.Spec.Containers[i].Name, pod.Spec.Containers[i].Image
		container.ContainerID = fmt.Sprintf("sandbox://%s-%d-%d", pod.UID, i, life.restarts)
		status.ContainerStatuses = append(status.ContainerStatuses, container)
	}
	setPodCondition(pod, corev1.PodScheduled, true, now)
	setPodCondition(pod, corev1.PodInitialized, true, now)
	setPodCondition(pod, corev1.ContainersReady, doing == ready, now)
	setPodCondition(pod, corev1.PodReady, doing == ready && gatesOpen(pod), now)
}

func gatesOpen(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(pod.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
		return !hasCondition(pod, gate.ConditionType)
	})
}

// Serving reports whether a pod is ready and not terminating.
func Serving(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && hasCondition(pod, corev1.PodReady)
}

func hasCondition(pod *corev1.Pod, kind corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

func setPodCondition(pod *corev1.Pod, kind corev1.PodConditionType, value bool, now time.Time) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: stamp(now)}
	if value {
		condition.Status = corev1.ConditionTrue
	}
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	switch {
	case i < 0:
		pod.Status.Conditions = append(pod.Status.Conditions, condition)
	case pod.Status.Conditions[i].Status != condition.Status:
		pod.Status.Conditions[i] = condition
	}
}

// stamp drops what the API server would, so that an unchanged status compares equal.
func stamp(t time.Time) metav1.Time {
	return metav1.NewTime(t.Truncate(time.Second))
}
