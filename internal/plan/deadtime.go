package plan

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

const (
	// nearPercent is the share of a limit from which a dead time is near it.
	nearPercent = 80
	// healthTimeout is taken for a machine health check, whose own Refit cannot read.
	healthTimeout = 5 * time.Minute
)

// noteDeadTime puts on record how long a restarted node was silent.
func (p *pass) noteDeadTime(m *member) {
	beats, u := p.Pending.Heartbeats[m.node.UID], m.latest()
	if len(beats) == 0 || u == nil {
		return
	}
	began, over := fleet.EnteredAt(u, api.UpgradeRestarting), fleet.EnteredAt(u, api.UpgradeVerifying, api.UpgradeSettling, api.UpgradeSucceeded)
	if began.IsZero() || over.IsZero() || beats[0].Seen.After(over) || began.Before(beats[0].Seen.Add(-time.Second)) {
		return
	}
	if dead, known := fleet.DeadTime(beats, began, over); known && (u.Status.DeadTime == nil || u.Status.DeadTime.Duration < dead) &&
		!slices.ContainsFunc(m.pool.amended, func(other *api.NodeUpgrade) bool { return other.Name == u.Name }) {
		p.edit(m, u.Spec).Status.DeadTime = &metav1.Duration{Duration: dead}
	}
}

// deadTime sums up each member's last attempt.
func (pl *pool) deadTime() *api.DeadTime {
	var times []time.Duration
	for _, m := range pl.members {
		if u := lastOf(m.history); u != nil && u.Status.DeadTime != nil {
			times = append(times, u.Status.DeadTime.Duration)
		}
	}
	if len(times) == 0 {
		return nil
	}
	slices.Sort(times)
	at := func(percent int) metav1.Duration {
		return metav1.Duration{Duration: times[(len(times)*percent+99)/100-1]}
	}
	return &api.DeadTime{Nodes: int32(len(times)), Median: at(50), P99: at(99)}
}

// deadTimeWarnings names the limits that the longest dead times come near.
func (p *pass) deadTimeWarnings(pl *pool, dead *api.DeadTime) (warnings []api.WaitGroup) {
	if dead == nil {
		return nil
	}
	grace := monitorGrace(p.Pending.Engine.Server)
	near := func(limit time.Duration) bool { return dead.P99.Duration*100 >= limit*nearPercent }
	warn := func(object, limit, remedy string) {
		warnings = append(warnings, api.WaitGroup{Wait: api.Wait{Reason: api.ReasonDeadTime, Object: object, Remedy: remedy,
			Message: fmt.Sprintf("restarting nodes are silent for up to %s, and %s", dead.P99.Duration, limit)}})
	}
	if !near(grace) {
		return nil
	}
	warn("", fmt.Sprintf("by default a node reads NotReady after %s", grace), "If that sets off alerts or failovers, speed up the boot or raise --node-monitor-grace-period.")
	if pod, patience := p.leastTolerant(pl); pod != nil && near(grace+patience) {
		warn(pod.Ref(), fmt.Sprintf("%s is evicted from such a node after %s", pod.Ref(), grace+patience), "Raise its tolerationSeconds for "+corev1.TaintNodeUnreachable+".")
	}
	if i := slices.IndexFunc(pl.members, func(m *member) bool { return p.Fleet.Remediator(m.node.Node) != "" }); i >= 0 && near(grace+healthTimeout) {
		system := p.Fleet.Remediator(pl.members[i].node.Node)
		warn("health checker "+system, fmt.Sprintf("%s replaces machines that stay NotReady, commonly for %s", system, healthTimeout), "Give the machine health check a longer timeout.")
	}
	return warnings
}

// monitorGrace is the default of --node-monitor-grace-period.
func monitorGrace(server string) time.Duration {
	if minor, known := fleet.Minor(server); known && minor < 32 {
		return 40 * time.Second
	}
	return 50 * time.Second
}

// leastTolerant finds the pod that stays through a restart and is the first to be evicted from a silent node.
func (p *pass) leastTolerant(pl *pool) (least *fleet.Pod, patience time.Duration) {
	if pl.Drain.Mode != api.DrainNone {
		return nil, 0
	}
	for _, m := range pl.members {
		for _, pod := range p.Fleet.PodsOn(m.node.Name) {
			for _, t := range pod.Needs.Tolerations {
				if t.Key != corev1.TaintNodeUnreachable || t.TolerationSeconds == nil || pod.Finished() {
					continue
				}
				if d := time.Duration(min(*t.TolerationSeconds, 1<<31)) * time.Second; least == nil || d < patience {
					least, patience = pod, d
				}
			}
		}
	}
	return least, patience
}
