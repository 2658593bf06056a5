package view

import (
	"cmp"
	"slices"
	"time"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// Spread sums up one time over attempts.
type Spread struct {
	Count         int     `json:"count"`
	TotalSeconds  float64 `json:"totalSeconds"`
	MedianSeconds float64 `json:"medianSeconds"`
	MaxSeconds    float64 `json:"maxSeconds"`
	// MaxNode is the node with the longest.
	MaxNode string `json:"maxNode"`
}

// StepTime is the time in one phase, of the attempts that have left it.
type StepTime struct {
	Phase api.UpgradePhase `json:"phase"`
	Spread
}

// NodeWait is what one cause cost the attempts under way.
type NodeWait struct {
	Reason api.Reason `json:"reason"`
	Object string     `json:"object,omitempty"`
	Spread
}

// PoolWait is how long one cause kept nodes from starting.
type PoolWait struct {
	Reason  api.Reason `json:"reason"`
	Object  string     `json:"object,omitempty"`
	Seconds float64    `json:"seconds"`
	// IdleSeconds is the part in which no node was under way.
	IdleSeconds float64 `json:"idleSeconds"`
	// Nodes is the most that waited at once.
	Nodes int32 `json:"nodes"`
	// Open means that it still goes on.
	Open bool `json:"open,omitempty"`
}

type sample struct {
	node    string
	seconds float64
}

// spreadOf takes the median as the rollout's status does: of two in the middle, the lower.
func spreadOf(samples []sample) Spread {
	slices.SortStableFunc(samples, func(a, b sample) int { return cmp.Compare(a.seconds, b.seconds) })
	longest, total := samples[len(samples)-1], time.Duration(0)
	for _, s := range samples {
		total += lengthOf(s.seconds)
	}
	return Spread{Count: len(samples), TotalSeconds: seconds(total), MedianSeconds: samples[(len(samples)-1)/2].seconds, MaxSeconds: longest.seconds, MaxNode: longest.node}
}

func lengthOf(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func deadTimes(attempts []Attempt) *Spread {
	var samples []sample
	for _, a := range attempts {
		if a.DeadTimeSeconds > 0 {
			samples = append(samples, sample{a.Node, a.DeadTimeSeconds})
		}
	}
	if len(samples) == 0 {
		return nil
	}
	return new(spreadOf(samples))
}

// workPhases are those in which an attempt does something. In the others it waits for its turn.
var workPhases = []api.UpgradePhase{
	api.UpgradeStaging, api.UpgradeControlPlane, api.UpgradeProvisioning, api.UpgradeDraining,
	api.UpgradeRestarting, api.UpgradeRemoving, api.UpgradeVerifying, api.UpgradeSettling,
}

func stepTimes(attempts []Attempt) []StepTime {
	samples := map[api.UpgradePhase][]sample{}
	for _, a := range attempts {
		for _, span := range a.Spans {
			if !span.End.IsZero() {
				samples[span.Phase] = append(samples[span.Phase], sample{a.Node, span.Seconds})
			}
		}
	}
	steps := []StepTime{}
	for _, phase := range workPhases {
		if len(samples[phase]) > 0 {
			steps = append(steps, StepTime{phase, spreadOf(samples[phase])})
		}
	}
	return steps
}

func nodeWaits(attempts []Attempt) []NodeWait {
	samples := map[NodeWait][]sample{}
	for _, a := range attempts {
		for _, w := range a.Waits {
			cause := NodeWait{Reason: w.Reason, Object: w.Object}
			samples[cause] = append(samples[cause], sample{a.Node, w.Seconds})
		}
	}
	waits := []NodeWait{}
	for w, of := range samples {
		w.Spread = spreadOf(of)
		waits = append(waits, w)
	}
	slices.SortFunc(waits, func(a, b NodeWait) int {
		return cmp.Or(cmp.Compare(b.TotalSeconds, a.TotalSeconds), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Object, b.Object))
	})
	return waits
}

// poolWaits puts first what made the whole rollout stand still. A node that waits while others go costs nothing yet.
func poolWaits(round *api.RoundRecord, now time.Time) []PoolWait {
	waits := []PoolWait{}
	if round == nil {
		return waits
	}
	for _, w := range fleet.Charge(round.Waits, round.Counted.Time, now, round.Idle) {
		waits = append(waits, PoolWait{Reason: w.Reason, Object: w.Object, Seconds: seconds(w.Time.Duration), IdleSeconds: seconds(w.Idle.Duration), Nodes: w.Nodes, Open: w.Open})
	}
	slices.SortStableFunc(waits, func(a, b PoolWait) int {
		return cmp.Or(cmp.Compare(b.IdleSeconds, a.IdleSeconds), cmp.Compare(b.Seconds, a.Seconds))
	})
	return waits
}
