package e2e

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/sandbox"
	"refit.dev/refit/test/workload"
)

func TestReplaceMakesBeforeItBreaks(t *testing.T) {
	t.Parallel()
	c := newClusterWith(t, sandbox.Options{})
	p, lone := c.addCloudPool(defaultPool, 6, "a", "b", "c"), c.addCloudPool("lone", 1)
	c.deploy(workload.App{Name: "agent"}.DaemonSet())
	p.serve(12, 500)
	lone.serve(2, 500)
	c.startJudge()

	c.refit(applyArgs([]string{p.file(surge(2)), lone.file()})...).wantExit(0).wantOutput("maxUnavailable 0 of 6, maxSurge 2", "6 of 6 current")
	p.wantReplaced()
	p.wantWithin(0, 2)
	lone.wantReplaced()
	lone.wantWithin(0, 1)
	c.wantSafeReplacement()
	c.wantNoneUnschedulable()
	if peak, moves := p.Ledger().Peak, c.report().MovesPerPod(); peak != 8 || moves != 1 {
		t.Errorf("there were %d machines at once and %.2f moves per pod, want 8 and 1", peak, moves)
	}
	zones, revision := map[string]int{}, c.status(p.name).Revision
	for _, n := range p.nodes() {
		if zones[n.Labels[corev1.LabelTopologyZone]]++; n.Labels[api.LabelRevisionPrefix+p.name] != revision {
			t.Errorf("%s has the labels %v, want the revision %s", n.Name, n.Labels, revision)
		}
	}
	if !maps.Equal(zones, map[string]int{"a": 2, "b": 2, "c": 2}) {
		t.Errorf("the zones have %v nodes", zones)
	}

	// Neither limits nor scripts are part of what a node should be.
	c.apply(p.file(surge(3), func(r *api.NodeRollout) { r.Spec.Replace.Command.Create = ": edited\n" + p.Create })).wantExit(0)
	p.wantReplaced()
}

func TestReplaceCarriesWhatUsersSetBeforeThePods(t *testing.T) {
	t.Parallel()
	c := newClusterWith(t, sandbox.Options{})
	p := c.addCloudPool(defaultPool, 1, "a")
	c.patchNode("workers-1", `{"metadata":{
		"labels":{"team":"shop","template":"1","scratch":"x","node.kubernetes.io/instance-type":"small","node.kubernetes.io/lifecycle":"spot"},
		"annotations":{"example.com/owner":"shop","cluster.x-k8s.io/owner-name":"old"}},
		"spec":{"taints":[{"key":"dedicated","value":"shop","effect":"NoSchedule"}]}}`)
	app := workload.App{Name: "shop", Replicas: 2, NodeSelector: map[string]string{"team": "shop"},
		Tolerations: []corev1.Toleration{{Key: "dedicated", Operator: corev1.TolerationOpExists}}}
	c.deploy(app.Deployment(), app.MaxUnavailable("1"))
	p.Edit(func(t *sandbox.Template) {
		t.Labels["template"], t.Taints = "2", []corev1.Taint{{Key: sandbox.StartupTaintKey, Effect: corev1.TaintEffectNoSchedule}}
	})
	c.startJudge()

	run := c.startApply(p.file(func(r *api.NodeRollout) {
		r.Spec.Target = api.Target{Labels: map[string]string{"template": "2"}}
		r.Spec.Replace.Carry = api.Carry{Include: []string{"*/lifecycle"}, Exclude: []string{"scr*"}}
	}))
	if fresh := c.awaitArrival("workers-new-1"); fresh.Annotations[annotationNoScaleDown] != "true" {
		t.Errorf("an autoscaler may remove the empty node: %v", fresh.Annotations)
	}
	c.awaitWhy("workers-1", api.ReasonJoining, sandbox.StartupTaintKey)
	c.wantUntouched("workers-1")
	c.must(c.Machine("workers-new-1").FinishStartup(c.ctx()))
	run.wantExit(0)

	p.wantReplaced()
	c.wantSafeReplacement()
	c.wantNoneUnschedulable()
	const want = "cordoned false, labels map[kubernetes.io/hostname:workers-new-1 kubernetes.io/os:linux node.kubernetes.io/lifecycle:spot pool:workers team:shop template:2 topology.kubernetes.io/zone:a], " +
		"annotations map[example.com/owner:shop], taints [{dedicated shop NoSchedule <nil>}]"
	fresh := c.node("workers-new-1")
	delete(fresh.Labels, "beta.kubernetes.io/os")
	if look := outwardLook(fresh); look != want {
		t.Errorf("the new node is\n%s\nwant\n%s", look, want)
	}
}

