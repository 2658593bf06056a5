package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registration "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/test/audit"
	"refit.dev/refit/test/sandbox"
)

func TestCtrlCStopsCleanlyAndApplyResumes(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.startJudge()
	gate := c.newStepGate()
	file := c.rolloutFile(beforeApplyStep(gate.script()))
	connection := []string{"--kubeconfig", c.Kubeconfig(sandbox.Refit)}
	first := c.startApply(file, connection...)
	busy := gate.await(1)[0]
	waiting := slices.DeleteFunc(c.nodeNames(), func(node string) bool { return node == busy })
	if marks := temporaryMarks(c.node(waiting[0])); !slices.Contains(marks, api.TaintOutdated) {
		t.Fatalf("%s has %v, and so no taint to lift", waiting[0], marks)
	}

	// A terminal signals the whole group.
	c.must(syscall.Kill(-first.cmd.Process.Pid, syscall.SIGINT))

	same := fmt.Sprintf(" %s %s\n", connection[0], connection[1])
	first.wantExit(1).wantOutput("interrupted", "refit apply -f "+file+same, "refit abort workers"+same)
	if holder := *c.engineLease().HolderIdentity; holder != "" {
		t.Errorf("%s still holds the Lease", holder)
	}
	c.wantNoMarks(waiting...)
	if marks := temporaryMarks(c.node(busy)); !slices.Contains(marks, "cordon") || slices.Contains(marks, api.TaintOutdated) {
		t.Errorf("%s has %v, want its cordon and no taint", busy, marks)
	}
	gate.open()
	c.eventually("the apply step has restarted "+busy+" with no engine", func() error {
		if version := c.Machine(busy).Version(); version != newVersion {
			return fmt.Errorf("it runs %s", version)
		}
		return nil
	})
	c.wantNotRestarted(waiting...)

	c.apply(file).wantExit(0)
	c.wantCleanFinish(1)
}

func TestKillInEveryStep(t *testing.T) {
	t.Parallel()
	s := holdEveryStep(t)

	s.engine.kill()
	killed := time.Now()
	next := s.launch(invocation{args: applyArgs(s.files), user: rivalUser})
	old := s.engineLease()
	s.wantPromptTakeover(old, s.awaitSuccessor(old), killed)
	s.awaitWhy("applying", api.ReasonRestarting, "outcome is unknown")
	s.staging.open()
	s.releasePod()
	s.finishRestarts()

	next.wantExit(0).wantOutput("Lease")
	s.wantOneApply(heldSteps...)
	s.wantAsBefore(heldSteps...)
	s.must(s.report().Violations())
}

// wantPromptTakeover checks the parts of the 15 s that Refit controls, in ways
// that a slow machine cannot fail: the Lease's duration, how often rivalUser
// looks at it, and that it does not go on looking once the Lease has lapsed.
func (c *cluster) wantPromptTakeover(old, taken coordinationv1.LeaseSpec, killed time.Time) {
	c.t.Helper()
	const duration, pace = 10 * time.Second, 2500 * time.Millisecond
	gap := taken.AcquireTime.Sub(old.RenewTime.Time)
	c.t.Logf("takeover: %s after the kill, %s after the last renewal", taken.AcquireTime.Sub(killed), gap)
	if lasts := time.Duration(*old.LeaseDurationSeconds) * time.Second; lasts != duration || gap < duration {
		c.t.Errorf("a Lease of %s was taken after %s, want both to be %s", lasts, gap, duration)
	}
	if taken.AcquireTime.Sub(killed) <= 15*time.Second {
		return
	}
	requests, err := audit.Read(c.Cluster, rivalUser)
	c.must(err)
	// The first look is the command's own, and the engine's clock runs by the third at the latest.
	looks := requests.Where(audit.Filter{Verb: "get", Resource: "leases"})[1:]
	quickest := gap
	for i := 1; i < len(looks); i++ {
		quickest = min(quickest, looks[i].Time.Sub(looks[i-1].Time))
	}
	if late := looks.Since(looks[1].Time.Add(duration)); quickest > pace || len(late) > 2 {
		c.t.Errorf("the engine looked at the Lease at most every %s, and %d times after it had lapsed", quickest, len(late))
	}
}

