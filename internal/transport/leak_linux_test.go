package transport

import (
	"errors"
	"os"
	"strconv"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	api "refit.dev/refit/api/v1alpha1"
)

// As a container's first process, Refit inherits every orphan. A subreaper does too.
func TestLeavesNoZombieAsFirstProcess(t *testing.T) {
	subreaper := func(on uintptr) {
		if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, on, 0, 0, 0); err != nil {
			t.Fatal(err)
		}
	}
	subreaper(1)
	defer subreaper(0)
	got := Local{}.Start(t.Context(), Command{Script: "sleep 0.1 & printf $$"})()
	group, err := strconv.Atoi(got.Stdout)
	if err != nil {
		t.Fatal(err)
	}
	eventually(t, "the group to be reaped", func() bool { return errors.Is(syscall.Kill(-group, 0), syscall.ESRCH) })
}

func TestLeavesNoOpenFile(t *testing.T) {
	openAfterStep := func() int {
		wantEnd(t, Local{}.Start(t.Context(), Command{Script: "sleep 0.1 &"})(), api.StepExited)
		files, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			t.Fatal(err)
		}
		return len(files)
	}
	if first, second := openAfterStep(), openAfterStep(); second > first {
		t.Errorf("open files grew from %d to %d", first, second)
	}
}
