package view

import (
	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// Preview says what a rollout will do to its pool, from what can be known without running a step.
func Preview(r *fleet.Rollout, pool []*fleet.Node) string {
	var names []string
	standings := map[fleet.Standing]int{}
	for _, n := range pool {
		standing, _ := fleet.Compare(n.Reports, r.Spec.Target.Versions)
		standings[standing]++
		names = append(names, n.Name)
	}
	var p page
	p.line(0, "Rollout %s", r.Name)
	p.line(1, "Pool:    %s selects %d: %s", r.Selector(), len(pool), fleet.Sample(names, 5))
	p.line(1, "Target:  %s", fleet.Describe(r.Spec.Target.Versions, r.Spec.Target.Versions))
	if unread := standings[fleet.Unread]; unread > 0 {
		p.line(2, "       the version step will tell which nodes are outdated")
	} else {
		p.line(2, "       %d outdated, %d newer, %d current", standings[fleet.Behind], standings[fleet.Ahead], standings[fleet.AtTarget])
	}
	restart := map[api.Restart]string{api.RestartReboot: "reboot", api.RestartService: "restart the service"}[r.InPlace.Restart]
	p.line(1, "Each:    drain, %s, verify, uncordon; the steps run on this machine", restart)
	p.line(1, "Limits:  maxUnavailable %d of %d, maxFailures %d, drain timeout %s then %s",
		r.MaxUnavailable(len(pool)), len(pool), r.MaxFailures, r.DrainTimeout, r.Drain.OnTimeout)
	return p.String()
}
