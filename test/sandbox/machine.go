package sandbox

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Faults says how a machine's restarts go wrong. Without any, its node reads
// Ready throughout, as a real one does within the grace period.
type Faults struct {
	// NotReady makes the node and its pods read not ready while it is away.
	NotReady bool
	// NeverReturns keeps the machine away until Up.
	NeverReturns bool
	// FallsBack brings the machine back with the version that it ran before.
	FallsBack bool
	// BadVersion keeps pods from becoming ready while the machine runs it. The node is Ready.
	BadVersion string
	// StartupTaint brings the node back with StartupTaintKey, until FinishStartup.
	StartupTaint bool
	// MissingCSIDrivers brings it back with an empty CSINode, until FinishStartup.
	MissingCSIDrivers bool
	// PodStatusLag is how long pods keep their old status once the node is back.
	PodStatusLag time.Duration
}

type power int

const (
	up power = iota
	// restartingService has the host and its containers running, but no kubelet.
	restartingService
	down
)

// state is what a machine is at one moment.
type state struct {
	power   power
	running string
	staged  string
	bootID  string
	// noticed is set while the cluster is to show the machine as away.
	noticed bool
	// podsFrom is when the kubelet begins to look at pods.
	podsFrom time.Time
}

// Machine is the simulated host behind a node. Its methods are safe for
// concurrent use. Those without a context take effect on the Node a moment later.
type Machine struct {
	kubelet *kubelet
	spec    NodeSpec
	address string
	lease   *coordinationv1.Lease

	// transition is held throughout going away and coming back, which make
	// requests. It guards next and absences, and is taken before mu.
	transition sync.Mutex
	next       string // the version to come back with
	absences   int

	mu       sync.Mutex
	state    state
	faults   Faults
	stages   []Stage
	restarts []Restart
	refusals int
}

func (k *kubelet) addMachine(spec NodeSpec) (*Machine, error) {
	if problems := validation.IsDNS1123Subdomain(spec.Name); len(problems) > 0 {
		return nil, fmt.Errorf("node name %q: %s", spec.Name, problems[0])
	}
	spec.RebootTime = cmp.Or(spec.RebootTime, 500*time.Millisecond)
	m := &Machine{
		kubelet: k,
		spec:    spec,
		faults:  spec.Faults,
		state:   state{running: cmp.Or(spec.Version, "1"), bootID: string(uuid.NewUUID())},
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.machines[spec.Name] != nil {
		return nil, fmt.Errorf("there is a machine named %s already", spec.Name)
	}
	m.address = cmp.Or(spec.Address, fmt.Sprintf("127.1.%d.%d", k.born/250, k.born%250+1))
	k.machines[spec.Name], k.born = m, k.born+1
	return m, k.publishVersion(spec.Name, m.state)
}

// Name returns the name of the machine's node.
func (m *Machine) Name() string { return m.spec.Name }

// Version returns the version that the machine runs, or last ran.
func (m *Machine) Version() string { return m.snapshot().running }

// StagedVersion returns the version that was last staged, if any.
func (m *Machine) StagedVersion() string { return m.snapshot().staged }

// BootID returns the ID of the current or last boot.
func (m *Machine) BootID() string { return m.snapshot().bootID }

// IsUp reports whether the machine and its kubelet are running.
func (m *Machine) IsUp() bool { return m.snapshot().power == up }

// Stages returns every run of the Stage step that has begun.
func (m *Machine) Stages() []Stage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.stages)
}

// Restarts returns every restart that a step has begun.
func (m *Machine) Restarts() []Restart {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.restarts)
}

// RefusedRestarts counts the restarts asked for while the machine was down.
func (m *Machine) RefusedRestarts() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.refusals
}

// SetFaults replaces the machine's faults.
func (m *Machine) SetFaults(faults Faults) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.faults = faults
}

// SetVersion changes the running version without a restart, as if by hand.
func (m *Machine) SetVersion(version string) {
	m.transition.Lock()
	defer m.transition.Unlock()
	m.next = version
	m.change(func(s *state) { s.running = version })
	m.kubelet.refresh(m.Name())
}

func (m *Machine) snapshot() state {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state
}

func (m *Machine) currentFaults() Faults {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.faults
}

// change edits the state, and keeps what the Version step prints in line.
func (m *Machine) change(edit func(*state)) {
	m.mu.Lock()
	edit(&m.state)
	err := m.kubelet.publishVersion(m.Name(), m.state)
	m.mu.Unlock()
	m.kubelet.fail(err)
}
