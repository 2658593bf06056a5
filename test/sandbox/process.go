package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
)

const logTailLines = 15

// process is a component of the control plane. It can be started again after Close.
type process struct {
	name, path, log string
	args, env       []string

	mu     sync.Mutex
	kill   context.CancelFunc // nil while it is meant to be stopped
	exited chan struct{}
	result error // readable once exited is closed
}

func (p *process) start() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.kill != nil {
		return fmt.Errorf("%s is running already", p.name)
	}
	log, err := os.OpenFile(p.log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	ctx, kill := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, p.path, p.args...)
	cmd.Stdout, cmd.Stderr = log, log
	// Rarer garbage collection spends memory to save the scarcer CPU.
	cmd.Env = append([]string{"GOGC=300"}, p.env...)
	if runtime.GOARCH != "amd64" {
		cmd.Env = append(cmd.Env, "ETCD_UNSUPPORTED_ARCH="+runtime.GOARCH)
	}
	// Its own process group keeps a terminal's Ctrl-C away from it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}

	started, exited := make(chan error), make(chan struct{})
	go func() {
		// Pdeathsig fires when the thread that forked ends, not the process.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.result = cmd.Wait()
			close(exited)
		}
	}()
	if err := errors.Join(<-started, log.Close()); err != nil {
		kill()
		return fmt.Errorf("start %s: %w", p.name, err)
	}
	p.kill, p.exited = kill, exited
	return nil
}

// crashed returns an error if the process has ended without being told to.
func (p *process) crashed() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.kill == nil {
		return nil
	}
	select {
	case <-p.exited:
		return errors.Join(fmt.Errorf("%s ended by itself", p.name), p.result)
	default:
		return nil
	}
}

// Close kills the process and waits for it. It fails if it had crashed before.
func (p *process) Close() error {
	err := p.crashed()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.kill != nil {
		p.kill()
		<-p.exited
		p.kill = nil
	}
	return err
}

func (p *process) tail() string {
	data, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "\n")
}
