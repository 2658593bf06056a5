package sandbox_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"refit.dev/refit/test/sandbox"
)

// rig is one machine in a cluster that a test's subtests share.
type rig struct {
	*sandbox.Machine
	t *testing.T
	c *sandbox.Cluster
}

func newRig(t *testing.T, c *sandbox.Cluster, spec sandbox.NodeSpec) rig {
	t.Helper()
	machines, err := c.AddNodes(t.Context(), spec)
	must(t, err)
	return rig{Machine: machines[0], t: t, c: c}
}

func (r rig) run(script, version string) string {
	r.t.Helper()
	out, err := sandbox.RunStep(r.t.Context(), script, r.Name(), version)
	must(r.t, err)
	return out
}

func (r rig) awaitNode(what string, good func(*corev1.Node) bool) *corev1.Node {
	r.t.Helper()
	return await(r.t, r.c, what, good, func(ctx context.Context) (*corev1.Node, error) {
		return r.c.Client.CoreV1().Nodes().Get(ctx, r.Name(), metav1.GetOptions{})
	})
}

func (r rig) node() *corev1.Node {
	r.t.Helper()
	return r.awaitNode("the node", func(*corev1.Node) bool { return true })
}

func await[T any](t *testing.T, c *sandbox.Cluster, what string, good func(T) bool, get func(context.Context) (T, error)) T {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var object T
	must(t, c.Await(ctx, what, func(ctx context.Context) (err error) {
		if object, err = get(ctx); err == nil && !good(object) {
			err = fmt.Errorf("found %v", object)
		}
		return err
	}))
	return object
}

func runs(version string) func(*corev1.Node) bool {
	return func(node *corev1.Node) bool {
		return sandbox.IsReady(node) && node.Status.NodeInfo.OSImage == sandbox.OSImagePrefix+version
	}
}

