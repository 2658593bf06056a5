package preflight

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/admission"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
	"refit.dev/refit/internal/plan"
)

// coverage is which of some requests would reach a webhook.
type coverage struct {
	// Answer is the surest of all, and words and nodes are those of the requests that have it.
	admission.Answer
	words, nodes []string
	// all means that they include one that every node depends on.
	all bool
}

func (c *coverage) note(answer admission.Answer, words, node string) {
	if answer > c.Answer {
		*c = coverage{Answer: answer}
	}
	if answer == admission.No || answer < c.Answer {
		return
	}
	if !slices.Contains(c.words, words) {
		c.words = append(c.words, words)
	}
	if c.all = c.all || node == ""; node != "" && (len(c.nodes) == 0 || c.nodes[len(c.nodes)-1] != node) {
		c.nodes = append(c.nodes, node)
	}
}

// String is a clause such as "covers evictions and Leases".
func (c coverage) String() string {
	last, verb := len(c.words)-1, "covers "
	if c.Answer == admission.Maybe {
		verb = "may cover, by a selector or condition that cannot be decided here, "
	}
	if last < 1 {
		return verb + strings.Join(c.words, "")
	}
	return verb + strings.Join(c.words[:last], ", ") + " and " + c.words[last]
}

// calls makes a request only if the webhook's rules are about such ones.
func (r *run) calls(w *admission.Webhook, a act, request func() *admission.Request) admission.Answer {
	if !a.concerns(w) {
		return admission.No
	}
	match := r.evaluator.Calls(w, request())
	if match.Rejection != "" {
		return admission.Maybe
	}
	return match.Calls
}

func (r *run) callsPod(w *admission.Webhook, a act, p *fleet.Pod) admission.Answer {
	return r.calls(w, a, func() *admission.Request { return r.podRequest(a, p) })
}

func (r *run) callsNode(w *admission.Webhook, a act, n *fleet.Node) admission.Answer {
	return r.calls(w, a, func() *admission.Request { return r.nodeRequest(a, n) })
}

// callsLeaders is about the Leases without which the scheduler and the controller manager stop.
func (r *run) callsLeaders(w *admission.Webhook) (answer admission.Answer) {
	for _, name := range []string{"kube-controller-manager", "kube-scheduler"} {
		answer = max(answer, r.calls(w, renewLease, func() *admission.Request { return r.leaseRequest(metav1.NamespaceSystem, name, system(name)) }))
	}
	return answer
}

func (r *run) callsOwnLease(w *admission.Webhook) admission.Answer {
	if r.OtherTool {
		return admission.No
	}
	return r.calls(w, renewLease, func() *admission.Request { return r.leaseRequest(api.LeaseNamespace, api.LeaseName, r.User) })
}

func (r *run) callsHeartbeat(w *admission.Webhook, node string) admission.Answer {
	return r.calls(w, renewLease, func() *admission.Request { return r.leaseRequest(corev1.NamespaceNodeLease, node, kubelet(node)) })
}

// touches finds the requests of this rollout that would reach a webhook.
func (r *run) touches(w *admission.Webhook) (c coverage) {
	if len(r.Due) == 0 {
		return c
	}
	c.note(max(r.callsLeaders(w), r.callsOwnLease(w)), renewLease.words, "")
	if r.lacks("Pod") {
		c.note(r.callsPod(w, createPod, strangerIn(metav1.NamespaceDefault)), createPod.words, "")
	}
	type question struct {
		act
		owner types.UID
	}
	answers, occupied := map[question]admission.Answer{}, 0
	for _, n := range r.Due {
		for _, a := range nodeActs(n) {
			c.note(r.callsNode(w, a, n.Node), a.words, n.Name)
		}
		c.note(r.callsHeartbeat(w, n.Name), renewLease.words, n.Name)
		r.podActs(n, func(a act, p *fleet.Pod) {
			q := question{a, p.Owner.UID}
			answer, asked := answers[q]
			if !asked || q.owner == "" {
				answer = r.callsPod(w, a, p)
				answers[q] = answer
			}
			c.note(answer, a.words, n.Name)
		})
		if len(n.Tenants) > 0 || slices.Contains(c.nodes[max(len(c.nodes)-1, 0):], n.Name) {
			occupied++
		}
	}
	// An empty node is spared only by chance.
	c.all = c.all || (len(c.nodes) > 0 && len(c.nodes) == occupied)
	return c
}

func nodeActs(n *plan.Candidate) []act {
	if n.Replaces || n.Surges() {
		return []act{cordonNode, reportNode, registerNode, deleteNode}
	}
	return []act{cordonNode, reportNode}
}

// podActs visits what happens to the pods of a node.
func (r *run) podActs(n *plan.Candidate, visit func(act, *fleet.Pod)) {
	for _, t := range n.Tenants {
		visit(evictPod, t.Pod)
		visit(deletePod, t.Pod)
		if t.Pod.Owner.UID != "" {
			for _, a := range [...]act{createPod, bindPod, reportPod} {
				visit(a, t.Pod)
			}
		}
	}
	for _, p := range r.Fleet.PodsOn(n.Name) {
		if p.Daemon() {
			if visit(reportPod, p); n.Replaces || n.Surges() {
				visit(createPod, p)
				visit(bindPod, p)
			}
		}
	}
}

const (
	ownNode      = "changes to the only node that its pods can run on"
	ownStatus    = "the status of its own pods"
	leaderLeases = "the Leases of the scheduler and the controller manager"
)

// needs finds the requests without which a backend of a webhook cannot come back, and that would reach that webhook.
func (r *run) needs(w *admission.Webhook, p *fleet.Pod, n *plan.Candidate) (c coverage) {
	c.note(r.callsPod(w, reportPod, p), ownStatus, p.Node)
	stays := p.Daemon() || p.Mirror
	if !stays || (n != nil && n.Replaces) {
		c.note(r.callsPod(w, createPod, p), "the creation of its own pods", p.Node)
		c.note(r.callsPod(w, bindPod, p), "the scheduling of its own pods", p.Node)
		c.note(r.callsLeaders(w), leaderLeases, p.Node)
	}
	if p.Owner.Kind == "StatefulSet" {
		c.note(r.callsPod(w, deletePod, p), "the deletion of its own pods", p.Node)
	}
	if n != nil && !stays && (cordonNode.concerns(w) || reportNode.concerns(w)) && bound(n, p) {
		c.note(max(r.callsNode(w, cordonNode, n.Node), r.callsNode(w, reportNode, n.Node)), ownNode, p.Node)
	}
	return c
}

// needsInPlace is needs for a backend that goes through the restart with its node, and so is neither deleted nor created.
func (r *run) needsInPlace(w *admission.Webhook, p *fleet.Pod) (c coverage) {
	c.note(r.callsPod(w, reportPod, p), ownStatus, p.Node)
	// The controller manager must put it back among the Service's endpoints.
	c.note(r.callsLeaders(w), leaderLeases, p.Node)
	return c
}

// spares reports whether the drain leaves a workload's pod on a node that comes back. Other tools may not heed its marks.
func (r *run) spares(n *plan.Candidate, p *fleet.Pod) bool {
	return !n.Replaces && !r.OtherTool && !p.Daemon() && !p.Mirror && !slices.ContainsFunc(n.Tenants, func(t lifecycle.Tenant) bool { return t.Pod == p })
}

// strangerIn imagines a pod without labels.
func strangerIn(namespace string) *fleet.Pod {
	return &fleet.Pod{NamespacedName: types.NamespacedName{Namespace: namespace, Name: "any"}, Owner: fleet.Owner{Kind: "ReplicaSet"}}
}
