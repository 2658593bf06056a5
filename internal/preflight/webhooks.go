package preflight

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/admission"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/plan"
)

// slowWebhook is the API server's default timeout. Three such waits use up a whole request's 30 s.
const slowWebhook = 10 * time.Second

// hook is one webhook, with what the checks have learnt of it.
type hook struct {
	*admission.Webhook
	set   *fleet.WebhookSet
	index int
	backends
	touched coverage
}

// hooks yields all webhooks in a stable order.
func (r *run) hooks(yield func(*hook) bool) {
	for _, set := range slices.SortedFunc(maps.Values(r.Fleet.Webhooks), func(a, b *fleet.WebhookSet) int { return cmp.Compare(a.Ref(), b.Ref()) }) {
		for i := range set.Webhooks {
			if !yield(&hook{Webhook: &set.Webhooks[i], set: set, index: i}) {
				return
			}
		}
	}
}

func (h *hook) finding(id api.FindingID, severity Severity, evidence, fix, patch string) Finding {
	kind := "fail-open"
	if h.FailClosed {
		kind = "fail-closed"
	}
	return Finding{ID: id, Severity: severity, Object: h.set.Ref(), Message: fmt.Sprintf("the %s webhook %s %s", kind, h.Name, evidence), Fix: fix, Patch: patch}
}

func (r *run) webhooks() {
	for h := range r.hooks {
		r.relaxation(h)
		if !slices.ContainsFunc([]act{createPod, bindPod, reportPod, evictPod, deletePod, cordonNode, reportNode, registerNode, deleteNode, renewLease},
			func(a act) bool { return a.concerns(h.Webhook) }) {
			continue
		}
		h.backends, h.touched = r.backendsOf(h.Webhook), r.touches(h.Webhook)
		closed := h.FailClosed && !r.Rollout.Relaxes(h.set, h.Webhook)
		if h.Timeout > slowWebhook && h.touched.Answer != admission.No {
			r.add(h.finding(api.FindingWebhookSlow, Warning, fmt.Sprintf("%s, and has a timeout of %s, which each such request waits while a backend hangs", h.touched, h.Timeout),
				"Lower its timeoutSeconds.", h.patch("timeoutSeconds", "5")))
		}
		if r.down(h, closed); closed {
			r.exposure(h)
		}
	}
	r.interlocks()
	if r.PodsUntried != "" {
		r.unchecked("cluster", "no pod's creation could be tried, so a webhook that cannot be called may have gone unnoticed: "+r.PodsUntried, "Use credentials that may create pods. It is only a dry run.")
	}
	for _, ref := range r.Rollout.Spec.Preflight.RelaxWebhooks {
		r.unmatched(ref)
	}
}

// down reports a webhook that cannot answer now.
func (r *run) down(h *hook, closed bool) {
	var id api.FindingID
	var evidence string
	switch failure := r.Unreachable[h.Name]; {
	case h.absent:
		id, evidence = api.FindingWebhookNoService, fmt.Sprintf("its Service %s does not exist", h.Service)
		if r.Offline && len(r.Fleet.PodsIn(h.Service.Namespace)) == 0 && !r.Originals.Redacted {
			evidence += ", unless the dump leaves out that namespace"
		}
	case h.known && h.ready == 0:
		id, evidence = api.FindingWebhookNoBackend, fmt.Sprintf("its Service %s has no ready backend among %d pods", h.Service, len(h.selected))
	case failure != "":
		id, evidence = api.FindingWebhookUnreachable, "a dry run could not call it: "+failure
	default:
		return
	}
	r.faulty[h.Name] = true
	fix := "Bring it back, or delete the configuration if it is left over. Or make it fail open: with the patch, or for the rollout's time with preflight.relaxWebhooks."
	f := h.finding(id, Warning, fmt.Sprintf("%s, and %s", h.touched, evidence), fix, h.failOpen())
	switch {
	case h.FailClosed && !closed && r.callsOwnLease(h.Webhook) == admission.Yes && len(r.Due) > 0:
		f.Severity, f.WholePool = Blocker, true
		f.Message += "; Refit cannot relax it, since it could not take its own Lease"
	case h.touched.Answer == admission.No && !closed:
		return
	case h.touched.Answer == admission.No:
		f.Message = fmt.Sprintf("the fail-closed webhook %s covers nothing that this upgrade touches, but %s", h.Name, evidence)
	case !closed:
		f.Message += fmt.Sprintf("; each such request may wait %s, and then passes unchecked", h.Timeout)
		f.Fix, f.Patch = "Bring it back, or delete the configuration if it is left over.", ""
	case h.touched.Answer == admission.Yes:
		f.Severity, f.WholePool, f.Message = Blocker, h.touched.all, f.Message+"; the API server refuses all such requests"
		if !f.WholePool {
			f.Nodes = h.touched.nodes
		}
	}
	r.add(f)
}

