// Package sweep runs rollouts with one engine after another, each of which is killed the first
// time that some kind of write has been stored, before it hears so, or that some step has run.
package sweep

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/manifest"
	"refit.dev/refit/test/sandbox"
)

// patience is how long one engine may live without the rollouts being complete.
const patience = 3 * time.Minute

// Sweep remembers the kinds of write and act that have had their kill.
type Sweep struct {
	t       *testing.T
	cluster *sandbox.Cluster
	client  *kube.Client
	// command starts an engine. dir holds its process ID and its output, and a folder for each step that has killed one.
	command []string
	dir     string
	kills   int

	mu     sync.Mutex
	engine *os.Process
	seen   map[string]bool
}

// New prepares to run "refit controller" with these flags, and installs the CRDs.
func New(t *testing.T, cluster *sandbox.Cluster, flags ...string) *Sweep {
	t.Helper()
	s := &Sweep{t: t, cluster: cluster, dir: t.TempDir(), seen: map[string]bool{}}
	refit, err := sandbox.BuildRefit(t.Context())
	s.must(err)
	s.client, err = kube.New(cluster.Config)
	s.must(err)
	s.must(s.client.Install(t.Context()))
	s.command = slices.Concat([]string{refit, "controller"}, flags, cluster.Proxy(t, s.tap))
	return s
}

func (s *Sweep) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *Sweep) tap(response *http.Response) error {
	if response.Request.Method == http.MethodGet || response.StatusCode >= http.StatusMultipleChoices || response.Request.URL.Query().Has("dryRun") {
		return nil
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	kind := kindOfWrite(response.Request, body)
	s.mu.Lock()
	defer s.mu.Unlock()
	if kind == "" || s.seen[kind] {
		return nil
	}
	s.seen[kind] = true
	_ = s.engine.Kill()
	return errors.New("the engine is killed")
}

// Killing returns a script that, at the end of its first run, kills the engine that has started it, unless that is dead already.
// It must run among this machine's processes.
func (s *Sweep) Killing(rollout string, step api.Step, script string) string {
	return fmt.Sprintf("engine=$(cat %[1]s)\n(\n%[3]s\n) || exit\n"+`if mkdir %[2]s && [ "$engine" = "$(cat %[1]s)" ]; then kill -9 "$engine" || :; fi 2>/dev/null`,
		fleet.ShellWord(filepath.Join(s.dir, "pid")), fleet.ShellWord(filepath.Join(s.dir, rollout+" step "+string(step))), script)
}

// Store creates the rollouts of a file.
func (s *Sweep) Store(file string) {
	s.t.Helper()
	rollouts, err := manifest.Load([]string{file}, nil)
	s.must(err)
	for _, r := range rollouts {
		_, err := s.client.Rollouts.Create(s.t.Context(), r.NodeRollout, metav1.CreateOptions{})
		s.must(err)
	}
}

// Relay starts one engine after another, until one lives to see the stored rollouts complete.
func (s *Sweep) Relay() {
	s.t.Helper()
	for !s.leg() {
		s.kills++
	}
}

// leg runs one engine, and reports whether it saw the rollouts complete.
func (s *Sweep) leg() (finished bool) {
	s.t.Helper()
	// Pdeathsig fires when the thread that forked ends, not the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd, ended := s.start(), make(chan struct{})
	go func() {
		defer close(ended)
		// Its state is looked at below.
		_ = cmd.Wait()
	}()
	defer func() {
		_ = cmd.Process.Kill()
		if <-ended; cmd.ProcessState.Exited() {
			s.t.Fatalf("the engine ended by itself:\n%s", s.output())
		}
		// Its holder is known to be dead, so the next one need not wait for it to lapse.
		_ = s.cluster.Client.CoordinationV1().Leases(api.LeaseNamespace).Delete(s.t.Context(), api.LeaseName, metav1.DeleteOptions{})
	}()
	for deadline := time.Now().Add(patience); ; {
		select {
		case <-ended:
			return false
		case <-time.After(2 * time.Second):
		}
		open := s.unfinished()
		if open == nil {
			return true
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("nothing moves in %s: %+v\n%s", open.Name, open.Status, s.output())
		}
	}
}

func (s *Sweep) start() *exec.Cmd {
	s.t.Helper()
	log, err := os.Create(filepath.Join(s.dir, "output"))
	s.must(err)
	defer func() { s.must(log.Close()) }()
	cmd := exec.CommandContext(s.t.Context(), s.command[0], s.command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.cluster.Dir, s.cluster.Env(sandbox.Refit), log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.must(cmd.Start())
	s.engine = cmd.Process
	s.must(os.WriteFile(filepath.Join(s.dir, "pid"), []byte(strconv.Itoa(s.engine.Pid)), 0o600))
	return cmd
}

func (s *Sweep) output() []byte {
	text, err := os.ReadFile(filepath.Join(s.dir, "output"))
	s.must(err)
	return text
}

// unfinished returns a stored rollout that is not complete and wound down, if there is one.
func (s *Sweep) unfinished() *api.NodeRollout {
	s.t.Helper()
	rollouts, err := s.client.Rollouts.List(s.t.Context(), metav1.ListOptions{})
	s.must(err)
	for _, r := range rollouts.Items {
		if r.Status.Phase != api.RolloutComplete || len(r.Finalizers) > 0 {
			return &r
		}
	}
	return nil
}

// Want logs the kinds that have had their kill, and requires that some kind has each of these texts in its name.
func (s *Sweep) Want(texts ...string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	entries, err := os.ReadDir(s.dir)
	s.must(err)
	for _, entry := range entries {
		if entry.IsDir() {
			s.seen[entry.Name()] = true
		}
	}
	kinds := strings.Join(slices.Sorted(maps.Keys(s.seen)), "\n")
	s.t.Logf("%d kills, after %d kinds:\n%s", s.kills, len(s.seen), kinds)
	for _, text := range texts {
		if !strings.Contains(kinds, text) {
			s.t.Errorf("no engine was killed after: %s", text)
		}
	}
}
