package dump

import (
	"net/url"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
)

// redact removes what may be secret. A kind without a case here has no free text outside its metadata,
// or only what the checks need: the messages of a budget, and the expressions of a policy.
func redact(o object) {
	if node, ok := o.(*corev1.Node); ok {
		redactNode(node)
		return
	}
	o.SetAnnotations(keptAnnotations(o.GetAnnotations()))
	o.SetManagedFields(nil)
	switch o := o.(type) {
	case *corev1.Pod:
		o.Spec, o.Status = podSpec(o.Spec), podStatus(o.Status)
	case *corev1.Namespace:
		o.Status.Conditions = nil
	case *corev1.Service:
		o.Status.Conditions = nil
	case *corev1.PersistentVolume:
		o.Spec, o.Status.Message = volumeSpec(o.Spec), ""
	case *corev1.PersistentVolumeClaim:
		o.Status.Conditions = nil
	case *storagev1.VolumeAttachment:
		redactAttachment(o)
	case *appsv1.ReplicaSet:
		o.Spec.Template, o.Status.Conditions = podTemplate(o.Spec.Template), nil
	case *appsv1.DaemonSet:
		o.Spec.Template, o.Status.Conditions = podTemplate(o.Spec.Template), nil
	case *appsv1.StatefulSet:
		o.Spec.Template, o.Status.Conditions = podTemplate(o.Spec.Template), nil
		o.Spec.VolumeClaimTemplates = each(o.Spec.VolumeClaimTemplates, func(c corev1.PersistentVolumeClaim) corev1.PersistentVolumeClaim {
			return corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: c.Name}, Spec: c.Spec}
		})
	case *admissionv1.ValidatingWebhookConfiguration:
		for i := range o.Webhooks {
			redactClient(&o.Webhooks[i].ClientConfig)
		}
	case *admissionv1.MutatingWebhookConfiguration:
		for i := range o.Webhooks {
			redactClient(&o.Webhooks[i].ClientConfig)
		}
	case *api.NodeRollout:
		redactRollout(o)
	case *api.NodeUpgrade:
		redactOwn(&o.Spec, &o.Status)
	case *api.RolloutPolicy:
		redactOwn(&o.Spec)
	}
}

// redactNode keeps managedFields, which tell the kubelet's labels from the user's.
func redactNode(n *corev1.Node) {
	n.Annotations = nodeAnnotations(n.Annotations)
	for i := range n.Status.Conditions {
		// A problem detector quotes the host's logs here.
		n.Status.Conditions[i].Message = ""
	}
}

// redactClient cuts a URL down to its scheme and host. The rest may hold a token.
func redactClient(c *admissionv1.WebhookClientConfig) {
	c.CABundle = nil
	if c.Service != nil {
		c.Service.Path = nil
	}
	if c.URL == nil {
		return
	}
	if u, err := url.Parse(*c.URL); err == nil && u.Host != "" {
		*c.URL = (&url.URL{Scheme: u.Scheme, Host: u.Host}).String()
	} else {
		*c.URL = placeholderURL
	}
}

// each converts a list in place.
func each[T any](list []T, convert func(T) T) []T {
	for i := range list {
		list[i] = convert(list[i])
	}
	return list
}
