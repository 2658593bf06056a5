package e2e

import (
	"bytes"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"refit.dev/refit/internal/manifest"
	"refit.dev/refit/test/audit"
	"refit.dev/refit/test/kubebin"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

const examplesDir = "../../examples"

// adminKubectl runs the real kubectl as Admin, and returns what it printed.
func (c *cluster) adminKubectl(args ...string) string {
	c.t.Helper()
	binary, err := kubebin.Find(c.ctx(), "kubectl")
	c.must(err)
	var output bytes.Buffer
	// Refit is its only plugin.
	plugins := c.t.TempDir()
	c.must(os.Symlink(c.binary, filepath.Join(plugins, "kubectl-refit")))
	cmd := exec.CommandContext(c.ctx(), binary, args...)
	cmd.Env = append(c.Env(sandbox.Admin), "KUBECACHEDIR="+filepath.Join(c.Dir, "kubectl-cache"), "PATH="+plugins)
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := sandbox.RunChild(cmd); err != nil {
		c.t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, &output)
	}
	return output.String()
}

// installKinds installs the CRDs as an administrator would.
func (c *cluster) installKinds() {
	c.t.Helper()
	c.adminKubectl("apply", "-f", "../../api/crds")
	c.eventually("the kinds are served", func() error {
		for _, resource := range []string{"noderollouts", "nodeupgrades", "rolloutpolicies"} {
			if _, err := c.Client.Discovery().RESTClient().Get().AbsPath("/apis/refit.dev/v1alpha1", resource).DoRaw(c.ctx()); err != nil {
				return err
			}
		}
		return nil
	})
}

// grantExampleRoles gives the Limited user the roles of examples/rbac.yaml, and nothing else.
func (c *cluster) grantExampleRoles() {
	c.t.Helper()
	c.adminKubectl("apply", "-f", filepath.Join(examplesDir, "rbac.yaml"))
	rbac, patch := c.Client.RbacV1(), []byte(`{"subjects":[{"kind":"User","name":"`+sandbox.Limited+`"}]}`)
	_, err := rbac.ClusterRoleBindings().Patch(c.ctx(), "refit", types.MergePatchType, patch, metav1.PatchOptions{})
	c.must(err)
	for _, namespace := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem} {
		_, err = rbac.RoleBindings(namespace).Patch(c.ctx(), "refit", types.MergePatchType, patch, metav1.PatchOptions{})
		c.must(err)
	}
	c.pollEvery(commandInterval, "the roles are in force", func() error {
		// It checks its permissions before it asks.
		p := c.launch(invocation{args: []string{"apply", "-f", c.rolloutFile()}, user: sandbox.Limited, quiet: true})
		if p.wait(); strings.Contains(p.stderr.String(), "missing permissions") {
			return p.result
		}
		return nil
	})
}

func TestExampleRolesSufficeAndAreNeeded(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	web := workload.App{Name: "web", Replicas: 2, MilliCPU: 100}
	c.deploy(web.Deployment(), web.MaxUnavailable("1"))
	c.grantExampleRoles()
	c.startJudge()
	limited := func(args ...string) *process { return c.launch(invocation{args: args, user: sandbox.Limited}) }
	file := c.rolloutFile()

	limited("apply", "-f", file, "--yes").wantRefusal(2, "CustomResourceDefinition", "administrator")
	c.installKinds()
	limited("apply", "-f", file, "--yes").wantExit(0)
	c.wantCleanFinish(1)
	for _, args := range [][]string{{"status"}, {"why", "worker-1"}, {"pause", "workers"}, {"resume", "workers"}, {"retry", "workers", "-f", file}, {"abort", "workers"}} {
		limited(args...).wantExit(0)
	}

	unused := c.exampleGrants()
	// These are for a write that conflicts or whose reply is lost, and for the record of an attempt that never began.
	delete(unused, "get nodes")
	delete(unused, "get nodeupgrades")
	delete(unused, "delete nodeupgrades")
	requests, err := audit.Read(c.Cluster, sandbox.Limited)
	c.must(err)
	for _, r := range requests {
		delete(unused, r.Verb+" "+path.Join(r.Resource, r.Subresource))
		if r.Code == http.StatusForbidden && r.Resource != "customresourcedefinitions" {
			t.Errorf("%s %s was forbidden", r.Verb, r.URI)
		}
	}
	if len(unused) > 0 {
		t.Errorf("the roles grant more than is used: %q", slices.Sorted(maps.Keys(unused)))
	}
}

