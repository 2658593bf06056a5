package plan_test

import (
	"slices"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// What the seeds with make before break should come across.
const (
	withStandIns fault = "stand-in pods"
	standInMade  fault = "creation of a stand-in"
	stoodIn      fault = "eviction beside a stand-in"
	standInLeft  fault = "eviction of a stand-in"
)

var standInMeddlings = []meddling{
	{"deleted stand-in", func(w *storm, _ *fleet.Node, _ *fleet.Rollout) bool {
		pods := slices.DeleteFunc(w.fleet.StandIns(), (*fleet.Pod).Terminating)
		if len(pods) > 0 {
			w.harmed = true
			w.evict(pick(w.world, pods...))
		}
		return len(pods) > 0
	}},
	{"stand-in that is not ready", func(w *storm, _ *fleet.Node, _ *fleet.Rollout) bool { return w.ail(w.fleet.StandIns()) }},
	{"pod that is not ready", func(w *storm, _ *fleet.Node, _ *fleet.Rollout) bool { return w.ail(w.fleet.PodsIn("shop")) }},
	{"quota against stand-ins", func(w *storm, _ *fleet.Node, _ *fleet.Rollout) bool {
		w.noStandIns = true
		w.forAWhile(func() { w.noStandIns = false })
		return true
	}},
	{"change of makeBeforeBreak", func(w *storm, _ *fleet.Node, r *fleet.Rollout) bool {
		w.editSpec(r.Name, func(spec *api.NodeRolloutSpec) { spec.Drain.MakeBeforeBreak = !spec.Drain.MakeBeforeBreak })
		return true
	}},
}

// asDeployment makes most services Deployments, and many of those such as can spare no pod.
func (w *world) asDeployment(s *service) {
	if w.oneIn(4) {
		return
	}
	s.deployment, s.surges, s.apart, s.stateful, s.pinned = true, !w.oneIn(8), s.stateful, false, s.pinned && w.oneIn(3)
	switch w.random.IntN(4) {
	case 0, 1:
		s.replicas, s.allows = 1, pick(w, noBudget, noBudget, 0)
	case 2:
		s.allows = 0
	}
}

// ail keeps one of some pods from being ready for a while.
func (w *storm) ail(pods []*fleet.Pod) bool {
	if len(pods) == 0 {
		return false
	}
	p := pick(w.world, pods...)
	set := func(ails bool) {
		if w.ailing[p.UID] = ails; w.exists(p) && w.fleet.Pod(p.NamespacedName).Node != "" {
			w.log("%s ails: %t", p.Name, ails)
			w.editPod(p.NamespacedName, func(p *fleet.Pod) { p.Ready, p.Changed = w.runs(p), w.now })
		}
	}
	w.harmed = true
	set(true)
	w.forAWhile(func() { set(false) })
	return true
}

// requireCauseForStandIn judges a world at rest: whoever waits for a stand-in, or for it to go, waits for a pod that cannot start.
func (w *storm) requireCauseForStandIn(r *fleet.Rollout) {
	starting := func(p *fleet.Pod) bool { return w.serviceOf(p).duplicable() && !p.Serving() }
	waits := waitsFor(r, api.ReasonStandIn)
	if r.Deleting() {
		// Its status is no longer written.
		waits = w.fleet.Straggler(r.Name) != nil
	}
	if waits && !w.noStandIns && w.refusing(func(*webhook) bool { return true }) == nil && !slices.ContainsFunc(w.fleet.PodsIn("shop"), starting) {
		w.broke(makeBeforeBreak, "all pods are ready, and yet %s", rolloutText{r.NodeRollout})
	}
}