func TestIntentIsStoredBeforeTheRestart(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	var refusals atomic.Int32
	var allowed atomic.Bool
	c.webhook(webhookRule("nodes", registration.Update), func(request *admissionv1.AdmissionRequest) error {
		var node corev1.Node
		var claim api.Claim
		if err := json.Unmarshal(request.Object.Raw, &node); err != nil {
			return err
		}
		if json.Unmarshal([]byte(node.Annotations[api.AnnotationClaim]), &claim) == nil && claim.Applies > 0 && !allowed.Load() {
			refusals.Add(1)
			return errors.New("not now")
		}
		return nil
	})
	run := c.startApply(c.rolloutFile(beforeApplyStep(journalLine)))
	c.eventually("the intent is refused twice", func() error {
		if refusals.Load() < 2 {
			return errors.New("it was not")
		}
		return nil
	})
	if runs := c.journalOf("worker-1"); len(runs) > 0 {
		t.Fatalf("the apply step ran %d times without a stored intent", len(runs))
	}

	allowed.Store(true)
	run.wantExit(0)

	c.wantUpgraded("worker-1")
	restarted := c.Machine("worker-1").Restarts()[0].Time
	patches := slices.DeleteFunc(c.requests().Where(audit.Filter{Verb: "patch", Resource: "nodes"}), func(r audit.Request) bool { return r.Time.After(restarted) })
	refused := patches.Where(audit.Filter{Code: 400})
	if len(refused) == 0 || len(patches.Since(refused[len(refused)-1].Time).Succeeded()) == 0 {
		t.Errorf("no patch was stored between the refusals and the restart: %v", patches)
	}
}

func TestApplyOfUnknownOutcomeIsRepeatedOnlyIfSafe(t *testing.T) {
	t.Parallel()
	const restartTimeout = 20 * time.Second
	pools := []string{"unchanged", "dead", "changed"}
	c := newClusterWith(t, sandbox.Options{}, soleNodeOf(pools[0]), soleNodeOf(pools[1]), soleNodeOf(pools[2]))
	gate := c.newStepGate()
	var files []string
	for _, pool := range pools {
		// The first engine's step never gets to the machine.
		files = append(files, c.rolloutFile(forPool(pool), beforeApplyStep(journalLine, gate.script(), `[ "$ENGINE" = second ] || exit 0`+"\n"), func(r *api.NodeRollout) {
			r.Spec.InPlace.RestartTimeout = &metav1.Duration{Duration: restartTimeout}
			r.Spec.InPlace.StepTimeouts.Apply = &metav1.Duration{Duration: time.Hour}
		}))
	}
	first := c.launch(invocation{args: applyArgs(files), env: []string{"ENGINE=first"}})
	gate.await(len(pools))
	first.kill()
	intended := c.claim("unchanged").Since.Time
	gate.open()
	c.Machine("dead").Down()
	c.Machine("changed").SetVersion("1.5")

	c.launch(invocation{args: applyArgs(files), env: []string{"ENGINE=second"}}).wantExit(1)

	c.wantUpgraded("unchanged")
	c.wantNoMarks("unchanged")
	for _, restart := range c.Machine("unchanged").Restarts() {
		if waited := restart.Time.Sub(intended); waited < restartTimeout {
			t.Errorf("the apply step was repeated after only %s", waited)
		}
	}
	for _, node := range pools[1:] {
		if runs := c.journalOf(node); !slices.Equal(runs, []string{"first"}) || !c.node(node).Spec.Unschedulable {
			t.Errorf("%s had the apply steps %v, want only the first, and must stay cordoned", node, runs)
		}
		c.awaitWhy(node, api.ReasonRestartTimeout, "refit retry "+node)
	}
}
