package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

// lingerTime is how long to wait for the end of the output after the step's own.
// It passes in full only if a background child holds the pipes.
const lingerTime = 250 * time.Millisecond

// process is a step, run by the sh on PATH, in a job object that its children join.
// Windows has no keeper: a step outlives Refit, but its output is then a broken pipe.
type process struct {
	cmd *exec.Cmd
	job windows.Handle
	// exited is closed when the step's shell has ended. Its children may live on.
	exited chan struct{}
	// drained is closed when both streams have ended.
	drained chan struct{}
}

func startProcess(ctx context.Context, c Command, out *capture) (*process, error) {
	pipes, err := openPipes(int(streams))
	if err != nil {
		return nil, err
	}
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, errors.Join(err, closePipes(pipes))
	}
	// Cancelling would kill the shell alone; stop reaches the whole job.
	cmd := exec.CommandContext(context.WithoutCancel(ctx), "sh", "-c", c.Script)
	cmd.Env = c.environment(os.Environ())
	cmd.Stdout, cmd.Stderr = pipes[standardOutput].w, pipes[standardError].w
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, closePipes(pipes), windows.CloseHandle(job))
	}
	p := &process{cmd: cmd, job: job, exited: make(chan struct{}), drained: make(chan struct{})}
	out.report(p.joinJob())

	var readers sync.WaitGroup
	for s := range streams {
		out.report(pipes[s].w.Close())
		readers.Go(func() { out.report(read(pipes[s].r, s, out)) })
	}
	go func() {
		readers.Wait()
		out.report(closePipes(pipes))
		close(p.drained)
	}()
	go func() {
		out.report(awaitExit(cmd))
		close(p.exited)
	}()
	return p, nil
}

func (p *process) joinJob() error {
	var assignErr error
	err := p.cmd.Process.WithHandle(func(handle uintptr) {
		assignErr = windows.AssignProcessToJobObject(p.job, windows.Handle(handle))
	})
	if err = errors.Join(err, assignErr); err != nil {
		return fmt.Errorf("track the step's children: %w", err)
	}
	return nil
}

func read(f *os.File, s stream, out *capture) error {
	buf := make([]byte, readSize)
	for {
		n, err := f.Read(buf)
		out.write(s, buf[:n])
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read the step's output: %w", err)
		}
	}
}

// stop ends the whole job at once: Windows has no SIGTERM.
func (p *process) stop() error {
	if err := windows.TerminateJobObject(p.job, 1); err != nil {
		return fmt.Errorf("stop the step: %w", err)
	}
	select {
	case <-p.exited:
		return nil
	case <-time.After(grace):
		return p.cmd.Process.Kill()
	}
}

// release collects the last output. What comes later is read and ignored.
func (p *process) release() error {
	select {
	case <-p.drained:
	case <-time.After(lingerTime):
	}
	return windows.CloseHandle(p.job)
}
