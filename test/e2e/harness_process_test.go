package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/view"
	"refit.dev/refit/test/sandbox"
)

// invocation says how to run refit.
type invocation struct {
	args []string
	// user defaults to sandbox.Refit.
	user sandbox.User
	// env adds to the user's environment, and overrides it.
	env   []string
	stdin io.Reader
	// stdout takes the place of the transcript.
	stdout *os.File
	// quiet keeps the output out of a failed test's log.
	quiet bool
}

// process is one run of refit. It is killed when the test ends.
type process struct {
	c   *cluster
	cmd *exec.Cmd
	// output holds both streams.
	stdout, stderr, output transcript
	done                   chan struct{}
	result                 error // readable once done is closed
}

// transcript is text that can be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// refit runs a command to its end.
func (c *cluster) refit(args ...string) *process {
	c.t.Helper()
	p := c.start(args...)
	p.wait()
	return p
}

// apply runs "apply -f file --yes" to its end.
func (c *cluster) apply(file string, flags ...string) *process {
	c.t.Helper()
	p := c.startApply(file, flags...)
	p.wait()
	return p
}

// startApply runs "apply -f file --yes" in the background.
func (c *cluster) startApply(file string, flags ...string) *process {
	c.t.Helper()
	return c.start(append([]string{"apply", "-f", file, "--yes"}, flags...)...)
}

// start runs a command in the background.
func (c *cluster) start(args ...string) *process {
	c.t.Helper()
	return c.launch(invocation{args: args})
}

// launch is start with all the choices.
func (c *cluster) launch(how invocation) *process {
	c.t.Helper()
	if how.user == "" {
		how.user = sandbox.Refit
	}
	p := &process{c: c, cmd: exec.CommandContext(c.ctx(), c.binary, how.args...), done: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdin = c.Dir, append(c.Env(how.user), how.env...), how.stdin
	p.cmd.Stdout, p.cmd.Stderr = io.MultiWriter(&p.stdout, &p.output), io.MultiWriter(&p.stderr, &p.output)
	if how.stdout != nil {
		p.cmd.Stdout = how.stdout
	}
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	p.cmd.WaitDelay = 10 * time.Second
	started := make(chan error)
	go func() {
		// Pdeathsig fires when the thread that forked ends, not the process.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		started <- err
		if err == nil {
			p.result = p.cmd.Wait()
			close(p.done)
		}
	}()
	c.must(<-started)
	c.t.Cleanup(func() {
		<-p.done
		if c.t.Failed() && !how.quiet {
			c.t.Logf("%s (%s):\n%s", p, p.cmd.ProcessState, &p.output)
		}
	})
	return p
}

func (p *process) String() string { return "refit " + strings.Join(p.cmd.Args[1:], " ") }

func (p *process) running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// wait returns the exit code, which is -1 if a signal ended the process.
func (p *process) wait() int {
	p.c.t.Helper()
	select {
	case <-p.done:
	case <-time.After(waitLimit):
		p.c.t.Fatalf("%s did not end within %s", p, waitLimit)
	}
	if _, exited := errors.AsType[*exec.ExitError](p.result); !exited {
		p.c.must(p.result)
	}
	return p.cmd.ProcessState.ExitCode()
}

// wantExit waits for the end, and stops the test on any other exit code.
func (p *process) wantExit(code int) *process {
	p.c.t.Helper()
	if got := p.wait(); got != code {
		p.c.t.Fatalf("%s exited %d, want %d", p, got, code)
	}
	return p
}

// wantOutput checks that the process has printed each of these, on either stream.
func (p *process) wantOutput(parts ...string) *process {
	p.c.t.Helper()
	for _, part := range parts {
		if !strings.Contains(p.output.String(), part) {
			p.c.t.Errorf("%s did not print %q", p, part)
		}
	}
	return p
}

// awaitOutput waits until the process prints something, on either stream.
func (p *process) awaitOutput(part string) {
	p.c.t.Helper()
	p.c.eventually(fmt.Sprintf("%s prints %q", p, part), func() error {
		running := p.running()
		if strings.Contains(p.output.String(), part) {
			return nil
		}
		if !running {
			p.c.t.Fatalf("%s ended without printing %q", p, part)
		}
		return errors.New("it has not")
	})
}

func (p *process) signal(signal os.Signal) {
	p.c.t.Helper()
	p.c.must(p.cmd.Process.Signal(signal))
}

// kill ends the process as kill -9 does, and waits for it.
func (p *process) kill() {
	p.c.t.Helper()
	p.signal(syscall.SIGKILL)
	p.wait()
}

// ask runs a command that only reads. It does so as Admin, so that the audit
// log's requests of the refit user are those of the commands under test.
func (c *cluster) ask(args ...string) (string, error) {
	c.t.Helper()
	p := c.launch(invocation{args: args, user: sandbox.Admin, quiet: true})
	if code := p.wait(); code != 0 {
		return "", fmt.Errorf("%s exited %d: %s", p, code, &p.output)
	}
	return p.stdout.String(), nil
}

func askJSON[T any](c *cluster, args ...string) (T, error) {
	c.t.Helper()
	var answer T
	text, err := c.ask(append(args, "-o", "json")...)
	if err != nil {
		return answer, err
	}
	err = json.Unmarshal([]byte(text), &answer)
	return answer, err
}

func (c *cluster) whyText(node string) string {
	c.t.Helper()
	text, err := c.ask("why", node)
	c.must(err)
	return text
}

func (c *cluster) why(node string) view.Why {
	c.t.Helper()
	why, err := askJSON[view.Why](c, "why", node)
	c.must(err)
	return why
}

func (c *cluster) status(rollout string) view.Rollout {
	c.t.Helper()
	status, err := askJSON[view.Status](c, "status", rollout)
	c.must(err)
	return status.Rollouts[0]
}

// awaitStatus waits until the default pool's rollout exists and its status passes a check.
func (c *cluster) awaitStatus(what string, check func(view.Rollout) bool) {
	c.t.Helper()
	c.pollEvery(commandInterval, what, func() error {
		status, err := askJSON[view.Status](c, "status", defaultPool)
		if err == nil && !check(status.Rollouts[0]) {
			return errors.New(status.Text(time.Now()))
		}
		return err
	})
}

// awaitWhy waits until "why" gives a reason for a node, with each of the parts
// in its object, message or remedy.
func (c *cluster) awaitWhy(node string, reason api.Reason, parts ...string) {
	c.t.Helper()
	c.pollEvery(commandInterval, fmt.Sprintf("why %s gives %s with %q", node, reason, parts), func() error {
		why, err := askJSON[view.Why](c, "why", node)
		if err != nil {
			return err
		}
		for _, s := range why.Rollouts {
			if w := s.Wait; w != nil && w.Reason == reason && containsEach(w.Object+"\n"+w.Message+"\n"+w.Remedy, parts) {
				return nil
			}
		}
		return errors.New(why.Text())
	})
}

func containsEach(text string, parts []string) bool {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return false
		}
	}
	return true
}
