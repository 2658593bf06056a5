package plan_test

import (
	"slices"
	"time"

	registration "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/admission"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
	"refit.dev/refit/internal/plan"
)

// This file plays and judges admission webhooks, by the rules of docs/drain.md and docs/check.md.

// resyncTime is how soon a controller tries again to make a pod.
const resyncTime = 2 * time.Second

var guard = fleet.Named(fleet.ValidatingKind, "guard")

// webhook is the truth about one in the configuration guard, where it has its service's name.
type webhook struct {
	service *service
	// It covers evictions, the creation of other services' pods, and that of its own.
	evictions, others, own bool
	// open means that its owner has it fail open.
	open bool
}

func (h *webhook) covers(s *service) bool {
	return (h.own && s == h.service) || (h.others && s != h.service)
}

func (h *webhook) configured() admission.Webhook {
	name := h.service.name
	c := admission.Webhook{Name: name, FailClosed: !h.open, Service: &types.NamespacedName{Namespace: "shop", Name: name},
		NamespaceSelector: &metav1.LabelSelector{}, ObjectSelector: &metav1.LabelSelector{}}
	rule := func(resource string) {
		c.Rules = append(c.Rules, registration.RuleWithOperations{Operations: []registration.OperationType{registration.Create},
			Rule: registration.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{resource}}})
	}
	if h.others {
		rule("pods")
	}
	if h.evictions {
		rule("pods/eviction")
	}
	if !h.own {
		// An Eviction has no labels, so this spares none.
		c.ObjectSelector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "app", Operator: metav1.LabelSelectorOpNotIn, Values: []string{name}}}
	}
	return c
}

func (w *world) install(h *webhook) {
	w.webhooks, w.fleet.Namespaces["shop"] = append(w.webhooks, h), fleet.Namespace{}
	w.fleet.Services[*h.configured().Service] = fleet.Service{Selector: map[string]string{"app": h.service.name}}
	w.configure()
}

// configure stores the configuration as its owner has it.
func (w *world) configure() {
	set := &fleet.WebhookSet{Object: guard, ResourceVersion: w.next()}
	for _, h := range w.webhooks {
		set.Webhooks = append(set.Webhooks, h.configured())
	}
	w.fleet.Webhooks[guard] = set
}

func (w *world) editWebhooks(edit func(*fleet.WebhookSet)) {
	set := *w.fleet.Webhooks[guard]
	set.Webhooks, set.ResourceVersion = slices.Clone(set.Webhooks), w.next()
	edit(&set)
	w.fleet.Webhooks[guard] = &set
}

func (w *world) patchWebhooks(s *sight, write plan.WebhookWrite) bool {
	if w.fleet.Webhooks[guard].ResourceVersion != write.Set.ResourceVersion {
		return false
	}
	w.editWebhooks(func(set *fleet.WebhookSet) {
		for _, i := range slices.Concat(write.Relax, write.Restore) {
			set.Webhooks[i].FailClosed = slices.Contains(write.Restore, i)
		}
		set.Relaxed = write.Relaxed
	})
	w.log("refit: the webhooks %v are relaxed and %v restored, for %v", write.Relax, write.Restore, write.Relaxed)
	if len(w.webhooks) > 0 {
		w.judgeRelaxation(s, write)
	}
	return true
}

// refusing returns a webhook that covers a request, fails closed and has no backend, or nil.
func (w *world) refusing(covers func(*webhook) bool) *webhook {
	for i, h := range w.webhooks {
		if covers(h) && w.fleet.Webhooks[guard].Webhooks[i].FailClosed && w.ready(h.service) == 0 {
			return h
		}
	}
	return nil
}

func (w *world) refusesPodOf(s *service) bool {
	return w.refusing(func(h *webhook) bool { return h.covers(s) }) != nil
}

func (w *world) refusesEvictions() bool {
	return w.refusing(func(h *webhook) bool { return h.evictions }) != nil
}

// binds reports whether a rollout must heed a webhook: it fails closed, has read so, and the rollout is not about to relax it.
func (w *world) binds(s *sight, r *fleet.Rollout, i int) bool {
	seen := &s.guard.Webhooks[i]
	return seen.FailClosed && w.fleet.Webhooks[guard].Webhooks[i].FailClosed && (r == nil || !r.Relaxes(s.guard, seen))
}

