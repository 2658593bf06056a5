package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"refit.dev/refit/test/audit"
	"refit.dev/refit/test/sandbox"
)

const inputManifest = `apiVersion: refit.dev/v1alpha1
kind: NodeRollout
metadata:
  name: workers
spec:
  nodeSelector:
    matchLabels: {pool: workers}
  target:
    version: "2"
  maxFailures: 1
  inPlace:
    transport: Local
    steps:
      version: touch ran; echo 1
      apply: touch ran
`

// inputFile writes inputManifest, edited by pairs of old and new text, to the directory in which refit runs.
func (c *cluster) inputFile(name string, edits ...string) string {
	c.t.Helper()
	c.must(os.WriteFile(filepath.Join(c.Dir, name), []byte(strings.NewReplacer(edits...).Replace(inputManifest)), 0o600))
	return name
}

// wantRefusal checks for an exit code and exactly one message, which has each of the parts.
func (p *process) wantRefusal(code int, parts ...string) {
	p.c.t.Helper()
	message := p.wantExit(code).stderr.String()
	if !strings.HasPrefix(message, "refit: ") || strings.Contains(message, "\nrefit: ") || !containsEach(message, parts) {
		p.c.t.Errorf("%s said %q, want one message with %q", p, message, parts)
	}
}

// wantNoChanges checks that users have changed nothing in the cluster, and run no step of inputManifest.
func (c *cluster) wantNoChanges(users ...sandbox.User) {
	c.t.Helper()
	for _, user := range users {
		requests, err := audit.Read(c.Cluster, user)
		c.must(err)
		for _, r := range requests.Writes() {
			if r.Resource != "selfsubjectaccessreviews" {
				c.t.Errorf("%s sent %s %s", user, r.Verb, r.URI)
			}
		}
	}
	if _, err := os.Stat(filepath.Join(c.Dir, "ran")); err == nil {
		c.t.Error("a step has run")
	}
}

func TestBadInputChangesNothing(t *testing.T) {
	t.Parallel()
	c := newClusterWith(t, sandbox.Options{NoControllerManager: true, NoScheduler: true}, sandbox.Pool(2, sandbox.NodeSpec{Name: "worker"})...)
	good := c.inputFile("good.yaml")
	applying := func(file string, flags ...string) invocation {
		return invocation{args: append([]string{"apply", "-f", file}, flags...)}
	}
	edited := func(name string, edits ...string) invocation { return applying(c.inputFile(name, edits...), "--yes") }
	words := func(args ...string) invocation { return invocation{args: args} }
	sure := applying(good, "--yes").args
	for _, tt := range []struct {
		name string
		how  invocation
		code int
		want []string
	}{
		{"unknown field", edited("field.yaml", "maxFailures", "maxFailure"), 2, []string{"field.yaml:10:", "spec.maxFailure", "maxFailures"}},
		{"wrong type", edited("type.yaml", "maxFailures: 1", "maxFailures: many"), 2, []string{"type.yaml:10:", "spec.maxFailures", "number"}},
		{"no node selected", edited("pool.yaml", "pool: workers", "pool: wrokers"), 2, []string{"pool.yaml:6:", "pool=wrokers", "matches no node"}},
		{"no apply step", edited("apply.yaml", "      apply: touch ran\n", ""), 2, []string{"apply.yaml:13:", "steps.apply", "required"}},
		{"no version step", edited("version.yaml", "      version: touch ran; echo 1\n", ""), 2, []string{"version.yaml:13:", "steps.version", "required"}},
		{"no such file", applying("absent.yaml"), 2, []string{"absent.yaml"}},
		{"no file", words("apply"), 2, []string{"-f FILE"}},
		{"file without -f", words("apply", good), 2, []string{"-f " + good}},
		{"unknown flag", applying(good, "--force"), 2, []string{"--force", "refit apply --help"}},
		{"unknown format", words("status", "-o", "xml"), 2, []string{"json or yaml"}},
		{"two names", words("status", "a", "b"), 2, []string{"refit status [NAME]"}},
		{"no kubeconfig", invocation{args: sure, env: []string{"KUBECONFIG=" + filepath.Join(c.Dir, "absent")}}, 2, []string{"no cluster is configured", "KUBECONFIG"}},
		{"unknown context", applying(good, "--context", "nowhere"), 2, []string{"kubeconfig", "nowhere"}},
		{"missing permissions", invocation{args: sure, user: sandbox.Limited}, 2, []string{"missing permissions", "patch nodes", "create pods/eviction", "rbac.yaml"}},
		{"no answer", applying(good), 2, []string{"--yes"}},
		{"file on standard input", invocation{args: applying("-").args, stdin: strings.NewReader(inputManifest)}, 2, []string{"--yes"}},
		{"answer n", invocation{args: applying(good).args, stdin: strings.NewReader("n\n")}, 1, []string{"nothing was changed"}},
		{"empty answer", invocation{args: applying(good).args, stdin: strings.NewReader("\n")}, 1, []string{"nothing was changed"}},
		{"status of no rollout", words("status", "workers"), 2, []string{`no rollout named "workers"`}},
		{"why without rollouts", words("why", "worker-1"), 2, []string{"no rollouts"}},
		{"abort of no rollout", words("abort", "workers"), 2, []string{`no rollout named "workers"`}},
		{"pause without a name", words("pause"), 2, []string{"refit pause NAME"}},
	} {
		t.Run(tt.name, func(t *testing.T) { c.in(t).launch(tt.how).wantRefusal(tt.code, tt.want...) })
	}

	t.Run("Ctrl-C at the question", func(t *testing.T) {
		c := c.in(t)
		silent, keyboard, err := os.Pipe()
		c.must(err)
		p := c.launch(invocation{args: applying(good).args, stdin: silent})
		p.awaitOutput("Start? [y/N]")
		p.signal(syscall.SIGINT)
		p.wantRefusal(1, "nothing was changed")
		c.must(silent.Close())
		c.must(keyboard.Close())
	})
	c.wantNoChanges(sandbox.Refit, sandbox.Limited)

	c.must(c.StopAPIServer())
	for _, args := range [][]string{sure, {"status"}, {"why", "worker-1"}, {"abort", "workers"}, {"pause", "workers"}, {"controller"}} {
		t.Run(args[0]+" with the cluster down", func(t *testing.T) {
			c.in(t).start(args...).wantRefusal(2, "cannot reach the cluster at "+c.Config.Host)
		})
	}
	c.wantNoChanges()
}
