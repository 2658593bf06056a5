package ssh

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

const maxJumps = 8

// hop is all that decides a login: to a node, or to a jump host on the way there.
type hop struct {
	// via is the jump host, if there is one.
	via              *hop
	host, port, user string
	keyAlias         string
	// secret is empty if there is none.
	secret          api.SecretReference
	knownHosts      string
	knownHostsFiles []file
	// identities are offered before the agent's other keys, and fallbacks after them.
	identities, fallbacks []file
	certificates          []string
	agent                 string
	identitiesOnly        bool
}

// file is a path. One that the rollout itself names must exist.
type file struct {
	path     string
	required bool
}

func (h *hop) address() string { return net.JoinHostPort(h.host, h.port) }
func (h *hop) String() string  { return h.user + "@" + h.address() }

// identity is equal for hops that can share a connection.
type identity [sha256.Size]byte

func (h *hop) identity() identity {
	var via identity
	if h.via != nil {
		via = h.via.identity()
	}
	own := *h
	own.via, own.knownHosts = nil, ""
	return sha256.Sum256(fmt.Appendf(nil, "%x %#v %s", via, own, h.knownHosts))
}

// resolver finds the hops of one route.
type resolver struct {
	Machine
	spec api.SSH
	// keyFiles are the identity files that the rollout names for the node.
	keyFiles []string
}

// resolve returns the last hop to a node, and whether steps there need sudo.
func (m Machine) resolve(route fleet.Route) (to *hop, sudo bool, err error) {
	r := resolver{Machine: m}
	if route.SSH != nil {
		r.spec = *route.SSH
	}
	own := r.override(route)
	alias := route.Address
	if r.spec.ConnectTo == api.SSHToName {
		alias = route.Node
	}
	if alias = strings.Trim(cmp.Or(own.Address, alias), "[]"); alias == "" {
		return nil, false, fmt.Errorf("the node %q reports no address; give one in inPlace.ssh.hosts, or set inPlace.ssh.connectTo: Name", route.Node)
	}
	if r.spec.SecretRef != nil {
		r.User = "root"
	}
	login := api.SSHLogin{
		User: cmp.Or(own.User, r.spec.User), Port: cmp.Or(own.Port, r.spec.Port), JumpHost: cmp.Or(own.JumpHost, r.spec.JumpHost),
	}
	r.keyFiles = slices.DeleteFunc([]string{own.IdentityFile, r.spec.IdentityFile}, func(path string) bool { return path == "" })
	if to, err = r.hop(alias, login, 0); err != nil {
		return nil, false, err
	}
	if asked := cmp.Or(own.Sudo, r.spec.Sudo); asked != nil {
		return to, *asked, nil
	}
	return to, to.user != "root", nil
}

// override returns the node's entry in hosts. One for its name goes before one for its address.
func (r *resolver) override(route fleet.Route) api.SSHHost {
	for _, name := range []string{route.Node, route.Address} {
		if i := slices.IndexFunc(r.spec.Hosts, func(h api.SSHHost) bool { return h.Node == name }); i >= 0 {
			return r.spec.Hosts[i]
		}
	}
	return api.SSHHost{}
}

// hop resolves a host. jumps counts the hops that follow it.
func (r *resolver) hop(alias string, login api.SSHLogin, jumps int) (*hop, error) {
	if jumps > maxJumps {
		return nil, fmt.Errorf("more than %d jump hosts lead to %s; a ProxyJump may apply to the jump host itself", maxJumps, alias)
	}
	c, err := r.configure(alias, login)
	if err != nil {
		return nil, err
	}
	h := &hop{
		host: strings.ToLower(c.hostname()), port: cmp.Or(c.first("port"), "22"), user: cmp.Or(c.first("user"), r.spec.User, r.User),
		keyAlias: strings.ToLower(c.first("hostkeyalias")), knownHosts: r.spec.KnownHosts,
	}
	if _, err := parsePort(h.port); err != nil {
		return nil, fmt.Errorf("%s: %w", c.options["port"].where, err)
	}
	if h.user == "" {
		return nil, errors.New("there is no user to log in as; set inPlace.ssh.user")
	}
	c.preset("user", h.user)
	if r.spec.SecretRef != nil {
		h.secret = *r.spec.SecretRef
	}
	if err := errors.Join(r.findKnownHosts(h, c), r.findKeys(h, c, jumps > 0)); err != nil {
		return nil, err
	}
	if chain := c.first("proxyjump"); chain != "" && !strings.EqualFold(chain, "none") {
		name, login, err := lastJump(strings.NewReplacer("%%", "%", "%h", h.host, "%n", alias, "%p", h.port, "%r", h.user).Replace(chain))
		if err != nil {
			return nil, fmt.Errorf("%s: the jump host %q is not [user@]host[:port]: %w", c.options["proxyjump"].where, chain, err)
		}
		if h.via, err = r.hop(name, login, jumps+1); err != nil {
			return nil, err
		}
	}
	return h, nil
}

// local reports whether ssh's default files and agent are used.
func (r *resolver) local() bool { return r.spec.SecretRef == nil }

func (r *resolver) configure(alias string, login api.SSHLogin) (*config, error) {
	c := &config{machine: r.Machine, alias: alias, options: map[string]option{}}
	c.preset("user", login.User)
	c.preset("proxyjump", login.JumpHost)
	if login.Port != 0 {
		c.preset("port", fmt.Sprint(login.Port))
	}
	if err := c.load(func() error { return r.readFiles(c) }); err != nil {
		return nil, err
	}
	return c, c.unsupported()
}

func (r *resolver) readFiles(c *config) (err error) {
	switch userDir := filepath.Join(r.Home, ".ssh"); {
	case r.spec.ConfigFile != "":
		var path string
		if path, err = r.underHome(r.spec.ConfigFile); err == nil {
			err = c.read(path, userDir, scope{}, 0)
		}
	case r.local():
		if r.Home != "" {
			err = c.readIfThere(userDir, "config")
		}
		if err == nil && r.SystemDir != "" {
			err = c.readIfThere(r.SystemDir, "ssh_config")
		}
	}
	return err
}

// lastJump splits a chain of jump hosts into its last one, and the login that leads there.
func lastJump(chain string) (alias string, login api.SSHLogin, err error) {
	comma := strings.LastIndexByte(chain, ',')
	alias, login.JumpHost = strings.TrimPrefix(strings.TrimSpace(chain[comma+1:]), "ssh://"), chain[:max(comma, 0)]
	if at := strings.LastIndexByte(alias, '@'); at >= 0 {
		login.User, alias = alias[:at], alias[at+1:]
	}
	if name, port, notSplit := net.SplitHostPort(alias); notSplit == nil {
		alias = name
		login.Port, err = parsePort(port)
	}
	if alias = strings.Trim(alias, "[]"); alias == "" || comma == 0 {
		err = errors.New("a host is missing")
	}
	return alias, login, err
}

func parsePort(text string) (int32, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("the port %q is not a number from 1 to 65535", text)
	}
	return int32(port), nil
}
