//go:build unix

package transport

import (
	"context"
	_ "embed" // for the launcher
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"
)

//go:embed launch.sh
var launcher string

// process is a step in a session of its own, beside the keeper of launch.sh.
type process struct {
	cmd *exec.Cmd
	// exited is closed when the step's shell has ended. Its children may live on.
	exited chan struct{}
	// release collects the last output and leaves the rest to the keeper.
	release func() error
}

func startProcess(ctx context.Context, c Command, out *capture) (*process, error) {
	pipes, err := openPipes(4)
	if err != nil {
		return nil, err
	}
	stdout, stderr, control, wake := pipes[0], pipes[1], pipes[2], pipes[3]

	// Cancelling would kill the shell alone; stop reaches the whole group.
	cmd := exec.CommandContext(context.WithoutCancel(ctx), "sh", "-c", launcher, "refit-keeper",
		c.Script, orphanDeadline(c, time.Now()), strconv.Itoa(int(grace.Seconds())))
	cmd.Env = c.environment(os.Environ())
	cmd.Stdout, cmd.Stderr = stdout.w, stderr.w
	cmd.ExtraFiles = []*os.File{control.r, stdout.r, stderr.r}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, closePipes(pipes))
	}
	out.report(errors.Join(stdout.w.Close(), stderr.w.Close()))

	stopReading := startReading([streams]*os.File{stdout.r, stderr.r}, wake, out)
	p := &process{cmd: cmd, exited: make(chan struct{})}
	p.release = sync.OnceValue(func() error {
		word := "open\n"
		if stopReading() {
			word = "closed\n"
		}
		// control.r is still open here, so this succeeds even if the keeper was killed.
		_, err := control.w.WriteString(word)
		return errors.Join(err, closePipes(pipes))
	})
	go func() {
		out.report(awaitExit(cmd))
		close(p.exited)
		reap(cmd.Process.Pid)
	}()
	return p, nil
}

// orphanDeadline is when the keeper stops the step if Refit is gone, as launch.sh takes it.
func orphanDeadline(c Command, now time.Time) string {
	switch {
	case !c.Detached:
		return "0"
	case c.Timeout == 0:
		return ""
	default:
		return strconv.FormatInt(now.Add(c.Timeout).Unix()+1, 10)
	}
}

// stop ends the whole group, by force if it is not gone after the grace period.
func (p *process) stop() error {
	expired := time.After(grace)
	termErr := p.signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-expired:
		return errors.Join(termErr, p.kill())
	}
	// The shell dies at once, while its children may still be cleaning up. No
	// event tells when they are done, and the keeper must leave the group first.
	releaseErr := p.release()
	tick := time.NewTicker(5 * time.Millisecond)
	defer tick.Stop()
	for syscall.Kill(-p.cmd.Process.Pid, 0) == nil {
		select {
		case <-tick.C:
		case <-expired:
			return errors.Join(termErr, releaseErr, p.kill())
		}
	}
	return errors.Join(termErr, releaseErr)
}

func (p *process) kill() error {
	if err := p.signal(syscall.SIGKILL); err != nil {
		return err
	}
	select {
	case <-p.exited:
		return nil
	case <-time.After(grace):
		// It is stuck in the kernel, or belongs to another user by now.
		return fmt.Errorf("process %d is still running after SIGKILL", p.cmd.Process.Pid)
	}
}

func (p *process) signal(s syscall.Signal) error {
	if err := syscall.Kill(-p.cmd.Process.Pid, s); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("stop the step: %w", err)
	}
	return nil
}

// reap collects the keeper and the other orphans of a group. They become Refit's
// children when it is a container's first process; otherwise this returns at once.
func reap(group int) {
	for {
		if _, err := syscall.Wait4(-group, nil, 0, nil); err != nil && !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}
