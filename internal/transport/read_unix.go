//go:build unix

package transport

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// pipeCapacity is the most that a pipe holds, after its writer has enlarged it.
const pipeCapacity = 1 << 20

// reader moves a step's output into a capture. It uses poll(2) on blocking pipes:
// Go's own poller needs non-blocking mode, which the keeper's cat would share.
type reader struct {
	files [streams]*os.File
	// polls has an entry for each stream, negative once it has ended, and then the wake pipe.
	polls [streams + 1]unix.PollFd
	buf   []byte
	out   *capture
}

// startReading reads until stop is called. stop collects what the pipes hold at
// that moment, and reports whether all their writers have gone.
func startReading(files [streams]*os.File, wake pipe, out *capture) (stop func() (closed bool)) {
	r := &reader{files: files, buf: make([]byte, readSize), out: out}
	for i, f := range append(files[:], wake.r) {
		r.polls[i] = unix.PollFd{Fd: int32(f.Fd()), Events: unix.POLLIN}
	}
	done := make(chan error, 1)
	go func() { done <- r.run() }()
	return func() bool {
		// A write, because a close goes unseen while a fork elsewhere holds a copy.
		_, err := wake.w.Write([]byte{0})
		out.report(errors.Join(err, <-done))
		return r.polls[standardOutput].Fd < 0 && r.polls[standardError].Fd < 0
	}
}

func (r *reader) run() error {
	for r.polls[streams].Revents == 0 {
		if _, err := r.pass(-1); err != nil {
			return err
		}
	}
	// All that the step printed is in the pipes now. The bound is for a
	// background child that keeps filling them.
	for range pipeCapacity / readSize {
		if more, err := r.pass(0); err != nil || !more {
			return err
		}
	}
	return nil
}

// pass reads once from each stream that is ready within the timeout of poll(2),
// and reports whether a stream may hold more.
func (r *reader) pass(timeout int) (more bool, err error) {
	for {
		if _, err = unix.Poll(r.polls[:], timeout); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	if err != nil {
		return false, fmt.Errorf("wait for the step's output: %w", err)
	}
	for s := range streams {
		if r.polls[s].Fd < 0 || r.polls[s].Revents == 0 {
			continue
		}
		n, err := r.files[s].Read(r.buf)
		r.out.write(s, r.buf[:n])
		if errors.Is(err, io.EOF) {
			r.polls[s].Fd = -1
		} else if err != nil {
			return false, fmt.Errorf("read the step's output: %w", err)
		}
		more = more || n == len(r.buf)
	}
	return more, nil
}
