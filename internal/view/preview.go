package view

import (
	"fmt"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// Preview says what a rollout will do to its pool, from what can be known without running a step or asking a provider.
func Preview(r *fleet.Rollout, pool []*fleet.Node, now time.Time) string {
	var names []string
	standings := map[fleet.Standing]int{}
	for _, n := range pool {
		standing, _ := fleet.Compare(n.Facts(), r.Want)
		if standing < fleet.Behind && fleet.Obsolete(n, r.Spec.Target, &fleet.Clock{Now: now}) != "" {
			standing = fleet.Behind
		}
		standings[standing]++
		names = append(names, n.Name)
	}
	var p page
	p.line(0, "Rollout %s", r.Name)
	p.line(1, "Pool:    %s selects %d: %s", r.Selector(), len(pool), fleet.Sample(names, 5))
	p.line(1, "Target:  %s", fleet.DescribeTarget(r.Target))
	switch {
	case r.Unresolved():
		p.line(2, "       the list of versions will tell which nodes are outdated")
	case standings[fleet.Unread] > 0:
		p.line(2, "       the version step will tell which nodes are outdated")
	case r.Detects(api.SignProviderDrift) && standings[fleet.AtTarget] > 0:
		p.line(2, "       the provider will tell which nodes are outdated")
	default:
		p.line(2, "       %d outdated, %d newer, %d current", standings[fleet.Behind], standings[fleet.Ahead], standings[fleet.AtTarget])
	}
	p.line(1, "Each:    %s", procedure(r))
	surge := ""
	if r.UsesProvider() {
		surge = fmt.Sprintf(", maxSurge %d", r.MaxSurge(len(pool)))
	}
	p.line(1, "Limits:  maxUnavailable %d of %d%s, maxFailures %d, drain timeout %s then %s",
		r.MaxUnavailable(len(pool)), len(pool), surge, r.MaxFailures, r.DrainTimeout, r.Drain.OnTimeout)
	previewSteering(&p, r, len(pool))
	return p.String()
}

// PreviewPolicy says what a RolloutPolicy asks of all rollouts.
func PreviewPolicy(spec api.RolloutPolicySpec) string {
	limit := "not set"
	if spec.MaxConcurrent != nil {
		limit = fmt.Sprint(*spec.MaxConcurrent)
	}
	return fmt.Sprintf("RolloutPolicy: maxConcurrent %s, paused %t, %d freezes\n", limit, spec.Paused, len(spec.Freezes))
}

func procedure(r *fleet.Rollout) string {
	restart := map[api.Restart]string{api.RestartReboot: "reboot", api.RestartService: "restart the service"}[r.InPlace.Restart]
	inPlace := "drain, " + restart + ", verify, uncordon"
	if r.Drain.Mode == api.DrainNone {
		inPlace = "cordon, " + restart + " with the pods in place, verify, uncordon"
	}
	if r.InPlace.Steps.ControlPlane != "" {
		inPlace = "the components of the control plane first; then " + inPlace
	}
	replace := "make a new machine, drain, delete the old machine"
	if r.MaxSurge(1) == 0 {
		replace = "drain, delete the machine, make a new one"
	}
	replace += " (provider " + string(r.Replace.Provider) + ")"
	text := map[api.Strategy]string{
		api.StrategyInPlace: inPlace, api.StrategyReplace: replace, api.StrategyOnDelete: "only on request: " + replace,
		api.StrategyInPlaceOrReplace: inPlace + "; failing that, " + replace,
	}[r.Strategy]
	if r.Strategy == api.StrategyInPlace && r.UsesProvider() {
		text += ", with machines borrowed from the provider " + string(r.Replace.Provider)
	}
	if r.InPlace.Recipe != "" {
		text += "; recipe " + string(r.InPlace.Recipe)
	}
	switch {
	case r.InPlace.Transport == api.TransportLocal, r.Spec.InPlace == nil && r.Replace.Command != nil:
		text += "; the steps run on this machine"
	case r.Spec.InPlace != nil:
		text += "; transport " + string(r.InPlace.Transport)
	}
	return text
}
