package news

import (
	"cmp"
	"fmt"
	"slices"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// OfUpgrade is the news in a write of a NodeUpgrade. before is nil if it is created.
// A node that goes well has two Events: when it is taken in hand, and when it is done.
func OfUpgrade(before, after *api.NodeUpgrade) Report {
	var was api.NodeUpgradeStatus
	if before != nil {
		was = before.Status
	}
	spec, status := after.Spec, after.Status
	if was.Phase == status.Phase {
		return Report{}
	}
	cause := *cmp.Or(status.Cause, &api.Wait{})
	line := Line{Title: "a node has a new phase", Rollout: spec.Rollout, Node: spec.Node, Phase: string(status.Phase), Reason: cause.Reason, Message: cause.Message}
	verb := ""
	switch phase := status.Phase; {
	case spec.NodeUID == "" && phase != api.UpgradeFailed:
		// A machine is borrowed, and the node is only its model.
	case phase == api.UpgradeSucceeded:
		line.Event, verb = UpgradeSucceeded, "has succeeded"
	case phase == api.UpgradeFailed:
		line.Event, verb, line.Warning = UpgradeFailed, "has failed", true
	case phase == api.UpgradeSkipped:
		line.Event, verb, line.Warning = UpgradeSkipped, "is skipped", true
	case phase == api.UpgradeCancelled && begun(was):
		line.Event, verb = UpgradeCancelled, "is cancelled"
	case !phase.Ended() && begun(status) && !begun(was):
		line.Event, verb, cause = UpgradeStarted, "has started", api.Wait{}
	}
	report := Report{Lines: []Line{line}}
	if line.Event == "" {
		return report
	}
	if cause.Message != "" {
		verb += ": " + cause.Message
	}
	key, work := fleet.Digest(fleet.AttemptID(spec), spec.Revision, string(line.Event)), describeWork(after)
	if spec.NodeUID != "" {
		report.Events = append(report.Events, Event{
			On: Subject{Kind: KindNode, Name: spec.Node, UID: spec.NodeUID}, Key: key, Reason: line.Event, Warning: line.Warning,
			Message: sentences(fmt.Sprintf("The %s by the rollout %s %s", work, spec.Rollout, verb), cause.Remedy),
		})
	}
	if line.Event == UpgradeFailed {
		report.Events = append(report.Events, Event{
			On: Subject{Kind: api.KindNodeRollout, Name: spec.Rollout, UID: spec.RolloutUID}, Key: key, Reason: NodeFailed, Warning: true,
			Message: sentences(fmt.Sprintf("%s: the %s %s", spec.Node, work, verb)),
		})
	}
	return report
}

// begun reports whether an attempt has gone beyond what is done to all nodes ahead of their turn.
func begun(s api.NodeUpgradeStatus) bool {
	ahead := []api.UpgradePhase{api.UpgradePending, api.UpgradeStaging, api.UpgradeStaged, api.UpgradeControlPlane}
	return slices.ContainsFunc(s.Timeline, func(t api.PhaseTime) bool { return !t.Phase.Ended() && !slices.Contains(ahead, t.Phase) })
}

func describeWork(u *api.NodeUpgrade) string {
	work := "upgrade"
	switch {
	case u.Spec.NodeUID == "":
		return "borrowing of a machine like it"
	case u.Spec.Rollback != "":
		work = "rollback"
	case u.Status.Replacement != nil:
		return "replacement"
	}
	if u.Spec.Target.Versions == (api.Versions{}) {
		return work
	}
	target := api.Facts{Versions: u.Spec.Target.Versions}
	return work + " to " + fleet.Describe(target, target)
}
