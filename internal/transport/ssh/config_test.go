//go:build linux

package ssh

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

func TestConfigAgreesWithOpenSSH(t *testing.T) {
	r := newRig(t)
	r.write("included", "Port 2201\nHost other\n  User never\nHost web*\n  HostKeyAlias shared\n")
	r.write("more/.hidden", "Port 1\n")
	r.write("more/folder/file", "Port 2\n")
	r.write("more/shown", "Host cache\n  HostName Store.example.invalid\n")
	r.write("config", strings.ReplaceAll(`# A comment.
Include HOME/more/*
Host	web?	!web9   # Another.
	HostName=%h.example.invalid
	Include HOME/inc*
	User = "two words"
Host db "cache"
  Port 2202`+"\r"+`
  IdentityFile "/keys/with space"
  IdentityFile /keys/a\ b#c
  ProxyJump none
Match host *.example.invalid,db !originalhost web2
  IdentityFile /keys/matched
Match originalhost nothing exec "exit 0"
  User never
Match user "two words"
  IdentitiesOnly yes
Match all
  user anybody
  PORT 2203
  IdentityFile /keys/all
Host store.example.invalid
  HostKeyAlias second-pass
  HostName too-late
Match final originalhost db
  IdentityFile /keys/final
`, "HOME", r.home))
	for _, alias := range []string{"web1", "web2", "web9", "web", "web10", "db", "cache", "192.0.2.1"} {
		want := map[string]string{}
		// With -G, ssh only prints its configuration.
		for line := range strings.Lines(r.tool("ssh", "-G", "-F", "config", alias)) {
			keyword, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			want[keyword] += value + ";"
		}
		h, _, err := r.machine().resolve(fleet.Route{Address: alias, SSH: &api.SSH{ConfigFile: "~/config"}})
		r.must(err)
		var keys []string
		for _, f := range h.identities {
			keys = append(keys, f.path)
		}
		for keyword, got := range map[string]string{
			"hostname": h.host, "user": h.user, "port": h.port, "hostkeyalias": h.keyAlias,
			"identityfile": strings.Join(keys, ";"), "identitiesonly": map[bool]string{true: "yes", false: "no"}[h.identitiesOnly],
		} {
			if got+";" != cmp.Or(want[keyword], ";") {
				t.Errorf("%s of %s is %q, but ssh says %q", keyword, alias, got, want[keyword])
			}
		}
	}
}

func TestConfigIsHonouredOrRefused(t *testing.T) {
	r := newRig(t)
	for _, tt := range []struct{ config, jump, want string }{
		{"", "", "me@node:22"},
		{"\nProxyCommand nc %h 'odd", "", "config:2: Refit runs no ProxyCommand"},
		{"ProxyCommand nc %h %p", "none", "me@node:22"},
		{"ProxyCommand none\nProxyJump gate", "", "me@node:22"},
		{"Host other\nProxyCommand nc %h %p", "", "me@node:22"},
		{"Match exec \"test -e x\"\nUser maybe", "", "User may apply to node, depending on Match exec at"},
		{"Match final all\nCiphers aes128-ctr", "", "me@node:22"},
		{"Host node\nHostName real\nHost real\nUser ops\nProxyJump gate\nMatch final all\nCiphers aes128-ctr", "", "ops@real:22 me@gate:22"},
		{"Host node\nUser ops\nProxyJump %r@gate-%h:%p", "", "ops@node:22 ops@gate-node:22"},
		{"User first\nMatch exec true\nUser maybe", "", "first@node:22"},
		{"CanonicalizeHostname yes", "", "does not support CanonicalizeHostname"},
		{"RevokedHostKeys /list", "", "does not support RevokedHostKeys"},
		{"Port http", "", `config:1: the port "http"`},
		{"User \"open", "", "a quote is not closed"},
		{"HostName", "", "HostName has no value"},
		{"IdentityFile ~/%C", "", "no value for %C"},
		{"Include config", "", "nested more than"},
		{"ProxyJump gate", "", "may apply to the jump host itself"},
		{"Host node\nProxyJump ssh://a@one:2,[2001:db8::1]:3\nHost one\nProxyJump zero", "", "me@node:22 me@[2001:db8::1]:3 a@one:2 me@zero:22"},
		{"", "gate:ssh", `the jump host "gate:ssh" is not`},
		{"", "a,,b", "a host is missing"},
	} {
		r.write(".ssh/config", tt.config)
		m := r.machine()
		m.User = "me"
		h, _, err := m.resolve(fleet.Route{Address: "node", SSH: &api.SSH{SSHLogin: api.SSHLogin{JumpHost: tt.jump}}})
		var hops []string
		for ; h != nil; h = h.via {
			hops = append(hops, h.String())
		}
		if got := strings.Join(hops, " "); got != tt.want && (err == nil || !strings.Contains(err.Error(), tt.want)) {
			t.Errorf("%q with the jump host %q gives %q and %v, want %q", tt.config, tt.jump, got, err, tt.want)
		}
	}
}

func TestDefaults(t *testing.T) {
	r := newRig(t)
	m := r.machine()
	m.User = "me"
	for want, spec := range map[string]*api.SSH{
		"me@node:22 true":    nil,
		"root@node:22 false": {SecretRef: &api.SecretReference{Namespace: "a", Name: "b"}},
		"named@node:2 true": {SSHLogin: api.SSHLogin{User: "root", Port: 2}, Hosts: []api.SSHHost{
			{Node: "node", SSHLogin: api.SSHLogin{User: "addressed"}}, {Node: "name", SSHLogin: api.SSHLogin{User: "named"}},
		}},
	} {
		h, sudo, err := m.resolve(fleet.Route{Node: "name", Address: "node", SSH: spec})
		if got := fmt.Sprint(h, " ", sudo); err != nil || got != want {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
	if _, _, err := m.resolve(fleet.Route{Node: "name"}); err == nil || !strings.Contains(err.Error(), "connectTo: Name") {
		t.Errorf("a node without an address gives %v", err)
	}
}
