package sandbox

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
)

// Pod annotations that direct the simulated kubelet. They may change while the
// pod runs. Durations are written as in Go, and flags as "true".
const (
	// StartDelayAnnotation is the time from running to ready, also after a reboot.
	StartDelayAnnotation = "sandbox.test/start-delay"
	// StopDelayAnnotation is the time that stopping takes, up to the grace period.
	StopDelayAnnotation = "sandbox.test/stop-delay"
	// NeverReadyAnnotation keeps a pod running but not ready.
	NeverReadyAnnotation = "sandbox.test/never-ready"
	// CrashLoopAnnotation keeps a pod's containers in CrashLoopBackOff.
	CrashLoopAnnotation = "sandbox.test/crash-loop"
	// RunForAnnotation is the time after which a pod has Succeeded.
	RunForAnnotation = "sandbox.test/run-for"
	// FailAnnotation makes a pod end as Failed instead.
	FailAnnotation = "sandbox.test/fail"
)

// podLife is what a kubelet knows of a pod, more exactly than its status says.
type podLife struct {
	bootID   string
	started  time.Time
	stopping time.Time
	restarts int32
}

// observe notes when a pod first ran in this boot, and when it was told to stop.
func (k *kubelet) observe(pod *corev1.Pod, bootID string, now time.Time) podLife {
	k.mu.Lock()
	defer k.mu.Unlock()
	life := k.lives[pod.UID]
	switch {
	case life == nil:
		life = &podLife{bootID: bootID, started: now}
		k.lives[pod.UID] = life
	case life.bootID != bootID:
		life.bootID, life.started = bootID, now
		life.restarts++
	}
	if pod.DeletionTimestamp != nil && life.stopping.IsZero() {
		life.stopping = now
	}
	return *life
}

func (k *kubelet) syncPod(ctx context.Context, name cache.ObjectName) error {
	cached, err := corelisters.NewPodLister(k.pods).Pods(name.Namespace).Get(name.Name)
	if err != nil {
		return err
	}
	m := k.machine(cached.Spec.NodeName)
	if m == nil {
		return nil
	}
	pod, s, now := cached.DeepCopy(), m.snapshot(), time.Now()
	switch {
	case s.noticed && pod.Status.Phase == corev1.PodRunning:
		// The controller manager does this to the pods of a silent node.
		setPodCondition(pod, corev1.PodReady, false, now)
	case s.power != up:
		return nil
	case now.Before(s.podsFrom):
		k.podQueue.AddAfter(name, s.podsFrom.Sub(now))
		return nil
	case !finished(pod):
		pod.Status.HostIP, pod.Status.HostIPs = m.address, []corev1.HostIP{{IP: m.address}}
		if wake := k.advance(pod, k.observe(pod, s.bootID, now), s.running == m.currentFaults().BadVersion, now); wake > 0 {
			k.podQueue.AddAfter(name, wake)
		}
	}
	pods := k.client.CoreV1().Pods(pod.Namespace)
	if !equality.Semantic.DeepEqual(pod.Status, cached.Status) {
		// The write comes back through the informer, and brings the next step.
		_, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		return err
	}
	if s.power == up && finished(pod) && gracePeriod(pod) > 0 {
		return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)),
			Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
		})
	}
	return nil
}

// advance sets a pod's status, and returns how soon it changes again, if ever.
func (k *kubelet) advance(pod *corev1.Pod, life podLife, badImage bool, now time.Time) time.Duration {
	if pod.DeletionTimestamp != nil {
		left := life.stopping.Add(min(k.duration(pod, StopDelayAnnotation), gracePeriod(pod))).Sub(now)
		if left > 0 {
			setStatus(pod, life, notReady, now)
		} else {
			setStatus(pod, life, exited, now)
		}
		return left
	}
	var wake time.Duration
	if _, ends := pod.Annotations[RunForAnnotation]; ends {
		if wake = life.started.Add(k.duration(pod, RunForAnnotation)).Sub(now); wake <= 0 {
			setStatus(pod, life, exited, now)
			return 0
		}
	}
	starting := life.started.Add(k.duration(pod, StartDelayAnnotation)).Sub(now)
	switch {
	case flagged(pod, CrashLoopAnnotation):
		setStatus(pod, life, crashing, now)
	case flagged(pod, NeverReadyAnnotation), badImage, starting > 0:
		setStatus(pod, life, notReady, now)
	default:
		setStatus(pod, life, ready, now)
	}
	if starting > 0 && (wake == 0 || starting < wake) {
		return starting
	}
	return wake
}

func (k *kubelet) duration(pod *corev1.Pod, annotation string) time.Duration {
	text, ok := pod.Annotations[annotation]
	if !ok {
		return 0
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		k.fail(fmt.Errorf("%s of pod %s: %w", annotation, pod.Name, err))
	}
	return d
}

func flagged(pod *corev1.Pod, annotation string) bool {
	return pod.Annotations[annotation] == "true"
}

// gracePeriod is zero unless a graceful deletion is under way.
func gracePeriod(pod *corev1.Pod) time.Duration {
	if pod.DeletionGracePeriodSeconds == nil {
		return 0
	}
	return time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
