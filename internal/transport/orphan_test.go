//go:build unix

package transport

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// standInVariable makes the test binary play Refit: it starts the Command that
// the variable holds as JSON, and exits when its standard input ends.
const standInVariable = "TRANSPORT_TEST_COMMAND"

func TestMain(m *testing.M) {
	encoded, standIn := os.LookupEnv(standInVariable)
	if !standIn {
		os.Exit(m.Run())
	}
	var c Command
	if err := json.Unmarshal([]byte(encoded), &c); err != nil {
		panic(err)
	}
	Local{}.Start(context.Background(), c)
	if _, err := fmt.Scanln(); err != nil {
		os.Exit(1)
	}
}

// orphan starts c from another process and, once the step has made the file
// "ready", ends that process: by a signal to its group, or with 0 by its own exit.
func (s scratch) orphan(c Command, signal syscall.Signal) {
	s.t.Helper()
	encoded, err := json.Marshal(c)
	if err != nil {
		s.t.Fatal(err)
	}
	refit := exec.CommandContext(s.t.Context(), os.Args[0])
	refit.Env = append(os.Environ(), standInVariable+"="+string(encoded))
	refit.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, err := refit.StdinPipe()
	if err != nil {
		s.t.Fatal(err)
	}
	if err := refit.Start(); err != nil {
		s.t.Fatal(err)
	}
	s.await("ready")
	if err := errors.Join(syscall.Kill(-refit.Process.Pid, signal), stdin.Close(), awaitExit(refit)); err != nil {
		s.t.Fatal(err)
	}
}

func TestDetachedOutlivesRefit(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"exit": 0, "Ctrl-C": syscall.SIGINT, "kill -9": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			s := newScratch(t)
			c := s.command("echo before; touch ready; await go; sleep 0.2; " + printALot)
			c.Detached, c.Timeout = true, time.Hour
			s.orphan(c, signal)
			s.touch("go")
			s.await("survived")
			s.awaitNoProcess()
		})
	}
}

func TestDetachedTimesOutWithoutRefit(t *testing.T) {
	s := newScratch(t)
	c := s.command("trap 'touch asked' TERM; touch ready; await never")
	c.Detached, c.Timeout = true, 3*time.Second
	started := time.Now()
	s.orphan(c, syscall.SIGKILL)
	s.await("asked")
	if ran := time.Since(started); ran < c.Timeout {
		t.Errorf("stopped after %s, before the timeout", ran)
	}
	s.awaitNoProcess()
}

func TestAttachedEndsWithRefit(t *testing.T) {
	s := newScratch(t)
	c := s.command("touch ready; await never")
	c.Timeout = time.Hour
	s.orphan(c, syscall.SIGKILL)
	s.awaitNoProcess()
}
