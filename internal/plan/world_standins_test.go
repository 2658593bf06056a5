package plan_test

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/lifecycle"
)

// This file plays and judges make before break, by the rules of docs/drain.md.

func (s *service) controller() fleet.Controller {
	c := fleet.Controller{Replicas: s.replicas, Surges: s.surges}
	if s.deployment {
		c.Parent = fleet.Owner{UID: types.UID("deployment-" + s.name), Kind: "Deployment", Name: s.name}
	}
	return c
}

// duplicable reports whether a service's pods may get a stand-in.
func (s *service) duplicable() bool { return s.surges && !s.pinned && s.volume == noVolume }

// indispensable reports whether a service can spare none of its pods.
func (s *service) indispensable() bool { return s.replicas == 1 || s.allows == 0 }

func (w *world) refusesStandIn(name string) bool {
	return w.noStandIns || slices.ContainsFunc(w.services, func(s *service) bool { return strings.HasPrefix(name, s.name+"-") && w.refusesPodOf(s) })
}

func (w *world) createStandIn(s *sight, in lifecycle.StandIn) {
	w.write(s, fleet.Object{Kind: fleet.PodKind, NamespacedName: in.Name}, fleet.Write{}, func() bool {
		service := w.serviceOf(in.Like)
		if w.fleet.Pod(in.Name) != nil || service.replicas == 0 {
			return false
		}
		p := w.newPod(service, nil)
		p.NamespacedName, p.Owner.UID, p.Owner.Kind, p.Needs = in.Name, "", "", in.Like.Needs
		p.Labels[api.LabelStandIn], p.Labels[api.LabelRollout] = string(in.Workload), in.Rollout
		w.log("refit: %s is made for %s", p.Name, in.Like.Name)
		w.judgeStandIn(s, in)
		w.setPod(p)
		w.schedule()
		return true
	})
}

func (w *world) judgeStandIn(s *sight, in lifecycle.StandIn) {
	w.note(standInMade)
	service, r := w.serviceOf(in.Like), s.rollouts[in.Rollout]
	if r == nil || !r.Drain.MakeBeforeBreak || !service.duplicable() {
		w.broke(makeBeforeBreak, "%s gets a stand-in, which its rollout or its workload does not allow", in.Like.Ref())
	}
	if i := slices.IndexFunc(w.fleet.StandIns(), func(p *fleet.Pod) bool { return w.serviceOf(p) == service }); i >= 0 {
		w.broke(makeBeforeBreak, "%s is made beside %s", in.Name, w.fleet.StandIns()[i].Ref())
	}
	if w.unguarded[r.UID] {
		w.broke(7, "%s is made after the finalizer of %s has gone", in.Name, r.Name)
	}
}

// judgeCapacity judges the eviction of a pod whose Deployment is to keep all its capacity, or of the stand-in that keeps it.
func (w *world) judgeCapacity(s *sight, r lifecycle.Removal, p *fleet.Pod) {
	service := w.serviceOf(p)
	if !service.duplicable() || !service.indispensable() || !p.Serving() || !r.Pod.Ready {
		return
	}
	left := w.serving(s, func(other *fleet.Pod) bool { return other.UID != p.UID && w.serviceOf(other) == service })
	if p.StandsIn() != "" {
		// An abort does not wait for ever.
		owner := s.rollouts[p.Labels[api.LabelRollout]]
		if w.note(standInLeft); left < service.replicas && (owner == nil || !owner.Aborted() || w.now.Sub(p.Created) < owner.VerifyTimeout) {
			w.broke(makeBeforeBreak, "%s is evicted, and only %d of its Deployment's %d pods are ready", p.Ref(), left, service.replicas)
		}
		return
	}
	// In a cluster of one node, it can run only there.
	if drainer := s.drainer(p.Node); drainer != nil && drainer.Drain.MakeBeforeBreak && len(s.nodes) > 1 {
		if w.note(stoodIn); w.serving(s, func(other *fleet.Pod) bool { return other.StandsIn() != "" && w.serviceOf(other) == service }) == 0 && left < service.replicas {
			w.broke(makeBeforeBreak, "%s is evicted, and no stand-in is ready", p.Ref())
		}
	}
}

// judgeStandInsLeft judges a rollout that is complete, or loses its finalizer. It may be complete while another one's drain uses its stand-in.
func (w *world) judgeStandInsLeft(s *sight, r *api.NodeRollout) {
	for _, in := range w.fleet.StandInsOf(r.Name) {
		lent := slices.ContainsFunc(s.pods, func(p *fleet.Pod) bool {
			// That drain may only be about to start.
			return w.serviceOf(p) == w.serviceOf(in) && slices.ContainsFunc(s.nodes, func(n *fleet.Node) bool {
				return n.Name == p.Node && slices.ContainsFunc(slices.Collect(maps.Values(s.rollouts)), func(other *fleet.Rollout) bool {
					return other.UID != r.UID && other.Drain.MakeBeforeBreak && (other.Selects(n) || s.drainer(n.Name) == other)
				})
			})
		})
		if !lent || len(r.Finalizers) == 0 {
			w.broke(7, "%s, and still has %s", rolloutText{r}, in.Ref())
		}
	}
}
