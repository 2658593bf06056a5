package plan_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/plan"
)

// These are cases that the simulation has found, each cut down to its cause.

func TestANodeThatAnotherRolloutHoldsUpSaysSo(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.finding = func(fleet.Task) fleet.Finding { return fleet.Finding{Result: fleet.Unreadable} }
	w.addRollout("gated", 1, func(r *api.NodeRollout) { r.Spec.Verify.Gates = []api.Gate{{Name: "probe", Script: &api.Script{}}} })
	w.until("the node has restarted", func() bool { return w.machines["n00"].version == "2" })
	w.addRollout("pool", 1, nil)
	w.untilStill(api.RolloutProgressing)
	if waits := w.status().Waits; len(waits) != 1 || waits[0].Reason != api.ReasonOtherRollout {
		t.Errorf("the rollout waits for %+v", waits)
	}
}

func TestAMachineThatCannotBeGivenBackCausesNoWrites(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.deploy(service{name: "web", replicas: 1, allows: noBudget, cpu: 5000, stop: time.Minute})
	w.addReplacement(1, nil)
	w.until("the pod has moved", func() bool { return w.moves == 1 && len(w.fleet.PodsIn("shop")) == 2 })
	w.deploy(service{name: "filler", replicas: 1, allows: noBudget, cpu: 5000, on: []string{"n00"}})
	w.annotate(api.AnnotationAborted, w.fleet.Rollouts["pool"].TargetRevision)
	w.untilStill(api.RolloutBlocked)
	serial := w.serial
	if w.untilStill(api.RolloutBlocked); w.serial != serial || !slices.ContainsFunc(w.status().Waits, func(g api.WaitGroup) bool { return g.Reason == api.ReasonNoRoom }) {
		t.Errorf("%d writes, and the rollout waits for %+v", w.serial-serial, w.status().Waits)
	}
}

// The world counts the machines.
func TestAnOrderWhoseReplyIsLostKeepsItsSurge(t *testing.T) {
	for seed := range uint64(10) {
		w := newWorld(t, seed, 4)
		w.addReplacement(2, withStrategy(api.StrategyInPlace))
		w.weather = weather{lag: 2 * time.Second, rest: 20 * time.Millisecond, odds: map[fault]int{lostReply: 2}}
		w.lag()
		w.until("a node is cordoned", func() bool { return len(w.cordoned) > 0 })
	}
}

// The world counts the nodes that each pool lacks.
func TestANodeThatAnotherRolloutHasRemovedKeepsItsSlot(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.addReplacement(0, func(r *api.NodeRollout) { r.Spec.MaxUnavailable = upTo(3) })
	w.addRollout("strict", 1, func(r *api.NodeRollout) { r.Spec.Paused = true })
	w.untilSettled(api.RolloutComplete)
	w.requirePool("222")
}

func TestANodeThatReachesTheTargetBetweenTwoAppliesIsNotRestarted(t *testing.T) {
	w := newWorld(t, 1, 1)
	m := w.machines["n00"]
	m.applyExit = api.ExitRetry
	w.addRollout("pool", 1, nil)
	w.until("the apply step has asked for a retry", func() bool {
		c := w.fleet.Node("n00").Claim
		return c != nil && c.Applies > 0 && c.Phase == api.UpgradeDraining
	})
	m.applyExit, m.version = 0, "2"
	w.crash()
	if w.untilPhase("pool", api.RolloutComplete); m.restarts > 0 {
		t.Error("the node was restarted")
	}
}

// The reply to the closing of a record that is being deleted has no object, so the cache shows it as open for a while yet.
func TestTheGroupIsRestoredAlthoughTheCacheShowsAClosedSwap(t *testing.T) {
	for seed := range uint64(20) {
		w := &storm{world: newWorld(t, seed, 2)}
		w.addReplacement(2, nil)
		w.weather = weather{lag: 2 * time.Second, rest: 20 * time.Millisecond}
		w.lag()
		w.until("both machines are ordered", func() bool { return len(w.cloud.made) == 2 })
		w.deleteRecords(nil, nil)
		w.until("both swaps are closed", func() bool { return len(w.fleet.Unsettled()) == 0 })
		if w.cloud.changed {
			t.Errorf("seed %d leaves the group changed", seed)
		}
	}
}

