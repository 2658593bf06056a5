package preflight_test

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"refit.dev/refit/internal/preflight"
	"refit.dev/refit/test/scene"
)

const (
	guardService = "{apiVersion: v1, kind: Service, metadata: {namespace: guard, name: guard}, spec: {selector: {app: guard}}}"
	// exempt leaves out the webhook's own namespace and the system's.
	exempt = "namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [guard, kube-system, kube-node-lease]}]}"
	guard  = "validatingwebhookconfiguration guard"
	relax  = "preflight.relaxWebhooks=[{configuration: guard}]"
)

// webhook adds a fail-closed one with some more fields, whose Service is guard/guard.
func webhook(resource, operation, more string) func(*scene.Cluster) {
	return text(configuration(resource, operation, more))
}

func configuration(resource, operation, more string) string {
	return fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: guard}
webhooks:
- {name: guard.test, clientConfig: {service: {namespace: guard, name: guard}}, rules: [{operations: [%q], apiGroups: ["*"], apiVersions: ["*"], resources: [%q]}], %s}`,
		operation, resource, more)
}

func backends(nodes ...string) func(*scene.Cluster) {
	return all(text(guardService), app(scene.App{Namespace: "guard", Name: "guard", On: nodes, MaxUnavailable: "100%"}))
}

func policy(resource, operation, expression, action string) func(*scene.Cluster) {
	return text(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: strict}
spec:
  matchConstraints: {resourceRules: [{operations: [%s], apiGroups: [""], apiVersions: [v1], resources: [%s]}]}
  validations: [{expression: %q, message: not here}]`, operation, resource, expression),
		"{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: all}, spec: {policyName: strict, validationActions: ["+action+"]}}")
}

