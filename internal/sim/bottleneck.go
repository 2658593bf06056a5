package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// From these shares of a rollout's working time, a limit is worth naming as the next one, and leaves little to gain elsewhere.
const near, decisive = 0.2, 0.75

// limit is something that makes a rollout take at least some time, whatever else is changed.
type limit struct {
	takes Seconds
	words string
	// help is what would shorten it. It is empty for the slots.
	help string
}

// bottleneck names the limit that comes closest to the rollout's own time.
func (w *world) bottleneck(r *fleet.Rollout, turns []Node, end Seconds) string {
	if len(turns) == 0 {
		return ""
	}
	paused, by := w.paused(r.Name)
	working := end - paused
	setting, slots := w.slots(r, turns)
	others := slices.Concat(w.budgetLimits(r), w.paceLimits(r, turns))
	next := slices.MaxFunc(others, func(a, b limit) int { return cmp.Or(cmp.Compare(a.takes, b.takes), cmp.Compare(b.words, a.words)) })
	var words string
	switch {
	case float64(next.takes) >= decisive*float64(working):
		words = fmt.Sprintf("%s; a higher %s will not help, %s would", next.words, setting, next.help)
	case next.takes > slots.takes:
		words = fmt.Sprintf("%s; a higher %s will help little, %s would", next.words, setting, next.help)
	case slots.help != "":
		words = slots.words + "; " + slots.help
	case len(turns) > w.peakOf[r.Name] && float64(next.takes) >= near*float64(working):
		words = fmt.Sprintf("%s; a higher one would help, until %s", slots.words, next.words)
	case len(turns) > w.peakOf[r.Name]:
		words = slots.words + "; a higher one would help"
	default:
		words = slots.words
	}
	reason := slices.MaxFunc(pausing, func(a, b api.Reason) int { return cmp.Compare(by[a], by[b]) })
	if paused-by[api.ReasonAfter] > working && reason != api.ReasonAfter {
		return fleet.Text(fmt.Sprintf("it waits %s for %s, and works for %s, in which %s", by[reason], PauseWords(reason), working, words), 1000)
	}
	return fleet.Text(words, 1000)
}

// PauseWords says what a Pause waits for.
func PauseWords(reason api.Reason) string {
	return map[api.Reason]string{
		api.ReasonOutsideWindow: "a window", api.ReasonFrozen: "the end of a freeze", api.ReasonSoaking: "a soak",
		api.ReasonAwaitingApproval: "an approval", api.ReasonAfter: "an earlier rollout",
	}[reason]
}

// surges reports whether a rollout makes each node's replacement first.
func surges(r *fleet.Rollout) bool { return !r.UpgradesInPlace() && r.Status.MaxSurge > 0 }

// slotsOf returns how many nodes a rollout's own spec allows at once, and the field that says so.
func slotsOf(r *fleet.Rollout) (setting string, atOnce int) {
	if surges(r) {
		return "maxSurge", int(r.Status.MaxSurge)
	}
	return "maxUnavailable", int(r.Status.MaxUnavailable + r.Status.MaxSurge)
}

// slots is the limit of the nodes at once, with each taking only as long as the quicker ones do: the slower wait for something else.
func (w *world) slots(r *fleet.Rollout, turns []Node) (setting string, l limit) {
	setting, atOnce := slotsOf(r)
	cause := setting
	if peak := w.peakOf[r.Name]; peak < min(atOnce, len(turns)) && w.curbs[r.Name] != "" {
		cause = map[api.Reason]string{api.ReasonMaxConcurrent: "the RolloutPolicy's maxConcurrent", api.ReasonTopology: "the topology", api.ReasonNoRoom: "the room for pods"}[w.curbs[r.Name]]
		atOnce, l.help = peak, "a higher "+setting+" will not help"
	}
	atOnce = max(atOnce, 1)
	lengths := make([]Seconds, len(turns))
	var sum Seconds
	for i, n := range turns {
		lengths[i], sum = n.End-n.Start, sum+n.End-n.Start
	}
	slices.Sort(lengths)
	rounds := (len(turns) + atOnce - 1) / atOnce
	l.takes = Seconds(rounds) * lengths[len(lengths)/4]
	l.words = fmt.Sprintf("%s allows %s at a time: %d x %s", cause, count(atOnce, "one node", "nodes"), rounds, sum/Seconds(len(turns)))
	return setting, l
}

func (w *world) budgetLimits(r *fleet.Rollout) (limits []limit) {
	for key, c := range w.chains {
		if key.rollout != r.Name {
			continue
		}
		rounds, each := (c.pods+c.atOnce-1)/c.atOnce, Seconds(c.away/time.Duration(c.pods))
		if rounds > 1 {
			limits = append(limits, limit{Seconds(rounds) * each, fmt.Sprintf("budget %s allows %s at a time: %d x %s", key.budget, count(c.atOnce, "one", "pods"), rounds, each),
				"a looser budget or a quicker start"})
		}
	}
	return limits
}

// paceLimits are those of the control plane and of staging.
func (w *world) paceLimits(r *fleet.Rollout, turns []Node) []limit {
	moves, staged := 0, 0
	for _, n := range turns {
		moves += n.PodMoves
		if (n.Estimated && w.stages(r)) || slices.ContainsFunc(n.Phases, func(p Phase) bool { return p.Phase == api.UpgradeStaging }) {
			staged++
		}
	}
	each := w.timings.fixed(ControlPlane).Seconds
	limits := []limit{{Seconds(moves) * each, fmt.Sprintf("the control plane moves one pod at a time: %d x %s", moves, each), "a faster control plane"}}
	if atOnce := max(r.MaxStaging(int(r.Status.Nodes.Total)), 1); staged > atOnce && r.InPlace.MaxStaging != nil {
		rounds, each := (staged+atOnce-1)/atOnce, w.timings.peek(r, Stage).Seconds
		limits = append(limits, limit{Seconds(rounds) * each, fmt.Sprintf("maxStaging allows %s at a time: %d x %s", count(atOnce, "one node", "nodes"), rounds, each), "a higher maxStaging"})
	}
	return limits
}

func count(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return fmt.Sprintf("%d %s", n, many)
}
