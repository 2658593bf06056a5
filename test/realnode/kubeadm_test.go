//go:build realnode && linux

package realnode_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/recipe"
	"refit.dev/refit/test/realnode"
	"refit.dev/refit/test/sandbox"
)

// leaseDuration is that of Refit's Lease.
const leaseDuration = 10 * time.Second

const kubeadmRollout = `apiVersion: refit.dev/v1alpha1
kind: NodeRollout
metadata: {name: kubernetes}
spec:
  nodeSelector: {matchLabels: {kubernetes.io/os: linux}}
  target: {kubeletVersion: %s}
  inPlace:
    recipe: kubeadm
    ssh: %s
    settings: %s
`

// kubeadmSettings also ignore CreateJob, which gives a pod 15 s to run: too few on a loaded machine.
// The checks of CoreDNS fail where there is none.
var kubeadmSettings = map[string]api.Setting{
	"mirror":                realnode.ReleaseMirror,
	"patches":               realnode.KubeadmPatches,
	"ignorePreflightErrors": realnode.KubeadmIgnored + ",CreateJob,CoreDNSUnsupportedPlugins,CoreDNSMigration",
}

// TestKubeadmUpgrade has plain binaries on the control-plane node and one worker, and packages on the other.
func TestKubeadmUpgrade(t *testing.T) {
	access := realnode.NewSSH(t)
	c := realnode.NewKubeadm(t, realnode.KubeadmOptions{Version: oldKubelet, Workers: 2, Prepare: access.Install})
	first, plain, packaged := c.Machines[0], c.Machines[1], c.Machines[2]
	useDebs(t, packaged)
	deployWeb(t, c)
	startsBefore := map[string]int{}
	for _, machine := range c.Machines {
		checkReported(t, getNode(t, c, machine), machine, oldKubelet)
		startsBefore[machine.Name] = len(kubeletStarts(t, machine))
	}
	settings, err := json.Marshal(kubeadmSettings)
	must(t, err)
	manifest := filepath.Join(t.TempDir(), "rollout.yaml")
	must(t, os.WriteFile(manifest, fmt.Appendf(nil, kubeadmRollout, newKubelet, access.YAML(), settings), 0o600))

	stopProber, stopPolling := startBlindProber(t, c), pollControlPlane(t, c)
	applyWithin(t, c, manifest, 12*time.Minute)
	// No waiting here: when refit exits 0, the nodes must be done.
	for _, machine := range c.Machines {
		node := getNode(t, c, machine)
		checkReported(t, node, machine, newKubelet)
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == "node-role.kubernetes.io/control-plane" })
		checkReleased(t, node)
	}
	awaitAnswering(t, c, web, webReplicas)
	probes, seen := stopProber(), stopPolling()
	t.Logf("the prober made %d rounds, and the API server was away for %s at most", probes.rounds, seen.longestAbsence.Round(time.Second))
	if len(probes.outages) > 0 {
		t.Errorf("%d rounds found fewer than %d replicas; the first: %+v", len(probes.outages), minAvailable, probes.outages[0])
	}
	if seen.longestAbsence < leaseDuration {
		t.Errorf("the API server was never away for as long as the Lease lasts, so that is untested")
	}
	if seen.upgraded.IsZero() || seen.cordoned.Before(seen.upgraded) || len(seen.mostCordoned) != 1 {
		t.Errorf("want the components upgraded before the first cordon, and one cordon at a time; got %+v", seen)
	}
	snapshot := checkSnapshot(t, first)
	run(t, packaged, "grep -q /v1.34/ /etc/apt/sources.list.d/kubernetes.list")
	// Its kubectl is no package's.
	run(t, packaged, "kubectl version --client | grep "+oldKubelet)
	checkPackages(t, packaged, newKubelet)
	for _, machine := range []*realnode.Node{first, plain} {
		run(t, machine, "kubeadm version -o short | grep -x "+newKubelet+" && kubectl version --client | grep "+newKubelet)
	}

	attempts := listAttempts(t, c)
	applyWithin(t, c, manifest, 3*time.Minute)
	if now := listAttempts(t, c); now != attempts || checkSnapshot(t, first) != snapshot {
		t.Errorf("a second apply has taken a snapshot, or changed the attempts from\n%s\nto\n%s", attempts, now)
	}
	earliest := seen.upgraded
	for _, machine := range c.Machines {
		starts := kubeletStarts(t, machine)[startsBefore[machine.Name]:]
		if len(starts) != 1 || starts[0].version != newKubelet || starts[0].at.Before(earliest) {
			t.Fatalf("the kubelet of %s had the starts %v, want one of %s after %v", machine.Name, starts, newKubelet, earliest)
		}
		if machine == first {
			earliest = starts[0].at
		}
	}

	t.Run("workers go back, and the control plane does not", func(t *testing.T) { testKubeadmRollback(t, c) })
}

