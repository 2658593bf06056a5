package sandbox

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/tools/cache"
)

var errMachineDown = errors.New("the machine is down")

// Outage tells that a machine has gone away or come back.
type Outage struct {
	Node string
	Away bool
	// ResourceVersion is the Node's when the machine went away, if known. It
	// places the outage among the events of a watch, which arrive later.
	ResourceVersion string
}

// OnOutage calls a function, which must not block, whenever a machine goes away
// or comes back, whatever its node says.
func (c *Cluster) OnOutage(listener func(Outage)) {
	c.kubelet.mu.Lock()
	defer c.kubelet.mu.Unlock()
	c.kubelet.listeners = append(c.kubelet.listeners, listener)
}

func (k *kubelet) announce(outage Outage) {
	k.mu.Lock()
	listeners := k.listeners
	k.mu.Unlock()
	for _, listener := range listeners {
		listener(outage)
	}
}

// Down cuts the machine's power until Up. The node and its pods read not ready
// without the usual grace period. It does not count among Restarts.
func (m *Machine) Down() {
	m.transition.Lock()
	defer m.transition.Unlock()
	if s := m.snapshot(); s.power == up {
		m.next = s.running
	}
	m.goAway(down, true, "")
}

// Up brings back a machine that is away, and ends a restart that is under way.
func (m *Machine) Up() {
	m.transition.Lock()
	defer m.transition.Unlock()
	m.comeBack()
}

func (m *Machine) stage(version string) error {
	m.mu.Lock()
	before, i := m.state, len(m.stages)
	if before.power == down {
		m.mu.Unlock()
		return errMachineDown
	}
	m.stages = append(m.stages, Stage{Version: version, Start: time.Now()})
	m.mu.Unlock()

	if !m.kubelet.sleep(m.spec.StageTime) {
		return m.kubelet.ctx.Err()
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.state.power == down || m.state.bootID != before.bootID {
		return errMachineDown
	}
	m.state.staged = version
	m.stages[i].End = time.Now()
	return nil
}

// restart returns as soon as the machine is away.
func (m *Machine) restart(version string, kind power) error {
	m.transition.Lock()
	defer m.transition.Unlock()
	s, faults := m.snapshot(), m.currentFaults()
	if s.power == down {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.refusals++
		return errMachineDown
	}
	m.next = cmp.Or(version, s.staged, s.running)
	record := Restart{Node: m.Name(), Time: time.Now(), From: s.running, To: m.next, Staged: s.staged, Service: kind == restartingService}
	resourceVersion := m.kubelet.witness(&record)
	m.mu.Lock()
	m.restarts = append(m.restarts, record)
	m.mu.Unlock()

	if faults.FallsBack {
		m.next = s.running
	}
	m.goAway(kind, faults.NotReady, resourceVersion)
	if !faults.NeverReturns {
		m.comeBackAt(record.Time.Add(m.spec.RebootTime))
	}
	return nil
}

func (m *Machine) goAway(kind power, noticed bool, resourceVersion string) {
	m.absences++
	m.change(func(s *state) { s.power, s.noticed = kind, noticed })
	m.kubelet.announce(Outage{Node: m.Name(), Away: true, ResourceVersion: resourceVersion})
	m.kubelet.refresh(m.Name())
}

func (m *Machine) comeBackAt(when time.Time) {
	absence := m.absences
	m.kubelet.tasks.Go(func() {
		if !m.kubelet.sleep(time.Until(when)) {
			return
		}
		m.transition.Lock()
		defer m.transition.Unlock()
		if m.absences == absence {
			m.comeBack()
		}
	})
}

func (m *Machine) comeBack() {
	if m.IsUp() {
		return
	}
	k, faults := m.kubelet, m.currentFaults()
	// These come first, so that the node is never seen back without them.
	if faults.StartupTaint {
		k.retry(func(ctx context.Context) error { return m.setStartupTaint(ctx, true) })
	}
	if faults.MissingCSIDrivers {
		k.retry(func(ctx context.Context) error { return m.setCSIDrivers(ctx, nil) })
	}
	k.announce(Outage{Node: m.Name()})
	m.change(func(s *state) {
		if s.power == down {
			s.bootID = string(uuid.NewUUID())
		}
		s.power, s.noticed, s.running = up, false, m.next
		s.podsFrom = time.Now().Add(faults.PodStatusLag)
		if last := len(m.restarts) - 1; last >= 0 && m.restarts[last].Back.IsZero() {
			m.restarts[last].Back = time.Now()
		}
	})
	// Pods report before the node does. Those that fail to are queued below.
	for _, pod := range k.podsOn(m.Name()) {
		if err := k.syncPod(k.ctx, cache.MetaObjectToName(pod)); err != nil {
			break
		}
	}
	k.refresh(m.Name())
	k.leaseQueue.Add(cache.ObjectName{Name: m.Name()})
}
