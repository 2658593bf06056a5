package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/test/docs"
	"refit.dev/refit/test/sandbox"
)

func TestRemovalLeavesNoMark(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	for _, convention := range fleet.Conventions() {
		c.adminKubectl("create", "namespace", convention.Namespace)
	}
	c.slotPool("done", sandbox.NodeSpec{Name: "done"})
	c.slotPool("midway", sandbox.NodeSpec{Name: "draining"}, sandbox.NodeSpec{Name: "waiting"}, sandbox.NodeSpec{Name: "held"}, sandbox.NodeSpec{Name: "listed"})
	c.lingerOn("draining")
	before := map[string]string{}
	for _, node := range c.nodeNames() {
		before[node] = outwardLook(c.node(node))
	}
	done := c.rolloutFile(forPool("done"))
	midway := c.rolloutFile(forPool("midway"), func(r *api.NodeRollout) {
		r.Spec.Holds = []api.Hold{{Nodes: []string{"listed"}, Reason: "in the spec"}}
	})
	unmark, uninstall := removalSteps(t)
	_, fromCleanup, _ := strings.Cut(unmark, "\n")

	// stall leaves one rollout complete and one in mid-drain, with every kind of mark on the nodes.
	stall := func(c *cluster) *process {
		c.adminKubectl("annotate", "node", "draining", api.AnnotationWeight+"=1")
		c.refit("hold", "held", "--reason", "by hand", "--for", "1h").wantExit(0)
		apply := c.start(applyArgs([]string{done, midway})...)
		c.awaitPhase("draining", api.UpgradeDraining)
		c.adminKubectl("wait", "noderollout/done", "--for=condition=Ready", "--timeout="+waitLimit.String())
		c.adminKubectl("wait", "node/listed", `--for=jsonpath={.metadata.annotations.refit\.dev/hold-since}`, "--timeout="+waitLimit.String())
		c.refit("upgrade", "waiting").wantExit(0)
		c.adminKubectl("annotate", "node", "waiting", api.AnnotationRebootRequested+"=an-earlier-boot")
		return apply
	}
	stop := func(engine *process) {
		engine.signal(syscall.SIGTERM)
		engine.wait()
	}

	for _, way := range []struct {
		name   string
		remove func(*cluster)
	}{
		{"with apply alone", func(c *cluster) {
			stop(stall(c))
			c.refit("cleanup").wantExit(0).wantOutput("keep their marks: done, midway")
			c.awaitPhase("draining", api.UpgradeDraining)
			c.adminShell(unmark + uninstall)
		}},
		{"with the controller removed last", func(c *cluster) {
			controller := c.start("controller", "--allow-local-commands")
			controller.awaitOutput("holds the Lease")
			stop(stall(c))
			c.adminKubectl("delete", "noderollouts", "--all", "--timeout="+waitLimit.String())
			c.refit("cleanup").wantExit(0)
			// Only what a person has set needs a person.
			c.wantAsFound(before, "waiting", "listed", "done")
			c.adminShell(fromCleanup)
			stop(controller)
			c.adminShell(uninstall)
		}},
		{"with the controller and the CRDs removed first", func(c *cluster) {
			controller := c.start("controller", "--allow-local-commands")
			controller.awaitOutput("holds the Lease")
			stop(stall(c))
			stop(controller)
			c.adminKubectl("delete", "-f", "../../api/crds", "--wait=false")
			c.adminKubectl("wait", "--for=delete", "crd/nodeupgrades.refit.dev", "crd/nodereports.refit.dev", "crd/rolloutpolicies.refit.dev", "--timeout="+waitLimit.String())
			c.adminShell(fromCleanup + uninstall)
		}},
		{"with the CRDs gone after a complete rollout", func(c *cluster) {
			c.apply(done).wantExit(0)
			c.adminShell(uninstall + fromCleanup + uninstall)
		}},
	} {
		passed := t.Run(way.name, func(t *testing.T) {
			c := c.in(t)
			way.remove(c)
			c.refit("cleanup").wantExit(0).wantOutput("Nothing is left")
			c.wantAsFound(before, c.nodeNames()...)
			c.wantNoLeaseOrKind()
		})
		if !passed {
			return
		}
	}
	c.wantUpgraded("done")
	c.wantNotRestarted("draining", "waiting", "held", "listed")
}

// removalSteps returns the commands that the operations guide gives.
func removalSteps(t *testing.T) (unmark, uninstall string) {
	t.Helper()
	page, err := docs.Read("../../docs/operations.md")
	blocks := slices.DeleteFunc(page.Blocks, func(b docs.Block) bool { return b.Heading != "Removing Refit" })
	if err != nil || len(blocks) != 2 {
		t.Fatalf("the guide has %d blocks of commands, want 2: %v", len(blocks), err)
	}
	return blocks[0].Text, blocks[1].Text
}

// adminShell runs commands as an administrator would, at the top of the checkout.
func (c *cluster) adminShell(script string) {
	c.t.Helper()
	output, err := c.shell(fmt.Sprintf("refit() { timeout %.0f '%s' \"$@\"; }; set -ex; cd ../..\n%s", waitLimit.Seconds(), c.binary, script))
	if err != nil {
		c.t.Fatalf("%v:\n%s", err, output)
	}
}

// wantAsFound checks that nodes look as they did, and have no label of Refit's.
func (c *cluster) wantAsFound(before map[string]string, nodes ...string) {
	c.t.Helper()
	for _, name := range nodes {
		node := c.node(name)
		if look := outwardLook(node); look != before[name] {
			c.t.Errorf("%s is\n%s\nand was\n%s", name, look, before[name])
		}
		for key := range node.Labels {
			if strings.Contains(key, "refit") {
				c.t.Errorf("%s keeps the label %s", name, key)
			}
		}
	}
}

func (c *cluster) wantNoLeaseOrKind() {
	c.t.Helper()
	leases, err := c.Client.CoordinationV1().Leases("").List(c.ctx(), metav1.ListOptions{})
	c.must(err)
	for _, lease := range leases.Items {
		lease.ManagedFields = nil
		if text := lease.String(); strings.Contains(text, "refit") {
			c.t.Errorf("a Lease is left: %s", text)
		}
	}
	if left := c.adminKubectl("get", "crd", "-o", "name"); strings.Contains(left, "refit") {
		c.t.Errorf("these are left: %s", left)
	}
}
