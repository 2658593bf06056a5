package plan_test

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/admission"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/preflight"
)

// checksForReal reports whether there is something for the preflight checks to find.
func (w *world) checksForReal() bool { return w.has(withVolumes) || w.has(withWebhooks) }

// check makes those as often as the engine does.
func (w *world) check(pending *fleet.Pending, r *fleet.Rollout) fleet.Check {
	if w.checksForReal() {
		c := preflight.Gate(&preflight.Scene{Fleet: w.view(), Pending: pending, Now: w.now}, r.Name)
		if c.Due = w.now.Add(10 * time.Second); c.Holds() {
			c.Due = w.now.Add(2 * time.Second)
		}
		return c
	}
	c := w.checked
	c.Policies = w.fleet.FailurePolicies()
	if c.Tag, c.Due = w.fleet.CheckTag(r), w.now.Add(time.Hour); c.Holds() || c.Partial {
		c.Due = w.now.Add(2 * time.Second)
	}
	return c
}

// relaxing adds a rollout that relaxes a configuration, of whose webhooks one is fail-open already.
func (w *world) relaxing() {
	w.fleet.Webhooks[guard] = &fleet.WebhookSet{Object: guard, Webhooks: []admission.Webhook{{Name: "open"}, {Name: "closed", FailClosed: true}}}
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		r.Spec.Preflight.RelaxWebhooks = []api.WebhookReference{{Configuration: "guard"}}
	})
}

func (w *world) requireRestored() {
	w.t.Helper()
	if set := w.fleet.Webhooks[guard]; len(set.Relaxed) > 0 || set.Webhooks[0].FailClosed || !set.Webhooks[1].FailClosed {
		w.t.Errorf("the configuration is left as %+v", set)
	}
}

func TestABlockerHoldsThePoolOrItsNodes(t *testing.T) {
	blocker := &api.Wait{Reason: api.ReasonPreflight, Message: "a blocker"}
	for name, check := range map[string]fleet.Check{"pool": {Pool: blocker}, "partial": {Partial: true}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 3)
			w.checked = check
			w.addRollout("pool", 2, nil)
			w.until("a minute has passed", func() bool {
				if n := w.fleet.Node("n00"); n.Unschedulable || len(n.Taints) > 0 || w.machines["n00"].stages > 0 {
					t.Fatalf("n00 was touched: %+v", n.Face)
				}
				return w.now.Sub(w.began) > time.Minute
			})
			w.requireWait("n00", api.ReasonPreflight)
			w.checked = fleet.Check{Nodes: map[string]*api.Wait{"n01": blocker}}
			w.until("two nodes are done", func() bool { return w.status().Nodes.Current == 2 })
			w.untilStill(api.RolloutBlocked)
			w.requireVersions("212")
			w.checked = fleet.Check{}
			w.untilPhase("pool", api.RolloutComplete)
		})
	}
}

func TestTheLastBackendOfAVitalWebhookStays(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.deploy(service{name: "guard", replicas: 1, allows: noBudget, on: []string{"n00"}})
	w.deploy(service{name: "web", replicas: 1, allows: noBudget, on: []string{"n00"}})
	w.checked.Backends = []fleet.Backends{{Service: fleet.Service{Selector: map[string]string{"app": "guard"}}, Namespace: "shop", Set: guard, Vital: true}}
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		r.Spec.Drain = api.Drain{Timeout: lasting(time.Minute), OnTimeout: api.TimeoutForce}
	})
	w.cordonedAt("n00")
	w.until("the drain is long overdue", func() bool { return w.now.Sub(w.began) > 5*time.Minute })
	if w.requireWait("n00", api.ReasonLastBackend); w.moves != 1 {
		t.Errorf("%d pods have moved, want only that of web", w.moves)
	}
}

func TestWebhooksAreRelaxedOnlyWhileTheRolloutMoves(t *testing.T) {
	for seed := range uint64(20) {
		w := newWorld(t, seed, 3)
		w.relaxing()
		w.until("it is complete", func() bool {
			if w.random.IntN(60) == 0 {
				w.crash()
			}
			if slices.ContainsFunc(w.fleet.Nodes(), func(n *fleet.Node) bool { return n.Claim != nil }) && w.fleet.Webhooks[guard].Webhooks[1].FailClosed {
				t.Fatalf("seed %d: a node is under way, and the webhook is fail-closed", seed)
			}
			if len(w.fleet.Webhooks[guard].Relaxed) > 0 && !w.fleet.Rollouts["pool"].Guarded() {
				t.Fatalf("seed %d: deleting the rollout now would leave the webhook relaxed", seed)
			}
			return w.status().Phase == api.RolloutComplete
		})
		w.requireRestored()
	}
	for phase, key := range map[api.RolloutPhase]string{api.RolloutPaused: api.AnnotationPaused, api.RolloutAborted: api.AnnotationAborted} {
		w := newWorld(t, 1, 3)
		w.relaxing()
		w.cordonedAt("n00")
		w.annotate(key, w.fleet.Rollouts["pool"].TargetRevision)
		w.untilPhase("pool", phase)
		w.requireRestored()
	}
}