func TestReplaceFitsThePoolToTheNewMachines(t *testing.T) {
	t.Parallel()
	c := newClusterWith(t, sandbox.Options{})
	smaller, larger, moved := c.addCloudPool("smaller", 1), c.addCloudPool("larger", 2), c.addCloudPool("moved", 1, "a")
	smaller.Edit(func(t *sandbox.Template) { t.CPUs = 3 })
	larger.Edit(func(t *sandbox.Template) { t.CPUs = 16 })
	moved.Edit(func(t *sandbox.Template) { t.Zone = "b" })
	smaller.serve(4, 1900)
	larger.serve(4, 3000)
	moved.serve(2, 500)
	c.startJudge()

	shrinking := func(r *api.NodeRollout) { r.Spec.Replace.AllowShrink = true }
	c.refit(applyArgs([]string{smaller.file(), larger.file(shrinking), moved.file()})...).wantExit(0)
	smaller.wantEnd(4, "2", "2", "2", "2")
	larger.wantEnd(1, "2")
	moved.wantReplaced()
	c.wantSafeReplacement()
	c.wantNoneUnschedulable()
}

func TestReplaceKeepsNameAndAddress(t *testing.T) {
	t.Parallel()
	c := newClusterWith(t, sandbox.Options{})
	p := c.addCloudPool(defaultPool, 3)
	p.Edit(func(t *sandbox.Template) { t.KeepName = true })
	p.serve(4, 500)
	c.patchNode("workers-2", `{"metadata":{"labels":{"rack":"7"}}}`)
	before := p.nodes()
	c.startJudge()

	c.apply(p.file(func(r *api.NodeRollout) { r.Spec.Replace.KeepName = true })).wantExit(0)
	p.wantReplaced()
	p.wantWithin(1, 0)
	c.wantSafeReplacement()
	for _, old := range before {
		if n := c.node(old.Name); n.UID == old.UID || !slices.Equal(n.Status.Addresses, old.Status.Addresses) || n.Labels["rack"] != old.Labels["rack"] {
			t.Errorf("%s has the UID %s, %v and %v; it had %s, %v and %v", n.Name, n.UID, n.Status.Addresses, n.Labels, old.UID, old.Status.Addresses, old.Labels)
		}
	}
}

func TestOnDeleteReplacesOnRequest(t *testing.T) {
	t.Parallel()
	c := newClusterWith(t, sandbox.Options{})
	p := c.addCloudPool(defaultPool, 3)
	p.serve(3, 500)
	c.startJudge()
	file := p.file(func(r *api.NodeRollout) { r.Spec.Strategy = api.StrategyOnDelete })

	c.apply(file).wantExit(3).wantOutput("3 outdated", "refit upgrade NODE")
	p.wantEnd(0, "1", "1", "1")
	c.refit("upgrade", "nobody", "-f", file).wantRefusal(2, "nobody")
	c.refit("upgrade", "workers-2", "-f", file).wantExit(0)
	p.wantEnd(1, "1", "1", "2")
	c.wantUntouched("workers-1", "workers-3")

	c.refit("upgrade", "workers-3").wantExit(0).wantOutput("No engine is running")
	c.apply(file).wantExit(3)
	p.wantEnd(2, "1", "2", "2")
	c.wantUntouched("workers-1")
	c.wantSafeReplacement()
}

