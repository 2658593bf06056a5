// Package karpenter replaces the machines of Karpenter's NodePools. It creates and
// deletes NodeClaims, and Karpenter launches and terminates their machines.
package karpenter

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/provider"
)

const (
	qps, burst     = 50, 100
	requestTimeout = 30 * time.Second
)

// Provider is the provider Karpenter.
type Provider struct {
	// names are the NodePools that it may touch, sorted.
	names                        []string
	pools, claims, nodes, events dynamic.ResourceInterface
	// ordering keeps two orders from both taking the last room under a NodePool's limits.
	ordering sync.Mutex
}

var _ provider.Provider = (*Provider)(nil)

// New returns a provider for NodePools of the cluster that config reaches. It sends no request.
func New(spec api.Karpenter, config *rest.Config) (*Provider, error) {
	config = rest.CopyConfig(config)
	config.UserAgent, config.WarningHandlerWithContext = kube.FieldManager, rest.NoWarnings{}
	config.QPS, config.Burst, config.Timeout = qps, burst, cmp.Or(config.Timeout, requestTimeout)
	config.Wrap(provider.Fenced)
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("the connection settings for %s cannot be used: %w", config.Host, err)
	}
	karpenter := schema.GroupVersion{Group: group, Version: version}
	return &Provider{
		names:  slices.Sorted(slices.Values(spec.NodePools)),
		pools:  client.Resource(karpenter.WithResource("nodepools")),
		claims: client.Resource(karpenter.WithResource("nodeclaims")),
		nodes:  client.Resource(corev1.SchemeGroupVersion.WithResource("nodes")),
		// The events of objects without a namespace go to this one.
		events: client.Resource(corev1.SchemeGroupVersion.WithResource("events")).Namespace(metav1.NamespaceDefault),
	}, nil
}

// Restore has nothing to do: NodePools are never changed.
func (p *Provider) Restore(context.Context) (fleet.Reply, error) {
	return fleet.Reply{Progress: fleet.Done}, nil
}

func (p *Provider) claimsOf(ctx context.Context, pool string) ([]nodeClaim, error) {
	return list[nodeClaim](ctx, p.claims, metav1.ListOptions{LabelSelector: labelNodePool + "=" + pool})
}

// failed tells the API server's definite "no" from an unknown outcome.
func failed(err error) (fleet.Reply, error) {
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return fleet.Replyf(fleet.Refused, "%v", err), nil
	}
	return fleet.Reply{}, err
}
