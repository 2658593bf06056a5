package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

const (
	// bindingGrace lets a binding land that the scheduler made before it saw the cordon.
	bindingGrace = time.Second
	// returnGrace lets a successor show up that may get past the cordon.
	returnGrace = 3 * time.Second
	// recountFor is how long an uncached list of pods holds good.
	recountFor = time.Second
)

func (a *attempt) drain() {
	if a.overtaken() {
		return
	}
	if !a.Node.Unschedulable {
		// Somebody uncordoned it. The cordon returns, and the clock starts again for late bindings.
		a.enter(api.UpgradeDraining)
		return
	}
	if !a.hooked(api.BeforeDrain) {
		return
	}
	late := a.Late(a.Rollout, &a.Claim)
	if !a.Clock.Reached(a.Claim.Started.Add(a.Rollout.LoadBalancerDelay)) {
		a.wait(api.ReasonLoadBalancerDelay, fmt.Sprintf("load balancers get %s to let go of the node", a.Rollout.LoadBalancerDelay), "")
		return
	}
	blocked := a.empty(late && a.Rollout.Drain.OnTimeout == api.TimeoutForce)
	switch {
	case blocked && late:
		a.timeOut()
	case blocked, !a.hooked(api.BeforeRestart):
	case a.readyToApply():
		if a.Claim.Purpose == "" {
			a.beginRestart()
		} else {
			a.enter(api.UpgradeRemoving)
			a.Wait = nil
		}
	case late && a.Wait != nil && a.Wait.Remedy != "":
		a.timeOut()
	}
}

// Late reports whether a drain is past its deadline. The time in which no engine
// could evict does not count, or a late resume would force pods that were never asked.
func (w *World) Late(r *fleet.Rollout, c *api.Claim) bool {
	began := c.Started.Add(r.LoadBalancerDelay)
	if since := w.Pending.Engine.Since; since.After(began) {
		began = since
	}
	if c.Prepared != nil && c.Prepared.After(began) {
		began = c.Prepared.Time
	}
	return w.Clock.Reached(began.Add(r.DrainTimeout))
}

// overtaken handles what makes the drain pointless.
func (a *attempt) overtaken() bool {
	standing, _ := a.standing()
	superseded := func(message string) {
		a.end(api.UpgradeCancelled, &api.Wait{Reason: api.ReasonSuperseded, Message: message})
	}
	// A node that goes back may only seem to be at its target: its new kubelet has never reported.
	arrived := standing == fleet.AtTarget && (a.Claim.Rollback == "" || !a.unchanged())
	switch {
	case a.Claim.Applies > 0 && (a.rebooted() || arrived || (standing == fleet.AtTarget && a.Claim.Restart == api.RestartService)):
		a.enter(api.UpgradeVerifying)
	case a.Stop != nil:
		a.end(api.UpgradeCancelled, a.Stop)
	case a.Claim.Purpose != "":
		return false
	case a.rebooted():
		superseded("the node rebooted during its drain, which may have undone the staging")
	case arrived:
		superseded("the node reached the target by other means")
	case standing == fleet.Ahead && !a.Rollout.Spec.Target.AllowDowngrade && a.Claim.Rollback == "":
		superseded("the node has become newer than the target")
	default:
		return false
	}
	return true
}

// empty works on what is left on the node, and reports whether anything is.
func (a *attempt) empty(force bool) bool {
	if force {
		// Its containers have stopped, and only a finalizer keeps the object.
		a.Tenants = slices.DeleteFunc(slices.Clone(a.Tenants), func(t Tenant) bool { return t.Pod.Finished() })
	}
	if len(a.Tenants) > 0 {
		a.Claim.Clear = nil
		a.Wait = a.evict(force)
		return true
	}
	volumes := slices.DeleteFunc(a.idleVolumes(a.Node), func(v string) bool { return slices.Contains(a.Claim.Baseline.IdleVolumes, v) })
	if len(volumes) > 0 && !force {
		a.Wait = &api.Wait{
			Reason: api.ReasonVolumeAttached, Object: "persistentvolume " + volumes[0],
			Message: "volumes of drained pods are still attached: " + fleet.Sample(volumes, 3),
			Remedy:  "If they stay, look at their VolumeAttachments and the CSI driver.",
		}
		return true
	}
	return false
}

