package plan_test

import (
	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// What the seeds with webhooks should come across.
const (
	withWebhooks    fault = "admission webhooks"
	backendMoved    fault = "removal of a webhook's backend"
	backendKept     fault = "wait of a last backend"
	evictionRefused fault = "eviction that a webhook refuses"
	podRefused      fault = "pod that a webhook refuses"
	webhookRestored fault = "restoration of a webhook"
)

var webhookMeddlings = []meddling{
	{"backend that is not ready", func(w *storm, _ *fleet.Node, _ *fleet.Rollout) bool {
		return len(w.webhooks) > 0 && w.ail(w.fleet.PodsLabelled("shop", "app", pick(w.world, w.webhooks...).service.name))
	}},
	{"webhooks that are made to fail closed", func(w *storm, _ *fleet.Node, _ *fleet.Rollout) bool {
		return w.tamper(func() {
			w.editWebhooks(func(set *fleet.WebhookSet) {
				for i, h := range w.webhooks {
					set.Webhooks[i].FailClosed = !h.open
				}
			})
		})
	}},
	{"webhooks that are replaced", func(w *storm, _ *fleet.Node, _ *fleet.Rollout) bool { return w.tamper(w.configure) }},
}

// installWebhooks puts one or two services behind webhooks. At times those are two small ones that share a node.
func (w *world) installWebhooks() {
	backends, ownOdds := w.services[:min(len(w.services), pick(w, 1, 1, 2))], 2
	if n := pick(w, w.fleet.Nodes()...); w.oneIn(2) && freeCPU(w.fleet, n) >= 400 {
		for _, name := range []string{"mesh", "policy"} {
			s := service{name: name, replicas: pick(w, 1, 1, 2), allows: noBudget, cpu: 100, start: w.seconds(20), on: []string{n.Name, n.Name}}
			if s.stateful = s.replicas == 1 && w.oneIn(3); !s.stateful && w.has(withStandIns) {
				s.deployment, s.surges = true, true
			}
			w.log("the service %+v", s)
			w.deploy(s)
		}
		backends, ownOdds = w.services[len(w.services)-2:], 4
	}
	for _, s := range backends {
		h := &webhook{service: s, others: !w.oneIn(5), open: w.oneIn(8)}
		h.own, h.evictions = h.others && w.oneIn(ownOdds), !h.others || w.oneIn(2)
		w.log("the webhook %s covers evictions: %t, the others' pods: %t, and its own: %t. It fails open: %t", s.name, h.evictions, h.others, h.own, h.open)
		w.install(h)
	}
}

// relaxSome has a rollout relax all webhooks, or one.
func (w *world) relaxSome(spec *api.NodeRolloutSpec) {
	ref := api.WebhookReference{Configuration: guard.Name}
	if len(w.webhooks) > 1 && w.oneIn(2) {
		ref.Webhook = pick(w, w.webhooks...).service.name
	}
	spec.Preflight.RelaxWebhooks = []api.WebhookReference{ref}
}

// tamper undoes what Refit has changed.
func (w *storm) tamper(change func()) bool {
	if len(w.fleet.Webhooks[guard].Relaxed) == 0 {
		return false
	}
	w.tampered, w.harmed = w.tick, true
	change()
	return true
}

// disarmWebhooks goes with the removal of the workloads. It leaves the failure policies for Refit to restore.
func (w *storm) disarmWebhooks() {
	for i, h := range w.webhooks {
		h.evictions, h.others, h.own = false, false, false
		w.editWebhooks(func(set *fleet.WebhookSet) { set.Webhooks[i].Rules = nil })
	}
}

// requireNoLockout judges a world at rest: unless others have had a hand in it, no webhook keeps its own backends from being made.
func (w *storm) requireNoLockout() {
	empty := func(h *webhook) bool { return len(w.fleet.PodsLabelled("shop", "app", h.service.name)) == 0 }
	for _, h := range w.webhooks {
		if other := w.refusing(func(other *webhook) bool { return other.covers(h.service) && empty(other) }); !w.harmed && empty(h) && other != nil &&
			w.refusing(func(third *webhook) bool { return third.covers(other.service) && empty(third) }) != nil {
			w.broke(webhooks, "no backend of the webhook %s can ever be made", h.service.name)
		}
	}
}

func (w *storm) requireWebhooksRestored() {
	set := w.fleet.Webhooks[guard]
	for i, h := range w.webhooks {
		if set.Webhooks[i].FailClosed == h.open || len(set.Relaxed) > 0 {
			w.broke(7, "the webhook %s is left fail-closed: %t, with the record %v", h.service.name, set.Webhooks[i].FailClosed, set.Relaxed)
		}
	}
}