func admissionVerdicts() []verdict {
	const itself, system, single = "Warning webhook-covers-itself " + guard + ":", "Warning webhook-covers-system " + guard + ":", "Warning single-replica deployment guard/guard: n1"
	dead := func(resource, operation, more string) func(*scene.Cluster) {
		return all(web, text(guardService), webhook(resource, operation, more))
	}
	condition := func(expression string) string {
		return fmt.Sprintf("%s, matchConditions: [{name: c, expression: %q}]", exempt, expression)
	}
	const deadlock, alone = "Blocker webhook-deadlock " + guard + ": n1", "Warning webhook-one-node " + guard + ": n1"
	skipped := all(text(guardService), app(scene.App{Namespace: "guard", Name: "guard", On: on("n1"),
		Edit: func(_ int, p *corev1.Pod) { p.Labels["cluster.x-k8s.io/drain"] = "skip" }}))
	const idle, noCordon = "Warning webhook-no-backend " + guard + ":", "!has(object.spec.unschedulable) || !object.spec.unschedulable"
	return []verdict{
		{name: "healthy", cluster: all(web, backends("n1", "n2"), webhook("pods", "CREATE", exempt))},
		{name: "no Service", cluster: all(web, webhook("pods", "CREATE", exempt)), want: []string{"Blocker webhook-no-service " + guard + ": pool"}, holds: "pool",
			words: []string{"guard/guard does not exist", `"path":"/webhooks/0/failurePolicy","value":"Ignore"`}},
		{name: "no backend for pods", cluster: dead("pods", "CREATE", exempt), want: []string{"Blocker webhook-no-backend " + guard + ": pool"}, holds: "pool"},
		{name: "no backend for evictions", cluster: dead("pods/eviction", "CREATE", exempt), want: []string{"Blocker webhook-no-backend " + guard + ": pool"}, holds: "pool"},
		{name: "no backend for nodes, whatever the namespaces", cluster: dead("nodes", "UPDATE", exempt), want: []string{"Blocker webhook-no-backend " + guard + ": pool"}, holds: "pool"},
		{name: "no backend for leases", cluster: dead("leases", "*", ""), want: []string{"Blocker webhook-no-backend " + guard + ": pool", itself, system}, holds: "pool"},
		{name: "an empty node is no excuse", cluster: all(dead("pods", "CREATE", exempt), node("n4", nil)), want: []string{"Blocker webhook-no-backend " + guard + ": pool"}, holds: "pool"},
		{name: "only some pods", cluster: all(dead("pods", "CREATE", exempt+", objectSelector: {matchLabels: {app: api}}"), app(scene.App{Name: "api", On: on("n2", "n2"), MaxUnavailable: "1"})),
			want: []string{"Blocker webhook-no-backend " + guard + ": n2"}, holds: "n2"},
		{name: "only Ingresses", cluster: dead("ingresses", "*", "")},
		{name: "only updates of pods", cluster: dead("pods", "UPDATE", "")},
		{name: "only labelled namespaces", cluster: all(dead("pods", "CREATE", "namespaceSelector: {matchLabels: {mesh: enabled}}"),
			text("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}", "{apiVersion: v1, kind: Namespace, metadata: {name: guard}}", "{apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}")), want: []string{idle}},
		{name: "a false condition", cluster: dead("pods", "CREATE", condition("object.spec.containers.exists(c, c.image == 'db')")), want: []string{idle}},
		{name: "a true condition", cluster: dead("pods", "CREATE", condition("object.spec.containers.exists(c, c.image == 'web')")), want: []string{"Blocker webhook-no-backend " + guard + ": pool"}, holds: "pool"},
		{name: "a condition on the user", cluster: dead("pods", "CREATE", condition("!request.userInfo.username.startsWith('system:')")), want: []string{idle}},
		{name: "a condition that cannot be decided", cluster: dead("nodes", "UPDATE", condition("request.userInfo.username != 'admin'")), want: []string{idle}, words: []string{"may cover"}},
		{name: "fail-open", cluster: dead("pods", "CREATE", "failurePolicy: Ignore"), want: []string{idle}, words: []string{"passes unchecked"}},
		{name: "nothing is outdated", cluster: dead("pods", "CREATE", exempt), set: []string{"target.kubeletVersion=v1.33.4"}, want: []string{idle}},
		{name: "relaxed", cluster: dead("pods", "CREATE", ""), set: []string{relax}, want: []string{idle}, words: []string{"will fail open"}},
		{name: "relaxed, and in the way of Refit's Lease", cluster: dead("leases", "*", ""), set: []string{relax}, want: []string{"Blocker webhook-no-backend " + guard + ": pool"}, holds: "pool"},
		{name: "relaxing what is not there", set: []string{relax}, want: []string{"Warning webhook-relaxed noderollout workers:"}},
		{name: "slices have the last word", cluster: all(web, backends("n1", "n2"), webhook("pods", "CREATE", exempt),
			text("{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {namespace: guard, name: g, labels: {kubernetes.io/service-name: guard}}, endpoints: [{conditions: {ready: false}}]}")),
			want: []string{"Blocker webhook-no-backend " + guard + ": pool"}, holds: "pool"},
		{name: "a dry run cannot call it", cluster: all(web, backends("n1", "n2"), webhook("nodes", "UPDATE", "")),
			facts: func(s *preflight.Scene) { s.Unreachable = map[string]string{"guard.test": "certificate has expired"} },
			want:  []string{"Blocker webhook-unreachable " + guard + ": pool"}, words: []string{"certificate has expired"}, holds: "pool"},
		{name: "slow", cluster: all(web, backends("n1", "n2"), webhook("pods", "CREATE", exempt+", timeoutSeconds: 30")), want: []string{"Warning webhook-slow " + guard + ":"}},

		{name: "one backend that it needs itself", cluster: all(web, backends("n1"), webhook("pods", "CREATE", "")),
			want: []string{"Blocker webhook-deadlock " + guard + ": n1", single, system}, holds: "n1", words: []string{`"values":["guard","kube-node-lease","kube-system"]`}},
		{name: "one backend that the scheduler needs", cluster: all(backends("n1"), webhook("leases", "UPDATE", "")), want: []string{"Blocker webhook-deadlock " + guard + ": n1", single, system}, holds: "n1"},
		{name: "one backend that is not drained", cluster: all(backends("n1"), webhook("pods", "*", "")), set: []string{"drain.mode=None"}, want: []string{itself, system, alone}},
		{name: "one backend that the drain skips", cluster: all(skipped, webhook("pods", "*", "")), want: []string{itself, system, alone}},
		{name: "skipped, on a machine that goes", cluster: all(skipped, webhook("pods", "*", "")), set: scene.Replacing(), want: []string{deadlock, system}, holds: "n1"},
		{name: "skipped, which another tool ignores", cluster: all(skipped, webhook("pods", "*", "")), facts: otherTool, want: []string{deadlock, system}, holds: "n1"},
		{name: "skipped, and in the way of its own status", cluster: all(skipped, webhook("pods/status", "*", "")), want: []string{deadlock}, holds: "n1"},
		{name: "skipped, and in the way of its endpoints' controller", cluster: all(skipped, webhook("leases", "*", "")), want: []string{deadlock, system}, holds: "n1"},
		{name: "one backend that it does not need", cluster: all(web, backends("n1"), webhook("pods", "CREATE", exempt)), want: []string{single, "Warning webhook-one-node " + guard + ": n1"}},
		{name: "one backend in another pool", cluster: all(web, node("x", elsewhere), backends("x"), webhook("pods", "CREATE", "")), want: []string{itself, system}},
		{name: "one backend with a stand-in", cluster: all(backends("n1"), webhook("pods", "CREATE", "")), set: []string{"drain.makeBeforeBreak=true"},
			want: []string{itself, system, "Warning webhook-one-node " + guard + ": n1"}},
		{name: "two on one node, which Refit hands over", cluster: all(backends("n1", "n1"), webhook("pods", "CREATE", "")), want: []string{itself, system, "Warning webhook-one-node " + guard + ": n1"}},
		{name: "two on one node, and another tool", cluster: all(backends("n1", "n1"), webhook("pods", "CREATE", "")), facts: otherTool, want: []string{"Blocker webhook-deadlock " + guard + ": n1", system}, holds: "n1"},
		{name: "two that need each other, and another tool", facts: otherTool, holds: "n1", words: []string{"neither comes back"},
			cluster: all(backends("n1"), webhook("pods", "CREATE", exempt), app(scene.App{Namespace: "mesh", Name: "mesh", On: on("n1")}),
				text(strings.ReplaceAll(guardService, "guard", "mesh"), strings.ReplaceAll(configuration("pods", "CREATE", exempt), "guard", "mesh"))),
			want: []string{"Blocker webhook-deadlock " + guard + ": n1", "Blocker webhook-deadlock validatingwebhookconfiguration mesh: n1", single, "Warning single-replica deployment mesh/mesh: n1",
				"Warning webhook-one-node " + guard + ": n1", "Warning webhook-one-node validatingwebhookconfiguration mesh: n1"}},
		{name: "a pinned backend in the way of its own uncordon", cluster: all(text(guardService), webhook("nodes", "UPDATE", ""),
			app(scene.App{Namespace: "guard", Name: "guard", On: on("n1"), Edit: pinned})),
			want: []string{"Blocker webhook-deadlock " + guard + ": n1", "Warning pod-pinned pod guard/guard-0: n1", single}, holds: "n1", words: []string{`"value":"Ignore"`}},

		{name: "a policy denies the cordon", cluster: policy("nodes", "UPDATE", noCordon, "Deny"), want: []string{"Blocker admission-denies-cordon validatingadmissionpolicy strict: pool"}, words: []string{"not here"}},
		{name: "a policy only warns", cluster: policy("nodes", "UPDATE", noCordon, "Warn")},
		{name: "a policy depends on the user", cluster: policy("nodes", "UPDATE", "request.userInfo.username == 'ops'", "Deny"), want: []string{"Warning admission-denies-cordon validatingadmissionpolicy strict: n1 n2 n3"}},
		{name: "a dry run has the last word", cluster: policy("nodes", "UPDATE", noCordon, "Deny"), holds: "n2", want: []string{"Blocker admission-denies-cordon validatingadmissionpolicy strict: n2"},
			facts: func(s *preflight.Scene) {
				s.Cordons = map[string]string{"n1": "", "n2": "ValidatingAdmissionPolicy 'strict' with binding 'all' denied request", "n3": ""}
			}},
		{name: "a policy that is newer than the pods", want: []string{"Warning policy-denies-pods validatingadmissionpolicy strict: n1"}, words: []string{"deployment shop/old"},
			cluster: all(web, policy("pods", "CREATE", "object.spec.containers.all(c, !c.image.endsWith(':latest'))", "Deny"),
				app(scene.App{Name: "old", On: on("n1", "n1"), MaxUnavailable: "1", Edit: func(_ int, p *corev1.Pod) { p.Spec.Containers[0].Image = "old:latest" }}))},
	}
}
