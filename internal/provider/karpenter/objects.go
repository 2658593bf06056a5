package karpenter

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

// Karpenter's names.
const (
	group, version = "karpenter.sh", "v1"

	labelNodePool         = group + "/nodepool"
	labelCapacityType     = group + "/capacity-type"
	annotationHash        = group + "/nodepool-hash"
	annotationHashVersion = group + "/nodepool-hash-version"

	never = "Never"
)

// nodePool is what Refit reads of a NodePool.
type nodePool struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Template   template            `json:"template"`
		Disruption disruption          `json:"disruption"`
		Limits     corev1.ResourceList `json:"limits"`
		Replicas   *int64              `json:"replicas"`
	} `json:"spec"`
	Status struct {
		Conditions      []metav1.Condition `json:"conditions"`
		ClassGeneration int64              `json:"nodeClassObservedGeneration"`
	} `json:"status"`
}

type disruption struct {
	ConsolidateAfter    string   `json:"consolidateAfter"`
	ConsolidationPolicy string   `json:"consolidationPolicy"`
	Budgets             []budget `json:"budgets"`
}

type budget struct {
	Nodes    string   `json:"nodes"`
	Reasons  []string `json:"reasons"`
	Schedule string   `json:"schedule"`
}

// nodeClaim is what Refit reads of a NodeClaim.
type nodeClaim struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		ExpireAfter string `json:"expireAfter"`
	} `json:"spec"`
	Status struct {
		NodeName    string              `json:"nodeName"`
		ProviderID  string              `json:"providerID"`
		Capacity    corev1.ResourceList `json:"capacity"`
		Allocatable corev1.ResourceList `json:"allocatable"`
		Conditions  []metav1.Condition  `json:"conditions"`
	} `json:"status"`
}

// get returns nil if there is no such object.
func get[T any](ctx context.Context, kind dynamic.ResourceInterface, name string) (*T, error) {
	object, err := kind.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, unlessGone(err)
	}
	var typed T
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed); err != nil {
		return nil, fmt.Errorf("read the %s %s: %w", object.GetKind(), name, err)
	}
	return &typed, nil
}

func list[T any](ctx context.Context, kind dynamic.ResourceInterface, options metav1.ListOptions) ([]T, error) {
	objects, err := kind.List(ctx, options)
	if err != nil {
		return nil, err
	}
	typed := make([]T, len(objects.Items))
	for i, object := range objects.Items {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed[i]); err != nil {
			return nil, fmt.Errorf("read the %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return typed, nil
}

// annotate sets annotations, and removes those that are nil. The UID keeps it from a namesake.
func annotate(ctx context.Context, kind dynamic.ResourceInterface, object metav1.ObjectMeta, annotations map[string]*string) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"uid": object.UID, "annotations": annotations}})
	if err != nil {
		return err
	}
	_, err = kind.Patch(ctx, object.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return unlessGone(err)
}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
