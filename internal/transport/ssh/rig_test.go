//go:build linux

package ssh

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/transport"
	"refit.dev/refit/internal/transport/host"
)

// patience is how long a test waits for what should happen at once.
const patience = 90 * time.Second

// rig is a machine that runs Refit. Its home is a new folder, with the key "id", which every server accepts.
type rig struct {
	*testing.T
	home, user string
	env        map[string]string
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	// Not t.TempDir: a socket's path must be short, and a supervisor tidies up after the result is out.
	home, err := os.MkdirTemp("", "refit-ssh-")
	r := &rig{T: t, home: home, env: map[string]string{}}
	r.must(err)
	t.Cleanup(func() { r.eventually("the home to be removed", func() bool { return os.RemoveAll(home) == nil }) })
	current, err := user.Current()
	r.must(err)
	r.user = current.Username
	r.write("authorized_keys", r.keygen("id", "ed25519"))
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.home, name) }

func (r *rig) write(name, text string) {
	r.Helper()
	r.must(os.MkdirAll(filepath.Dir(r.path(name)), 0o700))
	r.must(os.WriteFile(r.path(name), []byte(text), 0o700))
}

func (r *rig) read(name string) string {
	content, _ := os.ReadFile(r.path(name))
	return string(content)
}

// tool runs a program of OpenSSH in the home.
func (r *rig) tool(program string, args ...string) string {
	r.Helper()
	cmd := exec.CommandContext(r.Context(), program, args...)
	cmd.Dir, cmd.Env = r.home, []string{"HOME=" + r.home, "SSH_AUTH_SOCK=" + r.env["SSH_AUTH_SOCK"]}
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return string(out)
}

// keygen makes a key and returns its public line.
func (r *rig) keygen(name, kind string) string {
	r.Helper()
	r.must(os.MkdirAll(filepath.Dir(r.path(name)), 0o700))
	args := []string{"-q", "-t", kind, "-N", "", "-f", name}
	if kind == "rsa" {
		args = append(args, "-b", "2048")
	}
	r.tool("ssh-keygen", args...)
	return r.read(name + ".pub")
}

func (r *rig) startAgent() {
	r.env["SSH_AUTH_SOCK"] = r.path("agent")
	cmd := exec.CommandContext(r.Context(), "ssh-agent", "-D", "-a", r.path("agent"))
	cmd.Env = []string{"SSH_ASKPASS=/bin/false"}
	r.must(cmd.Start())
	r.Cleanup(func() { _ = cmd.Wait() })
	r.await("agent")
}

func (r *rig) eventually(what string, happened func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("still waiting for %s", what)
		}
	}
}

func (r *rig) await(name string) {
	r.Helper()
	r.eventually("the file "+name, func() bool {
		_, err := os.Stat(r.path(name))
		return err == nil
	})
}

func (r *rig) machine() Machine {
	return Machine{User: r.user, Home: r.home, Getenv: func(name string) string { return r.env[name] }}
}

func (r *rig) transport() *Transport {
	t := New(nil, r.machine(), host.StateDir(r.path("journal")))
	t.pool.silence = patience
	return t
}

// command runs script in the home. There, "await FILE" blocks until the file exists or the test is over.
func (r *rig) command(spec *api.SSH, script string) transport.Command {
	const prelude = `cd "$RIG"; await() { until [ -e "$1" ]; do [ -d "$RIG" ] || exit; sleep 0.05; done; }` + "\n"
	return transport.Command{
		Step: api.StepApply, Script: prelude + script, Env: []string{"RIG=" + r.home}, Timeout: patience,
		Route: fleet.Route{Transport: api.TransportSSH, SSH: spec, Node: "node-1", Address: "127.0.0.1"},
	}
}

func (r *rig) want(got transport.Outcome, end api.StepEnd, texts ...string) {
	r.Helper()
	for _, text := range append(texts, "") {
		if got.End != end || got.ExitCode != 0 || !strings.Contains(got.Output, text) || strings.Contains(got.Output, "PRIVATE") {
			r.Fatalf("outcome = %+v, want %s and %q", got, end, text)
		}
	}
}

// reaches requires that a step runs on this server, over a new connection.
func (r *rig) reaches(s *server, spec *api.SSH) {
	r.Helper()
	r.want(r.transport().Start(r.Context(), r.command(spec, "echo $PATH"))(), api.StepExited, s.bin)
}

