package fleetlock

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/lifecycle"
)

// lock answers pre-reboot.
func (s *server) lock(ctx context.Context, cached *fleet.Node) *refusal {
	pools := s.known.pools()
	if !pools.serve(cached) {
		return errNotSelected
	}
	if refused := pools.objection(cached, time.Now()); refused != nil && cached.AsksToReboot() == fleet.Yes {
		return refused
	}
	if !s.known.spend(cached) {
		return errBusy
	}
	n, refused := s.reread(ctx, cached)
	if refused != nil {
		return refused
	}
	if n.AsksToReboot() == fleet.No && n.BootID != "" {
		// The value names a boot, so a write that comes too late means nothing.
		if err := s.mark(ctx, n, &n.BootID, ""); err != nil {
			return s.trouble(n.Name, err)
		}
		s.log.Info("a node asks for leave to reboot", "node", n.Name)
	}
	if refused := pools.objection(n, time.Now()); refused != nil {
		return refused
	}
	if refused := s.stillEmpty(ctx, n); refused != nil {
		return refused
	}
	s.log.Info("a node has leave to reboot", "node", n.Name)
	return nil
}

// objection says why the node may not reboot, as far as the Node tells.
func (p pools) objection(n *fleet.Node, now time.Time) *refusal {
	if why := lifecycle.AgainstLeave(n, p.own(n), now); why != "" {
		return waiting(why)
	}
	return nil
}

// stillEmpty looks for pods that have come past the cordon: minutes may lie between the drain and the request.
func (s *server) stillEmpty(ctx context.Context, n *fleet.Node) *refusal {
	if n.Claim.PodsStay {
		return nil
	}
	list, err := s.client.Core.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", n.Name).String()})
	if err != nil {
		return s.trouble(n.Name, err)
	}
	// The drain has weighed the earlier ones. A pod's times are whole seconds.
	drained := n.Claim.Since.Truncate(time.Second)
	if i := slices.IndexFunc(list.Items, func(p corev1.Pod) bool {
		fate, _ := new(fleet.Fleet).FateOf(fleet.NewPod(&p), api.Drain{}, &fleet.Clock{Now: time.Now()})
		return fate != fleet.Stays && !arrival(&p).Before(drained)
	}); i >= 0 {
		s.log.Warn("a pod has come to a drained node, which gets no leave to reboot", "node", n.Name, "pod", list.Items[i].Namespace+"/"+list.Items[i].Name)
		return waiting("a pod has come to the node since its drain")
	}
	return nil
}

func arrival(p *corev1.Pod) time.Time {
	for _, c := range p.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.LastTransitionTime.After(p.CreationTimestamp.Time) {
			return c.LastTransitionTime.Time
		}
	}
	return p.CreationTimestamp.Time
}

// unlock answers steady-state. It withdraws the request, which ends a drain, and leaves the claim to the engine.
// After a grant the node keeps its slot: a client that is back from its reboot may be quicker than its kubelet,
// so the same boot ID does not prove that there was none. If there was none, the client asks again and gets the same leave.
func (s *server) unlock(ctx context.Context, n *fleet.Node) *refusal {
	refused := errBusy
	if s.known.spend(n) {
		var fresh *fleet.Node
		if fresh, refused = s.reread(ctx, n); refused == nil {
			n, refused = fresh, s.withdraw(ctx, fresh)
		}
	}
	if n.AsksToReboot() == fleet.No {
		// No request is in force, so there is nothing for the client to wait for.
		return nil
	}
	return refused
}

func (s *server) withdraw(ctx context.Context, n *fleet.Node) *refusal {
	if _, marked := n.Annotations[api.AnnotationRebootRequested]; !marked {
		return nil
	}
	if err := s.mark(ctx, n, nil, ""); err != nil {
		return s.trouble(n.Name, err)
	}
	return nil
}

// reread gets the Node from the API server itself.
func (s *server) reread(ctx context.Context, cached *fleet.Node) (*fleet.Node, *refusal) {
	node, err := s.client.Core.CoreV1().Nodes().Get(ctx, cached.Name, metav1.GetOptions{})
	switch {
	case err != nil:
		return nil, s.trouble(cached.Name, err)
	case node.UID != cached.UID:
		return nil, errUnavailable
	}
	return fleet.NewNode(node), nil
}

// mark sets the annotation or, with nil, removes it, on condition of the node's UID and of a resource version if one is given.
func (s *server) mark(ctx context.Context, n *fleet.Node, bootID *string, resourceVersion string) error {
	meta := map[string]any{"uid": n.UID, "annotations": map[string]*string{api.AnnotationRebootRequested: bootID}}
	if resourceVersion != "" {
		meta["resourceVersion"] = resourceVersion
	}
	patch, err := json.Marshal(map[string]any{"metadata": meta})
	if err == nil {
		_, err = s.client.Core.CoreV1().Nodes().Patch(ctx, n.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager})
	}
	return err
}
