package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/window"
)

// readSteering parses what the schema cannot check in full.
func (r *Rollout) readSteering() {
	for i := range r.Spec.Holds {
		r.held = append(r.held, r.selectorOf(fmt.Sprintf("spec.holds[%d].selector", i), &r.Spec.Holds[i].Selector))
	}
	for i, s := range r.Spec.Stages {
		r.staged = append(r.staged, r.selectorOf(fmt.Sprintf("spec.stages[%d].selector", i), s.Selector))
	}
	if t := r.Spec.Topology; t != nil && t.Key != "" {
		r.checkLabel("spec.topology.key", t.Key, "")
	}
	for _, key := range slices.Sorted(maps.Keys(r.Spec.Target.Labels)) {
		r.checkLabel("spec.target.labels", key, r.Spec.Target.Labels[key])
	}
	for i, w := range r.Spec.Windows {
		if parsed, err := window.Parse(w); err != nil {
			r.Fault = cmp.Or(r.Fault, Text(fmt.Sprintf("spec.windows[%d].%v", i, err), 300))
		} else {
			r.Windows = append(r.Windows, parsed)
		}
	}
}

func (r *Rollout) checkLabel(field, key, value string) {
	if _, err := labels.ValidatedSelectorFromSet(labels.Set{key: value}); err != nil {
		r.Fault = cmp.Or(r.Fault, Text(fmt.Sprintf("%s names a label that no node can have: %v", field, err), 300))
	}
}

// InStage reports whether a stage, counted from 0, may take a node. One that gives a number may take any.
func (r *Rollout) InStage(i int, n *Node) bool {
	s := r.Spec.Stages[i]
	return s.UpTo != nil || slices.Contains(s.Nodes, n.Name) || r.staged[i].Matches(labels.Set(n.Labels))
}

// StageSize resolves how many nodes of a pool of this size are upgraded at the end of a stage that gives a number.
func (r *Rollout) StageSize(i, size int) int { return resolve(r.Spec.Stages[i].UpTo, size, size) }

// Approved reports whether a person has given a stage's token, by either way.
func (r *Rollout) Approved(token string) bool {
	return r.Annotations[api.AnnotationApproved] == token || slices.Contains(r.Spec.Approvals, token)
}

// Refusable identifies what a rollback refuses. A new template is no new target for an upgrade in place.
func (r *Rollout) Refusable() string {
	if r.UpgradesInPlace() && r.Want != (api.Facts{}) {
		return r.TargetRevision
	}
	return r.Revision
}

// Rollback returns the request to roll the present revision back, or "".
func (r *Rollout) Rollback() string {
	request := r.Annotations[api.AnnotationRolledBack]
	if revision, _, _ := strings.Cut(request, "/"); revision != r.Refusable() {
		return ""
	}
	return Text(request, 100)
}

// Domain returns the node's failure domain, if the rollout has a topology.
func (r *Rollout) Domain(n *Node) string {
	if r.Spec.Topology == nil {
		return ""
	}
	return n.Labels[cmp.Or(r.Spec.Topology.Key, corev1.LabelTopologyZone)]
}

// Policy is the cluster's RolloutPolicy, or an empty one.
func (f *Fleet) Policy() api.RolloutPolicySpec { return f.Policies[api.PolicyName] }

// MaxKubeletSkew is how many minor versions a kubelet may be older than the API server.
const MaxKubeletSkew = 3

// SkewRisk says if a kubelet is as old as a control plane of this version allows, or older.
func SkewRisk(kubelet, server string) string {
	have, okHave := Minor(kubelet)
	want, okWant := Minor(server)
	switch {
	case !okHave || !okWant || want-have < MaxKubeletSkew:
		return ""
	case want-have == MaxKubeletSkew:
		return fmt.Sprintf("its kubelet 1.%d is the oldest that a control plane of 1.%d supports, so the next minor upgrade leaves it behind", have, want)
	}
	return fmt.Sprintf("its kubelet 1.%d is older than a control plane of 1.%d supports", have, want)
}

// Minor reads the 34 of v1.34.3.
func Minor(version string) (minor int, ok bool) {
	_, err := fmt.Sscanf(strings.TrimPrefix(version, "v"), "1.%d", &minor)
	return minor, err == nil
}
