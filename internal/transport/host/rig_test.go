//go:build linux

package host

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/transport"
)

// patience is how long a test waits for what should happen at once.
const patience = 60 * time.Second

// rig is a host: a real shell with a journal of its own, and a folder through which test and step signal to each other.
type rig struct {
	*testing.T
	scratch, journal string
	// bin comes first in the host's PATH, and holds its sh.
	bin string
}

// eachShell runs a test with the shells that hosts have as sh. Busybox brings its own tools too.
func eachShell(t *testing.T, test func(rig)) {
	t.Parallel()
	for _, name := range []string{"dash", "bash", "busybox"} {
		t.Run(name, func(t *testing.T) { test(newRig(t, name)) })
	}
}

func newRig(t *testing.T, shell string) rig {
	t.Parallel()
	// Not t.TempDir: a supervisor tidies up after the result is out, and would race its removal.
	top, err := os.MkdirTemp("", "refit-host-")
	r := rig{t, top, filepath.Join(top, "it's a $journal", "steps"), filepath.Join(top, "bin")}
	r.must(err)
	t.Cleanup(func() { r.eventually("the folder to be removed", func() bool { return os.RemoveAll(top) == nil }) })
	program, err := exec.LookPath(shell)
	r.must(err)
	r.must(os.Mkdir(r.bin, 0o755))
	tools := "sh"
	if shell == "busybox" {
		tools += " cat date env grep ln mkdir mkfifo mv readlink rm setsid sleep stat sync tail tee wc"
	}
	for name := range strings.FieldsSeq(tools) {
		r.must(os.Symlink(program, filepath.Join(r.bin, name)))
	}
	return r
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) shell(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	cmd := exec.CommandContext(ctx, filepath.Join(r.bin, "sh"), "-s")
	cmd.Env = []string{"PATH=" + r.bin, "INHERITED=yes"}
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdin, stdout, stderr, 5*time.Second
	if err := cmd.Start(); err != nil {
		return 0, Unreached(err)
	}
	if err := cmd.Wait(); !cmd.ProcessState.Exited() {
		return 0, errors.Join(errors.New("connection lost"), err)
	}
	return cmd.ProcessState.ExitCode(), nil
}

// command runs script in the folder. There, "await FILE" blocks until the file exists
// or the test is over, "runs" gets a line for each run, and "group" holds the process group's ID.
func (r rig) command(id, script string) transport.Command {
	const prelude = `cd "$SCRATCH"; echo $$ >group; echo run >>runs
await() { until [ -e "$1" ]; do [ -d "$SCRATCH" ] || exit; sleep 0.05; done; }
`
	return transport.Command{Step: api.StepApply, ID: id, Script: prelude + script, Env: []string{"SCRATCH=" + r.scratch}, Timeout: 5 * patience}
}

func (r rig) start(ctx context.Context, sh Shell, c transport.Command, options ...Option) func() transport.Outcome {
	return Start(ctx, sh, c, append([]Option{StateDir(r.journal)}, options...)...)
}

func (r rig) run(c transport.Command) transport.Outcome { return r.start(r.Context(), r.shell, c)() }

func resumed(c transport.Command) transport.Command {
	c.Resume, c.Detached = true, false
	return c
}

func (r rig) want(got transport.Outcome, end api.StepEnd, code int32, text string) {
	r.Helper()
	if got.Step != api.StepApply || got.End != end || got.ExitCode != code || !strings.Contains(got.Output, text) {
		r.Fatalf("outcome = %+v, want %s, %d and %q", got, end, code, text)
	}
}

func (r rig) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(r.scratch, name))
	return string(content)
}

func (r rig) wantRuns(want int) {
	r.Helper()
	if got := strings.Count(r.read("runs"), "\n"); got != want {
		r.Fatalf("the step ran %d times, want %d", got, want)
	}
}

// proceed ends an "await go".
func (r rig) proceed() { r.must(os.WriteFile(filepath.Join(r.scratch, "go"), nil, 0o600)) }

func (r rig) await(name string) {
	r.Helper()
	r.eventually("the file "+name, func() bool {
		_, err := os.Stat(filepath.Join(r.scratch, name))
		return err == nil
	})
}

func (r rig) eventually(what string, happened func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("still waiting for %s", what)
		}
	}
}

// processOf returns the parent and the group of a process that has not ended.
func processOf(pid string) (parent, group string) {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if err != nil || len(fields) < 3 || fields[0] == "Z" {
		return "", ""
	}
	return fields[1], fields[2]
}

func (r rig) stepGroup() string { return strings.TrimSpace(r.read("group")) }

// supervisor is the process ID of the running step's supervisor, which leads the group of the step's parent.
func (r rig) supervisor() int {
	parent, _ := processOf(r.stepGroup())
	_, group := processOf(parent)
	pid, err := strconv.Atoi(group)
	if err != nil || pid <= 1 {
		r.Fatalf("the supervisor is %q", group)
	}
	return pid
}

func (r rig) awaitNoProcess(group string) {
	r.Helper()
	r.eventually("the end of process group "+group, func() bool {
		all, err := os.ReadDir("/proc")
		r.must(err)
		for _, process := range all {
			if _, of := processOf(process.Name()); of == group {
				return false
			}
		}
		return true
	})
}
