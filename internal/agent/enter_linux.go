package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"refit.dev/refit/internal/transport/host"
)

// Enter returns a shell in the namespaces and the root of another process, which for a pod with hostPID is
// the host's PID 1. It takes no program from the agent's image, and only /bin/sh from the host.
func Enter(pid int) (host.Shell, error) {
	proc := fmt.Sprintf("/proc/%d/", pid)
	theirs, err := os.Readlink(proc + "ns/mnt")
	if err != nil {
		return nil, fmt.Errorf("cannot enter the host; the agent's container must be privileged and run as root: %w", err)
	}
	if own, _ := os.Readlink("/proc/thread-self/ns/mnt"); own == theirs {
		return nil, errors.New("there is no host to enter, since PID 1 has the agent's own mounts: give its pod hostPID, or pass --on-host if it runs outside a container")
	}
	return func(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) (exit int, err error) {
		// Namespaces belong to a thread, and a child gets those of the thread that starts it.
		onSpareThread(func() {
			if err = join(proc); err != nil {
				err = host.Refused(fmt.Errorf("cannot enter the host: %w", err))
				return
			}
			exit, err = runShell(ctx, hostPath, stdin, stdout, stderr)
		})
		return exit, err
	}, nil
}

// onSpareThread runs f on a thread that ends with it, and so serves nothing else.
func onSpareThread(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			f()
			return
		}
		// The main thread never ends, and stands for the process: whoever enters the container by its PID gets that thread's namespaces.
		defer runtime.UnlockOSThread()
		onSpareThread(f)
	}()
	<-done
}

// join moves the calling thread to where a process is.
func join(proc string) error {
	// All are opened first, since the path means something else afterwards.
	var files []*os.File
	for _, name := range []string{"root", "ns/cgroup", "ns/ipc", "ns/uts", "ns/net", "ns/pid", "ns/mnt"} {
		file, err := os.Open(proc + name)
		if errors.Is(err, os.ErrNotExist) && name == "ns/cgroup" {
			continue
		} else if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		files = append(files, file)
	}
	// The kernel lets no thread change its mount namespace while it shares its root with others.
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	for _, namespace := range files[1:] {
		if err := unix.Setns(int(namespace.Fd()), 0); err != nil {
			return fmt.Errorf("join %s: %w", namespace.Name(), err)
		}
	}
	if err := unix.Fchdir(int(files[0].Fd())); err != nil {
		return os.NewSyscallError("fchdir", err)
	}
	return os.NewSyscallError("chroot", unix.Chroot("."))
}