func TestAnAbortLeavesNoNodeOfAMachineThatIsRemoved(t *testing.T) {
	w := &storm{world: newWorld(t, 1, 3)}
	w.addReplacement(1, nil)
	w.until("the old machine is gone", func() bool { return len(w.cloud.deleted) == 1 })
	for _, name := range w.cloud.made {
		w.deleteNode(w.fleet.Node(name), nil)
	}
	w.annotate(api.AnnotationAborted, w.fleet.Rollouts["pool"].TargetRevision)
	w.untilSettled(api.RolloutAborted)
}

// The world counts the pods that wait for their nodes.
func TestABudgetThatLagsBehindAnEvictionIsNotReservedAgain(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.deploy(service{name: "db", replicas: 3, allows: 1, pinned: true, on: []string{"n00", "n01", "n02"}})
	w.addRollout("pool", 2, nil)
	before := *w.budgets["db"]
	w.until("a pod is evicted", func() bool { return w.moves == 1 })
	before.ResourceVersion = w.next()
	for end := w.now.Add(rebootTime); w.now.Before(end); w.step() {
		w.fleet.SetBudget(&before)
	}
	if len(w.cordoned) != 1 {
		t.Errorf("%v are cordoned", w.cordoned)
	}
}

// The world minds the last ready replica.
func TestAnEvictionCountsUntilItIsSeenAlthoughItsDrainIsGivenUp(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.deploy(service{name: "web", replicas: 2, allows: noBudget, start: time.Minute, on: []string{"n00", "n01"}})
	w.annotateNode("n02", api.AnnotationHold, theirs)
	w.addRollout("pool", 1, nil)
	w.lag()
	w.step()
	w.cache.pods.stalled = w.now.Add(time.Minute)
	w.until("a pod is evicted", func() bool { return w.moves == 1 })
	w.editNode(w.cordoned[0], func(n *fleet.Node) { n.Annotations[api.AnnotationHold] = theirs })
	w.until("the watch has caught up", func() bool { return w.now.After(w.cache.pods.stalled) })
}

// The world counts the nodes that each pool lacks.
func TestAMachineIsGivenBackWithinTheLimitOfEveryPool(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.deploy(service{name: "web", replicas: 3, allows: noBudget, stop: time.Minute, on: []string{"n00", "n01", "n02"}})
	w.addReplacement(1, func(r *api.NodeRollout) { r.Spec.MaxUnavailable = upTo(3) })
	w.addRollout("strict", 0, func(r *api.NodeRollout) { r.Spec.Paused, r.Spec.Target.Version = true, "1" })
	w.until("a pod is evicted", func() bool { return w.moves == 1 })
	w.annotate(api.AnnotationAborted, w.fleet.Rollouts["pool"].TargetRevision)
	w.untilSettled(api.RolloutAborted)
}

func TestADrainKeepsItsAllowanceUntilItsEndIsConfirmed(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.deploy(service{name: "db", replicas: 2, allows: 1, pinned: true, on: []string{"n00", "n01"}})
	w.addRollout("pool", 2, func(r *api.NodeRollout) { r.Spec.Drain.LoadBalancerDelay = lasting(time.Hour) })
	w.until("both are staged, and one waits for the other", func() bool {
		return slices.ContainsFunc(w.last.Verdicts, func(v plan.Verdict) bool { return v.Wait != nil && v.Wait.Reason == api.ReasonBudgetReserved }) && len(w.cordoned) == 1
	})
	first := w.fleet.Node(w.cordoned[0])
	ended := *first
	ended.Claim = first.Claim.DeepCopy()
	ended.Claim.Phase = api.UpgradeCancelled
	for range 20 {
		w.pending.Writes[fleet.Named(fleet.NodeKind, first.Name)] = fleet.Write{InFlight: true, Node: &ended}
		w.step()
	}
	if len(w.cordoned) != 1 {
		t.Errorf("%v are cordoned", w.cordoned)
	}
}

func TestAHookRunsAgainForAnAttemptWhoseNumberRecurs(t *testing.T) {
	w := &storm{world: newWorld(t, 1, 1)}
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		r.Spec.Hooks.BeforeDrain, r.Spec.Drain.LoadBalancerDelay = api.HookList{{Name: "one"}}, lasting(time.Minute)
	})
	w.until("the hook has passed", func() bool { c := w.fleet.Node("n00").Claim; return c != nil && c.Prepared != nil })
	w.annotateNode("n00", api.AnnotationHold, theirs)
	w.untilStill(api.RolloutIncomplete)
	w.deleteRecords(nil, nil)
	w.editNode("n00", func(n *fleet.Node) { delete(n.Annotations, api.AnnotationHold) })
	before := len(w.hooks)
	if w.untilPhase("pool", api.RolloutComplete); len(w.hooks) == before {
		t.Errorf("the hooks were %v", w.hooks)
	}
}

