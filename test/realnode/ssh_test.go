//go:build realnode && linux

package realnode_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/transport"
	"refit.dev/refit/internal/transport/ssh"
	"refit.dev/refit/test/realnode"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/sweep"
)

// The apply step waits for a file, so that the test decides when it is in mid-step.
const sshRollout = `apiVersion: refit.dev/v1alpha1
kind: NodeRollout
metadata: {name: workers}
spec:
  nodeSelector: {matchLabels: {kubernetes.io/os: linux}}
  target: {version: "2"}
  inPlace:
    ssh: %s
    steps:
      version: cat /etc/os-version
      stage: echo "$REFIT_VERSION" >/etc/os-version.next
      apply: |
        id -u >>/etc/applies
        until [ -e /etc/go ]; do sleep 0.1; done
        mv /etc/os-version.next /etc/os-version
        echo "switched $REFIT_NODE"
        reboot
        sleep 600
`

// newSSHRollout starts two nodes with an sshd, and writes sshRollout for them.
func newSSHRollout(t *testing.T) (c *realnode.Cluster, manifest string) {
	t.Helper()
	access := realnode.NewSSH(t)
	c = realnode.New(t, realnode.Options{Nodes: 2, Kubelets: []string{oldKubelet}, Prepare: func(n *realnode.Node) error {
		return errors.Join(access.Install(n), n.WriteFile("/etc/os-version", []byte("1\n"), 0o644))
	}})
	manifest = filepath.Join(t.TempDir(), "rollout.yaml")
	must(t, os.WriteFile(manifest, fmt.Appendf(nil, sshRollout, access.YAML()), 0o600))
	return c, manifest
}

func checkAppliedOnce(t *testing.T, c *realnode.Cluster) {
	t.Helper()
	checkReboots(t, c)
	for _, machine := range c.Machines {
		checkReleased(t, getNode(t, c, machine))
		if got := run(t, machine, "cat /etc/os-version /etc/applies; stat -c '%U %a' /var/lib/refit/steps"); got != "2\n0\nroot 700" {
			t.Errorf("%s has the version, the applies' users and the journal %q, want 2, one 0 and root 700", machine.Name, got)
		}
	}
}

func TestSSHOutlastsAKillAfterEachKindOfWrite(t *testing.T) {
	c, manifest := newSSHRollout(t)
	for _, machine := range c.Machines {
		run(t, machine, "touch /etc/go")
	}
	kills := sweep.New(t, c.Cluster, "--allow-local-commands")
	kills.Store(manifest)
	kills.Relay()

	checkAppliedOnce(t, c)
	kills.Want("record Staging", "claim Draining", "claim Restarting", "record Succeeded", "node Current", "rollout Complete")
}

func TestSSHStepOutlivesRefitAndSshd(t *testing.T) {
	c, manifest := newSSHRollout(t)
	first, second := c.Machines[0], c.Machines[1]
	patchNode(t, c, first, `{"metadata":{"annotations":{"refit.dev/weight":"1"}}}`)
	run(t, second, "touch /etc/go")

	refit, err := sandbox.BuildRefit(t.Context())
	must(t, err)
	doomed := exec.CommandContext(t.Context(), refit, "apply", "-f", manifest, "--yes")
	doomed.Env, doomed.Stdout, doomed.Stderr = c.Env(sandbox.Refit), t.Output(), t.Output()
	must(t, doomed.Start())
	await(t, "the first apply step to begin", func(ctx context.Context) (bool, error) {
		_, err := first.Exec(ctx, "test -s /etc/applies")
		return err == nil, nil
	})
	must(t, doomed.Process.Kill())
	if err := doomed.Wait(); doomed.ProcessState.Exited() {
		t.Fatalf("refit apply had ended by itself: %v", err)
	}
	run(t, first, "systemctl restart sshd")

	// The step goes on once the next engine has logged in and is waiting for it.
	logins := func() int { return strings.Count(run(t, first, "cat /var/log/sshd.log"), "Accepted publickey") }
	before := logins()
	background(t, func(ctx context.Context) error {
		_, err := first.Exec(ctx, fmt.Sprintf(`until [ "$(grep -c 'Accepted publickey' /var/log/sshd.log)" -gt %d ]; do sleep 0.2; done; sleep 1; touch /etc/go`, before))
		if err == nil {
			<-ctx.Done()
		}
		return err
	})
	apply(t, c, manifest)

	checkAppliedOnce(t, c)
	client, err := kube.New(c.Config)
	must(t, err)
	checkMachinesAreToldApart(t, c, client)
	upgrades, err := client.Upgrades.List(t.Context(), metav1.ListOptions{})
	must(t, err)
	if len(upgrades.Items) != len(c.Machines) {
		t.Errorf("there were %d attempts, want one for each node", len(upgrades.Items))
	}
	for _, u := range upgrades.Items {
		// Only the host can have told this, and only after its reboot.
		if last := u.Status.LastStep; last == nil || last.End != api.StepKilled || !strings.Contains(last.Output, "switched node-") {
			t.Errorf("%s records the step %+v, want one that the reboot killed, with its output", u.Name, last)
		}
	}
}

// checkMachinesAreToldApart sends a step for the first node, whose Node reports an earlier boot, to each address.
func checkMachinesAreToldApart(t *testing.T, c *realnode.Cluster, client *kube.Client) {
	t.Helper()
	r, err := client.Rollouts.Get(t.Context(), "workers", metav1.GetOptions{})
	must(t, err)
	rollout, via := fleet.NewRollout(r), ssh.New(client.Core.CoreV1(), ssh.Machine{Getenv: func(string) string { return "" }})
	first := rollout.RouteTo(fleet.NewNode(getNode(t, c, c.Machines[0]))).Machine
	first.BootID = "earlier"
	for i, want := range []api.StepEnd{api.StepExited, api.StepNotStarted} {
		route := rollout.RouteTo(fleet.NewNode(getNode(t, c, c.Machines[i])))
		route.Machine = first
		got := via.Start(t.Context(), transport.Command{Step: api.StepVersion, Script: "true", Route: route})()
		if got.End != want || strings.Contains(got.Output, "another machine") != (want == api.StepNotStarted) {
			t.Errorf("on %s the step ended as %+v, want %s", route.Node, got, want)
		}
	}
}
