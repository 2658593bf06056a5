package sandbox

import (
	"slices"
	"time"

	"k8s.io/client-go/tools/cache"
)

// Adopt starts a machine for a Node that somebody else has created, such as a cloud
// provider. Of the spec, only the name and what concerns the machine itself count.
func (c *Cluster) Adopt(spec NodeSpec) (*Machine, error) {
	m, err := c.kubelet.addMachine(spec)
	if err != nil {
		return nil, err
	}
	c.kubelet.refresh(m.Name())
	c.kubelet.leaseQueue.Add(cache.ObjectName{Name: m.Name()})
	return m, nil
}

// Terminate ends the machine for good, and frees its name. Its Node stays, and
// reads Ready for the grace period. A second call does nothing.
func (m *Machine) Terminate() {
	m.transition.Lock()
	defer m.transition.Unlock()
	k := m.kubelet
	if k.machine(m.Name()) != m {
		return
	}
	restarts, record := m.Restarts(), Restart{Node: m.Name(), Time: time.Now(), From: m.Version(), Removed: true}
	m.goAway(down, false, k.witness(&record))
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.machines, m.Name())
	k.removals = append(append(k.removals, restarts...), record)
}

// Removals returns how things stood whenever a machine was terminated, each after its earlier restarts.
func (c *Cluster) Removals() []Restart {
	c.kubelet.mu.Lock()
	defer c.kubelet.mu.Unlock()
	return slices.Clone(c.kubelet.removals)
}