func TestARetryTakesUpANewMachineThatHasRecovered(t *testing.T) {
	for _, recoversFirst := range []bool{true, false} {
		w := newWorld(t, 1, 1)
		w.deploy(service{name: "web", replicas: 1, allows: noBudget, cpu: 5000})
		w.addReplacement(1, nil)
		w.cloud.refuses[fleet.VerbDelete] = fleet.Reply{Progress: fleet.Underway}
		w.until("the removal has begun", func() bool { return w.cloud.calls[fleet.VerbDelete] > 0 })
		fresh := w.fleet.Nodes()[1].Name
		ready := func(is bool) { w.editNode(fresh, func(n *fleet.Node) { n.Ready = is }) }
		ready(false)
		w.until("the attempt has failed", func() bool { return w.status().Failures > 0 })
		ready(recoversFirst)
		w.annotate(api.AnnotationRetry, "1")
		w.until("it is taken up again", func() bool { return w.status().Failures == 0 })
		ready(true)
		clear(w.cloud.refuses)
		w.untilSettled(api.RolloutComplete)
		if w.requirePool("2"); len(w.cloud.made) != 1 {
			t.Errorf("the machines %v were made", w.cloud.made)
		}
	}
}

func TestAPodThatNeverEndsPromisesItsBudgetNothing(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.machines["n01"].version = "2"
	w.deploy(service{name: "db", replicas: 2, allows: 1, pinned: true, on: []string{"n00", "n01"}})
	w.editPod(w.fleet.PodsOn("n01")[0].NamespacedName, func(p *fleet.Pod) { p.Deadline, p.Ready = w.now, false })
	w.addRollout("pool", 1, nil)
	w.untilPhase("pool", api.RolloutBlocked)
	w.requireWait("n00", api.ReasonBudgetExhausted)
}

func TestAMachineIsNotGivenBackWhileAnEvictionIsOnItsWay(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.deploy(service{name: "web", replicas: 1, allows: noBudget})
	w.addReplacement(1, func(r *api.NodeRollout) { r.Spec.Drain.LoadBalancerDelay = lasting(time.Hour) })
	w.cordonedAt("n00")
	pod := w.fleet.PodsIn("shop")[0].UID
	w.pending.Evictions[pod] = fleet.Eviction{Node: w.fleet.Node("n00").UID, Tries: 1, InFlight: true, Sent: w.now}
	w.annotate(api.AnnotationAborted, w.fleet.Rollouts["pool"].TargetRevision)
	end := w.now.Add(time.Minute)
	if w.until("a minute has passed", func() bool { return w.now.After(end) }); w.fleet.Nodes()[1].Unschedulable {
		t.Error("the new node is cordoned")
	}
	delete(w.pending.Evictions, pod)
	w.untilSettled(api.RolloutAborted)
	w.requirePool("1")
}

func TestAHeldNodeThatLeavesItsPoolInMidDrainKeepsNoDate(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.label("n00", "pool", "a")
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		selecting("pool", "a")(r)
		r.Spec.Drain.LoadBalancerDelay = lasting(time.Hour)
	})
	w.cordonedAt("n00")
	w.editNode("n00", func(n *fleet.Node) { n.Labels["pool"], n.Annotations[api.AnnotationHold] = "b", theirs })
	w.until("the node is given back", func() bool { return !w.fleet.Node("n00").Claimed() })
	w.untilStill(api.RolloutBlocked)
	w.requireClean()
}

func TestAnotherRolloutsClaimHoldsUpNoHookOfAnAttemptThatHasEnded(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.finding = failsAt(api.AfterNode)
	w.addRollout("pool", 2, func(r *api.NodeRollout) {
		r.Spec.Hooks.AfterNode = api.HookList{{Name: "one", OnFailure: api.FailureRetry}}
	})
	w.until("the hook has been tried", func() bool { return len(w.hooks) > 0 })
	w.barred = "pool"
	w.addRollout("slow", 1, func(r *api.NodeRollout) {
		r.Spec.Target.Versions, r.Spec.Drain.LoadBalancerDelay = api.Versions{KubeletVersion: newKubernetes}, lasting(48*time.Hour)
	})
	w.until("the other one has the node", func() bool { return w.fleet.Node("n00").Claimed() })
	w.finding, w.barred = nil, ""
	w.untilPhase("pool", api.RolloutComplete)
}

