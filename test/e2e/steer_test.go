package e2e

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/view"
	"refit.dev/refit/test/sandbox"
)

const noEngineWords = "No engine is running"

func TestPauseAndResume(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.startJudge()
	gate := c.newStepGate()
	file := c.rolloutFile(beforeApplyStep(gate.script()))
	run := c.startApply(file)
	busy := gate.await(1)[0]
	waiting := slices.DeleteFunc(c.nodeNames(), func(node string) bool { return node == busy })

	if pause := c.refit("pause", defaultPool).wantExit(0).wantOutput("is paused"); strings.Contains(pause.output.String(), noEngineWords) {
		t.Error("pause overlooks the engine")
	}
	c.awaitWhy(waiting[0], api.ReasonPaused, "refit resume workers")
	// The engine is none for a rollout that is not in its files.
	c.adminKubectl("apply", "-f", c.rolloutFile(forPool("other")))
	c.refit("status").wantExit(0).wantOutput("Engine: refit apply", noEngineWords+" for other:")
	c.adminKubectl("delete", "noderollout", "other")
	gate.open()
	run.wantExit(3).wantOutput("workers: Paused", "refit resume workers")
	c.wantUpgraded(busy)
	c.wantNoMarks()

	c.adminKubectl("apply", "-f", file)
	c.apply(file).wantExit(3).wantOutput("workers: Paused")
	c.wantUntouched(waiting...)

	c.refit("resume", defaultPool).wantExit(0).wantOutput("is resumed", noEngineWords)
	// A closed pipe ends a watch that has nothing to write, and neither ends nor fails a rollout.
	reader, writer, err := os.Pipe()
	c.must(err)
	watch := c.launch(invocation{args: []string{"status", "--watch"}, stdout: writer})
	_, err = reader.Read(make([]byte, 1))
	c.must(errors.Join(err, reader.Close()))
	watch.wantExit(0)
	c.launch(invocation{args: applyArgs([]string{file}), stdout: writer}).wantExit(0)
	c.launch(invocation{args: []string{"report", defaultPool}, stdout: writer}).wantExit(1)
	c.must(writer.Close())
	c.wantCleanFinish(1)
	c.refit("status").wantExit(0).wantOutput(noEngineWords + ".")
	c.refit("pause", defaultPool).wantExit(0).wantOutput(noEngineWords)
	for _, verb := range []string{"pause", "resume", "retry", "abort"} {
		c.start(verb, "wrokers").wantRefusal(2, `no rollout named "wrokers"`, "refit status")
	}
}

func TestRetry(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	c.startJudge()
	broken := c.rolloutFile(beforeApplyStep(journalLine, "echo no space left; exit 1\n"))
	runs := func() int { return len(c.journalOf("worker-1")) + len(c.journalOf("worker-2")) }
	halts := func(p *process, wantRuns int) {
		t.Helper()
		p.wantExit(1).wantOutput("workers: Halted", "refit retry workers")
		if runs() != wantRuns {
			t.Fatalf("after %s the apply step has run %d times, want %d", p, runs(), wantRuns)
		}
	}
	halts(c.apply(broken).wantOutput("| no space left"), 1)
	halts(c.apply(broken), 1)
	c.refit("resume", defaultPool).wantExit(0).wantOutput("halted", "refit retry workers")

	// The word outlasts an apply, and is good for one more failure.
	c.refit("retry", defaultPool).wantExit(0).wantOutput(noEngineWords)
	halts(c.apply(broken), 2)
	halts(c.apply(broken), 2)

	c.start("retry", "other", "-f", broken).wantRefusal(2, `no rollout named "other"`, broken)
	c.start("retry", "other", "-f", c.rolloutFile(func(r *api.NodeRollout) { r.Name = "other" })).wantRefusal(2, `no rollout named "other"`)
	c.refit("retry", defaultPool, "-f", c.rolloutFile()).wantExit(0).wantOutput("workers: Complete")
	c.wantCleanFinish(1)
}

