package placement

import (
	"strconv"

	"refit.dev/refit/internal/fleet"
)

// Verdict says what becomes of a pod's successor when its node is drained.
type Verdict int

const (
	// Fits means that some open node takes the pod.
	Fits Verdict = iota
	// Bound means that the pod can only wait for its own node: no other could
	// take it even if all were in service and had endless resources.
	Bound
	// NoRoom means that no node takes the pod now, but another one could.
	NoRoom
	// Unknown means that Refit cannot judge.
	Unknown
)

// String returns the verdict's name.
func (v Verdict) String() string {
	switch v {
	case Fits:
		return "Fits"
	case Bound:
		return "Bound"
	case NoRoom:
		return "NoRoom"
	case Unknown:
		return "Unknown"
	}
	return "Verdict(" + strconv.Itoa(int(v)) + ")"
}

// Result is the verdict on one pod.
type Result struct {
	Pod     *fleet.Pod
	Verdict Verdict
	// Node is where the pod fits. It is empty for the other verdicts.
	Node string
	// Outlasts means that a Bound pod waits only until its node is deleted, and has room elsewhere from then on.
	Outlasts bool
	// Detail says why the pod does not fit, such as "3 lack cpu, 2 have the taint gpu".
	// It is for people, and stays the same while the cluster does.
	Detail string
}
