// Package placement answers whether a node's pods would fit elsewhere. It is pure.
package placement

import "refit.dev/refit/internal/fleet"

// Model is the room in a fleet during one planning pass.
type Model struct{}

// New returns a model of the fleet, in which closed nodes take no new pod.
func New(_ *fleet.Fleet, _ func(*fleet.Node) bool) *Model { return &Model{} }

// Expect charges pods that will compete for room anyway.
func (m *Model) Expect(_ []*fleet.Pod) {}

// Trial is the outcome of one drain.
type Trial struct {
	// Results are in the order of the pods.
	Results []Result
}

// Drain closes a node and places the successors of these of its pods.
func (m *Model) Drain(_ *fleet.Node, pods []*fleet.Pod) *Trial {
	t := &Trial{}
	for _, p := range pods {
		t.Results = append(t.Results, Result{Pod: p, Verdict: Unknown, Detail: "no filter is modelled yet"})
	}
	return t
}

// Undo takes the latest trial back.
func (t *Trial) Undo() {}
