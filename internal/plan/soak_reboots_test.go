package plan_test

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// What the seeds with reboots on demand should come across.
const (
	withReboots  fault = "reboots on demand"
	namedCanary  fault = "a canary that is named"
	askedAgain   fault = "second reboot on demand"
	idleRound    fault = "patches beside an idle round"
	passedCanary fault = "reboot after a canary's soak"
)

// These are as in internal/plan and internal/agent.
const rereadEvery, agentAsksEvery = 10 * time.Minute, time.Minute

var rebootMeddlings = []meddling{
	{"patch for a node", func(w *storm, n *fleet.Node, _ *fleet.Rollout) bool { return w.ask(n) }},
	{"patch for many nodes", func(w *storm, _ *fleet.Node, _ *fleet.Rollout) bool { return w.askMany() }},
	{"reboot by hand", func(w *storm, n *fleet.Node, _ *fleet.Rollout) bool {
		m := w.machines[n.Name]
		if m.away || m.dead || m.byHand || atWork(n) {
			return false
		}
		m.byHand, m.ownBoot, w.harmed = true, m.ownBoot && w.starting(m), true
		w.after(rebootTime, func() { m.byHand = false; w.boot(n, m, api.Facts{}) })
		return true
	}},
	{"reboot that does not help", func(w *storm, n *fleet.Node, _ *fleet.Rollout) bool {
		m := w.machines[n.Name]
		m.stubborn = true
		w.forAWhile(func() { m.stubborn = false })
		return m.pending
	}},
}

// onDemand gives a rollout the sign RebootRequired, beside its version or in its place.
func (w *world) onDemand(r *api.NodeRollout) {
	spec := &r.Spec
	if rebooting(r); !w.oneIn(3) {
		spec.Target.Versions, spec.InPlace.Steps.Stage = api.Versions{}, pick(w, "", "stage")
	}
	if spec.Stages == nil && !w.oneIn(3) {
		spec.Stages = []api.Stage{{UpTo: upTo(1), Soak: lasting(w.seconds(60))}}
		if w.oneIn(3) {
			w.note(namedCanary)
			spec.Stages[0].UpTo, spec.Stages[0].Nodes = nil, []string{pick(w, w.fleet.Nodes()...).Name}
		}
		if w.oneIn(3) {
			spec.Stages = append(spec.Stages, api.Stage{UpTo: new(intstr.FromString("50%")), Approval: pick(w, "", api.ApprovalManual)})
		}
	}
	if spec.Stages != nil && w.oneIn(3) {
		// That keeps its round open.
		spec.Holds = []api.Hold{{Nodes: []string{pick(w, w.fleet.Nodes()...).Name}}}
	}
	w.log("the rollout %s reboots on demand, with the target %+v and the stages %s", r.Name, spec.Target.Versions, stagesText(spec.Stages))
}

// closeWindowsSoon lets a later round meet the end of a window too.
func (w *storm) closeWindowsSoon() {
	in := func(d time.Duration) string { return w.now.Add(d).Format("15:04") }
	for _, r := range w.rollouts() {
		if r.Spec.Windows != nil {
			w.editSpec(r.Name, func(spec *api.NodeRolloutSpec) {
				spec.Windows = []api.Window{{Start: "00:00", End: in(time.Minute)}, {Start: in(3 * time.Minute), End: "23:00"}}
			})
		}
	}
}

// ask makes a machine ask for a reboot. An agent tells of that, and otherwise it takes the next reading.
func (w *storm) ask(n *fleet.Node) bool {
	m := w.machines[n.Name]
	if m == nil || m.pending || m.away || m.byHand || m.dead {
		return false
	}
	w.log("%s asks for a reboot", n.Name)
	m.pending, w.unnoticed = true, w.now.Add(rereadEvery)
	w.after(w.within(agentAsksEvery), func() {
		for _, r := range w.rollouts() {
			key := fleet.RunKey{Rollout: r.UID, Node: n.UID, Step: api.StepVersion}
			if run, read := w.pending.Runs[key]; read && r.InPlace.Transport == api.TransportAgent {
				run.Changed = true
				w.pending.Runs[key] = run
			}
		}
	})
	return true
}

func (w *storm) askMany() (some bool) {
	all := w.oneIn(2)
	for _, n := range w.fleet.Nodes() {
		some = ((all || w.oneIn(2)) && w.ask(n)) || some
	}
	return some
}

// patchAgain brings further patches to a world at rest, with or without the blockers that the last have met.
func (w *storm) patchAgain() {
	for range 1 + w.random.IntN(3) {
		if !slices.ContainsFunc(w.rollouts(), idle) && !w.oneIn(3) {
			w.mend()
		}
		w.log("--- the next patches come")
		w.beginWaves()
		w.askMany()
		// The faults would be spent before the engine has heard.
		for heard := w.changed; w.changed.Equal(heard) && !w.still(); {
			w.step()
		}
		w.closeWindowsSoon()
		w.rage()
		w.calm()
	}
}

func idle(r *fleet.Rollout) bool { return r.Status.Round != nil && r.Status.Round.Idle }

// beginWaves finds the rollouts under which whatever asks from now on must pass the stages.
func (w *storm) beginWaves() {
	w.waves = nil
	for _, r := range w.rollouts() {
		// Under FleetLock, a canary counts only once it has asked.
		if !r.Recurs() || locks(r) || len(r.Spec.Stages) == 0 || (r.Status.Round != nil && !idle(r)) {
			continue
		}
		if idle(r) {
			w.note(idleRound)
		}
		next := &wave{rollout: r, began: w.now, earlier: map[string]bool{}}
		for name, m := range w.machines {
			next.earlier[name] = m.needs(r.Want)
		}
		w.waves = append(w.waves, next)
	}
}

// freeCanary is the remedy for a stage whose node is not in the pool, or waits for the slot of one that is kept after a failure.
func (w *storm) freeCanary(r *fleet.Rollout) {
	if len(r.Spec.Stages) == 0 || r.Spec.Stages[0].UpTo != nil {
		return
	}
	for _, n := range slices.Clone(w.fleet.Nodes()) {
		if n.Claim != nil && n.Claim.Quarantined && waitsFor(r, api.ReasonLaterStage) {
			w.request(n)
		}
	}
	if n, i := w.fleet.Node(r.Spec.Stages[0].Nodes[0]), slices.IndexFunc(w.fleet.Nodes(), r.Selects); i >= 0 && (n == nil || !r.Selects(n)) {
		w.waves = nil
		w.editSpec(r.Name, func(spec *api.NodeRolloutSpec) { spec.Stages[0].Nodes = []string{w.fleet.Nodes()[i].Name} })
	}
}
