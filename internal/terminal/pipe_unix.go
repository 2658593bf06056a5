//go:build unix

package terminal

import (
	"os"

	"golang.org/x/sys/unix"
)

// abandoned reports whether a file is a pipe that has no reader.
func abandoned(file *os.File) bool {
	if info, err := file.Stat(); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return false
	}
	polled := []unix.PollFd{{Fd: int32(file.Fd()), Events: unix.POLLOUT}}
	_, err := unix.Poll(polled, 0)
	return err == nil && polled[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
}
