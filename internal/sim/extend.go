package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/window"
)

// extend gives a turn to each node of a rollout that the model has not got to, and returns its end.
func (w *world) extend(f *Forecast, r *fleet.Rollout) Seconds {
	from, coming := w.now, w.coming(r)
	for _, earlier := range f.Rollouts {
		if slices.Contains(r.Spec.After, earlier.Name) {
			from = latest(from, w.Start.Add(time.Duration(earlier.End)))
		}
	}
	s := w.newSketch(r, coming)
	s.run(from)
	f.Nodes = append(f.Nodes, s.turns...)
	if len(coming) > 0 {
		w.note(fmt.Sprintf("The last %d nodes of %s are estimated by a coarser model, which has budgets but takes room for granted. Their order may differ.", len(coming), r.Name))
	}
	return w.offset(s.now)
}

// atOnce is how many nodes of a rollout can be under way.
func (w *world) atOnce(r *fleet.Rollout) int {
	_, limit := slotsOf(r)
	peak := w.peakOf[r.Name]
	if most := w.fleet.Policy().MaxConcurrent; most != nil {
		limit = min(limit, int(*most))
	}
	if r.Status.Round != nil && int(r.Status.Round.Stage) > len(r.Spec.Stages) && w.curbs[r.Name] != "" && peak > 0 {
		limit = min(limit, peak)
	}
	return max(limit, 1)
}

// stages reports whether the rollout's nodes are staged before their turns.
func (w *world) stages(r *fleet.Rollout) bool {
	return r.UpgradesInPlace() && r.InPlace.Steps.Stage != ""
}

// bareTurn is what a node's turn takes before its first eviction, and after its last pod is gone.
func (w *world) bareTurn(r *fleet.Rollout) (before, after time.Duration) {
	hooks := func(n int) time.Duration {
		if n == 0 {
			return 0
		}
		return time.Duration(n) * w.timings.plain(Hook)
	}
	before, after = r.LoadBalancerDelay+hooks(len(r.Spec.Hooks.BeforeDrain)), hooks(len(r.Spec.Hooks.BeforeRestart)+len(r.Spec.Hooks.AfterNode))
	switch {
	case r.UpgradesInPlace():
		return before, after + w.timings.of(r, Restart) + r.MinReady
	case r.Status.MaxSurge > 0:
		return before + w.timings.of(r, Create) + r.MinReady, after + w.timings.of(r, Delete)
	}
	return before, after + w.timings.of(r, Delete) + w.timings.of(r, Create) + r.MinReady
}

// coming lists the nodes that have yet to be done and that nothing lasting keeps back, those under way first.
func (w *world) coming(r *fleet.Rollout) (names []string) {
	lasting := []api.Reason{
		api.ReasonHeld, api.ReasonBadAnnotation, api.ReasonLeased, api.ReasonPreflight, api.ReasonNewerThanTarget, api.ReasonTargetConflict, api.ReasonBarePod,
		api.ReasonEmptyDir, api.ReasonPodProtected, api.ReasonOverlappingBudgets, api.ReasonLocalVolume, api.ReasonNotRequested, api.ReasonRemediationRisk,
	}
	var waiting []string
	for _, v := range w.verdicts {
		switch {
		case v.Rollout != r.Name || w.timings.before.Node(v.Node) == nil:
		case v.State == api.NodeUpgrading:
			names = append(names, v.Node)
		case v.State == api.NodeOutdated && !slices.Contains(lasting, cmp.Or(v.Wait, &api.Wait{}).Reason):
			waiting = append(waiting, v.Node)
		}
	}
	return append(names, waiting...)
}

// endsStage reports whether a stage that is not over ends with this many nodes.
func endsStage(r *fleet.Rollout, nodes int) (api.Stage, bool) {
	for i, stage := range r.Spec.Stages {
		passed := r.Status.Round != nil && int(r.Status.Round.Stage) > i+1
		if !passed && stage.UpTo != nil && r.StageSize(i, int(r.Status.Nodes.Total)) == nodes {
			return stage, true
		}
	}
	return api.Stage{}, false
}

// waitFor notes a pause, and returns its end.
func (w *world) waitFor(r *fleet.Rollout, reason api.Reason, from, until time.Time) time.Time {
	w.pause(Pause{Rollout: r.Name, Reason: reason, Span: Span{w.offset(from), w.offset(until)}})
	return until
}

// sitOut returns when the next stage begins.
func (w *world) sitOut(r *fleet.Rollout, stage api.Stage, now time.Time) time.Time {
	if stage.Soak != nil {
		now = w.waitFor(r, api.ReasonSoaking, now, now.Add(stage.Soak.Duration))
	}
	if stage.Approval == api.ApprovalManual {
		now = w.waitFor(r, api.ReasonAwaitingApproval, now, now.Add(w.timings.plain(Approval)))
	}
	return now
}

// opening returns when the calendar next lets a node start, and what keeps it until then.
func opening(calendar window.Calendar, now time.Time, need time.Duration) (time.Time, api.Reason) {
	if len(calendar.Windows)+len(calendar.Freezes) == 0 {
		return now, ""
	}
	next := calendar.Look(now, need, 0).Next
	switch {
	case next == nil || !next.From.After(now):
		return now, ""
	case slices.ContainsFunc(calendar.Freezes, func(f api.Freeze) bool { return f.Until.After(now) && f.From.Time.Before(next.From) }):
		return next.From, api.ReasonFrozen
	}
	return next.From, api.ReasonOutsideWindow
}
