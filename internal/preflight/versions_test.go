package preflight_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/apiuse"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
	"refit.dev/refit/internal/preflight"
	"refit.dev/refit/test/scene"
)

func kubelet(version string, more ...func(*corev1.Node)) func(*corev1.Node) {
	return func(n *corev1.Node) {
		n.Status.NodeInfo.KubeletVersion = version
		for _, edit := range more {
			edit(n)
		}
	}
}

func control(n *corev1.Node) { n.Labels["node-role.kubernetes.io/control-plane"] = "" }

func etcd(n *corev1.Node) { n.Labels["node-role.kubernetes.io/etcd"] = "true" }

func rollout(name, pool, target string) func(*scene.Cluster) {
	return text(fmt.Sprintf("{apiVersion: refit.dev/v1alpha1, kind: NodeRollout, metadata: {name: %s}, spec: {nodeSelector: {matchLabels: {pool: %s}}, target: {%s}}}", name, pool, target))
}

func versionVerdicts() []verdict {
	const workers, next = " noderollout workers: ", "target.kubeletVersion=v1.35.0"
	// The pool is then a control plane of 1.34.
	plane := all(node("n1", kubelet("v1.34.3", control)), node("n2", kubelet("v1.34.3", control)), node("n3", kubelet("v1.34.3", control)))
	uses := func(evidence apiuse.Evidence, removed int) func(*preflight.Scene) {
		return func(s *preflight.Scene) {
			s.APIs.Uses = []apiuse.Use{{APIVersion: "example/v1beta1", Kind: "Thing", Evidence: evidence, Object: "thing a", By: "helm", Removed: removed}}
		}
	}
	removed := []string{"Blocker removed-api thing a: pool"}
	return []verdict{
		{name: "ahead of the API server", set: []string{next}, want: []string{"Blocker kubelet-skew" + workers + "pool"}, holds: "pool"},
		{name: "suffixes do not count", set: []string{"target.kubeletVersion=v1.34.9-eks-1234"}, facts: func(s *preflight.Scene) { s.Server = "v1.34.1-gke.1200" }},
		{name: "after the control plane's rollout", set: []string{next, "after=[control]"}, want: []string{"Warning skipped-minor" + workers + "n1 n2 n3"},
			cluster: all(node("c", kubelet("v1.34.3", control, elsewhere)), rollout("control", "other", "kubeletVersion: v1.35.0"))},
		{name: "after a rollout that has left the API server behind", set: []string{next, "after=[control]"}, want: []string{"Blocker kubelet-skew" + workers + "pool"}, holds: "pool",
			cluster: all(node("c", kubelet("v1.35.0", control, elsewhere)), rollout("control", "other", "kubeletVersion: v1.35.0"))},
		{name: "workers in the control plane's pool", cluster: all(plane, node("w", kubelet("v1.34.3"))), set: []string{next}, holds: "w"},
		{name: "too old a target", set: []string{"target.kubeletVersion=v1.30.0", "target.allowDowngrade=true"}, holds: "pool",
			want: []string{"Blocker kubelet-skew" + workers + "pool", "Warning downgrade" + workers + "n1 n2 n3"}},
		{name: "too old a kubelet", cluster: node("n1", kubelet("v1.30.2+k3s1")), want: []string{"Warning kubelet-skew apiserver: n1", "Warning skipped-minor" + workers + "n1"}},
		{name: "newer than the target", cluster: node("n1", kubelet("v1.34.5")), want: []string{"Blocker downgrade" + workers + "n1"}, holds: "n1"},
		{name: "a control plane goes back", cluster: plane, set: []string{"target.kubeletVersion=v1.33.4", "target.allowDowngrade=true"}, want: []string{"Blocker downgrade" + workers + "n1 n2 n3"}, holds: "n1 n2 n3"},
		{name: "the next minor", cluster: plane, set: []string{next}},
		{name: "a minor is skipped", cluster: plane, set: []string{"target.kubeletVersion=v1.36.0"}, want: []string{"Blocker skipped-minor" + workers + "pool"}, holds: "pool"},
		{name: "a held node is stranded", cluster: all(plane, node("old", kubelet("v1.31.9", elsewhere, held))), set: []string{next},
			want: []string{"Blocker stranded-node node old: pool"}, holds: "pool", words: []string{"a driver", "at least 1.32"}},
		{name: "a held node is just within the skew", cluster: all(plane, node("old", kubelet("v1.32.0", elsewhere, held))), set: []string{next}},

		{name: "requests to a removed API", cluster: plane, set: []string{next}, facts: uses(apiuse.Requests, 35), want: removed, holds: "pool", words: []string{"metric"}},
		{name: "managed fields", cluster: plane, set: []string{next}, facts: uses(apiuse.ManagedFields, 35), want: removed, holds: "pool", words: []string{"managed fields"}},
		{name: "a Helm release", cluster: plane, set: []string{next}, facts: uses(apiuse.HelmRelease, 35), want: removed, holds: "pool", words: []string{"Helm release"}},
		{name: "a stale annotation", cluster: plane, set: []string{next}, facts: uses(apiuse.LastApplied, 35), want: []string{"Warning removed-api thing a:"}, words: []string{"may be stale"}},
		{name: "removed later", cluster: plane, set: []string{next}, facts: uses(apiuse.Requests, 36)},
		{name: "removed long ago", cluster: plane, set: []string{next}, facts: uses(apiuse.ManagedFields, 25)},
		{name: "only workers are upgraded", facts: uses(apiuse.Requests, 35)},
		{name: "a cloud upgrades the control plane", facts: func(s *preflight.Scene) { uses(apiuse.Requests, 35)(s); s.NextServer = "v1.35" }, want: removed, holds: "pool"},
		{name: "from a dump's own objects", cluster: text("{apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: c, namespace: shop}}"), want: []string{"Warning removed-api cronjob shop/c:"}},
		{name: "alpha", cluster: plane, set: []string{next}, want: []string{"Warning alpha-api apiserver:", "Warning feature-gate apiserver:"}, facts: func(s *preflight.Scene) {
			s.APIs.Uses = []apiuse.Use{{APIVersion: "example/v1alpha1", Kind: "Thing", Evidence: apiuse.Served, Object: apiuse.APIServer}}
			s.APIs.Gates = []apiuse.Gate{{Name: "Things", Enabled: true, Object: apiuse.APIServer}}
		}},
	}
}

