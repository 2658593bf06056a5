//go:build linux

package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/transport"
)

// bothWays runs a test without an ID and with one.
func bothWays(t *testing.T, test func(r rig, id string)) {
	t.Parallel()
	for name, id := range map[string]string{"inline": "", "journalled": "act"} {
		t.Run(name, func(t *testing.T) { eachShell(t, func(r rig) { test(r, id) }) })
	}
}

func TestOutcome(t *testing.T) {
	tests := []struct {
		script         string
		end            api.StepEnd
		code           int32
		output, stdout string
	}{
		{"printf 1877.10", api.StepExited, 0, "1877.10", "1877.10"},
		{`printf '\033[1mbad\033[0m\n' >&2; exit 69`, api.StepExited, 69, "bad\n", ""},
		{"echo last; kill $$", api.StepKilled, 0, "last\n", "last\n"},
		{"exit 143", api.StepKilled, 0, "", ""},
		{"kill -9 0", api.StepKilled, 0, "", ""},
		{`cat; wait; echo $# "$PWD" "$(umask)" "${INHERITED-clean}"`, api.StepExited, 0, "0 / 0022 clean\n", "0 / 0022 clean\n"},
		{"for n in 3 4 7 8 9; do (: <&$n) 2>/dev/null && echo $n; done; true", api.StepExited, 0, "", ""},
		{"yes | head -n 100000; printf end", api.StepExited, 0, strings.Repeat("y\n", 29) + "end", strings.Repeat("y\n", 29) + "end"},
	}
	bothWays(t, func(r rig, id string) {
		for i, tt := range tests {
			c := transport.Command{Step: api.StepStage, Script: tt.script}
			if id != "" {
				c.ID = fmt.Sprint(id, i)
			}
			want := transport.Outcome{StepResult: api.StepResult{Step: c.Step, End: tt.end, ExitCode: tt.code, Output: tt.output}, Stdout: tt.stdout}
			if got := r.run(c); got != want {
				r.Errorf("%s: outcome = %+v, want %+v", tt.script, got, want)
			}
		}
		if _, err := os.Stat(r.journal); (err == nil) != (id != "") {
			r.Errorf("the journal: %v", err)
		}
	})
}

func TestValuesStayText(t *testing.T) {
	value := "'; touch pasted; ' \"$(touch pasted)\" `touch pasted` \\ %s\n}\nexit\n"
	for b := 1; b < 256; b++ {
		value += string([]byte{byte(b)})
	}
	bothWays(t, func(r rig, id string) {
		c := r.command(id, `printf %s "$VALUE" >value; cat /proc/$$/cmdline /proc/$PPID/cmdline >cmdline # 'unbalanced`)
		c.Env = append(c.Env, "VALUE="+value)
		r.want(r.run(c), api.StepExited, 0, "")
		if got := r.read("value"); got != value {
			r.Errorf("value = %q, want %q", got, value)
		}
		if line := r.read("cmdline"); line == "" || strings.Contains(line, "pasted") || strings.Contains(line, "VALUE") {
			r.Errorf("the command lines were %q", line)
		}
	})
}

func TestBadCommands(t *testing.T) {
	r := newRig(t, "dash")
	for want, c := range map[string]transport.Command{
		"is not 1 to 255":   {ID: "../up"},
		`its ID ""`:         {Resume: true},
		"is no name":        {Env: []string{"a;b=c"}},
		"variable A holds":  {Env: []string{"A=\x00"}},
		"script or boot ID": {Script: "\x00"},
	} {
		c.Step = api.StepApply
		r.want(r.run(c), api.StepNotStarted, 0, want)
	}
}

func TestBootID(t *testing.T) {
	bothWays(t, func(r rig, id string) {
		c := r.command(id, "")
		c.BootID = "another"
		r.want(r.run(c), api.StepNotStarted, 0, "another machine")
		r.wantRuns(0)
		boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
		r.must(err)
		c.BootID = strings.TrimSpace(string(boot))
		r.want(r.run(c), api.StepExited, 0, "")
	})
}

// This host has no UUID that a test could count on. test/realnode has the case of one that matches.
func TestNothingRunsOnAnotherMachine(t *testing.T) {
	bothWays(t, func(r rig, id string) {
		grep, err := exec.LookPath("grep")
		r.must(err)
		if err := os.Symlink(grep, filepath.Join(r.bin, "grep")); !errors.Is(err, fs.ErrExist) {
			r.must(err)
		}
		c := r.command(id, "")
		c.Route.Machine = fleet.Identity{BootID: "another", SystemUUID: "-e '$(exit)"}
		r.want(r.run(c), api.StepNotStarted, 0, "leads to another machine")
		if id != "" {
			// Another machine cannot tell that the step has not begun.
			c := resumed(c)
			c.Timeout = time.Second
			r.want(r.start(r.Context(), r.shell, c, func(a *act) { a.grace, a.slack = 0, 0 })(), api.StepLost, 0, "")
		}
		if _, err := os.Stat(r.journal); !errors.Is(err, fs.ErrNotExist) {
			r.Errorf("another machine has got a journal: %v", err)
		}
		r.wantRuns(0)
		boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
		r.must(err)
		c.Route.Machine.BootID = strings.TrimSpace(string(boot))
		r.want(r.run(c), api.StepExited, 0, "")
	})
}

func TestTimeoutEndsTheGroup(t *testing.T) {
	bothWays(t, func(r rig, id string) {
		c := r.command(id, "echo working; (trap '' TERM; await never) & await never")
		c.Timeout = 3 * time.Second
		r.want(r.start(r.Context(), r.shell, c, func(a *act) { a.slack = patience })(), api.StepTimedOut, 0, "working")
		r.awaitNoProcess(r.stepGroup())
	})
}

func TestADetachedStepHasTimeToEnd(t *testing.T) {
	eachShell(t, func(r rig) {
		c := r.command("act", "trap 'sleep 3; echo tidied; exit' TERM; await never")
		c.Timeout, c.Detached = 3*time.Second, true
		r.want(r.start(r.Context(), r.shell, c, func(a *act) { a.grace, a.slack = Grace, 0 })(), api.StepTimedOut, 0, "tidied")
	})
}

func TestFlood(t *testing.T) {
	bothWays(t, func(r rig, id string) {
		r.want(r.run(r.command(id, "cat /dev/zero")), api.StepFlooded, 0, "")
		r.awaitNoProcess(r.stepGroup())
		for _, name := range []string{"output", "stdout"} {
			r.eventually("the output to be cut", func() bool {
				file, err := os.Stat(filepath.Join(r.journal, id, "1", name))
				return id == "" || (err == nil && file.Size() <= 16<<10)
			})
		}
	})
}

func TestCancelStopsAndAllowsAnotherRun(t *testing.T) {
	bothWays(t, func(r rig, id string) {
		ctx, cancel := context.WithCancel(r.Context())
		c := r.command(id, "touch ready; await go")
		wait := r.start(ctx, r.shell, c)
		r.await("ready")
		cancel()
		r.want(wait(), api.StepKilled, 0, "")
		r.awaitNoProcess(r.stepGroup())
		r.proceed()
		r.want(r.run(c), api.StepExited, 0, "")
		r.wantRuns(2)
	})
}

func TestBackgroundChildIsLeftAlone(t *testing.T) {
	bothWays(t, func(r rig, id string) {
		script := "(await go; touch survived) & echo scheduled"
		if id != "" {
			script = "(await go; head -c 300000 /dev/zero && touch survived) & echo scheduled"
		}
		r.want(r.run(r.command(id, script)), api.StepExited, 0, "scheduled")
		r.proceed()
		r.await("survived")
	})
}
