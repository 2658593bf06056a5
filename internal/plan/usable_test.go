package plan_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

func (w *world) untilClaimed(phase api.UpgradePhase) {
	w.until("the node is "+string(phase), func() bool { c := w.fleet.Node("n00").Claim; return c != nil && c.Phase == phase })
}

func TestARepeatedApplyExcusesNothingThatItBroke(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.deploy(service{name: "cni", replicas: 1, allows: noBudget})
	pod := w.fleet.PodsOn("n00")[0].NamespacedName
	w.editPod(pod, func(p *fleet.Pod) { p.Owner.Kind = "DaemonSet" })
	w.machines["n00"].applyExit = api.ExitRetry
	w.addRollout("pool", 1, nil)
	w.untilClaimed(api.UpgradeRestarting)
	w.editPod(pod, func(p *fleet.Pod) { p.Ready = false })
	w.untilClaimed(api.UpgradeDraining)
	w.machines["n00"].applyExit = 0
	w.until("the node is given back", func() bool { return !w.fleet.Node("n00").Claimed() })
	if !w.fleet.Pod(pod).Ready {
		t.Error("the DaemonSet's pod is not ready")
	}
}

func TestAPoolsOwnTaintMayBeginWithNode(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.editNode("n00", func(n *fleet.Node) {
		n.Taints = []corev1.Taint{{Key: "node.example.com/dedicated", Effect: corev1.TaintEffectNoSchedule}}
	})
	w.addReplacement(1, nil)
	w.untilStill(api.RolloutComplete)
}

func TestARetryExcusesOnlyADriverThatIsGoneEverywhere(t *testing.T) {
	for elsewhere, want := range map[string]api.RolloutPhase{"another": api.RolloutComplete, "disk": api.RolloutHalted} {
		w := newWorld(t, 1, 2)
		w.machines["n01"].version = "2"
		w.fleet.Drivers["n00"], w.fleet.Drivers["n01"] = []string{"disk"}, []string{elsewhere}
		w.machines["n00"].booted = func(string) { w.fleet.Drivers["n00"] = nil }
		w.addRollout("pool", 1, nil)
		w.untilPhase("pool", api.RolloutHalted)
		w.annotate(api.AnnotationRetry, "again")
		if w.elapse(time.Hour); w.status().Phase != want {
			t.Errorf("with the driver %s elsewhere it is %s, want %s", elsewhere, w.status().Phase, want)
		}
	}
}

func TestForceNamesANamespaceThatDoesNotGo(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.machines["n01"].version = "2"
	w.deploy(service{name: "web", replicas: 1, allows: noBudget, on: []string{"n00"}})
	shop := w.fleet.Namespaces["shop"]
	shop.Terminating = true
	w.fleet.Namespaces["shop"] = shop
	w.addRollout("pool", 1, func(r *api.NodeRollout) { r.Spec.Drain.OnTimeout = api.TimeoutForce })
	w.elapse(time.Hour)
	if wait := w.verdict("n00").Wait; !meta.IsStatusConditionTrue(w.status().Conditions, api.ConditionStalled) || !strings.Contains(wait.Remedy, "namespace") {
		t.Errorf("it waits for %+v, with %+v", wait, w.status().Conditions)
	}
}

func TestALateSuccessorMustBecomeReadyToo(t *testing.T) {
	for _, lag := range []time.Duration{0, 20 * time.Second} {
		t.Run(lag.String(), func(t *testing.T) {
			w := newWorld(t, 1, 2)
			w.machines["n01"].version = "2"
			w.deploy(service{name: "web", replicas: 2, allows: noBudget, on: []string{"n00", "n01"}})
			s := w.services[0]
			s.replicas, w.badImage = 0, "2"
			w.addRollout("pool", 1, nil)
			w.until("the pod is evicted", func() bool { return w.moves > 0 })
			w.after(lag, func() { w.setPod(w.newPod(s, nil)); w.schedule() })
			if w.elapse(2 * time.Hour); w.status().Phase != api.RolloutHalted {
				t.Errorf("%s with %d of 2 pods ready", w.status().Phase, w.ready(s))
			}
		})
	}
}
