package e2e

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/view"
	"refit.dev/refit/test/sandbox"
)

// pane is refit in a real terminal of 80 by 24, on a tmux server of its own.
type pane struct {
	c      *cluster
	socket string
}

func (c *cluster) inTerminal(env string, args ...string) pane {
	c.t.Helper()
	// A socket's path has to be short.
	dir, err := os.MkdirTemp("", "tmux")
	c.must(err)
	p := pane{c: c, socket: filepath.Join(dir, "s")}
	line := env + " " + fleet.ShellWord(c.binary)
	for _, arg := range args {
		line += " " + fleet.ShellWord(arg)
	}
	p.tmux("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", "trap : INT; "+line+`; echo "exit $?"; read -r _`)
	c.t.Cleanup(func() {
		_ = exec.Command("tmux", "-S", p.socket, "kill-server").Run() //nolint:noctx // The test's context has ended.
		_ = os.RemoveAll(dir)
	})
	return p
}

func (p pane) tmux(args ...string) string {
	p.c.t.Helper()
	cmd := exec.CommandContext(p.c.ctx(), "tmux", append([]string{"-u", "-f", os.DevNull, "-S", p.socket}, args...)...)
	cmd.Env = append(p.c.Env(sandbox.Refit), "CI=", "LC_ALL=C.UTF-8")
	out, err := cmd.CombinedOutput()
	if err != nil {
		p.c.t.Fatalf("tmux %s: %v: %s", args[0], err, out)
	}
	return string(out)
}

// await returns all that was ever shown and not erased, once it has each part.
func (p pane) await(parts ...string) (text string) {
	p.c.t.Helper()
	p.c.eventually("the terminal shows "+strings.Join(parts, ", "), func() error {
		if text = p.tmux("capture-pane", "-p", "-J", "-S", "-"); !containsEach(text, parts) {
			return errors.New(text)
		}
		return nil
	})
	return text
}

func (p pane) coloured() bool {
	return strings.Contains(p.tmux("capture-pane", "-p", "-e"), "\x1b[36m")
}

func TestLiveViewAndWatch(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 4)
	const hostile = "\x1b]2;owned\a\x1b[2Jlater"
	c.patchNode("worker-4", `{"metadata":{"annotations":{"refit.dev/hold":"\u001b]2;owned\u0007\u001b[2Jlater"}}}`)
	// These begin before the CRDs exist.
	watcher, log, stream := c.inTerminal("NO_COLOR=1", "status", "--watch"), c.start("status", "-w"), c.start("status", "-w", "-o", "json")
	watcher.await("There are no rollouts.")
	gate := c.newStepGate()
	driver := c.inTerminal("", "apply", "--yes", "-f", c.rolloutFile(atOnce(2), func(r *api.NodeRollout) {
		r.Spec.InPlace.Steps.Apply = gate.script() + r.Spec.InPlace.Steps.Apply
	}))
	busy := gate.await(2)
	for _, p := range []pane{driver, watcher} {
		text := p.await("workers  Progressing  to version 2", "0 of 4 current, 2 upgrading", busy[0]+"  Restarting", busy[1]+"  Restarting", "Finish  about", "NoSlot", "later")
		if strings.Count(text, "workers  Progressing") != 1 {
			t.Errorf("an old board was left behind:\n%s", text)
		}
		if title := p.tmux("display-message", "-p", "#{pane_title}"); strings.Contains(title, "owned") {
			t.Errorf("%q has set the title", hostile)
		}
	}
	if !driver.coloured() || watcher.coloured() {
		t.Errorf("coloured: %t by default, %t with NO_COLOR", driver.coloured(), watcher.coloured())
	}
	watcher.tmux("resize-window", "-x", "50")
	gate.open()
	if text := driver.await("(3 of 4 current)", "workers: Incomplete", "exit 3"); strings.Contains(text, "Pace ") {
		t.Errorf("the board was left behind:\n%s", text)
	}
	// What a narrower window has pushed off its top is out of reach.
	watcher.await("workers  Incomplete", " 75%", "No engine is running")
	if text := watcher.tmux("capture-pane", "-p"); strings.Count(text, "%") != 1 {
		t.Errorf("an old board was left behind:\n%s", text)
	}
	watcher.tmux("send-keys", "C-c")
	watcher.await("workers: Incomplete", "exit 0")

	log.awaitOutput("workers  Incomplete (3 of 4 current, 1 held)")
	stream.awaitOutput(`"phase": "Incomplete"`)
	for _, p := range []*process{log, stream} {
		p.signal(os.Interrupt)
		if strings.ContainsAny(p.wantExit(0).output.String(), "\x1b\r") {
			t.Errorf("%s has control characters", p)
		}
	}
	log.wantOutput(busy[0] + "  Restarting")
	phases := map[api.RolloutPhase]bool{}
	for documents := json.NewDecoder(strings.NewReader(stream.stdout.String())); documents.More(); {
		var status view.Status
		c.must(documents.Decode(&status))
		for _, r := range status.Rollouts {
			phases[r.Phase] = true
		}
	}
	if !phases[api.RolloutProgressing] || !phases[api.RolloutIncomplete] {
		t.Errorf("the stream has the phases %v", phases)
	}

	named := c.start("status", defaultPool, "-w")
	named.awaitOutput("workers: Incomplete")
	c.adminKubectl("delete", "noderollout", defaultPool)
	named.wantExit(1).wantOutput("the rollout workers was deleted")
	c.refit("status", "absent", "-w").wantExit(2)
}
