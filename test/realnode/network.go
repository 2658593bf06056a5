//go:build realnode && linux

package realnode

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
)

// The network exists only in the test run's namespace, so its addresses cannot
// clash with the machine's. The bridge routes between the nodes' pod ranges.
const (
	bridge = "nodes0"
	// gateway is the bridge's address, where the control plane listens.
	gateway = "10.200.0.1"
	// maxNodes is what the address plan has room for.
	maxNodes = 200
)

// port is a node's place on the bridge, counted from 1.
type port int

func (p port) address() string { return fmt.Sprintf("10.200.0.%d", 10+p) }
func (p port) podCIDR() string { return fmt.Sprintf("10.201.%d.0/24", p) }
func (p port) link() string    { return fmt.Sprintf("port%d", p) }

// createBridge gives the bridge a fixed MAC address. It would otherwise borrow
// a port's, and lose it when that node reboots.
func createBridge(ctx context.Context) error {
	if err := os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0); err != nil {
		return err
	}
	return ip(ctx,
		"link add "+bridge+" address 02:00:00:00:01:00 type bridge",
		"address add "+gateway+"/24 dev "+bridge,
		"link set "+bridge+" up",
	)
}

func deleteBridge(ctx context.Context) error {
	return ip(ctx, "link delete "+bridge)
}

// plug connects the network namespace of a process to the bridge, as eth0. The
// MAC address is the same on each boot, so the neighbours' caches stay right.
func (p port) plug(ctx context.Context, pid int) error {
	return ip(ctx,
		fmt.Sprintf("link add %s type veth peer name eth0 address 02:00:00:00:00:%02x netns %d", p.link(), int(p), pid),
		fmt.Sprintf("link set %s master %s up", p.link(), bridge),
		fmt.Sprintf("route replace %s via %s", p.podCIDR(), p.address()),
	)
}

func (p port) unplug(ctx context.Context) error {
	return ip(ctx, "link delete "+p.link())
}

// cniConfig gives pods addresses from the port's range. The leases are kept in
// /run: a reboot ends every pod without releasing its address.
func (p port) cniConfig() ([]byte, error) {
	return json.Marshal(map[string]any{
		"cniVersion": "0.4.0",
		"name":       "pods",
		"plugins": []map[string]any{{
			"type":             "bridge",
			"bridge":           "cni0",
			"isDefaultGateway": true,
			"ipam":             map[string]any{"type": "host-local", "subnet": p.podCIDR(), "dataDir": "/run/cni/leases"},
		}},
	})
}
