package e2e

import (
	"fmt"
	"syscall"
	"testing"
)

func TestAbortInEveryStep(t *testing.T) {
	t.Parallel()
	t.Run("with an engine", func(t *testing.T) {
		t.Parallel()
		s := holdEveryStep(t)
		s.wantAborted(s.startAborts(heldSteps))
		s.engine.wantExit(1).wantOutput("staging: Aborted", "draining: Aborted")
	})
	t.Run("without an engine", func(t *testing.T) {
		t.Parallel()
		s := holdEveryStep(t)
		s.engine.kill()
		s.wantAborted(s.startAborts(heldSteps))

		// An abort outlasts a new apply, and ends with resume.
		s.staging.open()
		s.releasePod()
		s.refit(applyArgs(s.files[:2])...).wantExit(1).wantOutput("refit resume staging")
		s.wantNotRestarted(stepsBeforeRestart...)
		for _, step := range stepsBeforeRestart {
			s.refit("resume", step).wantExit(0)
		}
		s.refit(applyArgs(s.files[:2])...).wantExit(0)
		s.wantOneApply(heldSteps...)
	})
}

func TestDeleteInEveryStep(t *testing.T) {
	t.Parallel()
	t.Run("with an engine", func(t *testing.T) {
		t.Parallel()
		s := holdEveryStep(t)
		s.adminKubectl("delete", "noderollouts", "--all", "--wait=false")
		s.wantWoundDown()
		s.engine.wantExit(1).wantOutput("was deleted")
		s.wantGone()
	})
	t.Run("without an engine", func(t *testing.T) {
		t.Parallel()
		s := holdEveryStep(t)
		s.engine.signal(syscall.SIGTERM)
		s.engine.wantExit(1)
		s.adminKubectl("delete", "noderollouts", "--all", "--wait=false")
		// Not even losing its finalizer may strand a node in mid-restart.
		s.adminKubectl("patch", "noderollout", "restarting", "--type=merge", "-p", `{"metadata":{"finalizers":null}}`)
		s.refit("status", "draining").wantExit(0).wantOutput("being deleted", "refit abort draining")
		s.apply(s.files[1]).wantRefusal(2, "being deleted", "refit abort draining")

		// Any engine cleans up after all deleted rollouts, so the others need no abort of their own.
		aborts := s.startAborts(stepsInRestart)
		s.wantWoundDown()
		for _, abort := range aborts {
			abort.wantExit(0)
		}
		s.wantGone()
	})
}

// startAborts runs an abort for each of these rollouts, all at once.
func (s *everyStep) startAborts(rollouts []string) map[string]*process {
	s.t.Helper()
	aborts := map[string]*process{}
	for _, step := range rollouts {
		aborts[step] = s.start("abort", step)
	}
	for _, abort := range aborts {
		abort.awaitOutput("Aborting")
	}
	return aborts
}

func (s *everyStep) wantAborted(aborts map[string]*process) {
	s.t.Helper()
	for _, step := range stepsBeforeRestart {
		aborts[step].wantExit(0).wantOutput("is aborted")
	}
	s.wantAsBefore(stepsBeforeRestart...)
	s.wantWoundDown()
	for _, step := range stepsInRestart {
		aborts[step].wantExit(0)
	}
	s.wantAsBefore(heldSteps...)
	if left := s.adminKubectl("get", "noderollouts", "-o", "jsonpath={.items[*].metadata.finalizers}"); left != "" {
		s.t.Errorf("the rollouts keep the finalizers %s", left)
	}
}

// wantWoundDown checks that nodes are given back at once if they have not been restarted, and else seen through.
func (s *everyStep) wantWoundDown() {
	s.t.Helper()
	s.awaitAsBefore(stepsBeforeRestart...)
	for _, node := range stepsInRestart {
		if s.claim(node) == nil || !s.node(node).Spec.Unschedulable {
			s.t.Errorf("%s was given back in mid-restart", node)
		}
	}
	s.finishRestarts()
	s.awaitUpgraded(stepsInRestart...)
	s.wantOneApply(stepsInRestart...)
	s.wantNotRestarted(stepsBeforeRestart...)
}

func (s *everyStep) awaitAsBefore(nodes ...string) {
	s.t.Helper()
	for _, node := range nodes {
		s.eventually(node+" is as it was", func() error {
			if look := outwardLook(s.node(node)); look != s.before[node] {
				return fmt.Errorf("it is\n%s\nand was\n%s", look, s.before[node])
			}
			return nil
		})
	}
}

// wantGone checks that nothing at all is left of the rollouts.
func (s *everyStep) wantGone() {
	s.t.Helper()
	s.wantAsBefore(heldSteps...)
	for _, node := range heldSteps {
		for key := range s.node(node).Labels {
			if isLastingLabel(key) {
				s.t.Errorf("%s keeps the label %s", node, key)
			}
		}
	}
	if left := s.adminKubectl("get", "noderollouts", "-o", "name"); left != "" {
		s.t.Errorf("these are left: %s", left)
	}
	s.pollEvery(commandInterval, "the garbage collector has removed the records", func() error {
		if left := s.adminKubectl("get", "nodeupgrades", "-o", "name"); left != "" {
			return fmt.Errorf("these are left: %s", left)
		}
		return nil
	})
}