func TestEtcdOnlyNodesAreNoAPIServers(t *testing.T) {
	const workers, next = " noderollout workers: ", "target.kubeletVersion=v1.35.0"
	pool := func(version string, roles ...func(*corev1.Node)) func(*scene.Cluster) {
		return all(node("n1", kubelet(version, roles...)), node("n2", kubelet(version, roles...)), node("n3", kubelet(version, roles...)))
	}
	server := node("c", kubelet("v1.34.3+k3s1", control, elsewhere))
	etcdFirst := all(node("e", kubelet("v1.34.3", etcd, elsewhere)), rollout("etcd", "other", "kubeletVersion: v1.35.0"))
	skew, skipped := []string{"Blocker kubelet-skew" + workers + "pool"}, []string{"Blocker skipped-minor" + workers + "pool"}
	removed := func(s *preflight.Scene) {
		s.APIs.Uses = []apiuse.Use{{APIVersion: "example/v1beta1", Kind: "Thing", Evidence: apiuse.Requests, Object: "thing a", Removed: 35}}
	}
	judge(t, []verdict{
		{name: "etcd goes one minor ahead", cluster: all(server, pool("v1.34.3", etcd)), set: []string{next}},
		{name: "etcd is partly ahead", cluster: all(server, pool("v1.34.3", etcd), node("n1", kubelet("v1.35.0", etcd))), set: []string{next}},
		{name: "etcd goes two ahead", cluster: all(server, pool("v1.35.0", etcd)), set: []string{"target.kubeletVersion=v1.36.0"}, want: skew, holds: "pool"},
		{name: "etcd skips a minor to catch up", cluster: all(server, pool("v1.32.3+k3s1", etcd)), want: skipped, holds: "pool"},
		{name: "workers in etcd's pool", cluster: all(server, pool("v1.34.3"), node("n1", kubelet("v1.34.3", etcd))), set: []string{next}, want: skew, holds: "pool"},
		{name: "workers after etcd", cluster: all(pool("v1.34.3"), etcdFirst), set: []string{next, "after=[etcd]"}, want: skew, holds: "pool"},
		{name: "API servers after etcd", cluster: all(pool("v1.34.3", control), etcdFirst), set: []string{next, "after=[etcd]"}},
		{name: "API servers skip a minor after etcd", cluster: all(pool("v1.34.3", control), etcdFirst), set: []string{"target.kubeletVersion=v1.36.0", "after=[etcd]"}, want: skipped, holds: "pool"},
		{name: "API servers remove an API after etcd", cluster: all(pool("v1.34.3", control), etcdFirst), set: []string{next, "after=[etcd]"}, facts: removed,
			want: []string{"Blocker removed-api thing a: pool"}, holds: "pool"},
		{name: "nodes with both roles", cluster: pool("v1.34.3", control, etcd), set: []string{"target.kubeletVersion=v1.36.0"}, want: skipped, holds: "pool"},
		{name: "k3s whose etcd goes after the API servers", set: []string{next, "after=[etcd]"},
			cluster: all(pool("v1.34.3+k3s1"), rollout("etcd", "other", "kubeletVersion: v1.35.0"), node("e", kubelet("v1.34.3+k3s1", etcd, elsewhere)), node("c", kubelet("v1.35.0+k3s1", control, elsewhere)))},
	})
}

