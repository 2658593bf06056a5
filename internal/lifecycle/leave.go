package lifecycle

import (
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// AgainstLeave says why a node that asks through FleetLock may not reboot, as far as the Node tells, or is empty.
// own means that its claim is that of a rollout with this transport.
func AgainstLeave(n *fleet.Node, own bool, now time.Time) string {
	switch c := n.Claim; {
	case n.BootID == "":
		return "the Node reports no boot ID"
	case !own || c.Purpose != "" || c.BootID != n.BootID:
		return "the node waits for its turn; see: refit why NODE"
	case c.Phase == api.UpgradeDraining:
		return "the node is being drained; see: refit why NODE"
	case c.Phase != api.UpgradeRestarting:
		return "the node's last attempt has ended; see: refit why NODE"
	case !n.Unschedulable:
		return "somebody has uncordoned the node since its drain"
	case c.Since.Add(c.RestartTimeout.Duration).Sub(now) < min(c.RestartTimeout.Duration/10, time.Minute):
		// The engine is about to give up, and may then give the node back to its pods.
		return "the restartTimeout is used up"
	}
	return ""
}
