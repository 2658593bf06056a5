package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PolicyName is the name of the one RolloutPolicy.
const PolicyName = "cluster"

// RolloutPolicy holds what applies to all rollouts.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=refit
// +kubebuilder:metadata:annotations="refit.dev/schema=3"
// +kubebuilder:printcolumn:name="Max Concurrent",type=integer,JSONPath=`.spec.maxConcurrent`
// +kubebuilder:printcolumn:name="Paused",type=boolean,JSONPath=`.spec.paused`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'cluster'",message="a cluster has one RolloutPolicy, and its name must be cluster"
type RolloutPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec holds the limits.
	Spec RolloutPolicySpec `json:"spec"`
}

// RolloutPolicyList is a list of RolloutPolicies.
//
// +kubebuilder:object:root=true
type RolloutPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []RolloutPolicy `json:"items"`
}

// RolloutPolicySpec holds the limits on all rollouts together.
type RolloutPolicySpec struct {
	// MaxConcurrent is how many nodes may be under way at once, over all pools.
	// +optional
	// +kubebuilder:validation:Minimum=1
	MaxConcurrent *int32 `json:"maxConcurrent,omitempty"`
	// Paused keeps further nodes from starting in any pool. Nodes under way finish.
	// +optional
	Paused bool `json:"paused,omitempty"`
	// Freezes are times in which no node of any pool is upgraded.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Freezes []Freeze `json:"freezes,omitempty"`
}
