package plan_test

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

func byCommand(r *api.NodeRollout) {
	r.Spec.Replace.Provider, r.Spec.MaxUnavailable = api.ProviderCommand, new(intstr.FromInt32(1))
}

func (w *world) etcdReady(node string, ready bool) {
	w.editPod(component(fleet.Etcd, node), func(p *fleet.Pod) { p.Ready, p.Changed = ready, w.now })
}

// requireKept lets some minutes pass, in which the node must not be removed.
func (w *world) requireKept(node string) {
	w.t.Helper()
	if w.elapse(5 * time.Minute); w.fleet.Node(node) == nil {
		w.t.Fatalf("%s has been removed", node)
	}
}

func TestTheQuorumIsWeighedAgainBeforeARemoval(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.masters("n00", "n01", "n02")
	w.annotateNode("n00", api.AnnotationWeight, "1")
	w.deploy(service{name: "web", replicas: 3, allows: 1, stop: 20 * time.Second})
	w.addReplacement(0, byCommand)
	w.until("a node is cordoned", func() bool { return len(w.cordoned) > 0 })
	w.etcdReady("n02", false)
	w.requireKept("n00")
	w.etcdReady("n02", true)
	w.until("it is removed", func() bool { return w.fleet.Node("n00") == nil })
}

func TestTheOnlyControlPlaneNodeOutlivesTheOrderOfItsSuccessor(t *testing.T) {
	for surge := range 2 {
		w := newWorld(t, 1, 1)
		w.masters("n00")
		w.addReplacement(surge, byCommand)
		// The model's new nodes have no role, so none will do.
		w.requireKept("n00")
		if surge == 0 {
			w.requireWait("n00", api.ReasonControlPlane)
		}
	}
}

func TestASilentNodeIsReplacedOnlyWhileTheOthersHaveAQuorum(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.masters("n00", "n01", "n02")
	w.editNode("n00", func(n *fleet.Node) { n.Ready = false })
	w.etcdReady("n02", false)
	w.annotateNode("n02", api.AnnotationHold, "it is being repaired")
	w.addReplacement(0, byCommand)
	w.requireKept("n00")

	w = newWorld(t, 1, 5)
	w.masters("n00", "n01", "n02", "n03", "n04")
	for _, name := range []string{"n00", "n01"} {
		w.editNode(name, func(n *fleet.Node) { n.Ready = false })
		w.etcdReady(name, false)
	}
	w.addReplacement(0, byCommand)
	w.until("one of the two is removed", func() bool { return w.fleet.Node("n00") == nil || w.fleet.Node("n01") == nil })
}

func TestNodesOfOneRoleGoOneAtATime(t *testing.T) {
	const controlPlane, etcd = "node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/etcd"
	for _, pods := range []bool{true, false} {
		w := newWorld(t, 1, 4)
		w.masters("n00", "n01", "n02", "n03")
		w.fleet.RemovePod(component(fleet.Etcd, "n03"))
		for _, name := range []string{"n00", "n01", "n02"} {
			w.editNode(name, func(n *fleet.Node) { delete(n.Labels, controlPlane); n.Labels[etcd] = "true" })
			if w.fleet.RemovePod(component(fleet.APIServer, name)); !pods {
				w.fleet.RemovePod(component(fleet.Etcd, name))
			}
		}
		w.addRollout("pool", 4, nil)
		w.until("it is complete", func() bool {
			if out := slices.DeleteFunc(slices.Clone(w.fleet.Nodes()), func(n *fleet.Node) bool { return !n.Unschedulable }); len(out) > 1 {
				t.Fatalf("%d nodes are out of service", len(out))
			}
			return w.status().Phase == api.RolloutComplete
		})
	}
}

func TestANodeThatIsAloneForAWhileIsNoFailure(t *testing.T) {
	w := newWorld(t, 1, 2)
	for _, n := range []string{"n00", "n01"} {
		w.label(n, "node-role.kubernetes.io/control-plane", "")
		w.machines[n].stageExit = api.ExitNotInPlace
	}
	w.addReplacement(0, func(r *api.NodeRollout) { byCommand(r); withStrategy(api.StrategyInPlaceOrReplace)(r) })
	w.cloud.shape = func(n *fleet.Node) { n.Labels["node-role.kubernetes.io/control-plane"] = "" }
	for end := w.now.Add(time.Hour); w.now.Before(end); w.step() {
		if s := w.status(); s.Failures > 0 && !t.Failed() {
			t.Errorf("%s with %d failures and %d machines: %+v", s.Phase, s.Failures, len(w.machines), s.Waits)
		}
	}
	w.requirePool("22")
}

func TestTheQuorumIsWeighedUntilTheProviderIsCalled(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.masters("n00", "n01", "n02")
	w.annotateNode("n00", api.AnnotationWeight, "1")
	w.addReplacement(0, byCommand)
	w.until("the node is drained", func() bool { c := w.fleet.Node("n00").Claim; return c != nil && c.Phase == api.UpgradeRemoving })
	w.crash()
	w.etcdReady("n02", false)
	w.requireKept("n00")
	w.requireWait("n00", api.ReasonControlPlane)
	w.etcdReady("n02", true)
	w.until("it is removed", func() bool { return w.fleet.Node("n00") == nil })
}

// replaceMasters begins a replacement with surge, and returns the first new node as soon as it has joined the control plane.
func (w *world) replaceMasters() (added string) {
	w.addReplacement(1, byCommand)
	w.cloud.shape = func(n *fleet.Node) {
		added, n.Labels[controlPlaneLabel] = n.Name, ""
		w.startComponents(n.Name, oldKubernetes)
	}
	w.until("a new member has joined", func() bool { return added != "" })
	return added
}

