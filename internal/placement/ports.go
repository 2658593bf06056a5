package placement

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"refit.dev/refit/internal/fleet"
)

// anyAddress is the only wildcard that the scheduler knows. To it, "::" is one address.
const anyAddress = "0.0.0.0"

// portTaken reports whether another pod on the node holds one of the pod's host ports.
func (s *search) portTaken(n *node) bool {
	clashes := func(other *fleet.Pod) bool { return portsClash(s.pod.Needs.HostPorts, other.Needs.HostPorts) }
	for _, other := range s.model.listenersOn(n) {
		if clashes(other) && (s.horizon != eventually || s.model.spotOf(other) == spot{n, staying}) {
			return true
		}
	}
	return slices.ContainsFunc(n.guests, clashes) || (s.horizon == eventually && slices.ContainsFunc(n.waiters, clashes))
}

func (m *Model) listenersOn(n *node) []*fleet.Pod {
	if !n.portsRead {
		n.portsRead = true
		for _, p := range m.fleet.PodsOn(n.Name) {
			if len(p.Needs.HostPorts) > 0 && !p.Finished() {
				n.listeners = append(n.listeners, p)
			}
		}
	}
	return n.listeners
}

func portsClash(wanted, held []corev1.ContainerPort) bool {
	for _, a := range wanted {
		for _, b := range held {
			if a.HostPort != b.HostPort || cmp.Or(a.Protocol, corev1.ProtocolTCP) != cmp.Or(b.Protocol, corev1.ProtocolTCP) {
				continue
			}
			x, y := cmp.Or(a.HostIP, anyAddress), cmp.Or(b.HostIP, anyAddress)
			if x == y || x == anyAddress || y == anyAddress {
				return true
			}
		}
	}
	return false
}
