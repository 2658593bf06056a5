package plan_test

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/plan"
)

// This file judges reboots on demand, by the rules of docs/patching.md.

// maxReboots is how often a node may be rebooted in a day.
const maxReboots = 3

// rebooted is a restart under a rollout with the sign RebootRequired.
type rebooted struct {
	api.NodeUpgradeSpec
	// at is when the machine is up.
	at    time.Time
	retry string
	// request is the number of the machine's.
	request int
}

// needs reports whether the machine falls short of a target's version, or asks for a reboot that the target heeds.
func (m *machine) needs(want api.Facts) bool {
	return (want.RebootRequired != "" && m.pending) || (want.Version != "" && m.version != want.Version)
}

// judgeAsked judges a drain or a restart. The engine's allowance is a fresh answer that a reboot other than Refit's has overtaken.
func (w *world) judgeAsked(s *sight, spec api.NodeUpgradeSpec) {
	m, r, want := w.machines[spec.Node], s.rollouts[spec.Rollout], spec.Target
	told := slices.ContainsFunc(w.answers[fleet.RunKey{Rollout: spec.RolloutUID, Node: spec.NodeUID, Step: api.StepVersion}], func(a answer) bool {
		standing, _ := fleet.Compare(r.Told(a.version), api.Facts{Versions: api.Versions{Version: want.Version}, RebootRequired: fleet.No})
		return s.at.Sub(a.at) <= versionFor && standing != fleet.AtTarget && !a.at.Before(m.restarted)
	})
	// Only a boot ends a request, so a replacement needs no fresh answer.
	unseen := r.Strategy != api.StrategyInPlace && !m.needs(want) && ever(w.states(s)[spec.Node], func(n *fleet.Node) bool {
		return n.BootID != w.fleet.Node(n.Name).BootID
	})
	switch {
	case told || unseen || want.KubeletVersion != "":
	case !m.needs(want):
		w.broke(8, "%s is rebooted, and does not ask for that", spec.Node)
	case r.Strategy == api.StrategyInPlace:
		w.broke(10, "%s is rebooted, and has not said lately that it needs to be", spec.Node)
	}
}

// judgeRepeat holds a restart against the node's earlier ones. Only a person wipes that slate: by a retry,
// a new target or a new rollout, by an abort before the outcome is known, or by deleting the record.
func (w *world) judgeRepeat(s *sight, c *api.Claim) {
	m, r := w.machines[c.Node], s.rollouts[c.Rollout]
	if c.Target.RebootRequired == "" || c.Rollback != "" {
		return
	}
	earlier := slices.DeleteFunc(slices.Clone(w.reboots), func(e rebooted) bool {
		return e.NodeUID != c.NodeUID || e.RolloutUID != c.RolloutUID || e.Revision != c.Revision || e.retry != r.Retry() || w.forgiven[e.NodeUpgradeSpec] || w.abandoned[e.NodeUpgradeSpec]
	})
	if slices.ContainsFunc(earlier, func(e rebooted) bool { return e.request == m.request && m.pending }) {
		w.broke(6, "%s is rebooted a second time for one request", c.Node)
	}
	if len(earlier) >= maxReboots && w.now.Sub(earlier[len(earlier)-maxReboots].at) < 24*time.Hour {
		w.broke(patching, "%s is rebooted more than %d times in a day", c.Node, maxReboots)
	}
	if m.restarts > 0 && m.pending {
		w.note(askedAgain)
	}
	w.reboots = append(w.reboots, rebooted{NodeUpgradeSpec: c.NodeUpgradeSpec, at: w.now.Add(rebootTime), retry: r.Retry(), request: m.request})
}

// wave is the patches that have come since a rollout with stages had nothing left to do.
type wave struct {
	rollout *fleet.Rollout
	began   time.Time
	// earlier holds the nodes that were outdated before. They have had their canary.
	earlier map[string]bool
	// spared means that the named canary has at some time been one that its stage does not wait for.
	spared bool
}

