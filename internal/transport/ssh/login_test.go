//go:build linux

package ssh

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/transport"
)

func TestHostKeys(t *testing.T) {
	r := newRig(t)
	rsa, other := r.keygen("rsa", "rsa"), r.keygen("other", "ed25519")
	s := r.serve("node", "HostKey "+r.path("rsa"))
	r.write(".ssh/config", "StrictHostKeyChecking no\n")
	knowing := func(text string) *api.SSH {
		spec := s.spec()
		spec.KnownHosts = text
		return spec
	}
	fingerprint := strings.Fields(r.tool("ssh-keygen", "-l", "-f", "node/key"))[1]
	r.refuses(knowing("[127.0.0.1]:1 "+s.key), "is unknown", fingerprint, "known_hosts")
	if s.accepted.Load() != 1 {
		t.Errorf("an unknown host was tried %d times", s.accepted.Load())
	}
	r.refuses(knowing("# first\n"+s.name()+" "+other), "has changed", "inPlace.ssh.knownHosts:2")
	r.refuses(knowing(s.known()+"@revoked * "+s.key), "revoked")
	r.refuses(knowing("*,!*127.0.0.1* "+s.key), "is unknown")
	r.refuses(knowing(s.name()+" ssh-ed25519 nonsense"), "is not HOST TYPE KEY")
	r.refuses(knowing("@cert-authority * "+s.key), "is not signed by")
	if log := r.read("node/log"); strings.Contains(log, "Accepted") {
		t.Errorf("an unverified host got a login:\n%s", log)
	}

	r.reaches(s, knowing("@odd line\nalone\n"+s.name()+" "+rsa))
	r.write(".ssh/known_hosts", s.known())
	r.tool("ssh-keygen", "-H", "-f", ".ssh/known_hosts")
	r.reaches(s, knowing(""))
	spec := knowing("")
	spec.KnownHostsFile = os.DevNull
	r.refuses(spec, "is unknown")
	spec.KnownHostsFile = "~/missing"
	r.refuses(spec, "no such file")
}

func TestCertificates(t *testing.T) {
	r := newRig(t)
	authority := r.keygen("ca", "ed25519")
	s := r.serve("node", "HostCertificate "+r.path("node/key-cert.pub"), "TrustedUserCAKeys "+r.path("ca.pub"))
	sign := func(principal, validity string) {
		r.tool("ssh-keygen", "-s", "ca", "-h", "-I", "node", "-n", principal, "-V", validity, "node/key.pub")
	}
	spec := s.spec()
	spec.KnownHosts = "@cert-authority 127.0.0.* " + authority
	sign("elsewhere", "-1d:+1d")
	r.refuses(spec, "certificate", "principal")
	sign("127.0.0.1", "-2d:-1d")
	r.refuses(spec, "expired")
	sign("127.0.0.1", "-1d:+1d")
	r.reaches(s, spec)

	r.keygen("signed", "ecdsa")
	spec.IdentityFile = "~/signed"
	r.refuses(spec, "accepts none of the keys from "+r.path("signed"), "authorized_keys")
	r.tool("ssh-keygen", "-s", "ca", "-I", "user", "-n", r.user, "signed.pub")
	r.reaches(s, spec)
	spec.KnownHosts += "@revoked * " + authority
	r.refuses(spec, "revoked")
}

func TestKeysAndAgent(t *testing.T) {
	r := newRig(t)
	s := r.serve("node")
	bare, named := s.spec(), s.spec()
	bare.IdentityFile = ""
	r.refuses(bare, "there is no key", "ssh-agent")
	named.IdentityFile = "~/missing"
	r.refuses(named, "no such file")
	r.write(".ssh/id_ed25519", r.read("id"))
	r.reaches(s, bare)

	// From here the key's file is encrypted.
	r.must(os.Rename(r.path(".ssh/id_ed25519"), r.path("plain")))
	r.tool("ssh-keygen", "-p", "-N", "passphrase", "-a", "1", "-f", "id")
	r.refuses(s.spec(), "is encrypted", "ssh-add")
	r.startAgent()
	r.tool("ssh-add", "plain")
	r.reaches(s, s.spec())
	r.reaches(s, bare)

	r.keygen("other", "ed25519")
	r.write(".ssh/config", "IdentitiesOnly yes\nIdentityFile ~/other\n")
	r.refuses(bare, "accepts none")
	r.write(".ssh/config", "IdentitiesOnly yes\nIdentityFile ~/id.pub\n")
	r.reaches(s, bare)
	r.must(os.Remove(r.path("id")))
	r.write(".ssh/config", "IdentitiesOnly yes\nIdentityFile ~/id\n")
	r.reaches(s, bare)
}

func TestALoginThatBreaksOffBlamesNoKey(t *testing.T) {
	r := newRig(t)
	s := r.serve("node", "MaxAuthTries 2")
	spec := s.spec()
	spec.IdentityFile = ""
	r.startAgent()
	for _, name := range []string{"one", "two", "three"} {
		r.keygen(name, "ed25519")
	}
	r.tool("ssh-add", "one", "two", "three", "id")
	r.refuses(spec, "broke off", "Too many authentication failures", "4 keys")
}

