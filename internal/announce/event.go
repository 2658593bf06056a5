package announce

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/news"
)

// refusalLasts is how long no Event is tried after one was forbidden.
const refusalLasts = time.Minute

// create writes an Event. client-go's recorder is not used: it cannot be flushed before an exit, drops all but 25
// Events of an object in a burst, and names each by its time, so that a repeat would be stored.
func (a *Announcer) create(ctx context.Context, e news.Event, at time.Time) *fault {
	if time.Now().Before(a.refusedUntil) {
		return &fault{text: "the last one was forbidden", lasting: true}
	}
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: strings.TrimRight(e.On.Name[:min(len(e.On.Name), 200)], ".-") + "." + e.Key},
		InvolvedObject: corev1.ObjectReference{APIVersion: api.GroupVersion.String(), Kind: e.On.Kind, Name: e.On.Name, UID: e.On.UID},
		Type:           corev1.EventTypeNormal, Reason: string(e.Reason), Message: e.Message,
		FirstTimestamp: metav1.NewTime(at), LastTimestamp: metav1.NewTime(at), Count: 1,
		Source: corev1.EventSource{Component: kube.FieldManager}, ReportingController: kube.FieldManager, ReportingInstance: a.Instance,
	}
	if e.On.Kind == news.KindNode {
		event.InvolvedObject.APIVersion = corev1.SchemeGroupVersion.String()
	}
	if e.Warning {
		event.Type = corev1.EventTypeWarning
	}
	_, err := a.Cluster.CoreV1().Events(kube.EventPermission().Namespace).Create(ctx, event, metav1.CreateOptions{FieldManager: kube.FieldManager})
	if err == nil || apierrors.IsAlreadyExists(err) {
		return nil
	}
	if apierrors.IsForbidden(err) {
		a.refusedUntil = time.Now().Add(refusalLasts)
	}
	return apiFault("", err)
}

// apiFault words an error of the API server.
func apiFault(prefix string, err error) *fault {
	return &fault{
		text:    prefix + fleet.Text(err.Error(), 300),
		lasting: apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err),
	}
}