func TestRetryLeavesANodeThatHasComeGood(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.startJudge()
	machine := c.Machine("worker-1")
	machine.SetFaults(sandbox.Faults{NeverReturns: true})
	file := c.rolloutFile(func(r *api.NodeRollout) { r.Spec.InPlace.Steps.Apply += "; exit 1" })
	c.apply(file).wantExit(1)
	if !c.node("worker-1").Spec.Unschedulable {
		t.Fatal("the failed node was uncordoned")
	}
	boot := c.node("worker-1").Status.NodeInfo.BootID
	machine.Up()
	c.adminKubectl("wait", "node/worker-1", "--for=jsonpath={.status.nodeInfo.osImage}="+sandbox.OSImagePrefix+newVersion, "--timeout="+waitLimit.String())
	if c.node("worker-1").Status.NodeInfo.BootID == boot {
		t.Fatal("the machine did not reboot")
	}

	c.refit("retry", defaultPool, "-f", file).wantExit(0)

	c.wantCleanFinish(1)
}

func TestApplyRunsOnlyItsOwnScripts(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	c.startJudge()
	gate := c.newStepGate()
	file := c.rolloutFile(beforeStageStep(gate.script()))
	run := c.startApply(file)
	gate.await(2)

	foreign := `{"spec":{"inPlace":{"steps":{"version":"touch ran; echo 1","stage":"touch ran","apply":"touch ran"}}}}`
	c.adminKubectl("patch", "noderollout", defaultPool, "--type=merge", "-p", foreign)

	run.wantExit(1).wantOutput("spec.inPlace", "differs from "+file, "refit abort workers")
	c.wantUntouched(c.nodeNames()...)
	c.wantNoMarks()
	// Neither do the commands that were given no file run them.
	c.refit("why", "worker-1").wantExit(0)
	c.refit("abort", defaultPool).wantExit(0)
	c.refit("resume", defaultPool).wantExit(0)
	gate.open()
	c.apply(file).wantExit(0)
	c.wantCleanFinish(1)
	c.wantNoChanges()
}

func TestStatusAndWhy(t *testing.T) {
	t.Parallel()
	c := newClusterWith(t, sandbox.Options{},
		sandbox.NodeSpec{Name: "busy"}, sandbox.NodeSpec{Name: "done", Version: newVersion}, soleNodeOf("outside"),
		sandbox.NodeSpec{Name: "held", Annotations: map[string]string{api.AnnotationHold: "ask Sam"}})
	c.refit("status").wantExit(0).wantOutput("There are no rollouts.")
	gate := c.newStepGate()
	run := c.launch(invocation{args: []string{"apply", "-o", "json", "-f", c.rolloutFile(beforeApplyStep(gate.script()))}, stdin: strings.NewReader("y\n")})
	gate.await(1)
	want := api.NodeCounts{Total: 3, Current: 1, Upgrading: 1, Held: 1, Unavailable: 1}
	c.awaitWhy("busy", api.ReasonApplying, "is running")
	c.awaitStatus("the status counts each node", func(r view.Rollout) bool {
		return r.Nodes == want && len(r.Active) == 1 && r.Active[0].Phase == api.UpgradeRestarting
	})

	c.refit("status").wantExit(0).wantOutput("workers: Progressing", "1 of 3 current, 1 upgrading, 1 held", "busy: Restarting for", "ask Sam", "Engine: refit apply")
	c.refit("status", "-o", "yaml").wantExit(0).wantOutput("phase: Progressing", "command: apply")
	c.refit("status", "-o", "json").wantExit(0).wantOutput(`"rollouts": [`, `"phase": "Progressing"`, `"upgrading": 1`)
	c.refit("why", "busy").wantExit(0).wantOutput("busy is Upgrading in rollout workers", "the apply step is running")
	c.refit("why", "done").wantExit(0).wantOutput("done is Current")
	c.refit("why", "held").wantExit(0).wantOutput("held is Held", "ask Sam", "refit release held")
	c.refit("why", "held", "-o", "json").wantExit(0).wantOutput(`"state": "Held"`, `"reason": "Held"`, `"remedy": `)
	c.refit("why", "outside").wantExit(0).wantOutput("No rollout selects outside.")
	c.start("why", "absent").wantRefusal(2, `no node named "absent"`)

	gate.open()
	var result view.Status
	c.must(json.Unmarshal([]byte(run.wantExit(3).stdout.String()), &result))
	if r := result.Rollouts[0]; r.Phase != api.RolloutIncomplete || r.Nodes != (api.NodeCounts{Total: 3, Current: 2, Held: 1}) {
		t.Errorf("apply ended with %s and %+v", r.Phase, r.Nodes)
	}
	c.refit("status").wantExit(0).wantOutput("workers: Incomplete", noEngineWords)
}