func TestTheNextKeyIsTriedWhenTheAgentWillNotSign(t *testing.T) {
	r := newRig(t)
	r.keygen("ca", "ed25519")
	// Two refusals would end the login, so no key may be offered again.
	s := r.serve("node", "TrustedUserCAKeys "+r.path("ca.pub"), "MaxAuthTries 2")
	spec := s.spec()
	spec.IdentityFile = ""
	r.startAgent()
	r.keygen("stranger", "ed25519")
	r.tool("ssh-add", "stranger")
	for _, name := range []string{"guarded", "watched"} {
		r.keygen(name, "ecdsa")
		r.tool("ssh-keygen", "-s", "ca", "-I", name, "-n", r.user, name+".pub")
		r.tool("ssh-add", "-c", name)
		// Only its certificate stays, and nobody is there to confirm its use.
		r.tool("ssh-add", "-d", "-k", name)
	}
	r.refuses(spec, "will not sign with the key SHA256:", "failed to sign")
	r.tool("ssh-add", "id")
	r.reaches(s, spec)
}

func TestConfigAndOverrides(t *testing.T) {
	r := newRig(t)
	s, second, jump := r.serve("node"), r.serve("second"), r.serve("jump")
	r.write(".ssh/config", "Include conf.d/*\nHost *\n  HostName 127.0.0.1\n  IdentityFile %d/id\n  UserKnownHostsFile /dev/null \"~/known hosts\"\n")
	r.write(".ssh/conf.d/nodes", fmt.Sprintf("Host node-?\n  Port %d\n  HostKeyAlias alias\n  ProxyJump gate\nHost gate\n  Port %d\n", s.port, jump.port))
	r.write("known hosts", "alias "+s.key+jump.known()+second.known())
	spec := &api.SSH{ConnectTo: api.SSHToName}
	r.reaches(s, spec)
	if jump.accepted.Load() != 1 {
		t.Errorf("the jump host had %d connections", jump.accepted.Load())
	}
	spec.Hosts = []api.SSHHost{{Node: "127.0.0.1", Address: "another", SSHLogin: api.SSHLogin{Port: second.port}}}
	r.reaches(second, spec)

	// Both jump hosts are passed, in this order.
	spec.Hosts[0].JumpHost = "gate," + r.user + "@" + s.address()
	r.refuses(spec, "jump host: the host key of "+s.name())
	spec.KnownHosts = s.known()
	r.reaches(second, spec)
	if jump.accepted.Load() != 3 || s.accepted.Load() != 3 {
		t.Errorf("the jump hosts had %d and %d connections", jump.accepted.Load(), s.accepted.Load())
	}
}

func TestSudo(t *testing.T) {
	r := newRig(t)
	s := r.serve("node")
	spec := s.spec()
	spec.Sudo = new(true)
	r.reaches(s, spec)
	if got := r.read("sudo.log"); got != "-n -H sh -s\n" {
		t.Errorf("sudo got %q", got)
	}
	r.write("node/bin/sudo", "#!/bin/sh\necho 'sudo: a password is required' >&2\nexit 1\n")
	r.refuses(spec, "a password is required", "NOPASSWD")
	spec.Hosts = []api.SSHHost{{Node: "node-1", SSHLogin: api.SSHLogin{Sudo: new(false)}}}
	r.reaches(s, spec)
}

// The API server is a stand-in, so that it can fail. test/realnode reads a Secret from the real one.
func TestSecretTakesNothingFromTheMachine(t *testing.T) {
	r := newRig(t)
	s := r.serve("node")
	r.startAgent()
	r.tool("ssh-add", "id")
	r.write(".ssh/id_ed25519", r.read("id"))
	r.write(".ssh/known_hosts", s.known())
	r.write(".ssh/config", "ProxyCommand false\n")

	var status atomic.Int32
	var secret atomic.Pointer[corev1.Secret]
	apiServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(int(status.Load()))
		_ = json.NewEncoder(w).Encode(secret.Load())
	}))
	defer apiServer.Close()
	secrets, err := client.NewForConfig(&rest.Config{Host: apiServer.URL, QPS: -1})
	r.must(err)
	kept := newSecrets(secrets)
	try := func(code int32, key, known string) transport.Outcome {
		status.Store(code)
		secret.Store(&corev1.Secret{Data: map[string][]byte{privateKeyKey: []byte(key), knownHostsKey: []byte(known)}})
		for ref, old := range kept.copies {
			kept.copies[ref] = secretCopy{data: old.data}
		}
		via := r.transport()
		via.secrets = kept
		spec := &api.SSH{SSHLogin: api.SSHLogin{User: r.user, Port: s.port}, SecretRef: &api.SecretReference{Namespace: "ops", Name: "key"}}
		return via.Start(t.Context(), r.command(spec, ""))()
	}
	r.want(try(http.StatusForbidden, "", ""), api.StepNotStarted, "may not read the Secret ops/key")
	r.want(try(http.StatusOK, "-----BEGIN PRIVATE NONSENSE-----\n-----END PRIVATE NONSENSE-----\n", s.known()), api.StepNotStarted, "no private key under ssh-privatekey")
	r.want(try(http.StatusOK, r.read("id"), ""), api.StepNotStarted, "is unknown", "known_hosts of the Secret ops/key")
	r.want(try(http.StatusOK, r.read("id"), s.known()), api.StepExited)
	r.want(try(http.StatusServiceUnavailable, "", ""), api.StepExited)
	r.want(try(http.StatusForbidden, "", ""), api.StepNotStarted, "may not read the Secret ops/key")
	r.want(try(http.StatusOK, r.read("id"), s.known()), api.StepExited)
	r.want(try(http.StatusNotFound, "", ""), api.StepNotStarted, "does not exist")
}