// exampleGrants returns each "verb resource" of the example's roles.
func (c *cluster) exampleGrants() map[string]bool {
	c.t.Helper()
	wide, err := c.Client.RbacV1().ClusterRoles().Get(c.ctx(), "refit", metav1.GetOptions{})
	c.must(err)
	narrow, err := c.Client.RbacV1().Roles(metav1.NamespaceSystem).Get(c.ctx(), "refit", metav1.GetOptions{})
	c.must(err)
	grants := map[string]bool{}
	for _, rule := range slices.Concat(wide.Rules, narrow.Rules) {
		for _, resource := range rule.Resources {
			for _, verb := range rule.Verbs {
				grants[verb+" "+resource] = true
			}
		}
	}
	return grants
}

// No engine runs here, so the examples' steps never do.
func TestServerValidatesRollouts(t *testing.T) {
	t.Parallel()
	c := newClusterWith(t, sandbox.Options{NoControllerManager: true, NoScheduler: true})
	c.installKinds()

	t.Run("examples", func(t *testing.T) {
		c := c.in(t)
		accepted := c.adminKubectl("create", "--dry-run=server", "--validate=strict", "-f", examplesDir)
		rollouts, err := manifest.Load([]string{examplesDir}, os.Stdin)
		c.must(err)
		for _, r := range rollouts {
			if !strings.Contains(accepted, "noderollout.refit.dev/"+r.Name+" created") {
				t.Errorf("kubectl did not create %s:\n%s", r.Name, accepted)
			}
			var scripts []string
			if inPlace := r.Spec.InPlace; inPlace != nil {
				scripts = append(scripts, inPlace.Steps.Version, inPlace.Steps.Stage, inPlace.Steps.Apply, inPlace.Steps.Rollback)
			}
			if replace := r.Spec.Replace; replace != nil && replace.Command != nil {
				scripts = append(scripts, replace.Command.Create, replace.Command.Delete)
			}
			for _, script := range scripts {
				// With -n the shell only parses.
				if out, err := exec.CommandContext(c.ctx(), "sh", "-n", "-c", script).CombinedOutput(); err != nil {
					t.Errorf("%s: %v: %s", r.File, err, out)
				}
			}
		}
	})

	t.Run("docs", func(t *testing.T) { c.in(t).validateManifestsInDocs() })

	t.Run("an order's timeout", func(t *testing.T) {
		for timeout, valid := range map[string]bool{"1m30s": true, "0s": false, "90000": false} {
			report := `{"apiVersion": "refit.dev/v1alpha1", "kind": "NodeReport", "metadata": {"name": "a"},
				"spec": {"orders": [{"name": "a", "step": "hook", "expires": "2030-01-01T00:00:00Z", "timeout": "` + timeout + `"}]}}`
			err := c.Client.Discovery().RESTClient().Post().AbsPath("/apis/refit.dev/v1alpha1/nodereports").Param("dryRun", metav1.DryRunAll).
				SetHeader("Content-Type", "application/json").Body([]byte(report)).Do(t.Context()).Error()
			if (valid && err != nil) || (!valid && !apierrors.IsInvalid(err)) {
				t.Errorf("for %s the server answered %v", timeout, err)
			}
		}
	})

	const spare = "maxFailures: 1"
	_, inPlace, _ := strings.Cut(inputManifest, "  inPlace:")
	for _, tt := range []struct{ name, old, new, want string }{
		{"long name", "name: workers", "name: " + strings.Repeat("w", 64), "at most 63 characters"},
		{"empty target", `version: "2"`, "allowDowngrade: true", "at least one of version"},
		{"short kubelet version", `version: "2"`, "kubeletVersion: v1.34", "must be a full version"},
		{"no inPlace", "  inPlace:" + inPlace, "", "spec.inPlace"},
		{"no version step", "      version: touch ran; echo 1\n", "", "is required with target.version"},
		{"blank apply step", "apply: touch ran", `apply: " "`, "must not be empty"},
		{"blank stage step", "apply: touch ran", "apply: touch ran\n      stage: ''", "must not be empty"},
		{"a hold's time that Go cannot read", spare, `holds: [{reason: a, until: "2030-12-20t00:00:00z"}]`, "spec.holds[0].until"},
		{"an offset that Go cannot read", spare, `freezes: [{from: "2030-12-20T00:00:00+99:00", until: "2031-12-20T00:00:00Z"}]`, "spec.freezes[0].from"},
		{"a stage of no labels", spare, "stages: [{selector: {matchLabels: {}}}]", "would choose everything"},
		{"a hold of no requirements", spare, "holds: [{reason: a, selector: {matchExpressions: []}}]", "would choose everything"},
		{"a pool of no labels", "matchLabels: {pool: workers}", "matchLabels: {}", "would choose everything"},
		{"no slot", spare, "maxUnavailable: 0", "whole number from 1"},
		{"over 100%", spare, "maxUnavailable: 101%", "from 1% to 100%"},
		{"no provider", spare, "strategy: Replace", "spec.replace"},
		{"nothing to borrow from", spare, "maxSurge: 1", "needs a provider"},
		{"an age in place", `version: "2"`, "maxAge: 24h", "only a new machine"},
		{"no scripts", spare, "replace: {provider: Command}", "spec.replace.command"},
		{"a name that cannot be kept", spare, "replace: {provider: Karpenter, karpenter: {nodePools: [a]}, keepName: true}", "needs provider Command"},
		{"two machines of one name", spare, "maxSurge: 1\n  replace: {provider: Command, command: {create: a, delete: b}, keepName: true}", "two machines"},
		{"a bad time", spare, `windows: [{start: "9:00", end: "10:00"}]`, `from "00:00" to "23:59"`},
		{"a bad day", spare, `windows: [{days: [Monday], start: "09:00", end: "10:00"}]`, `"Mon", "Tue"`},
		{"an unknown zone", spare, `windows: [{start: "09:00", end: "10:00", timeZone: Europe/Atlantis}]`, "such as Europe/Berlin"},
		{"a stage of nothing", spare, "stages: [{soak: 1m}]", "exactly one of upTo"},
		{"a stage after holdRest", spare, "stages: [{upTo: 1, holdRest: true}, {upTo: 2}]", "only on the last stage"},
		{"holdRest twice", spare, "stages: [{upTo: 1, holdRest: true}, {upTo: 2, holdRest: true}]", "only on the last stage"},
		{"a first hook on a node", spare, "hooks: {beforeRollout: [{name: a, script: {transport: Agent, run: x}}]}", "no node to run on"},
		{"a last hook on a node", spare, "hooks: {afterRollout: [{name: a, script: {transport: SSH, run: x}}]}", "no node to run on"},
		{"certificates for a ConfigMap", `version: "2"`, `follow: {constraint: "~2", configMap: {namespace: a, name: b}, caBundle: x}`, "needs url"},
		{"negative timeout", spare, "drain: {timeout: -1m}", "positive duration"},
		{"timeout in days", spare, "verify: {timeout: 1d}", "spec.verify.timeout"},
		{"unknown policy", spare, "drain: {onTimeout: Shrug}", "spec.drain.onTimeout"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			err := c.Client.Discovery().RESTClient().Post().AbsPath("/apis/refit.dev/v1alpha1/noderollouts").
				SetHeader("Content-Type", "application/yaml").Body([]byte(strings.Replace(inputManifest, tt.old, tt.new, 1))).Do(t.Context()).Error()
			if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), tt.want) {
				t.Errorf("the server answered %v, want a refusal with %q", err, tt.want)
			}
		})
	}
}
