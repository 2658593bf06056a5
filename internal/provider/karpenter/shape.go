package karpenter

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// sizeShare is the percentage of the old machine's CPU and memory that is asked of another
// instance type. Types of one nominal size differ a little, and all of it would buy the next size.
const sizeShare = 90

// shape is what it takes to order a machine like one that may be gone. It is stored as JSON.
type shape struct {
	Labels      map[string]string   `json:"labels"`
	Capacity    corev1.ResourceList `json:"capacity"`
	Allocatable corev1.ResourceList `json:"allocatable"`
}

func shapeOf(claim *nodeClaim, t template) shape {
	labels, required := maps.Clone(claim.Labels), t.requirements()
	maps.DeleteFunc(labels, func(key, _ string) bool {
		return !t.setByCloud(key) && !slices.ContainsFunc(required, func(r requirement) bool { return r.Key == key })
	})
	return shape{Labels: labels, Capacity: claim.capacity(), Allocatable: claim.Status.Allocatable}
}

func parseShape(text string) (s shape, err error) {
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return s, fmt.Errorf("the record of the old machine cannot be read: %w", err)
	}
	return s, nil
}

// capacity makes up for cloud providers that report only what is allocatable.
func (c *nodeClaim) capacity() corev1.ResourceList {
	capacity := corev1.ResourceList{}
	maps.Copy(capacity, c.Status.Capacity)
	for name, amount := range c.Status.Allocatable {
		if amount.Cmp(capacity[name]) > 0 {
			capacity[name] = amount
		}
	}
	return capacity
}

// narrow returns what to ask for, so as to get a machine like this one as far as the template
// allows. The template alone would give the cheapest. Each shortage so far widens the choice.
func (s shape) narrow(t template, shortages int) (wanted requirements, requests corev1.ResourceList) {
	wanted = t.requirements()
	samePlace, sameModel := !wanted.broken(s.Labels, isPlace), !wanted.broken(s.Labels, t.isModel)
	keep := func(key string) {
		if value := s.Labels[key]; value != "" && wanted.allow(key, value, true) {
			wanted = wanted.pin(key, value)
		}
	}
	if samePlace {
		keep(corev1.LabelTopologyZone)
	}
	if shortages == 0 {
		keep(labelCapacityType)
		keep(corev1.LabelArchStable)
	}
	switch {
	case !sameModel:
		// The template may have only smaller types now, which looks like a shortage.
		return wanted, s.requests(sizeShare >> shortages)
	case shortages > 0 || s.Labels[corev1.LabelInstanceTypeStable] == "":
		return wanted, s.requests(sizeShare)
	}
	keep(corev1.LabelInstanceTypeStable)
	return wanted, nil
}

func (s shape) requests(percent int64) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(s.Allocatable.Cpu().MilliValue()*percent/100, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(s.Allocatable.Memory().Value()*percent/100, resource.BinarySI),
	}
}