func testKubeadmRollback(t *testing.T, c *realnode.Cluster) {
	kubeadm := recipe.Find("kubeadm")
	for i, machine := range c.Machines {
		args := slices.Concat([]string{machine.Name, "env", "REFIT_PREVIOUS_VERSION=" + oldKubelet}, kubeadm.Env(kubeadmSettings), []string{"sh", "-c", kubeadm.Steps.Rollback})
		cmd := exec.CommandContext(t.Context(), "node-exec", args...)
		out, err := cmd.CombinedOutput()
		if want := []int{api.ExitNotInPlace, 0, 0}[i]; cmd.ProcessState.ExitCode() != want {
			t.Fatalf("rollback on %s: %v, want exit %d\n%s", machine.Name, err, want, out)
		}
	}
	for _, machine := range c.Machines[1:] {
		await(t, machine.Name+" to be Ready with its old kubelet", func(context.Context) (bool, error) {
			node := getNode(t, c, machine)
			return node.Status.NodeInfo.KubeletVersion == oldKubelet && sandbox.IsReady(node), nil
		})
	}
	checkPackages(t, c.Machines[2], oldKubelet)
}

func useDebs(t *testing.T, node *realnode.Node) {
	t.Helper()
	script, err := os.ReadFile("testdata/use-debs.sh")
	must(t, err)
	must(t, node.WriteFile("/root/use-debs.sh", script, 0o755))
	run(t, node, strings.Join([]string{"/root/use-debs.sh", realnode.ReleaseMirror, oldKubelet, newKubelet}, " "))
}

func checkPackages(t *testing.T, node *realnode.Node, version string) {
	t.Helper()
	want := fmt.Sprintf("kubeadm %s-1.1 hold\nkubelet %[1]s-1.1 hold", version[1:])
	if got := run(t, node, `dpkg-query --show --showformat '${Package} ${Version} ${db:Status-Want}\n'`); got != want {
		t.Errorf("%s has the packages\n%s\nwant\n%s", node.Name, got, want)
	}
}

// applyWithin runs `refit apply` and requires that it succeeds.
func applyWithin(t *testing.T, c *realnode.Cluster, manifest string, limit time.Duration) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	refit, err := sandbox.BuildRefit(ctx)
	must(t, err)
	cmd := exec.CommandContext(ctx, refit, "apply", "-f", manifest, "--yes")
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = c.Env(sandbox.Refit), t.Output(), t.Output(), 5*time.Second
	if err := cmd.Run(); err != nil {
		attempts, _ := c.Machines[0].Exec(t.Context(), adminKubectl+"get nodeupgrades -o yaml")
		t.Fatalf("refit apply: %v\n%s", errors.Join(err, ctx.Err()), attempts)
	}
}

const adminKubectl = "kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout 20s "

func listAttempts(t *testing.T, c *realnode.Cluster) string {
	t.Helper()
	return run(t, c.Machines[0], adminKubectl+"get nodeupgrades -o custom-columns=NAME:.metadata.name,PHASE:.status.phase")
}

// checkSnapshot restores the node's only snapshot with the real etcdctl, and returns its name.
func checkSnapshot(t *testing.T, node *realnode.Node) string {
	t.Helper()
	listed := strings.Fields(run(t, node, "stat -c '%a %n' /var/backups/refit/*"))
	if len(listed) != 2 || listed[0] != "600" {
		t.Fatalf("want one snapshot that only root can read, got %q", listed)
	}
	dir := t.TempDir()
	content, err := exec.CommandContext(t.Context(), "node-exec", node.Name, "cat", listed[1]).Output()
	must(t, err)
	newer := strings.Fields(run(t, node, "find /etc/kubernetes/manifests -name '*.yaml' -newer "+listed[1]))
	if len(newer) != 4 || !strings.Contains(string(content), "kubernetesVersion: "+oldKubelet) {
		t.Errorf("the snapshot lacks the old configuration, or is not older than all four manifests, only than %v", newer)
	}
	must(t, os.WriteFile(filepath.Join(dir, "snapshot"), content, 0o600))
	etcdctl, err := realnode.Etcdctl(t.Context())
	must(t, err)
	if out, err := exec.CommandContext(t.Context(), etcdctl, "snapshot", "restore", filepath.Join(dir, "snapshot"), "--data-dir", filepath.Join(dir, "data")).CombinedOutput(); err != nil {
		t.Errorf("restore the snapshot: %v\n%s", err, out)
	}
	return listed[1]
}

type kubeletStart struct {
	at      time.Time
	version string
}

// kubeletStarts reads the log that the node's service keeps.
func kubeletStarts(t *testing.T, node *realnode.Node) (starts []kubeletStart) {
	t.Helper()
	for line := range strings.Lines(run(t, node, "cat /var/log/kubelet-starts")) {
		fields := strings.Fields(line)
		millis, err := strconv.ParseInt(fields[0], 10, 64)
		must(t, err)
		starts = append(starts, kubeletStart{time.UnixMilli(millis), fields[len(fields)-1]})
	}
	return starts
}