// judgeBackend judges the removal of a pod that may be behind a webhook.
func (w *world) judgeBackend(s *sight, removal lifecycle.Removal, p *fleet.Pod) {
	service, r := w.serviceOf(p), s.drainer(p.Node)
	i := slices.IndexFunc(w.webhooks, func(h *webhook) bool { return h.service == service })
	if i < 0 || p.Terminating() || !w.binds(s, r, i) {
		return
	}
	backends := func(h *webhook) int {
		return w.serving(s, func(other *fleet.Pod) bool { return other.UID != p.UID && w.serviceOf(other) == h.service })
	}
	if w.note(backendMoved); p.Ready && removal.Pod.Ready && backends(w.webhooks[i]) == 0 {
		for j, h := range w.webhooks {
			// One that comes back by itself may leave at the same time.
			together := !w.webhooks[i].covers(h.service) && j != i && slices.ContainsFunc(s.pods, func(other *fleet.Pod) bool {
				return w.serviceOf(other) == h.service && other.Serving() && w.removed[other.UID].After(s.at)
			})
			if h.covers(service) && w.binds(s, r, j) && backends(h) == 0 && !together {
				w.broke(webhooks, "%s was the last ready backend, and its successor needs the webhook %s, which has none", p.Ref(), h.service.name)
			}
		}
	}
	if removal.Node == "" {
		// It is not drained, but moved for a soak, or a stand-in.
		return
	}
	for _, other := range s.pods {
		ordinary := !slices.ContainsFunc(w.webhooks, func(h *webhook) bool { return h.service == w.serviceOf(other) })
		if ordinary && p.StandsIn() == "" && other.StandsIn() == "" && other.Node == p.Node && w.exists(other) && !w.fleet.Pod(other.NamespacedName).Terminating() {
			w.broke(webhooks, "the backend %s leaves before %s", p.Ref(), other.Ref())
		}
	}
}

// judgeRelaxed judges the start of a drain. Somebody may have undone the change unseen, or have left the record.
func (w *world) judgeRelaxed(s *sight, n *fleet.Node) {
	set := w.fleet.Webhooks[guard]
	for i := range w.webhooks {
		h := &set.Webhooks[i]
		if w.says(s, n.Claim.Rollout, func(r *fleet.Rollout) bool { return r.Relaxes(set, h) }) && h.FailClosed && w.tampered <= s.guardShown {
			w.broke(webhooks, "%s starts, and the webhook %s is not relaxed", n.Name, h.Name)
		}
	}
}

func (w *world) judgeRelaxation(s *sight, write plan.WebhookWrite) {
	for _, i := range write.Restore {
		h := w.webhooks[i]
		if w.note(webhookRestored); h.open {
			w.broke(7, "the webhook %s is made to fail closed, which it never did", h.service.name)
		}
		for _, n := range w.fleet.Nodes() {
			// The end of an attempt may be on its way.
			ending := s.pending.Writes[fleet.Named(fleet.NodeKind, n.Name)].Node
			if atWork(n) && (ending == nil || atWork(ending)) && slices.Contains(write.Set.Relaxed[h.service.name], n.Claim.Rollout) && w.says(s, n.Claim.Rollout, func(r *fleet.Rollout) bool { return r.UID == n.Claim.RolloutUID }) {
				w.broke(webhooks, "the webhook %s is restored, and %s is under way", h.service.name, n.Name)
			}
		}
	}
	for name, rollouts := range write.Relaxed {
		for _, rollout := range rollouts {
			if r := s.rollouts[rollout]; !slices.Contains(write.Set.Relaxed[name], rollout) && w.unguarded[r.UID] {
				w.broke(7, "the webhook %s is relaxed after the finalizer of %s has gone", name, rollout)
			}
		}
	}
}

// judgeWebhooksLeft judges a rollout that is complete, or loses its finalizer.
func (w *world) judgeWebhooksLeft(r *api.NodeRollout) {
	if set := w.fleet.Webhooks[guard]; set != nil && set.RelaxedFor(r.Name) {
		w.broke(7, "%s, and webhooks are still relaxed: %v", rolloutText{r}, set.Relaxed)
	}
}
