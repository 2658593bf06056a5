package kube

import (
	"reflect"
	"slices"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// RetirePermission is what it takes to delete the Node of a machine that is gone.
func RetirePermission() Permission { return Permission{Resource: "nodes", Verbs: []string{"delete"}} }

// PermissionsFor lists what these rollouts take besides EnginePermissions.
func PermissionsFor(rollouts ...*api.NodeRollout) []Permission {
	var all []Permission
	add := func(needed bool, p Permission) {
		if needed && !slices.ContainsFunc(all, func(other Permission) bool { return reflect.DeepEqual(p, other) }) {
			all = append(all, p)
		}
	}
	reach := func(to api.Endpoint) {
		if from := to.HeadersFrom; from != nil {
			add(true, Permission{Resource: "secrets", Verbs: []string{"get"}, Namespace: from.Namespace, Name: from.Name})
		}
	}
	for _, r := range rollouts {
		add(r.Spec.Drain.OnTimeout == api.TimeoutForce, Permission{Resource: "pods", Verbs: []string{"delete"}})
		add(fleet.NewRollout(r).UsesProvider(), RetirePermission())
		add(r.Spec.Drain.MakeBeforeBreak, Permission{Resource: "pods", Verbs: []string{"create"}})
		add(r.Spec.Drain.MakeBeforeBreak, Permission{Group: "apps", Resource: "replicasets", Verbs: []string{"get"}})
		if follow := r.Spec.Target.Follow; follow != nil && follow.ConfigMap != nil {
			add(true, Permission{Resource: "configmaps", Verbs: []string{"get"}, Namespace: follow.ConfigMap.Namespace, Name: follow.ConfigMap.Name})
		}
		if p := r.Spec.InPlace; p != nil && p.SSH != nil && p.SSH.SecretRef != nil {
			add(true, Permission{Resource: "secrets", Verbs: []string{"get"}, Namespace: p.SSH.SecretRef.Namespace, Name: p.SSH.SecretRef.Name})
		}
		add(r.Spec.Uses(api.TransportAgent), OrderPermission())
		for _, ref := range r.Spec.Preflight.RelaxWebhooks {
			for _, resource := range []string{"validatingwebhookconfigurations", "mutatingwebhookconfigurations"} {
				add(true, Permission{Group: admissionGroup, Resource: resource, Verbs: []string{"patch"}, Name: ref.Configuration})
			}
		}
		for _, hook := range r.Spec.AllHooks() {
			if job := hook.Job; job != nil {
				add(true, Permission{Group: "batch", Resource: "jobs", Verbs: []string{"get", "create"}, Namespace: job.Namespace})
				add(job.FromCronJob != "", Permission{Group: "batch", Resource: "cronjobs", Verbs: []string{"get"}, Namespace: job.Namespace, Name: job.FromCronJob})
			} else if hook.HTTP != nil {
				reach(hook.HTTP.Endpoint)
			}
		}
		for _, gate := range r.Spec.Verify.Gates {
			if gate.HTTP != nil {
				reach(gate.HTTP.Endpoint)
			} else if gate.PromQL != nil {
				reach(gate.PromQL.Endpoint)
			}
		}
	}
	return all
}
