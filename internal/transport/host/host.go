// Package host runs a step on a Linux host, given any way to start a shell there.
//
// A step with an ID has an entry in a journal on the host's disk, and runs
// under a supervisor that outlives the shell. docs/ssh.md describes the journal.
package host

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"sync"
	"time"

	"refit.dev/refit/internal/transport"
)

// DefaultDir is the journal's place on a host.
const DefaultDir = "/var/lib/refit/steps"

const (
	// Grace is the time between SIGTERM and SIGKILL for a detached step, which may be in mid-transaction.
	Grace = time.Minute
	// shortGrace is that of the other steps.
	shortGrace = 2 * time.Second
)

// Shell runs `sh -s` as root on the host, and returns when that has exited or soon after ctx is cancelled.
// An error means that the connection or the process was lost or could not be made. One step takes several calls.
type Shell func(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) (exit int, err error)

// Unreached marks an error of a Shell that has certainly run nothing on the host.
func Unreached(err error) error { return &unreachedError{error: err} }

// Refused is like Unreached, for a cause that will not pass by itself, such as an unknown host key.
func Refused(err error) error { return &unreachedError{error: err, lasting: true} }

type unreachedError struct {
	error
	lasting bool
}

func (e *unreachedError) Unwrap() error { return e.error }

func classify(err error) (unreached, lasting bool) {
	e, ok := errors.AsType[*unreachedError](err)
	return ok, ok && e.lasting
}

// Option changes how Start works.
type Option func(*act)

// StateDir keeps the journal in another directory, for tests. Unless that is DefaultDir,
// a step also stays in its caller's cgroup and gets no systemd unit, so that a test leaves its machine alone.
// Nor does it get the long Grace.
func StateDir(dir string) Option {
	return func(a *act) {
		if a.dir = dir; dir != DefaultDir {
			a.grace = shortGrace
		}
	}
}

// DecidedAt says when the step was decided, if that was before the call of Start.
func DecidedAt(t time.Time) Option { return func(a *act) { a.decided = t } }

// act is one call of Start.
type act struct {
	transport.Command
	shell   Shell
	dir     string
	decided time.Time
	// window is how long after its decision a step may still begin.
	window time.Duration
	// slack is how much longer than the timeout the host's word on it is waited for.
	slack time.Duration
	// grace is what a detached step gets.
	grace time.Duration
}

// Start runs a command as transport.Transport describes. Of its Route only the Machine counts.
//
// A step with an ID that has not begun within 30 s of its decision never does, and neither does one
// that was decided before a Resume of that ID reached the host. A step without an ID is tried
// once, writes nothing to the host's disk, and ends with its Shell.
func Start(ctx context.Context, sh Shell, c transport.Command, options ...Option) (wait func() transport.Outcome) {
	a := &act{Command: c, shell: sh, dir: DefaultDir, decided: time.Now(), window: 30 * time.Second, slack: 10 * time.Second, grace: Grace}
	for _, option := range options {
		option(a)
	}
	if a.Detached && a.ID == "" && !a.Resume {
		a.ID = "unnamed-" + rand.Text()
	}
	if err := validate(a.Command); err != nil {
		return transport.NotStarted(c.Step, err)
	}
	run := a.journalled
	switch {
	case a.Resume:
		run = a.resume
	case a.ID == "":
		run = a.inline
	}
	done := make(chan transport.Outcome, 1)
	go func() { done <- run(ctx) }()
	return sync.OnceValue(func() transport.Outcome { return <-done })
}

// age is the time since the decision. The wall clock counts too: the monotonic one stands still while a laptop sleeps.
func (a *act) age(now time.Time) time.Duration {
	return max(now.Sub(a.decided), now.Round(0).Sub(a.decided.Round(0)))
}

// bounded ends when the host should have ended the step, had it begun after this delay.
func (a *act) bounded(ctx context.Context, delay time.Duration) (context.Context, context.CancelFunc) {
	if a.Timeout == 0 {
		return context.WithCancel(ctx)
	}
	if a.Detached || a.Resume {
		return context.WithTimeout(ctx, delay+a.Timeout+a.grace+a.slack)
	}
	return context.WithTimeout(ctx, delay+a.Timeout+a.slack)
}

func (a *act) notStarted(err error) transport.Outcome { return transport.NotStarted(a.Step, err)() }