func rolloutVerdicts() []verdict {
	const workers = " noderollout workers: "
	lacking := func(delegated bool) func(*preflight.Scene) {
		return func(s *preflight.Scene) {
			s.Lacking, s.Delegated = map[string][]string{"workers": {"patch nodes"}}, delegated
		}
	}
	down := func(n *corev1.Node) {
		n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse}}
	}
	return []verdict{
		{name: "no nodes", set: []string{"nodeSelector.matchLabels.pool=none"}, want: []string{"Blocker no-nodes" + workers + "pool"}},
		{name: "permissions", facts: lacking(false), want: []string{"Blocker missing-permission" + workers + "pool"}, holds: "pool"},
		{name: "a controller's permissions", facts: lacking(true)},
		{name: "overlap", cluster: rollout("kernel", "workers", "kernelVersion: '6.1'"), want: []string{"Warning selector-overlap noderollout kernel: n1 n2 n3"}},
		{name: "conflict", cluster: rollout("old", "workers", "kubeletVersion: v1.33.9"), want: []string{"Blocker target-conflict noderollout old: n1 n2 n3"}},
		{name: "an unknown predecessor", set: []string{"after=[nobody]"}, want: []string{"Blocker rollout-order" + workers + "pool"}},
		{name: "a short window", set: []string{`windows=[{start: "01:00", end: "01:05"}]`}, want: []string{"Blocker window-too-short" + workers + "pool"}},
		{name: "a cordon uses the only slot", cluster: node("n1", func(n *corev1.Node) { n.Spec.Unschedulable = true }), want: []string{"Blocker no-slot" + workers + "n2 n3"}},
		{name: "a node that is down", cluster: node("n1", down), want: []string{"Warning host-unreachable node n1: n1", "Warning no-slot" + workers + "n2 n3"}},
		{name: "a control-plane node and a cloud", cluster: node("n1", kubelet("v1.34.0", control)), set: []string{"strategy=Replace", "replace={provider: Karpenter, karpenter: {nodePools: [a]}}"},
			want: []string{"Blocker cannot-replace node n1: n1"}},
		{name: "a host does not answer", set: []string{"target={version: '2'}", "inPlace.steps.version=v"}, want: []string{"Blocker host-unreachable node n2: n2"}, words: []string{"exited 255: no route"},
			facts: func(s *preflight.Scene) {
				r, n := s.Fleet.Rollouts["workers"], s.Fleet.Node("n2")
				s.Pending.Runs[fleet.RunKey{Rollout: r.UID, Node: n.UID, Step: api.StepVersion}] = fleet.Run{Running: lifecycle.VersionTag(r, n)}.
					Finish(api.StepResult{Step: api.StepVersion, End: api.StepExited, ExitCode: 255, Output: "no route\n"}, "", s.Now)
			}},
	}
}
