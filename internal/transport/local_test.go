//go:build unix

package transport

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	api "refit.dev/refit/api/v1alpha1"
)

func TestOutcome(t *testing.T) {
	tests := []struct {
		name, script   string
		end            api.StepEnd
		code           int32
		output, stdout string
	}{
		{"success", "echo 1877.10", api.StepExited, 0, "1877.10\n", "1877.10\n"},
		{"both streams", "echo out; echo err >&2; exit 75", api.StepExited, 75, "out\nerr\n", "out\n"},
		{"code that looks like a signal", "exit 137", api.StepExited, 137, "", ""},
		{"signal", "echo last; kill -9 $$", api.StepKilled, 0, "last\n", "last\n"},
		{"SIGTERM is not ignored", "kill $$; echo alive", api.StepKilled, 0, "", ""},
		{"kills its own group", "kill -9 0", api.StepKilled, 0, "", ""},
		{"no input", "cat; echo $#", api.StepExited, 0, "0\n", "0\n"},
		{"no children", "wait", api.StepExited, 0, "", ""},
		{"no further files", "for n in 3 4 5; do (: <&$n) 2>/dev/null && echo $n; done; true", api.StepExited, 0, "", ""},
		{"closes its output", "exec >&- 2>&-; sleep 0.1; exit 3", api.StepExited, 3, "", ""},
		{"more than a pipe holds", "yes | head -n 200000; printf end", api.StepExited, 0, strings.Repeat("y\n", 29) + "end", strings.Repeat("y\n", 29) + "end"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			wait := Local{}.Start(t.Context(), Command{Step: api.StepStage, Script: tt.script})
			want := Outcome{api.StepResult{Step: api.StepStage, End: tt.end, ExitCode: tt.code, Output: tt.output}, tt.stdout}
			for range 2 {
				if got := wait(); got != want {
					t.Errorf("outcome = %+v, want %+v", got, want)
				}
			}
		})
	}
}

func TestEnvironment(t *testing.T) {
	t.Setenv("REFIT_NODE", "stale")
	t.Setenv("REFIT_ZONE", "stale")
	t.Setenv("INHERITED", "kept")
	got := Local{}.Start(t.Context(), Command{
		Script: `echo "$REFIT_NODE, ${REFIT_ZONE-unset}, $INHERITED"`,
		Env:    []string{"REFIT_NODE=$(a); 'b'"},
	})()
	if want := "$(a); 'b', unset, kept\n"; got.Stdout != want {
		t.Errorf("stdout = %q, want %q", got.Stdout, want)
	}
}

func TestWithoutShell(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	got := Local{}.Start(t.Context(), Command{Script: "true"})()
	if got.End != api.StepNotStarted || !strings.Contains(got.Output, `"sh"`) {
		t.Errorf("outcome = %+v", got)
	}
}

func TestCancelledBeforeStart(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantEnd(t, Local{}.Start(ctx, Command{Script: "true"})(), api.StepNotStarted)
}

func TestRunsInItsOwnGroupWithoutWait(t *testing.T) {
	s := newScratch(t)
	wait := Local{}.Start(t.Context(), s.command("yes | head -n 200000; touch ready; await go"))
	s.await("ready")
	pid, err := strconv.Atoi(s.group())
	if err != nil {
		t.Fatal(err)
	}
	if group, err := syscall.Getpgid(pid); err != nil || group != pid {
		t.Errorf("process %d is in group %d: %v", pid, group, err)
	}
	s.touch("go")
	wantEnd(t, wait(), api.StepExited)
	s.awaitNoProcess()
}

func TestTimeout(t *testing.T) {
	s := newScratch(t)
	c := s.command("echo working; await never & await never")
	c.Timeout, c.Detached = 2*time.Second, true
	got := Local{}.Start(t.Context(), c)()
	wantEnd(t, got, api.StepTimedOut)
	if got.Stdout != "working\n" {
		t.Errorf("stdout = %q", got.Stdout)
	}
	s.awaitNoProcess()
}

func TestFlood(t *testing.T) {
	s := newScratch(t)
	got := Local{}.Start(t.Context(), s.command("yes "+strings.Repeat("x", 200)+" >&2"))()
	wantEnd(t, got, api.StepFlooded)
	if len(got.Output) != tailBytes || got.Stdout != "" {
		t.Errorf("outcome = %+v", got)
	}
	s.awaitNoProcess()
}

func TestCancelStopsTheGroup(t *testing.T) {
	tests := []struct {
		name, script string
		cleansUp     bool
	}{
		{"plain", "await never & touch ready; await never", false},
		{"shell ignores SIGTERM", "trap '' TERM; touch ready; await never", false},
		{"child ignores SIGTERM", "(trap '' TERM; touch ready; await never) >/dev/null 2>&1 & wait", false},
		{"shell exits with 0", "trap 'touch clean; exit 0' TERM; touch ready; await never", true},
		{"child outlives the shell", "(trap 'sleep 0.1; touch clean; exit' TERM; touch ready; await never) >/dev/null 2>&1 & wait", true},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			s := newScratch(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			wait := Local{}.Start(ctx, s.command(tt.script))
			s.await("ready")
			cancel()
			wantEnd(t, wait(), api.StepKilled)
			if s.has("clean") != tt.cleansUp {
				t.Errorf("cleaned up = %t, want %t", !tt.cleansUp, tt.cleansUp)
			}
			s.awaitNoProcess()
		})
	}
}

func TestCancelSparesDetached(t *testing.T) {
	s := newScratch(t)
	ctx, cancel := context.WithCancel(t.Context())
	c := s.command("await go; sleep 0.2")
	c.Detached = true
	wait := Local{}.Start(ctx, c)
	cancel()
	s.touch("go")
	wantEnd(t, wait(), api.StepExited)
}

// printALot fills both pipes many times over, and leaves the file "survived" if that worked.
const printALot = "head -c 3000000 /dev/zero && head -c 3000000 /dev/zero >&2 && touch survived"

func TestBackgroundChildIsLeftAlone(t *testing.T) {
	s := newScratch(t)
	ctx, cancel := context.WithCancel(t.Context())
	got := Local{}.Start(ctx, s.command("(await go; "+printALot+") & echo scheduled"))()
	cancel()
	wantEnd(t, got, api.StepExited)
	if got.Output != "scheduled\n" {
		t.Errorf("output = %q", got.Output)
	}
	s.touch("go")
	s.await("survived")
	s.awaitNoProcess()
}

func TestNoisyBackgroundChildDoesNotDelay(t *testing.T) {
	s := newScratch(t)
	got := Local{}.Start(t.Context(), s.command(`(until [ -e stop ] || [ ! -e group ]; do echo noise; done >&2) & echo done`))()
	s.touch("stop")
	wantEnd(t, got, api.StepExited)
	if got.Stdout != "done\n" {
		t.Errorf("stdout = %q", got.Stdout)
	}
	s.awaitNoProcess()
}

func TestConcurrentStepsLoseNoOutput(t *testing.T) {
	var all sync.WaitGroup
	for i := range 100 {
		all.Go(func() {
			want := strconv.Itoa(i)
			if got := (Local{}).Start(t.Context(), Command{Script: "printf " + want})(); got.Output != want || !got.Exited(0) {
				t.Errorf("outcome = %+v, want the output %s", got, want)
			}
		})
	}
	all.Wait()
}

func BenchmarkTrivialStep(b *testing.B) {
	for b.Loop() {
		if got := (Local{}).Start(b.Context(), Command{Script: "true", Timeout: patience})(); !got.Exited(0) {
			b.Fatalf("outcome = %+v", got)
		}
	}
}