func TestARecordKnowsOfItsUpgradeAlthoughOnlyUrgentWritesGetThrough(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.addRollout("pool", 1, nil)
	w.until("the node is being staged", func() bool { return w.machines["n00"].stages > 0 })
	w.swamped = true
	w.until("the node is given back", func() bool { return w.restarts() > 0 && !w.fleet.Node("n00").Claimed() })
	w.swamped = false
	w.untilPhase("pool", api.RolloutComplete)
	for _, u := range w.fleet.Upgrades {
		staged, drained := fleet.EnteredAt(u, api.UpgradeStaged), fleet.EnteredAt(u, api.UpgradeDraining)
		if u.Status.Phase != api.UpgradeSucceeded || u.Status.From.Version != "1" || staged.IsZero() || drained.Before(staged) {
			t.Errorf("the record says %+v", u.Status)
		}
	}
	if len(w.fleet.Upgrades) != 1 {
		t.Errorf("there are %d records", len(w.fleet.Upgrades))
	}
}

func TestNoNodeRestartsBeforeItsDrainIsOnRecord(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.addRollout("pool", 1, func(r *api.NodeRollout) { r.Spec.Drain.OnTimeout = api.TimeoutFail })
	w.until("the node is cordoned", func() bool { return len(w.cordoned) > 0 })
	w.noRecords = true
	late := w.now.Add(time.Hour)
	w.until("the drain is late", func() bool { return w.now.After(late) })
	w.requireWait("n00", api.ReasonWriteFailed)
	if w.restarts() > 0 {
		t.Fatal("the node has restarted")
	}

	w.noRecords = false
	w.untilPhase("pool", api.RolloutComplete)
	for _, u := range w.fleet.Upgrades {
		if u.Status.Phase != api.UpgradeSucceeded {
			t.Errorf("the record says %+v", u.Status)
		}
	}
	w.requireClean()
}

func TestAnUpgradeThatTakesANodeOutOfItsPoolNeedsOnlyItsDrainOnRecord(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.editNode("n00", func(n *fleet.Node) { n.Labels["image"] = "old" })
	w.machines["n00"].booted = func(name string) { w.editNode(name, func(n *fleet.Node) { n.Labels["image"] = "new" }) }
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		r.Spec.NodeSelector.MatchLabels = map[string]string{"image": "old"}
	})
	record := func() *api.NodeUpgrade { return slices.Collect(maps.Values(w.fleet.Upgrades))[0] }
	w.until("the drain is on record", func() bool { return len(w.fleet.Upgrades) > 0 && record().Status.Phase == api.UpgradeDraining })
	w.noRecords = true
	w.until("the node is given back", func() bool { return w.restarts() > 0 && !w.fleet.Node("n00").Claimed() })
	w.noRecords = false
	if w.until("the record has ended", func() bool { return record().Status.Phase.Ended() }); record().Status.Phase != api.UpgradeSucceeded {
		t.Errorf("the record says %+v", record().Status)
	}
}

// settlingCanary returns a world in which the first of three nodes has rebooted, and waits for its pod.
func settlingCanary(t *testing.T) (w *world, record string) {
	w = newWorld(t, 1, 3)
	w.deploy(service{name: "db", replicas: 3, allows: 1, pinned: true, start: 20 * time.Second})
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		rebooting(r)
		r.Spec.Stages = []api.Stage{{Nodes: []string{"n00"}, Soak: lasting(time.Hour)}}
	})
	w.until("the canary settles", func() bool { c := w.fleet.Node("n00").Claim; return c != nil && c.Phase == api.UpgradeSettling })
	return w, plan.RecordName(w.fleet.Node("n00").Claim.NodeUpgradeSpec)
}

func TestARebootHasSucceededAlthoughTheNodeAsksAgainAsItSettles(t *testing.T) {
	w, record := settlingCanary(t)
	w.patch("n00")
	w.crashFor(time.Second)
	w.until("the attempt has ended", func() bool { return w.fleet.Upgrades[record].Status.Phase.Ended() })
	if u := w.fleet.Upgrades[record]; u.Status.Phase != api.UpgradeSucceeded {
		t.Error(recordText{u})
	}
}