// refuses requires that a step does not start, for a reason with these words.
func (r *rig) refuses(spec *api.SSH, texts ...string) {
	r.Helper()
	c := r.command(spec, "touch ran")
	c.ID = "refused"
	r.want(r.transport().Start(r.Context(), c)(), api.StepNotStarted, texts...)
	if _, err := os.Stat(r.path("ran")); err == nil {
		r.Fatal("the step has run")
	}
}

// server is a real sshd, started for each connection as by inetd. The bytes pass through the test, which can cut or swallow them.
type server struct {
	rig  *rig
	port int32
	// bin comes first in a login's PATH, and so tells the servers apart.
	bin string
	// key is the host's public key.
	key      string
	accepted atomic.Int32

	mu    sync.Mutex
	wires []*tap
}

// tap is one connection to a server.
type tap struct {
	net.Conn
	muted atomic.Bool
}

func (t *tap) Write(data []byte) (int, error) {
	if t.muted.Load() {
		return len(data), nil
	}
	return t.Conn.Write(data)
}

func (r *rig) serve(name string, config ...string) *server {
	r.Helper()
	listener, err := new(net.ListenConfig).Listen(r.Context(), "tcp", "127.0.0.1:0")
	r.must(err)
	s := &server{rig: r, port: int32(listener.Addr().(*net.TCPAddr).Port), bin: r.path(name + "/bin"), key: r.keygen(name+"/key", "ed25519")}
	// This stand-in keeps the real sudo out of these tests; test/realnode has that.
	r.write(name+"/bin/sudo", "#!/bin/sh\necho \"$*\" >>"+r.path("sudo.log")+"\nshift 2\nexec \"$@\"\n")
	r.write(name+"/config", strings.Join(append(config,
		"HostKey "+r.path(name+"/key"), "AuthorizedKeysFile "+r.path("authorized_keys"), "AuthenticationMethods publickey",
		"StrictModes no", "UsePAM no", "PermitUserRC no", "SetEnv HOME="+r.home+" PATH="+s.bin+":/usr/bin:/bin\n"), "\n"))
	command := []string{"/usr/sbin/sshd", "-i", "-E", r.path(name + "/log"), "-f", r.path(name + "/config")}
	if os.Geteuid() == 0 {
		// Root's sshd needs /run/sshd, which is not for a test to make on the machine.
		command = append([]string{"unshare", "--mount", "sh", "-c", `mount -t tmpfs -o mode=755 run /run && mkdir /run/sshd && exec "$@"`, "sh"}, command...)
	}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { s.handle(&tap{Conn: conn}, command) })
		}
	})
	r.Cleanup(func() {
		r.must(listener.Close())
		s.cut()
		running.Wait()
		if r.Failed() {
			r.Logf("the log of %s:\n%s", name, r.read(name+"/log"))
		}
	})
	return s
}

func (s *server) handle(conn *tap, command []string) {
	s.accepted.Add(1)
	s.mu.Lock()
	s.wires = append(s.wires, conn)
	s.mu.Unlock()
	ctx, cancel := context.WithCancel(s.rig.Context())
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdout, cmd.WaitDelay = conn, time.Second
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil && ctx.Err() == nil {
		s.rig.Error(err)
	}
	// Both end in errors when a test cuts the connection.
	go func() { _, _ = io.Copy(stdin, conn); _ = stdin.Close() }()
	_ = cmd.Wait()
	_ = conn.Close()
}

// cut closes the connections so far.
func (s *server) cut() { s.each(func(t *tap) { _ = t.Close() }) }

// mute leaves the connections so far open and silent, as a host does that has lost power.
func (s *server) mute() { s.each(func(t *tap) { t.muted.Store(true) }) }

func (s *server) each(f func(*tap)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.wires {
		f(t)
	}
}

func (s *server) name() string    { return fmt.Sprintf("[127.0.0.1]:%d", s.port) }
func (s *server) address() string { return "127.0.0.1:" + strconv.Itoa(int(s.port)) }

// known is the server's line for known_hosts.
func (s *server) known() string { return s.name() + " " + s.key }

// spec is all that it takes to log in.
func (s *server) spec() *api.SSH {
	return &api.SSH{SSHLogin: api.SSHLogin{Port: s.port, IdentityFile: "~/id"}, KnownHosts: s.known()}
}
