package launchpad

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"refit.dev/refit/internal/input"
)

type role string

const (
	manager  role = "manager"
	worker   role = "worker"
	registry role = "msr"
)

type connection int

const (
	bySSH connection = iota
	byWinRM
	byLocalhost
)

type host struct {
	login
	role role
	via  connection
	skip bool
	// node is the name or address by which its node is matched. It is empty if none can be.
	node string
	// unread names the fields that are not carried over.
	unread []string
}

type login struct {
	address, user, keyPath string
	port                   int
	// jumps are the bastions, the first to be dialled first.
	jumps []string
}

var (
	roleForm = regexp.MustCompile(`^(manager|worker|msr|dtr)$`)
	userForm = regexp.MustCompile(`^\w[-\w.@\\$]{0,127}$`)
	pathForm = regexp.MustCompile(`^\PC{1,1000}$`)
	// skipForm has the spellings that Launchpad refuses too. To ignore one would upgrade its host.
	skipForm = regexp.MustCompile(`(?i)skip`)
)

func (h *host) manages() bool { return h.role == manager }

// endpoint is also what notes call a host.
func (l login) endpoint() string {
	if l.port == 0 || l.port == 22 {
		return l.address
	}
	return net.JoinHostPort(l.address, strconv.Itoa(l.port))
}

func readHost(m *mapping) *host {
	given := m.take("role")
	h := &host{role: role(strings.Replace(given.text(), "dtr", string(registry), 1)), skip: m.take("mcrupgradeskip").boolean()}
	if !roleForm.MatchString(string(h.role)) {
		given.fail("must be manager, worker or msr")
	}
	// Up to v1.2 the address is the host's own field.
	address, ssh, openSSH, winRM := m.take("address"), m.take("ssh"), m.take("openSSH"), m.take("winRM")
	switch {
	case isLocal(m.take("localhost")):
		h.via, h.address = byLocalhost, "localhost"
	case winRM.given() && !ssh.given():
		h.via, h.address = byWinRM, readAddress(either(winRM.mapping().take("address"), address))
	case openSSH.given():
		h.login = h.readLogin(openSSH.mapping(), address, "openSSH.")
	default:
		h.login = h.readLogin(ssh.mapping(), address, "ssh.")
		// In v1beta1, so is the login.
		h.user = cmp.Or(h.user, m.take("user").matching(userForm, "a user's name"), "root")
		h.keyPath = cmp.Or(h.keyPath, m.take("sshKeyPath").matching(pathForm, "the path of a file"))
		port := m.take("sshPort")
		h.port = cmp.Or(h.port, port.port(port.text()))
	}
	// Steps run as root, and neither join a swarm nor need its address.
	for _, name := range []string{"sudodocker", "sudooverride", "privateInterface", "swarmAddress"} {
		m.take(name)
	}
	h.unread = append(h.unread, m.unread("")...)
	if i := slices.IndexFunc(h.unread, skipForm.MatchString); i >= 0 {
		m.fail("has the unknown field %s: to hold the host, write mcrupgradeskip beside its role", h.unread[i])
	}
	return h
}

func either(a, b value) value {
	if a.given() || !b.given() {
		return a
	}
	return b
}

// isLocal reads "localhost: true", and the later "localhost: {enabled: true}".
func isLocal(v value) bool {
	if v.given() && v.node.Value == "" {
		return v.mapping().take("enabled").boolean()
	}
	return v.boolean()
}

func (h *host) readLogin(m *mapping, hostAddress value, prefix string) login {
	port := m.take("port")
	l := login{
		address: readAddress(either(m.take("address"), hostAddress)),
		user:    m.take("user").matching(userForm, "a user's name"),
		keyPath: m.take("keyPath").matching(pathForm, "the path of a file"),
		port:    port.port(port.text()),
	}
	if v := m.take("bastion"); v.given() {
		b := h.readLogin(v.mapping(), value{}, prefix+"bastion.")
		if strings.Contains(b.address, ":") && b.endpoint() == b.address {
			b.address = "[" + b.address + "]"
		}
		if l.jumps = slices.Concat(b.jumps, []string{cmp.Or(b.user, "root") + "@" + b.endpoint()}); len(strings.Join(l.jumps, ",")) > 1024 {
			v.fail("leads through too many bastions")
		}
		if b.keyPath != "" && b.keyPath != l.keyPath {
			h.unread = append(h.unread, "ssh.bastion.keyPath")
		}
	}
	h.unread = append(h.unread, m.unread(prefix)...)
	return l
}

func readAddress(v value) string {
	address, ok := canonical(v.text())
	if !ok {
		v.fail("must be an IP address or a host name")
	}
	return address
}

// canonical spells an address as a Node does.
func canonical(address string) (string, bool) {
	if ip, err := netip.ParseAddr(address); err == nil {
		return ip.String(), ip.Zone() == ""
	}
	address = strings.ToLower(address)
	return address, len(validation.IsDNS1123Subdomain(address)) == 0
}

// findNodes gives each host over SSH its node. Hosts that would share one get none, so that no host can free another's.
// An address that several hosts have tells the node of none, even when the others' nodes are given.
func (c *cluster) findNodes(given map[string]string) error {
	sharers, named := map[string]int{}, map[*host]bool{}
	for _, h := range c.hosts {
		h.node = h.address
		sharers[h.address]++
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		node, ok := canonical(given[name])
		if !ok {
			return fmt.Errorf("--node %s: %s is no node's name or address", input.Clip(name), input.Quote(given[name]))
		}
		found := c.hostsAt(name)
		if len(found) == 0 {
			return fmt.Errorf("--node %s: there is no host with that address", input.Clip(name))
		}
		if len(found) > 1 {
			return fmt.Errorf("--node %s: several hosts have that address, and only ADDRESS:PORT with different ports tells them apart", input.Clip(name))
		}
		found[0].node, named[found[0]] = node, true
	}
	claims := map[string]int{}
	for _, h := range c.hosts {
		claims[h.node]++
	}
	for _, h := range c.hosts {
		if h.via != bySSH || claims[h.node] > 1 || (sharers[h.address] > 1 && !named[h]) {
			h.node = ""
		}
	}
	return nil
}

// hostsAt returns the hosts that ADDRESS or ADDRESS:PORT can mean. Without a port, one on port 22 goes first, since notes call it so.
func (c *cluster) hostsAt(name string) []*host {
	address, port, err := net.SplitHostPort(name)
	portless := err != nil
	if portless {
		address, port = name, "22"
	}
	address, _ = canonical(address)
	var onPort, overSSH, all []*host
	for _, h := range c.hosts {
		if h.address != address {
			continue
		}
		all = append(all, h)
		if h.via == bySSH {
			overSSH = append(overSSH, h)
			if strconv.Itoa(cmp.Or(h.port, 22)) == port {
				onPort = append(onPort, h)
			}
		}
	}
	switch {
	case len(onPort) > 0 || !portless:
		return onPort
	case len(overSSH) > 0:
		return overSSH
	}
	return all
}