func TestACanaryWhoseRecordIsMadeAnewStillSoaks(t *testing.T) {
	w, record := settlingCanary(t)
	w.elapse(time.Second)
	delete(w.fleet.Upgrades, record)
	w.requireReboots(0, 30*time.Minute)
	w.requireReboots(2, time.Hour)
}

func TestAnOverdueDrainMakesNoWayForAControlPlaneNodeThatCannotGo(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.masters("n01")
	w.unready, w.machines["n02"].version = w.now, "2"
	w.deploy(service{name: "db", replicas: 1, on: []string{"n00"}})
	w.addRollout("pool", 1, func(r *api.NodeRollout) { r.Spec.Drain.Timeout = lasting(time.Minute) })
	if w.elapse(10 * time.Minute); len(w.cordoned) != 1 {
		t.Errorf("cordoned %v", w.cordoned)
	}
	w.unready = never
	w.until("it makes way", func() bool { return w.machines["n01"].version == "2" })
}

func TestAReplicaWhoseEvictionHasLostItsReplyCoversNoOther(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.deploy(service{name: "web", replicas: 2, allows: noBudget, start: 20 * time.Second, on: []string{"n00", "n00"}})
	w.machines["n01"].version = "2"
	w.addRollout("pool", 1, nil)
	w.lag()
	w.until("the drain has begun", func() bool {
		return w.fleet.Node("n00").Unschedulable && !w.pending.Writes[fleet.Named(fleet.NodeKind, "n00")].InFlight
	})
	w.unheard(w.cache.pods, func() bool { return w.moves > 0 })
	// The world judges the next eviction.
	w.untilPhase("pool", api.RolloutComplete)
}

func TestAnEvictionThatKeepsBeingRefusedStirsNoOtherRollout(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.deploy(service{name: "db", replicas: 3, allows: 1, on: []string{"n00", "n01", "n02"}})
	only := func(node string, mode api.DrainMode) func(*api.NodeRollout) {
		return func(r *api.NodeRollout) {
			r.Spec.NodeSelector.MatchLabels, r.Spec.Drain = map[string]string{corev1.LabelHostname: node}, api.Drain{Mode: mode, Timeout: lasting(time.Minute)}
		}
	}
	w.editPod(w.fleet.PodsOn("n02")[0].NamespacedName, func(p *fleet.Pod) { p.Ready = false })
	w.addRollout("knocking", 1, only("n00", api.DrainEvict))
	w.elapse(10 * time.Minute)
	w.addRollout("pool", 1, only("n01", api.DrainNone))
	w.elapse(10 * time.Minute)
	version := w.fleet.Rollouts["pool"].ResourceVersion
	w.weather.odds = map[fault]int{slowRequest: 1}
	if w.elapse(10 * time.Minute); w.fleet.Rollouts["pool"].ResourceVersion != version {
		t.Errorf("the rollout is written, and still waits for %+v", w.status().Waits)
	}
}

func TestAKeptNodeThatAsksAgainWhileItIsVerifiedHasNotFailed(t *testing.T) {
	w := newWorld(t, 1, 1)
	ask := func() {
		w.editNode("n00", func(n *fleet.Node) { n.Annotations[api.AnnotationRebootRequested] = n.BootID })
	}
	w.addRollout("pool", 1, func(r *api.NodeRollout) {
		rebooting(r)
		overFleetLock(&r.Spec)
		r.Spec.Verify.MinReady = lasting(time.Minute)
	})
	ask()
	w.untilPhase("pool", api.RolloutHalted)
	w.withdraw(w.fleet.Node("n00"))
	w.annotate(api.AnnotationRetry, "1")
	w.untilClaimed(api.UpgradeVerifying)
	ask()
	w.untilClaimed(api.UpgradeRestarting)
}

func TestAnEmptyNodeWhoseVolumeStaysAttachedGivesWay(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.deploy(service{name: "db", replicas: 1, allows: noBudget, stateful: true, volume: anyZone, on: []string{"n00"}})
	w.deploy(service{name: "web", replicas: 1, allows: noBudget, on: []string{"n01"}})
	w.machines["n02"].version, w.noDetaching = "2", true
	w.annotateNode("n01", api.AnnotationHold, "later")
	w.addRollout("pool", 1, func(r *api.NodeRollout) { r.Spec.Drain.Timeout = lasting(time.Minute) })
	w.cordonedAt("n00")
	w.annotateNode("n01", "other", "")
	w.until("the other node is upgraded", func() bool { return w.machines["n01"].version == "2" })
}