func TestANewMemberIsGivenBackOnlyWhileTheOthersHaveAQuorum(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.masters("n00", "n01")
	added := w.replaceMasters()
	w.etcdReady("n01", false)
	w.annotate(api.AnnotationAborted, w.fleet.Rollouts["pool"].TargetRevision)
	if w.requireKept(added); w.status().Phase != api.RolloutBlocked || !waitsFor(w.fleet.Rollouts["pool"], api.ReasonControlPlane) {
		t.Error(rolloutText{w.fleet.Rollouts["pool"].NodeRollout})
	}
	w.etcdReady("n01", true)
	w.untilSettled(api.RolloutAborted)
	w.requirePool("11")
}

func TestAControlPlaneNodeKeepsItsTurnUntilTheEndIsStored(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.masters("n00", "n01", "n02")
	w.deploy(service{name: "db", replicas: 1, on: []string{"n00"}, allows: noBudget, stop: time.Hour})
	w.annotateNode("n00", api.AnnotationWeight, "1")
	w.addRollout("pool", 3, nil)
	w.cordonedAt("n00")
	w.elapse(time.Minute)
	// The write that would end the drain gets no answer.
	n := w.fleet.Node("n00")
	ended := *n.Claim
	ended.Phase = api.UpgradeCancelled
	w.pending.Writes[fleet.Named(fleet.NodeKind, n.Name)] = fleet.Write{InFlight: true, Node: n.Wearing(lifecycle.Wear(n.Face, ended))}
	w.elapse(time.Minute)
	w.requireCordoned("n00")
}

func TestTheLastControlPlaneNodeIsNotGivenBack(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.masters("n00")
	added := w.replaceMasters()
	delete(w.machines, "n00")
	w.removeNode("n00")
	w.requireKept(added)
}

// keptInAnotherDrain has the rollout "first" keep n00 after a failure, while the one that second adds drains n01. It then mends n00 and retries.
func keptInAnotherDrain(t *testing.T, second func(*world, func(*api.NodeRollout))) *world {
	w := newWorld(t, 1, 3)
	w.masters("n00", "n01", "n02")
	w.label("n00", "pool", "first")
	w.label("n01", "pool", "second")
	w.deploy(service{name: "db", replicas: 1, on: []string{"n01"}, allows: noBudget, stop: time.Minute})
	// It is given back once it is usable, and is kept when that does not come in time.
	m := w.machines["n00"]
	m.fallsBack, m.booted = true, func(string) { m.sick = []fleet.ComponentName{fleet.APIServer} }
	w.addRollout("first", 1, func(r *api.NodeRollout) {
		r.Spec.NodeSelector.MatchLabels, r.Spec.Verify.Timeout = map[string]string{"pool": "first"}, lasting(30*time.Second)
	})
	w.cordonedAt("n00")
	second(w, func(r *api.NodeRollout) { r.Spec.NodeSelector.MatchLabels = map[string]string{"pool": "second"} })
	w.cordonedAt("n01")
	w.untilPhase("first", api.RolloutHalted)
	w.untilPhase("pool", api.RolloutBlocked)
	m.fallsBack, m.booted, m.sick = false, nil, nil
	w.showComponents("n00")
	w.editRollout("first", func(r *api.NodeRollout) { r.Annotations = map[string]string{api.AnnotationRetry: "again"} })
	return w
}

func TestADrainGivesItsTurnToAControlPlaneNodeThatIsKept(t *testing.T) {
	w := keptInAnotherDrain(t, func(w *world, selector func(*api.NodeRollout)) { w.addRollout("pool", 1, selector) })
	w.untilPhase("pool", api.RolloutComplete)
	w.requireVersions("221")
}

func TestAReplacementGivesItsTurnToAControlPlaneNodeThatIsKept(t *testing.T) {
	w := keptInAnotherDrain(t, func(w *world, selector func(*api.NodeRollout)) {
		w.addReplacement(0, func(r *api.NodeRollout) { byCommand(r); selector(r) })
	})
	w.untilPhase("first", api.RolloutComplete)
	w.until("n01 is removed", func() bool { return w.fleet.Node("n01") == nil })
}

func TestAMemberThatRecoversJustBeforeItsRebootIsNotTrustedAfterIt(t *testing.T) {
	for _, restarted := range []bool{false, true} {
		w := newWorld(t, 1, 3)
		w.roles = map[string][]fleet.ComponentName{"n00": {fleet.Etcd}}
		w.masters("n00", "n01", "n02")
		w.etcdReady("n00", false)
		w.addRollout("pool", 1, nil)
		w.until("n00 is away", func() bool { return w.machines["n00"].away })
		if w.etcdReady("n00", true); restarted {
			w.editPod(component(fleet.Etcd, "n00"), func(p *fleet.Pod) { p.Containers = w.next() })
		}
		// The model's judge fails the test if n01 goes down before etcd is back on n00.
		w.untilPhase("pool", api.RolloutComplete)
		w.requireVersions("222")
	}
}

func TestASuccessorOwesTheComponentsThatAFailedUpgradeHasBroken(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.masters("n00")
	w.addRollout("pool", 1, nil)
	w.untilClaimed(api.UpgradeRestarting)
	w.etcdReady("n00", false)
	standard := lifecycle.NewWorld(w.fleet, w.pending, w.now).Standard(w.fleet.Node("n00"))
	if got := slices.Sorted(slices.Values(standard.Statics)); !slices.Equal(got, []string{"kube-system/etcd", "kube-system/kube-apiserver"}) {
		t.Errorf("a new machine would have to run only %v", got)
	}
}