// readyToApply makes the last checks on a node that the cache shows empty.
func (a *attempt) readyToApply() bool {
	grace := time.Duration(0)
	for e := range a.evictions {
		if e.MayReturn {
			grace = returnGrace
		} else if e.Returned {
			// Another binding may be on its way.
			grace = max(grace, bindingGrace)
		}
	}
	pause := bindingGrace
	if a.Claim.Applies > 0 {
		pause = fleet.Backoff(int(a.Claim.Applies)+1, time.Minute)
	}
	if !a.clearFor(grace) || !a.after(pause) {
		return false
	}
	if machine, ok := a.Fleet.MachineOf(a.Node); ok && a.Claim.Purpose == "" && (!machine.Shielded || a.Pending.InDoubt(machine.Object(), a.Clock)) {
		a.wait(api.ReasonRemediationRisk, "the health check of machine "+machine.String()+" is not suspended yet", "If this lasts, let Refit patch Machines.")
		return false
	}
	if a.Wait = cmp.Or(a.Delay, a.overdrawn()); a.Wait != nil {
		return false
	}
	// A node that is removed need not answer: it may be dead, or outdated for another cause.
	if a.Claim.Purpose == "" && !a.Reading.Fresh(a.Clock.Now) {
		a.Reread, a.Wait = true, a.Reading.Unknown()
		return false
	}
	a.Wait, a.Recount = a.Confirm(a.Rollout, a.Node, &a.Claim)
	return a.Wait == nil && !a.Recount && !a.Pending.Recounts[a.Node.UID].InFlight
}

// Confirm asks the API server itself whether a claimed node is empty, since a cache may lag
// behind a late binding. It is if there is no wait, no recount is due and none is in flight.
func (w *World) Confirm(r *fleet.Rollout, n *fleet.Node, c *api.Claim) (wait *api.Wait, recount bool) {
	count := w.Pending.Recounts[n.UID]
	switch {
	case count.InFlight:
		return nil, false
	case !count.For.Equal(c.Since.Time) || w.Clock.Reached(count.At.Add(recountFor)):
		return nil, true
	case count.Err != "":
		return &api.Wait{Reason: api.ReasonStaleView, Message: "the node's pods cannot be listed: " + count.Err}, false
	}
	excused := w.Survey(r, n, w.Fleet.PodsOn(n.Name))
	for _, t := range w.Survey(r, n, count.Pods) {
		// What the cache shows too has been weighed already, and may stay.
		if !slices.ContainsFunc(excused, func(e Tenant) bool { return e.Pod.UID == t.Pod.UID }) {
			return evicting(t.Pod), false
		}
	}
	return nil, false
}

func (a *attempt) timeOut() {
	cause := *a.Wait
	cause.Reason = api.ReasonDrainTimeout
	cause.Message = fmt.Sprintf("the drain took longer than %s: %s", a.Rollout.DrainTimeout, a.Wait.Message)
	switch policy := a.Rollout.Drain.OnTimeout; {
	case a.Committed && policy != api.TimeoutForce:
		// Giving up would leak the machine.
		a.Overdue = true
	case policy == api.TimeoutSkip || policy == api.TimeoutFail:
		if cause.Remedy != "" {
			cause.Remedy += " "
		}
		cause.Remedy += "To try again, run: refit retry " + a.Rollout.Name
		a.end(map[api.TimeoutPolicy]api.UpgradePhase{api.TimeoutSkip: api.UpgradeSkipped, api.TimeoutFail: api.UpgradeFailed}[policy], &cause)
	case policy == api.TimeoutForce && a.Wait.Remedy == "":
		// The deleted pods are using their grace period.
	case a.Yield && policy == api.TimeoutWait:
		a.end(api.UpgradeCancelled, &cause)
	default:
		a.Overdue = true
	}
}
