package sandbox

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// cloudScript sends its request as actScript does. The answer is an exit code and a line to print.
const cloudScript = `dir=%s; [ -p "$dir/$$" ] || mkfifo "$dir/$$" || exit 255; ` +
	`{ printf '%%s\n' "$$ %s %s $REFIT_NODE,$REFIT_REQUEST_ID,$REFIT_ZONE,$REFIT_ADDRESS" >"$dir/requests" && read -r code words <&3; } 3<>"$dir/$$" || exit 255; ` +
	`printf '%%s\n' "$words"; [ "$code" = 0 ] || exit "$code"`

const (
	actCreate = "create"
	actDelete = "delete"
)

// Template says what a Cloud does with an order.
type Template struct {
	// NodeSpec is that of new machines. Without a zone they get the order's. Its name does not count.
	NodeSpec
	// BootTime is the time from the order until the node joins.
	BootTime time.Duration
	// NeverJoins makes machines that get no node.
	NeverJoins bool
	// KeepName gives a machine the name and address of the node that it replaces.
	KeepName bool
	// Refusal, if set, is what the create script prints in place of making a machine. It then exits with RefusalCode.
	Refusal     string
	RefusalCode int
}

// Cloud makes and terminates simulated machines for the scripts of the provider Command.
type Cloud struct {
	// Create and Delete are the scripts. Like Steps, they end the shell only on failure.
	Create, Delete string

	name    string
	kubelet *kubelet

	mu       sync.Mutex
	template Template
	// made holds the node's name for each request.
	made         map[string]string
	alive        map[string]*Machine
	orders, peak int
}

// NewCloud returns a cloud that has these machines at first, and names new ones after itself.
func (c *Cluster) NewCloud(name string, template Template, machines ...*Machine) *Cloud {
	k := c.kubelet
	cloud := &Cloud{
		Create: fmt.Sprintf(cloudScript, k.quotedStepsDir(), actCreate, name),
		Delete: fmt.Sprintf(cloudScript, k.quotedStepsDir(), actDelete, name),
		name:   name, kubelet: k, template: template,
		made: map[string]string{}, alive: map[string]*Machine{}, peak: len(machines),
	}
	for _, m := range machines {
		cloud.alive[m.Name()] = m
	}
	k.clouds.Store(name, cloud)
	return cloud
}

// Edit changes the template for later orders.
func (c *Cloud) Edit(edit func(*Template)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.template.Labels = maps.Clone(c.template.Labels)
	edit(&c.template)
}

// Ledger is what a Cloud has done.
type Ledger struct {
	// Alive are the names of its machines, sorted, those without a node included.
	Alive []string
	// Orders counts the runs of the create script, and Made the machines that came of them.
	Orders, Made int
	// Peak is the most machines that were alive at once.
	Peak int
}

// Ledger returns what the cloud has done so far.
func (c *Cloud) Ledger() Ledger {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Ledger{Alive: slices.Sorted(maps.Keys(c.alive)), Orders: c.orders, Made: len(c.made), Peak: c.peak}
}

func (k *kubelet) askCloud(act, name, request string) string {
	found, _ := k.clouds.Load(name)
	cloud, known := found.(*Cloud)
	fields := strings.Split(request, ",")
	switch {
	case !known || len(fields) != 4:
		return "1 the request is malformed"
	case act == actCreate:
		return cloud.create(fields[0], fields[1], fields[2], fields[3])
	}
	cloud.mu.Lock()
	defer cloud.mu.Unlock()
	if m := cloud.alive[fields[0]]; m != nil {
		m.Terminate()
		delete(cloud.alive, fields[0])
	}
	return "0"
}

func (c *Cloud) create(like, request, zone, address string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.orders++
	t, spec := c.template, c.template.NodeSpec
	if name, ok := c.made[request]; ok {
		return "0 " + name
	} else if t.Refusal != "" {
		return fmt.Sprint(cmp.Or(t.RefusalCode, 1), " ", t.Refusal)
	}
	spec.Name, spec.Zone = fmt.Sprintf("%s-new-%d", c.name, len(c.made)+1), cmp.Or(spec.Zone, zone)
	if spec.ProviderID = ProviderIDPrefix + spec.Name; t.KeepName {
		spec.Name, spec.Address = like, address
	}
	m, err := c.kubelet.addMachine(spec)
	if err != nil {
		return "1 " + err.Error()
	}
	c.made[request], c.alive[spec.Name] = spec.Name, m
	c.peak = max(c.peak, len(c.alive))
	if !t.NeverJoins {
		c.kubelet.tasks.Go(func() { m.joinAfter(t.BootTime) })
	}
	return "0 " + spec.Name
}

func (m *Machine) joinAfter(bootTime time.Duration) {
	k := m.kubelet
	if !k.sleep(bootTime) {
		return
	}
	m.transition.Lock()
	defer m.transition.Unlock()
	if k.machine(m.Name()) != m {
		return
	}
	// An earlier machine of this name has gone away.
	k.announce(Outage{Node: m.Name()})
	k.retry(m.register)
}
