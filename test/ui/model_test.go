package ui

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/plan"
	"refit.dev/refit/internal/preflight"
	"refit.dev/refit/internal/view"
	"refit.dev/refit/test/scene"
)

const (
	size = 5000
	// The nodes have their turns in a scattered order. So many are done, and then come those under way.
	done, underWay = 2100, 60
	// age is how long the round has been open.
	age = 3 * time.Hour
)

func nodeName(i int) string { return fmt.Sprintf("node-%04d", i) }

// inTurn is the node with a turn. The factor shares none with the size.
func inTurn(turn int) string { return nodeName(turn * 1237 % size) }

// model is a web.Source: a fleet in mid-rollout, with the status and verdicts that the real core gives it.
type model struct {
	fleet   *fleet.Fleet
	started time.Time

	mu       sync.Mutex
	inquiry  view.Inquiry
	overview view.Overview
}

func newModel(t *testing.T) *model {
	c := scene.New(t, 0)
	for i := range size {
		c.Node(nodeName(i), func(n *corev1.Node) { n.Labels[corev1.LabelTopologyZone] = "eu-west-1" + string(rune('a'+i%3)) })
	}
	var busy []string
	for turn := done; turn < done+underWay; turn++ {
		busy = append(busy, inTurn(turn))
	}
	c.App(scene.App{Name: "web", On: append(busy, inTurn(0)), MaxUnavailable: "1", Edit: func(i int, p *corev1.Pod) {
		if i == underWay {
			p.Status.Conditions[0].Status, p.Status.Conditions[0].LastTransitionTime = corev1.ConditionFalse, metav1.NewTime(scene.Now)
		}
	}})
	c.App(scene.App{Name: "ledger", On: []string{inTurn(4000)}})
	s := c.Scene("maxUnavailable=62", "maxFailures=10")
	m := &model{fleet: s.Fleet, started: time.Now().Add(-age)}
	for turn := range done {
		m.finish(turn)
	}
	for turn := done; turn < done+underWay; turn++ {
		since := metav1.NewMicroTime(time.Now().Add(-time.Duration(done+underWay-turn) * time.Second))
		u := m.record(turn, api.UpgradeDraining, since.Time)
		spec := u.Spec
		u.Status.Cause = &api.Wait{Reason: api.ReasonBudgetExhausted, Object: "poddisruptionbudget shop/web", Message: "poddisruptionbudget shop/web keeps its pods for now"}
		claim, err := json.Marshal(api.Claim{Format: api.ClaimFormat, NodeUpgradeSpec: spec, Phase: api.UpgradeDraining, Restart: api.RestartReboot, Started: since, Since: since})
		if err != nil {
			t.Fatal(err)
		}
		m.annotate(spec.Node, api.AnnotationClaim, string(claim))
	}
	for turn := 3000; turn < 3007; turn++ {
		m.annotate(inTurn(turn), api.AnnotationHold, "a migration is running")
	}
	for i, turn := range []int{3100, 3101} {
		u := m.record(turn, api.UpgradeFailed, m.started.Add(time.Duration(i+1)*time.Hour))
		u.Status.Cause = &api.Wait{Reason: api.ReasonStepFailed, Message: "the stage step exited 1: no space left on device", Remedy: "Remove the cause, then run: refit retry workers"}
		u.Status.LastStep = &api.StepResult{Step: api.StepStage, End: api.StepExited, ExitCode: 1, Output: "fetching kubelet v1.34.3\nno space left on device\n"}
	}
	m.open()
	m.overview.Checks = view.NewChecks(preflight.Run(s, "workers"))
	m.publish(t)
	return m
}

