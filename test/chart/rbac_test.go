//go:build providers

package chart

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/kube"
)

// powers has an entry for each verb on each resource.
type powers = sets.Set[string]

func powersOf(permissions ...kube.Permission) powers {
	all := powers{}
	for _, p := range permissions {
		for _, verb := range p.Verbs {
			all.Insert(fmt.Sprintf("%s %s (%s) named %q in %q", verb, p.Resource, p.Group, p.Name, p.Namespace))
		}
	}
	return all
}

func grantedBy(namespace string, rules []rbacv1.PolicyRule) powers {
	var permissions []kube.Permission
	for _, rule := range rules {
		if len(rule.ResourceNames) == 0 {
			rule.ResourceNames = []string{""}
		}
		for _, url := range rule.NonResourceURLs {
			permissions = append(permissions, kube.Permission{Resource: url, Verbs: rule.Verbs})
		}
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				for _, name := range rule.ResourceNames {
					permissions = append(permissions, kube.Permission{Group: group, Resource: resource, Verbs: rule.Verbs, Namespace: namespace, Name: name})
				}
			}
		}
	}
	return powersOf(permissions...)
}

// wantPowers checks that these values give the controller what every engine needs, these others, and nothing else.
func wantPowers(t *testing.T, values string, others powers) {
	t.Helper()
	manifest := mustRender(t, values)
	got := grantedBy("", only[rbacv1.ClusterRole](t, manifest, "ClusterRole", controller).Rules)
	for _, role := range objects[rbacv1.Role](t, manifest, "Role", controller) {
		got = got.Union(grantedBy(role.Namespace, role.Rules))
	}
	want := powersOf(append(kube.EnginePermissions(), kube.EventPermission())...).Union(others)
	for _, power := range sets.List(want.Difference(got)) {
		t.Errorf("the controller may not %s", power)
	}
	for _, power := range sets.List(got.Difference(want)) {
		t.Errorf("the controller has no need to %s", power)
	}
}

func TestTheControllerGetsWhatARolloutNeedsAndNoMore(t *testing.T) {
	for name, c := range map[string]struct{ rbac, spec string }{
		"nothing":           {"{}", "{}"},
		"force":             {"{forceDelete: true}", "{drain: {onTimeout: Force}}"},
		"make before break": {"{makeBeforeBreak: true}", "{drain: {makeBeforeBreak: true}}"},
		"scripts":           {"{providers: {command: true}}", "{strategy: Replace, replace: {provider: Command}}"},
		"AWS":               {"{providers: {awsAutoScaling: true}}", "{strategy: Replace, replace: {provider: AWSAutoScaling}}"},
		"webhooks":          {"{webhooks: [a, b]}", "{preflight: {relaxWebhooks: [{configuration: a}, {configuration: b}]}}"},
		"one namespace twice": {
			"{secrets: [{namespace: kube-system, name: key}], configMaps: [{namespace: kube-system, name: list}]}",
			"{inPlace: {ssh: {secretRef: {namespace: kube-system, name: key}}}, target: {follow: {configMap: {namespace: kube-system, name: list}}}}",
		},
		"jobs": {
			`{jobs: [{namespace: "1", cronJobs: [backup]}, {namespace: ops}]}`,
			`{hooks: {afterNode: [{job: {namespace: "1", fromCronJob: backup}}, {job: {namespace: ops}}]}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			var rollout api.NodeRollout
			must(t, yaml.UnmarshalStrict([]byte(c.spec), &rollout.Spec))
			wantPowers(t, "{agent: {enabled: false}, rbac: "+c.rbac+"}", powersOf(kube.PermissionsFor(&rollout)...))
		})
	}
	t.Run("the defaults with the agent", func(t *testing.T) {
		rollout := api.NodeRollout{Spec: api.NodeRolloutSpec{InPlace: &api.InPlace{Transport: api.TransportAgent}}}
		wantPowers(t, "{}", powersOf(kube.PermissionsFor(&rollout)...))
	})
}

// documented returns the role on a provider's page.
func documented(t *testing.T, provider string) rbacv1.Role {
	t.Helper()
	page, err := os.ReadFile("../../docs/providers/" + provider + ".md")
	must(t, err)
	var role rbacv1.Role
	must(t, yaml.UnmarshalStrict(regexp.MustCompile("apiVersion: rbac[^`]*").Find(page), &role))
	return role
}

func TestAProviderGetsWhatItsPageLists(t *testing.T) {
	deleteNodes := powersOf(kube.Permission{Resource: "nodes", Verbs: []string{"delete"}})

	role := documented(t, "clusterapi")
	wantPowers(t, "{agent: {enabled: false}, rbac: {providers: {clusterAPI: ["+role.Namespace+"]}}}", grantedBy(role.Namespace, role.Rules).Union(deleteNodes))

	// The last rule, for events, is needed in one namespace only.
	rules := documented(t, "karpenter").Rules
	last := len(rules) - 1
	wantPowers(t, "{agent: {enabled: false}, rbac: {providers: {karpenter: true}}}", grantedBy("", rules[:last]).Union(grantedBy("default", rules[last:])).Union(deleteNodes))
}

func TestPowersThatDependOnTheCluster(t *testing.T) {
	const leases = "coordination.k8s.io"
	wantPowers(t, `
agent: {enabled: false}
rbac:
  metrics: true
  machineHealthChecks: true
  maintenanceLeases: [kube-node-maintenance, medik8s-leases]
  extraRules: [{apiGroups: [""], resources: [secrets], verbs: [list]}]`, powersOf(
		kube.Permission{Resource: "/metrics", Verbs: []string{"get"}},
		kube.Permission{Group: "cluster.x-k8s.io", Resource: "machines", Verbs: []string{"list", "watch", "patch"}},
		kube.Permission{Group: leases, Resource: "leases", Verbs: []string{"create", "update"}, Namespace: "kube-node-maintenance"},
		kube.Permission{Group: leases, Resource: "leases", Verbs: []string{"create", "update", "delete"}, Namespace: "medik8s-leases"},
		kube.Permission{Resource: "secrets", Verbs: []string{"list"}},
	))
}