func TestAWebhookThatSomebodyRestoresIsNotFoughtOver(t *testing.T) {
	w := newWorld(t, 1, 4)
	w.relaxing()
	w.cordonedAt("n00")
	w.editWebhooks(func(set *fleet.WebhookSet) { set.Webhooks[1].FailClosed = true })
	w.until("the last node is under way", func() bool {
		if !w.fleet.Webhooks[guard].Webhooks[1].FailClosed {
			t.Fatal("it was relaxed again")
		}
		return len(w.cordoned) == 4
	})
	w.untilPhase("pool", api.RolloutComplete)
	w.requireRestored()
}

func TestWebhooksThatNeedEachOtherMoveInTurn(t *testing.T) {
	w := newWorld(t, 1, 3)
	var both []fleet.Backends
	for _, name := range []string{"guard", "mesh"} {
		w.deploy(service{name: name, replicas: 1, allows: noBudget, on: []string{"n00"}})
		both = append(both, fleet.Backends{Service: fleet.Service{Selector: map[string]string{"app": name}}, Namespace: "shop"})
	}
	w.checked.Backends = slices.Clone(both)
	w.checked.Backends[0].Needs, w.checked.Backends[1].Needs = both[1:], both[:1]
	w.addRollout("pool", 1, nil)
	w.until("it is complete", func() bool {
		if w.ready(w.services[0])+w.ready(w.services[1]) == 0 {
			t.Fatal("both are down")
		}
		return w.status().Phase == api.RolloutComplete
	})
}

func TestWhatTheChecksHaveNotSeenIsCheckedFirst(t *testing.T) {
	blocker := &api.Wait{Reason: api.ReasonPreflight, Message: "a blocker"}
	for name, change := range map[string]func(*world){
		"a released node":    func(w *world) { w.annotateNode("n02", "other", "") },
		"a restored webhook": func(w *world) { w.editWebhooks(func(set *fleet.WebhookSet) { set.Webhooks[1].FailClosed = true }) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 3)
			if w.relaxing(); name == "a released node" {
				w.annotateNode("n02", api.AnnotationHold, "later")
				w.checked.Spared = map[string]bool{"n02": true}
			}
			w.annotateNode("n00", api.AnnotationWeight, "1")
			w.cordonedAt("n00")
			w.checked = fleet.Check{Nodes: map[string]*api.Wait{"n02": blocker}}
			change(w)
			w.untilStill(api.RolloutBlocked)
			w.requireVersions("221")
		})
	}
}

func TestAWebhookStaysRelaxedUntilItsBackendHasASuccessor(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.deploy(service{name: "guard", replicas: 1, allows: noBudget, stateful: true, on: []string{"n00"}})
	w.relaxing()
	name := types.NamespacedName{Namespace: "shop", Name: "guard"}
	w.fleet.Services[name], w.fleet.Webhooks[guard].Webhooks[1].Service = fleet.Service{Selector: map[string]string{"app": "guard"}}, &name
	w.until("the backend is evicted", func() bool { return w.moves > 0 })
	evicted := w.fleet.PodsIn("shop")[0].UID
	w.annotate(api.AnnotationAborted, w.fleet.Rollouts["pool"].TargetRevision)
	w.until("it is restored", func() bool { return w.fleet.Webhooks[guard].Webhooks[1].FailClosed })
	if pods := w.fleet.PodsIn("shop"); len(pods) != 1 || pods[0].UID == evicted {
		t.Errorf("its pods are then %+v", pods)
	}
}

func TestChecksThatCannotGoOnSaySo(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.checked = fleet.Check{Partial: true, Fault: "no answer"}
	w.relaxing()
	w.untilPhase("pool", api.RolloutBlocked)

	w.checked = fleet.Check{}
	w.until("the contest is reported", func() bool {
		if len(w.fleet.Webhooks[guard].Relaxed) > 0 {
			w.pending.Contests[guard] = fleet.Contest{Rounds: w.pending.Contests[guard].Rounds + 1, At: w.now}
			w.editWebhooks(func(set *fleet.WebhookSet) { set.Relaxed, set.Webhooks[1].FailClosed = nil, true })
		}
		return len(w.status().Waits) > 0 && w.status().Waits[0].Object == guard.Ref()
	})
	w.requireVersions("11")
}

