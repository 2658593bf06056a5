//go:build linux

package host

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/transport"
)

func TestRepeatsJoinOneRun(t *testing.T) {
	eachShell(t, func(r rig) {
		c := r.command("act", "touch ready; await go; echo done; exit 3")
		var waits []func() transport.Outcome
		for range 5 {
			waits = append(waits, r.start(r.Context(), r.shell, c))
		}
		r.await("ready")
		supervisor := r.supervisor()
		waits = append(waits, r.start(r.Context(), r.shell, resumed(c)))
		r.proceed()
		for _, wait := range waits {
			r.want(wait(), api.StepExited, 3, "done")
		}
		// Even in another boot, the result is there to be had.
		c.BootID = "earlier"
		r.want(r.run(c), api.StepExited, 3, "done")
		r.wantRuns(1)
		r.awaitNoProcess(strconv.Itoa(supervisor))

		dir, err := os.Stat(r.journal)
		r.must(err)
		if dir.Mode().Perm() != 0o700 {
			r.Errorf("the journal has the mode %s", dir.Mode())
		}
	})
}

func TestOnlyExit75RunsAgain(t *testing.T) {
	eachShell(t, func(r rig) {
		c := r.command("act", "[ -e go ] || exit 75")
		r.want(r.run(c), api.StepExited, 75, "")
		r.want(r.run(c), api.StepExited, 75, "")
		r.wantRuns(2)
		r.want(r.run(resumed(c)), api.StepExited, 75, "")
		r.wantRuns(2)
	})
}

func TestResumeNeitherStartsNorStops(t *testing.T) {
	eachShell(t, func(r rig) {
		c := r.command("act", "touch ready; await go")
		r.want(r.run(resumed(c)), api.StepNotStarted, 0, "has not heard of it")
		r.wantRuns(0)

		wait := r.start(r.Context(), r.shell, c)
		r.await("ready")
		ctx, cancel := context.WithTimeout(r.Context(), 500*time.Millisecond)
		defer cancel()
		r.want(r.start(ctx, r.shell, resumed(c))(), api.StepKilled, 0, "")
		r.proceed()
		r.want(wait(), api.StepExited, 0, "")
		r.wantRuns(1)
	})
}

func TestCancelSparesDetached(t *testing.T) {
	r := newRig(t, "dash")
	ctx, cancel := context.WithCancel(t.Context())
	c := r.command("", "touch ready; await go")
	c.Detached = true
	wait := r.start(ctx, r.shell, c)
	cancel()
	r.await("ready")
	r.proceed()
	r.want(wait(), api.StepExited, 0, "")
}

func TestSupervisorsEnd(t *testing.T) {
	// SIGKILL is what a power cut looks like to the journal, and SIGTERM a shutdown.
	for signal, note := range map[syscall.Signal]string{syscall.SIGKILL: "left no result", syscall.SIGTERM: ""} {
		t.Run(signal.String(), func(t *testing.T) {
			eachShell(t, func(r rig) {
				c := r.command("act", "touch ready; await never")
				wait := r.start(r.Context(), r.shell, c)
				r.await("ready")
				r.must(syscall.Kill(-r.supervisor(), signal))
				r.want(wait(), api.StepKilled, 0, note)
				r.want(r.run(c), api.StepKilled, 0, note)
				r.wantRuns(1)
			})
		})
	}
}

// onVerb is the rig's shell, except that the first request with this verb goes to another.
func (r rig) onVerb(verb string, other Shell) Shell {
	var seen atomic.Bool
	return func(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
		text, _ := io.ReadAll(stdin)
		sh := r.shell
		if bytes.Contains(text, []byte("\nverb='"+verb+"'\n")) && !seen.Swap(true) {
			sh = other
		}
		return sh(ctx, bytes.NewReader(text), stdout, stderr)
	}
}

var errLost = errors.New("connection lost")

func TestLostAnswerDoesNotRepeatARetry(t *testing.T) {
	r := newRig(t, "dash")
	sh := r.onVerb("start", func(ctx context.Context, stdin io.Reader, _, _ io.Writer) (int, error) {
		_, err := r.shell(ctx, stdin, io.Discard, io.Discard)
		return 0, errors.Join(errLost, err)
	})
	r.want(r.start(t.Context(), sh, r.command("act", "exit 75"))(), api.StepExited, 75, "")
	r.wantRuns(1)
}

func TestTruncatedRequestRunsNothing(t *testing.T) {
	r := newRig(t, "dash")
	sh := r.onVerb("start", func(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
		text, _ := io.ReadAll(stdin)
		exit, err := r.shell(ctx, bytes.NewReader(text[:bytes.LastIndexByte(text, '}')]), stdout, stderr)
		if _, statErr := os.Stat(r.journal); statErr == nil {
			t.Error("a part of the request has run")
		}
		return exit, err
	})
	r.want(r.start(t.Context(), sh, r.command("act", ""))(), api.StepExited, 0, "")
	r.wantRuns(1)
}

func TestResumeBarsAStraggler(t *testing.T) {
	for _, verb := range []string{"look", "start"} {
		t.Run("held up at "+verb, func(t *testing.T) {
			eachShell(t, func(r rig) {
				c := r.command("act", "")
				var answer transport.Outcome
				sh := r.onVerb(verb, func(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
					answer = r.run(resumed(c))
					return r.shell(ctx, stdin, stdout, stderr)
				})
				r.want(r.start(r.Context(), sh, c)(), api.StepNotStarted, 0, "has asked for its outcome")
				r.want(answer, api.StepNotStarted, 0, "")
				r.wantRuns(0)
				r.want(r.run(c), api.StepExited, 0, "")
			})
		})
	}
}