func (v *wave) has(e rebooted) bool { return e.RolloutUID == v.rollout.UID && !e.at.Before(v.began) }

// watchWaves notes what a later start cannot tell any more.
func (w *world) watchWaves() {
	for _, n := range w.fleet.Nodes() {
		if c := n.Claim; c != nil && c.Applies > 0 && w.fleet.Rollouts[c.Rollout] != nil && w.fleet.Rollouts[c.Rollout].Aborted() {
			w.abandoned[c.NodeUpgradeSpec] = true
		}
	}
	// A rollback ends the round, and so may an abort.
	w.waves = slices.DeleteFunc(w.waves, func(v *wave) bool {
		r := w.fleet.Rollouts[v.rollout.Name]
		return r == nil || r.Rollback() != "" || r.Aborted()
	})
	for _, v := range w.waves {
		r := w.fleet.Rollouts[v.rollout.Name]
		for _, name := range v.rollout.Spec.Stages[0].Nodes {
			n, m := w.fleet.Node(name), w.machines[name]
			// Without its record, nothing tells of the canary's reboot.
			recorded := slices.ContainsFunc(w.reboots, func(e rebooted) bool { return e.Node == name && v.has(e) && !w.forgiven[e.NodeUpgradeSpec] })
			v.spared = v.spared || n == nil || m == nil || !r.Selects(n) || r.HoldOn(n, &fleet.Clock{Now: w.now}) != nil ||
				(!m.pending && !recorded) || w.givenUp(r.UID, n)
		}
	}
}

func (w *world) givenUp(rollout types.UID, n *fleet.Node) bool {
	for _, u := range w.fleet.Upgrades {
		if u.Spec.RolloutUID == rollout && u.Spec.NodeUID == n.UID && (u.Status.Phase == api.UpgradeFailed || u.Status.Phase == api.UpgradeSkipped) {
			return true
		}
	}
	return n.Claim != nil && (n.Claim.Phase == api.UpgradeFailed || n.Claim.Phase == api.UpgradeSkipped)
}

// judgeCanary judges the start of a drain: until some node has rebooted into the patches and soaked, one node has its turn.
func (w *world) judgeCanary(s *sight, n *fleet.Node) {
	c := n.Claim
	i := slices.IndexFunc(w.waves, func(v *wave) bool { return v.rollout.UID == c.RolloutUID && v.rollout.Revision == c.Revision })
	if i < 0 || c.Rollback != "" || c.Purpose != "" || w.waves[i].earlier[n.Name] || s.rollouts[c.Rollout].Requests(n) || n.ControlPlane() {
		return
	}
	v, stage := w.waves[i], w.waves[i].rollout.Spec.Stages[0]
	var rival string
	for _, other := range w.fleet.Nodes() {
		if o := other.Claim; other != n && atWork(other) && o.RolloutUID == c.RolloutUID && o.Rollback == "" && o.Purpose == "" && !v.earlier[other.Name] && !v.rollout.Requests(other) && !other.ControlPlane() {
			rival = other.Name
		}
	}
	for _, e := range slices.Concat(w.reboots, w.replaced) {
		if !v.has(e) {
			continue
		}
		if w.now.Sub(e.at) >= stage.Soak.Duration {
			w.note(passedCanary)
			return
		}
		if u := w.fleet.Upgrades[plan.RecordName(e.NodeUpgradeSpec)]; u != nil && u.Status.Phase == api.UpgradeSucceeded && e.Node != n.Name && !v.earlier[e.Node] {
			rival = e.Node
		}
	}
	if stage.UpTo != nil && rival != "" {
		w.broke(patching, "%s starts, and the canary %s has not soaked", n.Name, rival)
	}
	if stage.UpTo == nil && !v.spared && stage.Nodes[0] != n.Name {
		w.broke(patching, "%s starts, and the named canary %s has not soaked", n.Name, stage.Nodes[0])
	}
}