func TestMachines(t *testing.T) {
	t.Parallel()
	c := sandbox.New(t, sandbox.Options{})
	for name, test := range map[string]func(*testing.T, *sandbox.Cluster){
		"upgrade":         testUpgrade,
		"service restart": testServiceRestart,
		"fallback":        testFallback,
		"slow start-up":   testSlowStartup,
		"by hand":         testChangesByHand,
		"killed parent":   testStepOutlivesItsParent,
		"pod life":        testPodLife,
		"pod endings":     testPodEndings,
		"pods in reboots": testPodsAcrossAReboot,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

func testUpgrade(t *testing.T, c *sandbox.Cluster) {
	const stageTime = 200 * time.Millisecond
	r := newRig(t, c, sandbox.NodeSpec{
		Name: strings.Repeat("n.", 126) + "n", Version: "v1.33.4", VersionIsKubelet: true,
		StageTime: stageTime, Faults: sandbox.Faults{NeverReturns: true},
	})
	steps, boot := c.Steps(), r.BootID()
	if got := r.run(steps.Stage+"; "+steps.Stage+"; "+steps.Version, "v1.34.3"); got != "v1.33.4" {
		t.Errorf("staging changed the version to %q", got)
	}
	if stages := r.Stages(); len(stages) != 2 || stages[0].End.Sub(stages[0].Start) < stageTime {
		t.Errorf("stages = %+v", stages)
	}

	r.run(steps.Apply, "v1.34.3")
	for _, script := range []string{steps.Version, steps.Stage, steps.Apply} {
		if _, err := sandbox.RunStep(t.Context(), script, r.Name(), "x"); err == nil || !strings.Contains(err.Error(), "down") {
			t.Errorf("a step on a machine that is down: %v", err)
		}
	}
	if node := r.node(); !sandbox.IsReady(node) || node.Status.NodeInfo.BootID != boot {
		t.Errorf("a rebooting node should look unchanged: %+v", node.Status)
	}

	r.Up()
	if info := r.awaitNode("the new version", runs("v1.34.3")).Status.NodeInfo; info.BootID == boot || info.KubeletVersion != "v1.34.3" {
		t.Errorf("after the reboot: %+v", info)
	}
	if got := r.Restarts(); len(got) != 1 || got[0].Staged != "v1.34.3" || got[0].Cordoned || got[0].Back.IsZero() || r.RefusedRestarts() != 1 {
		t.Errorf("restarts = %+v, refused = %d", got, r.RefusedRestarts())
	}
	await(t, c, "the lease", func(renewed time.Time) bool { return renewed.After(r.Restarts()[0].Back) }, func(ctx context.Context) (time.Time, error) {
		lease, err := c.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, r.Name(), metav1.GetOptions{})
		if err != nil {
			return time.Time{}, err
		}
		return lease.Spec.RenewTime.Time, nil
	})
}

func testServiceRestart(t *testing.T, c *sandbox.Cluster) {
	r := newRig(t, c, sandbox.NodeSpec{Name: "service"})
	boot := r.BootID()
	r.run(c.Steps().RestartService, "2")
	if got := r.awaitNode("the new version", runs("2")).Status.NodeInfo.BootID; got != boot {
		t.Errorf("the boot ID changed from %s to %s", boot, got)
	}
}

func testFallback(t *testing.T, c *sandbox.Cluster) {
	r := newRig(t, c, sandbox.NodeSpec{Name: "fallback", Faults: sandbox.Faults{FallsBack: true}})
	boot := r.BootID()
	r.run(c.Steps().Apply, "2")
	r.awaitNode("a new boot", func(node *corev1.Node) bool { return node.Status.NodeInfo.BootID != boot })
	if got := r.run(c.Steps().Version, ""); got != "1" {
		t.Errorf("version = %q, want the old one", got)
	}
}

func testSlowStartup(t *testing.T, c *sandbox.Cluster) {
	r := newRig(t, c, sandbox.NodeSpec{
		Name: "slow", CSIDrivers: []string{"disk.sandbox.test"},
		Faults: sandbox.Faults{StartupTaint: true, MissingCSIDrivers: true},
	})
	expect := func(tainted bool, drivers int) {
		t.Helper()
		csi, err := c.Client.StorageV1().CSINodes().Get(t.Context(), r.Name(), metav1.GetOptions{})
		must(t, err)
		taints := r.node().Spec.Taints
		if slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.Key == sandbox.StartupTaintKey }) != tainted || len(csi.Spec.Drivers) != drivers {
			t.Errorf("taints = %v, drivers = %v", taints, csi.Spec.Drivers)
		}
	}
	expect(false, 1)
	r.run(c.Steps().Apply, "2")
	r.awaitNode("the new version", runs("2"))
	expect(true, 0)
	must(t, r.FinishStartup(t.Context()))
	expect(false, 1)
}

func testChangesByHand(t *testing.T, c *sandbox.Cluster) {
	r := newRig(t, c, sandbox.NodeSpec{Name: "by-hand"})
	r.SetVersion("7")
	uid := r.awaitNode("the new version", runs("7")).UID
	r.Down()
	r.awaitNode("not ready", func(node *corev1.Node) bool { return !sandbox.IsReady(node) })
	must(t, r.RecreateNode(t.Context()))
	if r.awaitNode("the new node", runs("7")).UID == uid || len(r.Restarts()) != 0 {
		t.Errorf("the UID is still %s, or restarts were recorded: %v", uid, r.Restarts())
	}
}

func testStepOutlivesItsParent(t *testing.T, c *sandbox.Cluster) {
	r := newRig(t, c, sandbox.NodeSpec{Name: "orphan", StageTime: 300 * time.Millisecond})
	script := "(" + c.Steps().Stage + "; " + c.Steps().Apply + ") >/dev/null 2>&1 & kill -9 $$"
	if _, err := sandbox.RunStep(t.Context(), script, r.Name(), "2"); err == nil {
		t.Fatal("the parent was not killed")
	}
	r.awaitNode("the new version", runs("2"))
}