func TestInPlaceOrReplaceFallsBack(t *testing.T) {
	t.Parallel()
	c := newClusterWith(t, sandbox.Options{})
	p := c.addCloudPool(defaultPool, 4)
	p.serve(4, 500)
	c.startJudge()

	c.apply(c.rolloutFile(atOnce(2),
		func(r *api.NodeRollout) { r.Spec.Strategy, r.Spec.Replace = api.StrategyInPlaceOrReplace, p.provider() },
		beforeStageStep(`[ "$REFIT_NODE" != workers-1 ] || exit 69`+"\n"),
		beforeApplyStep(`case $REFIT_NODE in workers-2) exit 69;; workers-3) exit 1;; esac`+"\n"),
	)).wantExit(0)
	p.wantEnd(3, "2", "2", "2", "2")
	p.wantWithin(2, 1)
	c.wantUpgraded("workers-4")
	c.wantSafeReplacement()
}

func TestInPlaceBorrowsRoomAndGivesItBack(t *testing.T) {
	t.Parallel()
	c := newClusterWith(t, sandbox.Options{})
	p := c.addCloudPool(defaultPool, 2)
	p.serve(4, 4000)
	c.startJudge()

	c.apply(c.rolloutFile(surge(1), atOnce(0), func(r *api.NodeRollout) { r.Spec.Replace = p.provider() })).wantExit(0)
	p.wantEnd(1, "2", "2")
	p.wantWithin(0, 1)
	c.wantUpgraded("workers-1", "workers-2")
	c.wantSafeReplacement()
}

func TestControlPlaneIsReplacedOneAtATime(t *testing.T) {
	t.Parallel()
	c := newClusterWith(t, sandbox.Options{})
	p := c.addCloudPool("control", 3)
	const role = "node-role.kubernetes.io/control-plane"
	for _, n := range p.nodes() {
		c.patchNode(n.Name, `{"metadata":{"labels":{"`+role+`":""}}}`)
	}
	c.startJudge()

	run := c.startApply(p.file(surge(3)))
	c.awaitArrival("control-new-1")
	c.awaitWhy("control-1", api.ReasonJoining, "has not joined the control plane")
	c.awaitWhy("control-2", api.ReasonControlPlane, "one at a time")
	p.Edit(func(t *sandbox.Template) { t.Labels[role] = "" })
	c.patchNode("control-new-1", `{"metadata":{"labels":{"`+role+`":""}}}`)
	run.wantExit(0)
	p.wantReplaced()
	p.wantWithin(0, 1)
	c.wantSafeReplacement()
}

func TestReplaceFollowsItsTarget(t *testing.T) {
	t.Parallel()
	c := newClusterWith(t, sandbox.Options{})
	p := c.addCloudPool(defaultPool, 3)
	p.Edit(func(t *sandbox.Template) { t.Labels["template"] = "2" })
	c.startJudge()
	gate := c.newStepGate()
	gate.open("workers-1")

	run := c.startApply(p.file(func(r *api.NodeRollout) { r.Spec.Replace.Command.Create = gate.script() + p.Create }))
	gate.await(2)
	c.adminKubectl("patch", "noderollout", p.name, "--type=merge", "-p", `{"spec":{"target":{"labels":{"template":"2"}}}}`)
	gate.open()
	run.wantExit(0)
	p.wantReplaced()

	// A standing rollout opens a round by itself when a node comes of age.
	aged := c.addCloudPool("aged", 1)
	born := aged.nodes()[0].CreationTimestamp.Time
	c.apply(aged.file(func(r *api.NodeRollout) { r.Spec.Target = api.Target{MaxAge: &metav1.Duration{Duration: time.Hour}} })).wantExit(0)
	aged.wantEnd(0, "1")
	c.start("controller", "--allow-local-commands")
	c.adminKubectl("patch", "noderollout", aged.name, "--type=merge", "-p", fmt.Sprintf(`{"spec":{"target":{"maxAge":%q}}}`, (time.Since(born)+15*time.Second).Round(time.Second)))
	c.eventually("the node has aged and is replaced", func() error {
		if slices.Contains(aged.Ledger().Alive, "aged-1") {
			return errors.New("it is still there")
		}
		return nil
	})
	if err := c.report().Violations(); err != nil {
		t.Error(err)
	}
}
