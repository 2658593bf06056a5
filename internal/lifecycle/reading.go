package lifecycle

import (
	"cmp"
	"fmt"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

const (
	// freshFor is how old a version may be when a node is cordoned or restarted on its word.
	freshFor = 5 * time.Second
	// pollEvery is how often the version of a node is read while it is expected to change.
	pollEvery = time.Second
)

// Reading is what is known of a node's versions.
type Reading struct {
	// Have lacks what the version step tells while that has given no answer in this boot.
	Have api.Facts
	// Answered means that it has.
	Answered bool
	// Run is the version step's last run in this boot, if there was one.
	Run fleet.Run
	// Settled means that running the version step would add nothing, or is not possible.
	Settled bool
	// drainBegan is set on a draining node. No restart rests on a version from before that.
	drainBegan time.Time
}

// VersionTag says what a run of the version step is good for.
func VersionTag(r *fleet.Rollout, n *fleet.Node) string {
	return r.ReadingTag() + "\x00" + n.BootID + "\x00" + r.Request()
}

// Read combines what a node reports with the version step's last answer.
func (w *World) Read(r *fleet.Rollout, n *fleet.Node) Reading {
	reading := Reading{Have: n.Facts()}
	if r.InPlace.Transport == api.TransportFleetLock {
		reading.Have.RebootRequired, reading.Answered = n.AsksToReboot(), true
	}
	if n.Claim != nil && n.Claim.Phase == api.UpgradeDraining {
		reading.drainBegan = n.Claim.Started.Time
	}
	run := w.Pending.Runs[fleet.RunKey{Rollout: r.UID, Node: n.UID, Step: api.StepVersion}]
	if run.Tag == "" || run.Tag != VersionTag(r, n) {
		return reading
	}
	reading.Run = run
	if run.Succeeded() {
		reading.Tell(r.Told(run.Printed))
		if c := n.Claim; c != nil && c.RolloutUID == r.UID {
			// What the target has stopped asking for is no longer read, and must not be waited for.
			reading.Tell(c.Target)
		}
	}
	return reading
}

// Tell adds what only a step can tell, where the reading lacks it.
func (r *Reading) Tell(told api.Facts) {
	have := &r.Have
	have.Version, have.ConfigDigest, have.RebootRequired = cmp.Or(have.Version, told.Version), cmp.Or(have.ConfigDigest, told.ConfigDigest), cmp.Or(have.RebootRequired, told.RebootRequired)
	r.Answered = fleet.NeedsStep(r.Have)
}

// Fresh reports whether the reading is recent enough to act on.
func (r Reading) Fresh(now time.Time) bool {
	return r.Settled || (r.Answered && now.Sub(r.Run.Ended) <= freshFor && !r.Run.Ended.Before(r.drainBegan))
}

// Due reports whether the version step has yet to be tried in this boot. No node fails for want of that.
func (r Reading) Due() bool { return !r.Settled && r.Run.Tag == "" }

// Unknown says why there is no version.
func (r Reading) Unknown() *api.Wait {
	if r.Run.Misses == 0 {
		return &api.Wait{Reason: api.ReasonReadingVersion, Message: "the version step has not answered yet"}
	}
	return &api.Wait{
		Reason:  api.ReasonVersionUnknown,
		Message: Describe(r.Run.Result),
		Remedy:  "Fix the version step or the way to the node. Refit keeps trying.",
	}
}

// Describe says in words how a step went wrong.
func Describe(r api.StepResult) string {
	step := "the " + string(r.Step) + " step "
	own := r.Step == api.StepHook || r.Step == api.StepGate
	if own {
		step = "the script "
	}
	switch r.End {
	case api.StepTimedOut:
		if own {
			return step + "timed out and was cut off"
		}
		if r.Step == api.StepCreate || r.Step == api.StepDelete {
			return step + "timed out and was cut off (replace.command.timeout)"
		}
		if r.Step == api.StepRollback || r.Step == api.StepControlPlane {
			r.Step = api.StepApply
		}
		return step + "timed out and was cut off (inPlace.stepTimeouts." + string(r.Step) + ")"
	case api.StepFlooded:
		return step + "flooded its output and was cut off"
	case api.StepKilled:
		return step + "was killed by a signal"
	case api.StepLost:
		return step + "was begun, and its host has not told the outcome"
	case api.StepNotStarted:
		return step + "could not be started"
	case api.StepExited:
	}
	switch code := r.ExitCode; {
	case code == 0:
		return step + "printed nothing"
	case code == api.ExitNotInPlace && !own && r.Step != api.StepCreate && r.Step != api.StepDelete:
		return step + "exited 69: the update is not possible in place"
	case code == api.ExitRetry:
		return step + "kept asking for a retry (exit 75)"
	}
	return fmt.Sprintf("%sexited %d", step, r.ExitCode)
}

// poll reads the version again, but not in a tight loop.
func (a *attempt) poll() {
	a.Reread = !a.Reading.Settled && a.Clock.Reached(a.Reading.Run.Ended.Add(pollEvery))
}
