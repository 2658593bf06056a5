package lifecycle

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

const (
	// versionGrace is how long after a restart a wrong version may still be an old report.
	versionGrace = 3 * time.Second
	// daemonGrace is how long a DaemonSet gets to replace a pod that is gone. The
	// wait must end, since the set may be deleted or no longer select the node.
	daemonGrace = 10 * time.Second
)

func (a *attempt) verify() {
	standing, detail := a.standing()
	wrong := standing == fleet.Behind || standing == fleet.Ahead
	if wrong && a.Node.Ready && !a.Abandon && a.after(versionGrace) && (a.Reading.Settled || a.Reading.Run.Ended.After(a.Claim.Since.Add(versionGrace))) {
		a.wrongVersion(detail)
		return
	}
	switch problem := a.unusable(); {
	case problem != "":
		a.wait(api.ReasonNotUsable, problem, "")
	case a.Abandon && (standing != fleet.Unread || a.Reading.Settled || a.Reading.Run.Misses > 0):
		a.Release = true
		return
	case standing == fleet.Unread:
		a.Wait = a.Reading.Unknown()
	case wrong:
		a.wait(api.ReasonNotUsable, detail, "")
	case a.daemonMissing() && !a.clearFor(daemonGrace):
		a.wait(api.ReasonNotUsable, "a DaemonSet's pod is gone and has no successor yet", "")
		return
	case !a.clearFor(a.Rollout.MinReady):
		a.wait(api.ReasonMinReady, fmt.Sprintf("the node must stay usable for %s", a.Rollout.MinReady), "")
		return
	case len(a.Claim.Baseline.Returning) > 0 && (a.Claim.Changes.Cordon || !a.Node.Unschedulable):
		a.enter(api.UpgradeSettling)
		return
	default:
		a.Release = true
		return
	}
	a.Claim.Clear = nil
	if standing != fleet.AtTarget && a.Node.Ready {
		a.poll()
	}
	switch {
	case a.Abandon && a.after(min(a.Rollout.VerifyTimeout, a.Claim.RestartTimeout.Duration)):
		a.end(api.UpgradeCancelled, a.Stop)
	case a.Node.Ready && a.Reading.Due():
	case a.after(a.Rollout.VerifyTimeout):
		a.fail(api.ReasonVerifyTimeout, fmt.Sprintf("%s after its restart, %s", a.Rollout.VerifyTimeout, a.Wait.Message), true)
	}
}

func (a *attempt) wrongVersion(detail string) {
	if !a.unchanged() {
		a.fail(api.ReasonWrongVersion, "after its restart "+detail, true)
		return
	}
	// A fresh boot of what it ran before is a known state, so the node may serve again.
	a.Claim.Quarantined = false
	a.fail(api.ReasonWrongVersion, "the node fell back to what it ran before: "+detail, false)
}

func (a *attempt) noteBaseline() {
	b := &a.Claim.Baseline
	b.Daemons, b.Taints, b.Drivers = nil, nil, a.Fleet.Drivers[a.Node.Name]
	for _, p := range a.Fleet.PodsOn(a.Node.Name) {
		if p.Daemon() && p.Serving() {
			b.Daemons = append(b.Daemons, api.Daemon{UID: p.Owner.UID, Containers: p.Containers})
		}
	}
	for _, t := range a.Node.Taints {
		if repels(t) && t.Key != corev1.TaintNodeNotReady && t.Key != corev1.TaintNodeUnreachable {
			b.Taints = append(b.Taints, t.Key)
		}
	}
}

// unusable names what worked before the restart and does not work yet.
func (a *attempt) unusable() string {
	if !a.Node.Ready {
		return "the node is not Ready"
	}
	baseline := a.Claim.Baseline
	for _, t := range a.Node.Taints {
		if repels(t) && !slices.Contains(baseline.Taints, t.Key) {
			return "the node has the taint " + t.Key + ", which it did not have before"
		}
	}
	for _, driver := range baseline.Drivers {
		if !slices.Contains(a.Fleet.Drivers[a.Node.Name], driver) {
			return "the CSI driver " + driver + " has not registered again"
		}
	}
	for _, p := range a.Fleet.PodsOn(a.Node.Name) {
		i := slices.IndexFunc(baseline.Daemons, func(d api.Daemon) bool { return d.UID == p.Owner.UID })
		if i < 0 {
			continue
		}
		// After a quick reboot a pod still reads Ready, in containers that are gone.
		stale := a.rebooted() && p.Containers != "" && p.Containers == baseline.Daemons[i].Containers
		if (!p.Serving() || stale) && !a.replaced(p) {
			return "the DaemonSet's " + p.Ref() + " is not ready again"
		}
	}
	return ""
}

// replaced reports whether a DaemonSet's pod is on its way out and has a successor on the node.
func (a *attempt) replaced(old *fleet.Pod) bool {
	return old.Terminating() && slices.ContainsFunc(a.Fleet.PodsOn(a.Node.Name), func(p *fleet.Pod) bool {
		return p.Owner.UID == old.Owner.UID && !p.Terminating()
	})
}

func (a *attempt) daemonMissing() bool {
	return slices.ContainsFunc(a.Claim.Baseline.Daemons, func(d api.Daemon) bool {
		return !slices.ContainsFunc(a.Fleet.PodsOn(a.Node.Name), func(p *fleet.Pod) bool { return p.Owner.UID == d.UID })
	})
}

func repels(t corev1.Taint) bool {
	return t.Effect != corev1.TaintEffectPreferNoSchedule && t.Key != corev1.TaintNodeUnschedulable
}

// settle keeps the slot of an uncordoned node until the pods that waited for it are ready.
func (a *attempt) settle() {
	i := slices.IndexFunc(a.Claim.Baseline.Returning, func(r api.Returning) bool { return !a.returned(r) })
	if i < 0 || a.Abandon {
		a.Release = true
		return
	}
	name := a.Claim.Baseline.Returning[i].Name
	a.Wait = &api.Wait{
		Reason: api.ReasonPodsReturning, Object: name,
		Message: "the pods of " + name + " that waited for the node are not ready again",
	}
	if a.after(a.Rollout.VerifyTimeout) {
		a.fail(api.ReasonVerifyTimeout, fmt.Sprintf("%s after the uncordon, %s", a.Rollout.VerifyTimeout, a.Wait.Message), true)
	}
}

func (a *attempt) returned(r api.Returning) bool {
	workload := a.Workloads.Get(r.UID)
	here, ready := 0, 0
	for _, p := range workload.Pods {
		if p.Serving() {
			ready++
			if p.Node == a.Node.Name {
				here++
			}
		}
	}
	return here >= int(r.Here) || ready >= min(int(r.Ready), workload.Replicas)
}
