package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/plan"
	"refit.dev/refit/internal/preflight"
	"refit.dev/refit/internal/sim"
)

// state is a moment of a rollout at which a pass is timed.
type state struct {
	name string
	// reached tells the moment from the decision that the forecast's model makes there.
	reached func(sim.Moment) bool
	// freed is how many slots are added for the pass.
	freed int
}

// story is a run of the model, in which some states come in order.
type story struct {
	// nth is upgraded's, or 0 for a rollout that has not begun.
	nth int
	// stage is the time of the stage step. No slot is kept free for a node that is being staged if that takes none.
	stage  time.Duration
	states []state
}

func stories() []story {
	full := func(m sim.Moment) bool {
		limit := int(m.Fleet.Rollouts[pool].Status.MaxUnavailable)
		restarting := claims(m.Fleet, api.UpgradeRestarting)
		return 2*restarting >= limit && restarting+claims(m.Fleet, api.UpgradeDraining) == limit && limit > 0
	}
	return []story{
		{0, 3 * time.Minute, []state{
			{name: "the first", reached: func(sim.Moment) bool { return true }},
			{name: "the first wave starts", reached: func(m sim.Moment) bool { return starts(m.Decision) > 0 }},
			{name: "its first evictions", reached: func(m sim.Moment) bool { return len(m.Decision.Removals) > 0 }},
			{name: "most pods are evicted", reached: func(m sim.Moment) bool {
				return 10*len(m.Pending.Evictions) >= 9*(podsPerNode-daemonSets)*claims(m.Fleet, api.UpgradeDraining)
			}},
		}},
		{2, 0, []state{{name: "halfway, full slots", reached: full}, {name: "halfway, a freed slot", reached: full, freed: 1}}},
		{1, 0, []state{{name: "complete", reached: func(m sim.Moment) bool {
			return len(m.Decision.Nodes) == 0 && m.Fleet.Rollouts[pool].Status.Phase == api.RolloutComplete
		}}}},
	}
}

func claims(f *fleet.Fleet, phase api.UpgradePhase) (n int) {
	for _, node := range f.Nodes() {
		if node.Claim != nil && node.Claim.Phase == phase {
			n++
		}
	}
	return n
}

func starts(d plan.Decision) (n int) {
	for _, w := range d.Nodes {
		if w.Node.Claim == nil && w.Face.Annotations[api.AnnotationClaim] != "" {
			n++
		}
	}
	return n
}

// timing is what one pass takes: the median by the clock, and the mean of the CPU time, the collector's included.
type timing struct {
	state     string
	wall, cpu time.Duration
	does      string
}

// reportPasses times the passes in the cluster, and in one of a tenth of its size.
func reportPasses(ctx context.Context, o options) error {
	var sizes [2][]timing
	for i, nodes := range []int{o.nodes / 10, o.nodes} {
		scene, err := newScene(nodes, o.seed)
		if err == nil {
			sizes[i], err = timePasses(ctx, scene, o.repeats)
		}
		if err != nil {
			return err
		}
	}
	rows := []string{fmt.Sprintf("Pass\tTime\tUnder %v\tCPU\tAt %d nodes\tGrowth\tAt most %d\tWhat it sees and does", maxPass, o.nodes/10, maxGrowth)}
	for i, t := range sizes[1] {
		small := sizes[0][i].wall
		growth := float64(t.wall) / float64(small)
		rows = append(rows, fmt.Sprintf("%s\t%.0f ms\t%s\t%.0f ms\t%.1f ms\t%.1f\t%s\t%s", t.state, 1000*t.wall.Seconds(), verdict(t.wall < maxPass),
			1000*t.cpu.Seconds(), 1000*small.Seconds(), growth, verdict(growth <= maxGrowth), t.does))
	}
	return table(rows)
}

// timePasses brings the scene into each state, and times a pass there.
func timePasses(ctx context.Context, scene *preflight.Scene, repeats int) ([]timing, error) {
	// Events that coincide get the model to those states in few decisions.
	assume := sim.Assumptions{{Activity: sim.ControlPlane}: 0, {Activity: sim.PodStart}: 30 * time.Second, {Activity: sim.Restart}: 2 * time.Minute}
	var timings []timing
	for _, s := range stories() {
		from, left := scene, s.states
		assume[sim.Subject{Activity: sim.Stage}] = s.stage
		if s.nth > 0 {
			from = upgraded(scene, s.nth)
		}
		for m := range sim.Moments(from, sim.Options{Rollouts: []string{pool}, Start: epoch, Assume: assume}) {
			for len(left) > 0 && left[0].reached(m) {
				timings, left = append(timings, timePass(left[0], m, repeats)), left[1:]
			}
			if len(left) == 0 || ctx.Err() != nil {
				break
			}
		}
		if len(left) > 0 {
			return nil, cmp.Or(ctx.Err(), fmt.Errorf("the rollout of %d nodes never came to the state %q", len(scene.Fleet.Nodes()), left[0].name))
		}
	}
	return timings, nil
}

func timePass(s state, m sim.Moment, repeats int) timing {
	f, pending := asInEngine(m, s.freed)
	var d plan.Decision
	walls := make([]time.Duration, repeats)
	runtime.GC()
	before := cpuTime()
	for i := range walls {
		began := time.Now()
		pending.Forget(f, m.Now)
		d = plan.Decide(f, pending, m.Now)
		maps.Copy(pending.NextPrune, d.NextPrune)
		walls[i] = time.Since(began)
	}
	slices.Sort(walls)
	return timing{
		state: s.name, wall: walls[repeats/2], cpu: (cpuTime() - before) / time.Duration(repeats),
		does: fmt.Sprintf("%d draining, %d restarting, %d records; %d starts, %d evictions",
			claims(f, api.UpgradeDraining), claims(f, api.UpgradeRestarting), len(f.Upgrades), starts(d), len(d.Removals)),
	}
}

// asInEngine adds what an engine has and a model does without: history to keep, and the memory of its latest writes.
func asInEngine(m sim.Moment, freed int) (*fleet.Fleet, *fleet.Pending) {
	f, pending := m.Fleet, *m.Pending
	pending.Engine.Models, pending.Writes = false, maps.Clone(pending.Writes)
	for name, u := range f.Upgrades {
		if !u.Status.Phase.Ended() {
			w := fleet.Write{At: m.Now.Add(-time.Minute)}
			pending.Writes[fleet.Named(fleet.UpgradeKind, name)], pending.Writes[fleet.Named(fleet.NodeKind, u.Spec.Node)] = w, w
		}
	}
	if freed > 0 {
		f = f.Clone()
		r := f.Rollouts[pool].DeepCopy()
		r.Spec.MaxUnavailable = new(intstr.FromInt(int(r.Status.MaxUnavailable) + freed))
		f.Rollouts[pool] = fleet.NewRollout(r)
	}
	return f, &pending
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	// It fails only for arguments that are not valid.
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