func TestAWebhookStaysRelaxedWhileTheChecksAreRepeated(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.deploy(service{name: "web", replicas: 1, allows: noBudget, on: []string{"n00"}})
	w.fleet.Webhooks[guard] = &fleet.WebhookSet{Object: guard, Webhooks: []admission.Webhook{{Name: "closed", FailClosed: true}}}
	w.addReplacement(2, func(r *api.NodeRollout) {
		withStrategy(api.StrategyInPlace)(r)
		r.Spec.Preflight.RelaxWebhooks = []api.WebhookReference{{Configuration: "guard"}}
	})
	w.until("the pod is on the borrowed machine", func() bool { return w.moves == 1 })
	w.deploy(service{name: "stuck", replicas: 1, allows: noBudget, pinned: true, on: []string{w.fleet.Nodes()[1].Name}})
	w.untilStill(api.RolloutBlocked)
	w.join("n01")
	w.until("another machine is borrowed", func() bool { return len(w.cloud.made) == 2 })
}

func TestACompleteRolloutRelaxesNothingForAnother(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.relaxing()
	w.untilStill(api.RolloutComplete)
	w.addRollout("other", 1, func(r *api.NodeRollout) { r.Spec.Target.Versions = api.Versions{KubeletVersion: newKubernetes} })
	w.until("the other is complete", func() bool {
		w.requireRestored()
		return t.Failed() || w.fleet.Rollouts["other"].Status.Phase == api.RolloutComplete
	})
}

// guarded puts a service on n00 behind a webhook, and has the real checks made.
func (w *world) guarded(s service, h webhook) {
	s.allows, s.on = noBudget, slices.Repeat([]string{"n00"}, s.replicas)
	w.note(withWebhooks)
	w.deploy(s)
	h.service = w.services[len(w.services)-1]
	w.install(&h)
}

// The world judges the second eviction. By then no pod that is still to move needs that webhook.
func TestWebhooksMoveInTurnAlthoughTheChecksAreRepeated(t *testing.T) {
	w := newWorld(t, 1, 2)
	for _, name := range []string{"guard", "mesh"} {
		w.guarded(service{name: name, replicas: 1, start: 30 * time.Second}, webhook{others: true})
	}
	w.machines["n01"].version = "2"
	w.addRollout("pool", 1, nil)
	w.untilPhase("pool", api.RolloutComplete)
}

func TestABackendThatWasNotReadyAtTheLastCheckWaitsItsTurn(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.guarded(service{name: "guard", replicas: 1}, webhook{others: true})
	w.guarded(service{name: "mesh", replicas: 1}, webhook{others: true})
	w.addRollout("pool", 1, nil)
	w.editPod(w.fleet.PodsIn("shop")[0].NamespacedName, func(p *fleet.Pod) { p.Ready = false })
	w.fleet.RemovePod(w.fleet.PodsIn("shop")[1].NamespacedName)
	for _, b := range w.check(w.pending, w.fleet.Rollouts["pool"]).Backends {
		if len(b.Needs) != 1 {
			t.Errorf("the backends of %s need %+v", b.Webhook, b.Needs)
		}
	}
}

// The world judges the finalizer and the phase.
func TestARolloutOutlastsARelaxationWhoseReplyIsLost(t *testing.T) {
	for _, end := range []func(*storm){
		func(w *storm) { w.deleteRollout("pool", false) },
		func(w *storm) { w.editSpec("pool", func(spec *api.NodeRolloutSpec) { spec.Target.Version = "1" }) },
	} {
		w := &storm{world: newWorld(t, 1, 1)}
		w.relaxing()
		w.lag()
		w.until("the finalizer is known", func() bool {
			return w.view().Rollouts["pool"].Guarded() && !w.pending.Writes[fleet.Named(fleet.RolloutKind, "pool")].InFlight
		})
		w.unheard(w.cache.webhooks, func() bool { return len(w.fleet.Webhooks[guard].Relaxed) > 0 })
		end(w)
		w.rest()
		w.requireRestored()
	}
}

func TestACompleteRolloutStaysSoWhileAnotherRelaxesItsWebhooks(t *testing.T) {
	for seed := range uint64(10) {
		w := newWorld(t, seed, 2)
		w.fleet.Webhooks[guard] = &fleet.WebhookSet{Object: guard, Webhooks: []admission.Webhook{{Name: "closed", FailClosed: true}}}
		add := func(node string) {
			w.label(node, "pool", node)
			w.addRollout(node, 1, func(r *api.NodeRollout) {
				r.Spec.NodeSelector.MatchLabels = map[string]string{"pool": node}
				r.Spec.Preflight.RelaxWebhooks = []api.WebhookReference{{Configuration: guard.Name}}
			})
		}
		w.label("n01", "pool", "n01")
		add("n00")
		w.untilPhase("n00", api.RolloutComplete)
		w.elapse(time.Minute)
		w.weather.odds = map[fault]int{slowRequest: 3}
		add("n01")
		w.until("the second is complete", func() bool {
			if phase := w.fleet.Rollouts["n00"].Status.Phase; phase != api.RolloutComplete {
				t.Fatalf("seed %d: the first is %s", seed, phase)
			}
			return w.fleet.Rollouts["n01"].Status.Phase == api.RolloutComplete
		})
	}
}