// open gives the rollout its round and its forecasts.
func (m *model) open() {
	r := m.fleet.Rollouts["workers"].DeepCopy()
	started := metav1.NewMicroTime(m.started)
	first := &api.FirstForecast{Round: "r", RoundStarted: started, Finish: metav1.NewTime(m.started.Add(2 * age))}
	first.Waypoints = []api.Waypoint{{At: metav1.NewTime(m.started)}, {At: first.Finish, Nodes: size - 7}}
	r.Finalizers = []string{api.Finalizer}
	r.Status = api.NodeRolloutStatus{
		ObservedGeneration: r.Generation, FirstForecast: first,
		Round:    &api.Round{ID: "r", Revision: m.fleet.Rollouts["workers"].Revision, Started: started, Stage: 1, State: api.StageUpgrading},
		Forecast: &api.Forecast{Finish: metav1.NewTime(first.Finish.Add(50 * time.Minute)), Left: 9, Bottleneck: "poddisruptionbudget shop/web lets 1 pod go at a time"},
	}
	m.fleet.Rollouts[r.Name] = fleet.NewRollout(r)
}

// addRollout adds one that no engine has seen.
func (m *model) addRollout(pool string) {
	r := m.fleet.Rollouts["workers"].DeepCopy()
	r.Name, r.UID, r.Status, r.Spec.NodeSelector.MatchLabels = pool, types.UID(pool), api.NodeRolloutStatus{}, map[string]string{"pool": pool}
	m.fleet.Rollouts[pool] = fleet.NewRollout(r)
}

func (m *model) record(turn int, phase api.UpgradePhase, at time.Time) *api.NodeUpgrade {
	r, n := m.fleet.Rollouts["workers"], m.fleet.Node(inTurn(turn))
	u := &api.NodeUpgrade{Spec: api.NodeUpgradeSpec{Rollout: r.Name, RolloutUID: r.UID, Node: n.Name, NodeUID: n.UID, Attempt: 1, Revision: r.Revision, Target: r.Want}}
	u.Name, u.UID, u.ResourceVersion = plan.RecordName(u.Spec), types.UID(n.Name), "1"
	u.Status = api.NodeUpgradeStatus{Phase: phase, From: n.Facts(), Timeline: []api.PhaseTime{
		{Phase: api.UpgradeStaging, At: metav1.NewMicroTime(at.Add(-3 * time.Minute))}, {Phase: phase, At: metav1.NewMicroTime(at)},
	}}
	m.fleet.Upgrades[u.Name] = u
	return u
}

// finish upgrades a node. The pace has been slowing down.
func (m *model) finish(turn int) {
	m.record(turn, api.UpgradeSucceeded, m.started.Add(time.Duration(float64(age)*min(math.Pow(float64(turn+1)/done, 1.3), 1))))
	n := *m.fleet.Node(inTurn(turn))
	n.Reports.KubeletVersion = "v1.34.3"
	m.fleet.SetNode(&n)
}

func (m *model) annotate(node, key, value string) {
	n := m.fleet.Node(node)
	face := n.Face
	face.Annotations = map[string]string{key: value}
	maps.Copy(face.Annotations, n.Annotations)
	face.Unschedulable = key == api.AnnotationClaim
	m.fleet.SetNode(n.Wearing(face))
}

// publish shows the fleet as it is now.
func (m *model) publish(t *testing.T) {
	began, engine := time.Now(), &kube.Holder{Command: kube.ControllerCommand, LocalCommands: true}
	q := view.Inquiry{Fleet: m.fleet.Clone(), Engine: engine, Trouble: func(*fleet.Pod) string { return "Readiness probe failed" }}
	q.Decision = plan.Decide(q.Fleet, view.Explaining(q.Fleet, engine), began)
	for _, w := range q.Decision.Rollouts {
		if r := w.Rollout.DeepCopy(); w.Status != nil {
			r.Status = *w.Status
			q.Fleet.Rollouts[r.Name] = fleet.NewRollout(r)
		}
	}
	overview := q.Overview(began)
	t.Logf("the decision and the overview took %s", time.Since(began))
	m.mu.Lock()
	defer m.mu.Unlock()
	overview.Cluster, overview.Checks = "https://model.example:6443", m.overview.Checks
	m.inquiry, m.overview = q, overview
}

func (m *model) Overview() view.Overview {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.overview
}

func (m *model) Story(node string) *view.NodeStory {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.inquiry.Story(node, time.Now())
}
