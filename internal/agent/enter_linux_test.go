package agent

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestTheMainThreadNeverEntersTheHost(t *testing.T) {
	for range 500 {
		thread := unix.Getpid()
		if onSpareThread(func() { thread = unix.Gettid() }); thread == unix.Getpid() {
			t.Fatal("it ran on the main thread, or not at all")
		}
	}
}
