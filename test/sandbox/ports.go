package sandbox

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
)

const loopback = "127.0.0.1"

// Ports come from below the kernel's ephemeral range, so that no outgoing
// connection takes one while its server is starting or restarting.
const (
	firstPort = 20000
	portCount = 10000
)

// FreeAddress returns a loopback address with a port that is the caller's until Stop.
func (c *Cluster) FreeAddress() (netip.AddrPort, error) { return c.reservePort(loopback) }

// reservePort picks a free TCP port. Holding the UDP port of the same number
// until Stop keeps other sandboxes, in any process, from picking it too.
func (c *Cluster) reservePort(host string) (netip.AddrPort, error) {
	ip, err := netip.ParseAddr(host)
	if err != nil {
		return netip.AddrPort{}, err
	}
	for range 100 {
		address := netip.AddrPortFrom(ip, uint16(firstPort+rand.IntN(portCount)))
		var claim *net.UDPConn
		if claim, err = claimPort(address); err == nil {
			c.own(claim)
			return address, nil
		}
	}
	return netip.AddrPort{}, fmt.Errorf("find a free port on %s: %w", host, err)
}

func claimPort(address netip.AddrPort) (*net.UDPConn, error) {
	claim, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(address))
	if err != nil {
		return nil, err
	}
	probe, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	if err == nil {
		err = probe.Close()
	}
	if err != nil {
		return nil, errors.Join(err, claim.Close())
	}
	return claim, nil
}