func TestLateStartIsRefusedOnTheHost(t *testing.T) {
	r := newRig(t, "dash")
	sh := r.onVerb("start", func(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
		time.Sleep(time.Second)
		return r.shell(ctx, stdin, stdout, stderr)
	})
	r.want(r.start(t.Context(), sh, r.command("act", ""), DecidedAt(time.Now().Add(-29500*time.Millisecond)))(), api.StepNotStarted, 0, "too long after")
	r.wantRuns(0)
}

func TestAStepThatBeginsLateGetsItsWholeTimeout(t *testing.T) {
	r := newRig(t, "dash")
	c := r.command("act", "echo done")
	c.Timeout = 3 * time.Second
	slow := r.onVerb("start", func(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
		time.Sleep(c.Timeout)
		return r.shell(ctx, stdin, stdout, stderr)
	})
	r.want(r.start(t.Context(), slow, c, func(a *act) { a.slack = 0 })(), api.StepExited, 0, "done")
}

func TestUnreachableHost(t *testing.T) {
	r := newRig(t, "dash")
	var calls atomic.Int32
	failing := func(err error) Shell {
		return func(context.Context, io.Reader, io.Writer, io.Writer) (int, error) { calls.Add(1); return 0, err }
	}
	short := func(a *act) { a.window, a.slack = 300*time.Millisecond, 0 }
	c := r.command("act", "")
	r.want(r.start(t.Context(), failing(Refused(errors.New("bad key"))), c)(), api.StepNotStarted, 0, "bad key")
	if calls.Load() != 1 {
		t.Errorf("a refusal was tried %d times", calls.Load())
	}
	r.want(r.start(t.Context(), failing(errLost), c, short)(), api.StepNotStarted, 0, "connection lost")

	// These cannot be called NotStarted: the step may have begun.
	c.Timeout = 300 * time.Millisecond
	r.want(r.start(t.Context(), failing(Refused(errLost)), resumed(c), short)(), api.StepLost, 0, "connection lost")
	var down atomic.Bool
	lostWithOrder := r.onVerb("start", func(context.Context, io.Reader, io.Writer, io.Writer) (int, error) {
		down.Store(true)
		return 0, errLost
	})
	r.want(r.start(t.Context(), func(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
		if down.Load() {
			return 0, Refused(errors.New("host is down"))
		}
		return lostWithOrder(ctx, stdin, stdout, stderr)
	}, c, func(a *act) { a.window = 3 * time.Second; a.slack = 0 })(), api.StepLost, 0, "")
	c.ID, c.Timeout = "", 0
	r.want(r.start(t.Context(), failing(errLost), c)(), api.StepKilled, 0, "connection lost")
	r.want(r.start(t.Context(), failing(Unreached(errLost)), c)(), api.StepNotStarted, 0, "connection lost")
}

func TestUnusableJournal(t *testing.T) {
	r := newRig(t, "dash")
	r.must(os.WriteFile(filepath.Dir(r.journal), nil, 0o600))
	r.want(r.run(r.command("act", "")), api.StepNotStarted, 0, "journal cannot be written: mkdir")

	r.must(os.Remove(filepath.Dir(r.journal)))
	r.must(os.MkdirAll(r.journal, 0o700))
	r.must(os.WriteFile(filepath.Join(r.journal, ".format"), []byte("2\n"), 0o600))
	r.want(r.run(r.command("act", "")), api.StepNotStarted, 0, "needs a newer Refit")
	r.wantRuns(0)
}

// The entry is spelt out, since it is stored state that later releases must read.
func TestReadsFormat1AndPrunes(t *testing.T) {
	eachShell(t, func(r rig) {
		for id, age := range map[string]time.Duration{"old": 31 * 24 * time.Hour, "recent": 29 * 24 * time.Hour} {
			entry := filepath.Join(r.journal, id)
			r.must(os.MkdirAll(filepath.Join(entry, "run.boot.token"), 0o700))
			r.must(os.Symlink("void late", filepath.Join(entry, "1")))
			r.must(os.Symlink("run.boot.token", filepath.Join(entry, "2")))
			r.must(os.Symlink("exit 69", filepath.Join(entry, "2", "result")))
			r.must(os.WriteFile(filepath.Join(entry, "2", "output"), []byte("stored\n"), 0o600))
			r.must(os.Chtimes(entry, time.Time{}, time.Now().Add(-age)))
		}
		r.must(os.WriteFile(filepath.Join(r.journal, ".format"), []byte("1\n"), 0o600))
		r.want(r.run(r.command("new", "")), api.StepExited, 0, "")
		r.eventually("the old entry to go", func() bool {
			_, err := os.Stat(filepath.Join(r.journal, "old"))
			return err != nil
		})
		r.want(r.run(r.command("recent", "")), api.StepExited, 69, "stored")
	})
}

func TestSplitterAtEveryCut(t *testing.T) {
	stream := "a@m@m:one 1 2\nb@\n@m:two\n@m:" + strings.Repeat("x", maxMessage+1) + "c"
	for cut := range len(stream) {
		var got strings.Builder
		s := &splitter{marker: []byte("@m:"), data: &got, onMessage: func(word, rest string) { got.WriteString("<" + word + "|" + rest + ">") }}
		for _, part := range []string{stream[:cut], stream[cut:]} {
			if _, err := io.WriteString(s, part); err != nil {
				t.Fatal(err)
			}
		}
		if want := "a@m<one|1 2>b@\n<two|>@m:" + strings.Repeat("x", maxMessage+1) + "c"; got.String() != want {
			t.Fatalf("cut at %d: %q", cut, got.String())
		}
	}
}
