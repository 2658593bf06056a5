package kube

import (
	"context"
	"encoding/json"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

// annotationScope holds a scope as JSON on the engines' Lease.
const annotationScope = "refit.dev/executes"

// maxScope bounds what each renewal sends. An engine with more rollouts names none, and so is taken to execute all.
const maxScope = 100

// scope is the rollouts that an engine executes.
type scope struct {
	// Holder keeps the list from being taken for that of a successor which does not know the annotation.
	Holder   string   `json:"holder"`
	Rollouts []string `json:"rollouts"`
}

func scopeOf(lease *coordinationv1.Lease, identity string) []string {
	var s scope
	if json.Unmarshal([]byte(lease.Annotations[annotationScope]), &s) != nil || s.Holder != identity {
		return nil
	}
	return s.Rollouts
}

func (h *Holder) scoped(lease *coordinationv1.Lease) *coordinationv1.Lease {
	lease = lease.DeepCopy()
	delete(lease.Annotations, annotationScope)
	if h.Rollouts != nil && len(h.Rollouts) <= maxScope {
		// It holds only strings, so it always encodes.
		text, _ := json.Marshal(scope{Holder: h.Identity, Rollouts: h.Rollouts})
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotationScope, string(text))
	}
	return lease
}

// scopedLeases adds an engine's scope to each write of the Lease. The elector's lock can set only labels, which are too short.
type scopedLeases struct {
	all coordinationclient.LeasesGetter
	as  Holder
}

func (s scopedLeases) Leases(namespace string) coordinationclient.LeaseInterface {
	return scopedWriter{s.all.Leases(namespace), s.as}
}

type scopedWriter struct {
	coordinationclient.LeaseInterface
	as Holder
}

func (w scopedWriter) Create(ctx context.Context, lease *coordinationv1.Lease, options metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return w.LeaseInterface.Create(ctx, w.as.scoped(lease), options)
}

func (w scopedWriter) Update(ctx context.Context, lease *coordinationv1.Lease, options metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return w.LeaseInterface.Update(ctx, w.as.scoped(lease), options)
}