// exposure reports how a fail-closed webhook could lock the cluster up once its backends are drained.
func (r *run) exposure(h *hook) {
	if h.Service == nil {
		if h.touched.Answer != admission.No && !r.faulty[h.Name] && r.Offline {
			r.unchecked(h.set.Ref(), fmt.Sprintf("the fail-closed webhook %s %s, and has a URL, so a dump does not tell whether it answers", h.Name, h.touched), "Run the check against the cluster too.")
		}
		return
	}
	own := r.specimen(h)
	needs := r.needs(h.Webhook, own, r.candidate(own.Node))
	deadlock := len(h.nodes) == 1 && r.oneNode(h, needs)
	if needs.Answer != admission.No && !deadlock {
		r.add(h.finding(api.FindingWebhookCoversItself, Warning, fmt.Sprintf("%s, so it cannot come back by itself if all its backends are ever down", needs),
			"Leave its own namespace and kube-system out of its namespaceSelector.", h.exclude(h.Service.Namespace)))
	}
	if system := r.coversSystem(h); system.Answer != admission.No {
		r.add(h.finding(api.FindingWebhookCoversSystem, Warning, fmt.Sprintf("%s, so the cluster's own parts fail whenever it does", system),
			"Leave kube-system and kube-node-lease out of its namespaceSelector.", h.exclude()))
	}
	// What the due nodes hold now does not tell whether a drain needs it: successors are on their way, and new nodes may be given back.
	if service := r.Fleet.Services[*h.Service]; len(service.Selector) > 0 {
		vital := needs.Answer == admission.Yes && !r.Rollout.Waives(api.FindingWebhookDeadlock, h.set.Ref())
		r.guards = append(r.guards, h)
		r.backends = append(r.backends, fleet.Backends{Service: service, Namespace: h.Service.Namespace, Set: h.set.Object, Webhook: h.Name, Vital: vital})
	}
}

// specimen stands for a webhook's backends, which need not be alike, but nearly always are. None may be ready just now, or even exist.
func (r *run) specimen(h *hook) *fleet.Pod {
	if pods := slices.Concat(h.pods, h.selected); len(pods) > 0 {
		return pods[0]
	}
	p := strangerIn(h.Service.Namespace)
	p.Labels = r.Fleet.Services[*h.Service].Selector
	return p
}

// interlocks finds the webhooks whose pods cannot start without another one. Refit then moves their last backends one after the other.
func (r *run) interlocks() {
	depends := func(h, on *hook) bool {
		own := r.specimen(h)
		return *h.Service != *on.Service && r.needs(on.Webhook, own, r.candidate(own.Node)).Answer == admission.Yes
	}
	plain := slices.Clone(r.backends)
	for i, h := range r.guards {
		for j, other := range r.guards {
			if !depends(h, other) || r.Rollout.Waives(api.FindingWebhookDeadlock, h.set.Ref()) {
				continue
			}
			r.backends[i].Needs = append(r.backends[i].Needs, plain[j])
			if len(h.pods) == 0 || len(other.pods) == 0 {
				continue
			}
			n := r.candidate(h.pods[0].Node)
			if n == nil || len(h.nodes) != 1 || !slices.Equal(h.nodes, other.nodes) || !depends(other, h) {
				continue
			}
			// Pods that can only wait for their node cannot take turns.
			if r.OtherTool || (bound(n, h.pods[0]) && bound(n, other.pods[0])) {
				r.addAt(n, h.finding(api.FindingWebhookDeadlock, Blocker,
					fmt.Sprintf("and the webhook %s each cover what the other's pods need to start, and all their backends are on %s: once that node is drained, neither comes back", other.Name, n.Name),
					"Run a second replica of one on another node, or leave the other's namespace out of its namespaceSelector.", h.exclude(other.Service.Namespace)))
			}
		}
	}
}

