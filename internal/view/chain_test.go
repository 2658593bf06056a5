package view_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/plan"
	"refit.dev/refit/internal/view"
	"refit.dev/refit/test/scene"
)

const budget = "poddisruptionbudget shop/web"

// web has pods on n1, n2 and n3. The last is not ready, and edit says why.
func web(c *scene.Cluster, edit func(*corev1.Pod)) *scene.Cluster {
	return c.App(scene.App{Name: "web", On: []string{"n1", "n2", "n3"}, MaxUnavailable: "1", Edit: func(i int, p *corev1.Pod) {
		if i == 2 {
			p.Status.Conditions[0].Status = corev1.ConditionFalse
			edit(p)
		}
	}})
}

func waiting(reason string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}}
	}
}

// explain says why n1 waits, given the waits of the nodes n1, n2 and so on.
func explain(f *fleet.Fleet, waits ...api.Wait) view.Why {
	q := view.Inquiry{Fleet: f, Flags: " --context prod", Trouble: func(*fleet.Pod) string { return "its\x1b words" }}
	for i := range waits {
		q.Decision.Verdicts = append(q.Decision.Verdicts, plan.Verdict{Rollout: "workers", Node: f.Nodes()[i].Name, State: api.NodeOutdated, Wait: &waits[i]})
	}
	return q.Why(f.Node("n1"))
}

func wantChain(t *testing.T, why view.Why, command string, messages ...string) {
	t.Helper()
	var got []string
	for _, link := range why.Rollouts[0].Chain {
		got = append(got, link.Message)
	}
	if !slices.Equal(got, messages) {
		t.Errorf("the chain is %q, want %q", got, messages)
	}
	if text := why.Text(); !strings.Contains(text, "run: "+command+" --context prod\n") {
		t.Errorf("want the command %q in:\n%s", command, text)
	}
}

func TestChainFromABudgetToItsPod(t *testing.T) {
	const describe = "kubectl describe pod -n shop web-2"
	for _, tt := range []struct {
		edit          func(*corev1.Pod)
		root, command string
	}{
		{func(p *corev1.Pod) { p.Spec.NodeName, p.Status.Phase = "", corev1.PodPending }, "is Pending: its\uFFFD words", describe},
		{func(*corev1.Pod) {}, "is not ready: its\uFFFD words", describe},
		{waiting("ImagePullBackOff"), "is in ImagePullBackOff: its\uFFFD words", describe},
		{waiting("CrashLoopBackOff"), "is in CrashLoopBackOff: its\uFFFD words", "kubectl logs -n shop web-2 --all-containers --ignore-errors --tail 50"},
		{func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{Time: scene.Now} }, "is terminating, with a grace period of 30s", describe},
		{func(p *corev1.Pod) {
			p.DeletionTimestamp, p.Finalizers = &metav1.Time{Time: scene.Now}, []string{"example.com/keep"}
		}, "is terminating, and has the finalizers example.com/keep", describe},
		{func(p *corev1.Pod) { p.Spec.NodeName = "x" }, "is on node x, which is not Ready", "kubectl describe node x"},
	} {
		t.Run(tt.root, func(t *testing.T) {
			f := web(scene.New(t, 3), tt.edit).Scene().Fleet
			f.SetNode(&fleet.Node{Name: "x"})
			why := explain(f, api.Wait{Reason: api.ReasonBudgetExhausted, Object: budget})
			wantChain(t, why, tt.command, budget+" waits for pod shop/web-2", "pod shop/web-2 "+tt.root)
		})
	}
}

func TestChainEndsAtABudgetThatAllowsNothing(t *testing.T) {
	f := scene.New(t, 2).App(scene.App{Name: "web", On: []string{"n1", "n2"}, MaxUnavailable: "0"}).Scene().Fleet
	wantChain(t, explain(f, api.Wait{Reason: api.ReasonBudgetAllowsNone, Object: budget}), "kubectl describe poddisruptionbudget -n shop web")
}

func TestChainNamesAControllerThatOwesPods(t *testing.T) {
	f := web(scene.New(t, 3), func(*corev1.Pod) {}).Scene().Fleet
	f.RemovePod(f.PodsOn("n3")[0].NamespacedName)
	wantChain(t, explain(f, api.Wait{Reason: api.ReasonBudgetExhausted, Object: budget}), "kubectl describe replicaset -n shop web",
		budget+" waits for deployment shop/web, which has made only 2 of its 3 pods")
}

