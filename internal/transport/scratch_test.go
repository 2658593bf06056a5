//go:build unix

package transport

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	api "refit.dev/refit/api/v1alpha1"
)

// patience is how long a test waits for what should happen at once.
const patience = 60 * time.Second

// scratch is a folder through which a test and its step signal to each other.
type scratch struct {
	t   *testing.T
	dir string
}

func newScratch(t *testing.T) scratch {
	t.Parallel()
	return scratch{t, t.TempDir()}
}

// command runs script in the folder. There, "await FILE" blocks until the file
// exists or the test is over, and the file "group" holds the process group's ID.
func (s scratch) command(script string) Command {
	const prelude = `cd "$SCRATCH"; echo $$ >group
await() { until [ -e "$1" ]; do [ -d "$SCRATCH" ] || exit; sleep 0.02; done; }
`
	return Command{Step: api.StepApply, Script: prelude + script, Env: []string{"SCRATCH=" + s.dir}, Timeout: patience}
}

func (s scratch) touch(name string) {
	s.t.Helper()
	if err := os.WriteFile(filepath.Join(s.dir, name), nil, 0o600); err != nil {
		s.t.Fatal(err)
	}
}

func (s scratch) has(name string) bool {
	_, err := os.Stat(filepath.Join(s.dir, name))
	return err == nil
}

func (s scratch) await(name string) {
	s.t.Helper()
	eventually(s.t, "the file "+name, func() bool { return s.has(name) })
}

func (s scratch) group() string {
	s.t.Helper()
	id, err := os.ReadFile(filepath.Join(s.dir, "group"))
	if err != nil {
		s.t.Fatal(err)
	}
	return strings.TrimSpace(string(id))
}

// awaitNoProcess waits until nothing runs in the step's group, the keeper included.
func (s scratch) awaitNoProcess() {
	s.t.Helper()
	group := s.group()
	eventually(s.t, "the end of process group "+group, func() bool {
		table, err := exec.CommandContext(s.t.Context(), "ps", "-A", "-o", "pgid=", "-o", "stat=").Output()
		if err != nil {
			s.t.Fatal(err)
		}
		for row := range strings.Lines(string(table)) {
			if fields := strings.Fields(row); fields[0] == group && !strings.HasPrefix(fields[1], "Z") {
				return false
			}
		}
		return true
	})
}

func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

func wantEnd(t *testing.T, got Outcome, end api.StepEnd) {
	t.Helper()
	if got.End != end || got.ExitCode != 0 || strings.Contains(got.Output, "refit:") {
		t.Fatalf("outcome = %+v, want the end %s", got, end)
	}
}
