package plan_test

import (
	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// What the seeds with FleetLock should come across.
const (
	withFleetLock fault = "FleetLock"
	leaveGiven    fault = "leave to reboot"
)

var lockMeddlings = []meddling{
	{"restart of Zincati", func(w *storm, n *fleet.Node, _ *fleet.Rollout) bool {
		if m := w.machines[n.Name]; m.away || m.dead || n.AsksToReboot() == fleet.No {
			return false
		}
		w.withdraw(n)
		return true
	}},
}

// overFleetLock leaves a rollout's reboots to the nodes themselves.
func overFleetLock(spec *api.NodeRolloutSpec) {
	spec.Target.Versions, spec.InPlace.Transport, spec.InPlace.Steps = api.Versions{}, api.TransportFleetLock, api.Steps{}
}