func TestChainGoesThroughTheOldestNodeOnce(t *testing.T) {
	f := scene.New(t, 3).Scene().Fleet
	for i, n := range f.Nodes() {
		n.Claim = &api.Claim{Phase: api.UpgradeDraining, Started: metav1.NewMicroTime(scene.Now.Add(-time.Duration(i) * time.Minute))}
		n.Claim.Rollout = "workers"
	}
	slot := api.Wait{Reason: api.ReasonNoSlot, Object: "noderollout workers", Message: "no slot", Remedy: "Wait."}
	why := explain(f, slot, slot, slot)
	wantChain(t, why, "refit status workers", "node n3 is Draining: no slot", "node n2 is Draining: no slot")
	if chain := why.Rollouts[0].Chain; len(chain) == 2 && (chain[0].Remedy != "" || chain[1].Remedy != "Wait.") {
		t.Errorf("only the root's remedy helps, but the chain is %+v", chain)
	}
}

func TestChainBlamesOnlyWhatCausesTheWait(t *testing.T) {
	f := web(scene.New(t, 3), waiting("CrashLoopBackOff")).Scene().Fleet
	wantChain(t, explain(f, api.Wait{Reason: api.ReasonNoRoom, Object: "pod shop/web-2"}), "kubectl describe pod -n shop web-2")
	wantChain(t, explain(f, api.Wait{Reason: api.ReasonBudgetTooTight, Object: budget}), "kubectl describe poddisruptionbudget -n shop web")

	f.Node("n2").Claim = &api.Claim{NodeUpgradeSpec: api.NodeUpgradeSpec{Rollout: "workers"}, Phase: api.UpgradeFailed}
	failure := api.Wait{Reason: api.ReasonStepFailed, Object: "node n2", Message: "exit 1"}
	wantChain(t, explain(f, api.Wait{Reason: api.ReasonNoSlot, Object: "noderollout workers"}, failure), "kubectl describe node n2", "node n2 is Failed: exit 1")
	wantChain(t, explain(f, api.Wait{Reason: api.ReasonNoSlot, Object: "noderollout zone"}, failure), "refit status zone")
	wantChain(t, explain(f, api.Wait{Reason: api.ReasonWeight}, failure), "refit status workers")
}

func TestACommandTakesOnlyValidNames(t *testing.T) {
	f := scene.New(t, 1).Scene().Fleet
	for _, object := range []string{"", "gate slow", "node --token=x", "pod a;b/c", "pod shop/$(id)", "noderollout a b", "secret shop/key"} {
		wantChain(t, explain(f, api.Wait{Reason: api.ReasonHeld, Object: object}), "refit status workers")
	}
}

func TestTrouble(t *testing.T) {
	at := func(minute int) time.Time { return scene.Now.Add(time.Duration(minute) * time.Minute) }
	warnings := []corev1.Event{
		{Message: "mount", LastTimestamp: metav1.NewTime(at(2))},
		{Message: "probe", EventTime: metav1.NewMicroTime(at(1)), Series: &corev1.EventSeries{LastObservedTime: metav1.NewMicroTime(at(3))}},
		{Message: "no room", Reason: "FailedScheduling", EventTime: metav1.NewMicroTime(at(4))},
	}
	for want, status := range map[string]corev1.PodStatus{
		"probe":     {},
		"0/3 nodes": {Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "0/3 nodes"}}},
		"no secret": {InitContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Message: "no secret"}}}}},
	} {
		if got := view.Trouble(&corev1.Pod{Status: status}, warnings); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := view.Trouble(&corev1.Pod{}, nil); got != "" {
		t.Errorf("got %q of a pod with no trouble", got)
	}
}

func TestWhyAgreesWithTheStateLabel(t *testing.T) {
	f := fleet.New()
	r := fleet.NewRollout(&api.NodeRollout{ObjectMeta: metav1.ObjectMeta{Name: "workers"}})
	f.Rollouts[r.Name] = r
	f.Upgrades["old"] = &api.NodeUpgrade{ObjectMeta: metav1.ObjectMeta{Name: "old"}, Spec: api.NodeUpgradeSpec{Revision: "earlier"}, Status: api.NodeUpgradeStatus{Phase: api.UpgradeSucceeded}}
	q := view.Inquiry{Fleet: f, Decision: plan.Decision{Verdicts: []plan.Verdict{{Rollout: r.Name, Node: "n1"}}}}
	for label, want := range map[api.NodeState]string{api.NodeOutdated: "n1 is Outdated", api.NodeCurrent: "n1 is of unknown version"} {
		text := q.Why(fleet.NewNode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1", Labels: map[string]string{api.LabelState: string(label)}}})).Text()
		if !strings.Contains(text, want) || !strings.Contains(text, "Succeeded, for an earlier target") {
			t.Errorf("with the label %s, want %q and an attempt for an earlier target in:\n%s", label, want, text)
		}
	}
}
