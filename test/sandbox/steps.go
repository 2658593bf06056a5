package sandbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Steps are scripts for sh -c that act on the simulated machine named by
// REFIT_NODE. They exit 255, as ssh does, if it is down or unknown. Each is one
// line that ends the shell only on failure, so a test may put commands before
// and after it.
type Steps struct {
	// Version prints the running version.
	Version string
	// Stage takes the node's StageTime, and records REFIT_VERSION as staged.
	Stage string
	// Apply starts a reboot into REFIT_VERSION, and returns once the machine is
	// down. Without a version it boots the staged one, or else the same again.
	Apply string
	// RestartService is like Apply, but the boot ID and the pods stay as they are.
	RestartService string
}

// The scripts read versions from files. For acts they write a line to one
// shared FIFO, and wait for the answer on a FIFO named after their process ID.
const (
	versionScript = `dir=%s; { read -r version <"$dir/versions/$REFIT_NODE"; } 2>/dev/null || ` +
		`{ echo "$REFIT_NODE: the machine is down or unknown" >&2; exit 255; }; printf '%%s\n' "$version"`
	actScript = `dir=%s; [ -p "$dir/$$" ] || mkfifo "$dir/$$" || exit 255; ` +
		`{ printf '%%s\n' "$$ %s $REFIT_NODE $REFIT_VERSION" >"$dir/requests" && read -r answer <&3; } 3<>"$dir/$$" || exit 255; ` +
		`[ "$answer" = ok ] || { echo "$REFIT_NODE: $answer" >&2; exit 255; }`
)

const (
	actStage   = "stage"
	actReboot  = "reboot"
	actService = "service"
)

// Steps returns the scripts for this cluster's machines.
func (c *Cluster) Steps() Steps {
	dir := c.kubelet.quotedStepsDir()
	return Steps{
		Version:        fmt.Sprintf(versionScript, dir),
		Stage:          fmt.Sprintf(actScript, dir, actStage),
		Apply:          fmt.Sprintf(actScript, dir, actReboot),
		RestartService: fmt.Sprintf(actScript, dir, actService),
	}
}

func (k *kubelet) quotedStepsDir() string {
	return "'" + strings.ReplaceAll(k.stepsDir, "'", `'\''`) + "'"
}

// publishVersion keeps a file for each machine that can be reached.
func (k *kubelet) publishVersion(node string, s state) error {
	path := filepath.Join(k.stepsDir, "versions", node)
	if s.power == down {
		return os.RemoveAll(path)
	}
	partial := filepath.Join(k.stepsDir, "partial", node)
	if err := os.WriteFile(partial, []byte(s.running+"\n"), 0o600); err != nil {
		return err
	}
	return os.Rename(partial, path)
}

func (k *kubelet) serveSteps() error {
	for _, dir := range []string{"versions", "partial"} {
		if err := os.MkdirAll(filepath.Join(k.stepsDir, dir), 0o700); err != nil {
			return err
		}
	}
	path := filepath.Join(k.stepsDir, "requests")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return fmt.Errorf("create %s: %w", path, err)
	}
	// Being a writer too, the reader sees no end of file between scripts.
	requests, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	context.AfterFunc(k.ctx, func() { k.fail(requests.Close()) })
	k.tasks.Go(func() {
		lines := bufio.NewScanner(requests)
		for lines.Scan() {
			line := lines.Text()
			k.tasks.Go(func() { k.fail(k.serve(line)) })
		}
		k.fail(lines.Err())
	})
	return nil
}

func (k *kubelet) serve(line string) error {
	fields := strings.SplitN(line, " ", 4)
	if _, err := strconv.Atoi(fields[0]); err != nil || len(fields) != 4 {
		return fmt.Errorf("a step sent the malformed request %q", line)
	}
	if fields[1] == actCreate || fields[1] == actDelete {
		return reply(filepath.Join(k.stepsDir, fields[0]), k.askCloud(fields[1], fields[2], fields[3]))
	}
	answer := "ok"
	// A rollout that targets an osImage passes all of it as the version.
	if err := k.act(fields[1], fields[2], strings.TrimPrefix(fields[3], OSImagePrefix)); err != nil {
		answer = err.Error()
	}
	return reply(filepath.Join(k.stepsDir, fields[0]), answer)
}

func (k *kubelet) act(act, node, version string) error {
	m := k.machine(node)
	switch {
	case m == nil:
		return errors.New("no such machine")
	case act == actStage:
		return m.stage(version)
	case act == actService:
		return m.restart(version, restartingService)
	default:
		return m.restart(version, down)
	}
}

// reply removes the FIFO before it answers, since the script may go on to
// make another. A script that was killed meanwhile is no error.
func reply(path, answer string) error {
	fifo, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	removeErr := os.Remove(path)
	_, writeErr := fifo.WriteString(answer + "\n")
	return errors.Join(removeErr, writeErr, fifo.Close())
}

// RunStep runs a script as Refit would, and returns what it printed, trimmed.
func RunStep(ctx context.Context, script, node, version string, env ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "sh", "-c", script)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "REFIT_NODE=" + node, "REFIT_VERSION=" + version}, env...)
	out, err := cmd.CombinedOutput()
	text := strings.TrimSpace(string(out))
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, text)
	}
	return text, nil
}