func (r *run) coversSystem(h *hook) (c coverage) {
	c.note(r.callsPod(h.Webhook, createPod, strangerIn(metav1.NamespaceSystem)), "the creation of pods in kube-system", "")
	c.note(r.callsLeaders(h.Webhook), "the Leases in kube-system", "")
	c.note(r.callsHeartbeat(h.Webhook, "any"), "the nodes' heartbeats", "")
	return c
}

// oneNode reports a webhook whose ready backends are all on one node that is due, and whether that is a deadlock.
func (r *run) oneNode(h *hook, needs coverage) bool {
	n := r.candidate(h.nodes[0])
	if n == nil || (h.touched.Answer == admission.No && needs.Answer == admission.No) {
		return false
	}
	fatal := needs
	if len(h.pods) > 0 && !slices.ContainsFunc(h.pods, func(p *fleet.Pod) bool { return !r.spares(n, p) }) {
		fatal = r.needsInPlace(h.Webhook, h.pods[0])
	}
	where := fmt.Sprintf("all its %d ready backends are on %s", h.ready, n.Name)
	if h.ready == 1 {
		where = "its only ready backend is on " + n.Name
	}
	if fatal.Answer == admission.Yes && !r.handsOver(h, n) {
		r.addAt(n, h.finding(api.FindingWebhookDeadlock, Blocker, fmt.Sprintf("%s, and %s: once that node is drained, the API server refuses what would bring it back", fatal, where),
			"Run a second replica on another node, or leave its own namespace and kube-system out of its namespaceSelector. Or name it in preflight.relaxWebhooks.",
			h.escape(fatal)))
		return true
	}
	c := h.touched
	if c.Answer == admission.No {
		c = needs
	}
	r.addAt(n, h.finding(api.FindingWebhookOneNode, Warning, fmt.Sprintf("%s, and %s: such requests fail whenever that node does, or its drain leaves no backend ready", c, where),
		"Run at least two replicas on different nodes, under a budget.", h.failOpen()))
	return false
}

// handsOver reports whether a backend will be ready on another node before the last one here goes.
func (r *run) handsOver(h *hook, n *plan.Candidate) bool {
	for _, t := range n.Placed() {
		if !slices.Contains(h.pods, t.Pod) || t.Bound || t.Pod.Owner.UID == "" {
			continue
		}
		// Refit keeps the last backend. Another tool does only if a budget makes it.
		if r.GetsStandIn(r.Rollout, t) || (h.ready > 1 && (!r.OtherTool || (t.Budget != nil && t.Budget.Desired > 0))) {
			return true
		}
	}
	// A DaemonSet's pod is ready on the new machine before the old one is drained.
	return n.Replaces && n.Surges() && len(h.pods) > 0 && h.pods[0].Daemon()
}

func (r *run) candidate(name string) *plan.Candidate {
	if i, found := slices.BinarySearchFunc(r.Due, name, func(c *plan.Candidate, name string) int { return cmp.Compare(c.Name, name) }); found {
		return r.Due[i]
	}
	return nil
}

// relaxation says what Refit does, or has done, to a webhook.
func (r *run) relaxation(h *hook) {
	switch rollouts, relaxed := h.set.Relaxed[h.Name]; {
	case relaxed && !h.FailClosed:
		r.add(h.finding(api.FindingWebhookRelaxed, Warning, "has been made so by Refit, for the rollout "+fleet.Sample(rollouts, 3),
			"Refit restores it when that stands still. If no engine is running, run: refit abort NAME", ""))
	case relaxed:
		r.add(h.finding(api.FindingWebhookRelaxed, Warning, "was relaxed by Refit, and somebody has undone that", "Pause whatever keeps the configuration in step, then pause and resume the rollout.", ""))
	case r.Rollout.Relaxes(h.set, h.Webhook):
		r.add(h.finding(api.FindingWebhookRelaxed, Info, "will fail open while the rollout moves", "To keep it as it is, take it out of preflight.relaxWebhooks.", ""))
	}
}

func (r *run) unmatched(ref api.WebhookReference) {
	for h := range r.hooks {
		if h.set.Name == ref.Configuration && (ref.Webhook == "" || ref.Webhook == h.Name) {
			return
		}
	}
	r.add(Finding{ID: api.FindingWebhookRelaxed, Severity: Warning, Object: "noderollout " + r.Rollout.Name, Fix: "Correct the name, or remove the entry.",
		Message: fmt.Sprintf("preflight.relaxWebhooks names %q, and there is no such webhook", cmp.Or(ref.Webhook, ref.Configuration))})
}
