package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Follow makes the target the newest version in a list that meets a constraint. The list has one
// version a line, or is a JSON array of strings.
//
// +kubebuilder:validation:XValidation:rule="has(self.configMap) != has(self.url)",message="must give exactly one of configMap and url"
// +kubebuilder:validation:XValidation:rule="!has(self.caBundle) || has(self.url)",message="needs url: a ConfigMap is read from the cluster",fieldPath=".caBundle"
type Follow struct {
	// Constraint is "~" and the least version. With one number, as in ~1877, that number is kept.
	// With more, as in ~1.34 or ~1.34.2, the first two are.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self.matches('^~v?[0-9]+([.][0-9]+)*$')",message="must be \"~\" and a version, such as ~1877 or ~1.34"
	Constraint string `json:"constraint"`
	// Field is the field of the target that gets the version: version or kubeletVersion. Default version.
	// +optional
	Field FollowField `json:"field,omitempty"`
	// ConfigMap holds the list.
	// +optional
	ConfigMap *ConfigMapKey `json:"configMap,omitempty"`
	// URL serves the list.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.startsWith('http://') || self.startsWith('https://')",message="must begin with http:// or https://"
	URL string `json:"url,omitempty"`
	// CABundle holds the PEM certificates to trust for it in place of the system's.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	CABundle string `json:"caBundle,omitempty"`
	// Interval is the time between two readings of the list. Default 10m.
	// +optional
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 10m"
	Interval *metav1.Duration `json:"interval,omitempty"`
}

// FollowField is a field of the target that can follow a list.
//
// +kubebuilder:validation:Enum=version;kubeletVersion
type FollowField string

// The fields that can follow a list.
const (
	FollowVersion        FollowField = "version"
	FollowKubeletVersion FollowField = "kubeletVersion"
)

// ConfigMapKey names one value in a ConfigMap.
type ConfigMapKey struct {
	// Namespace is the ConfigMap's.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`
	// Name is the ConfigMap's.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// Key is the value's. Default versions.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key,omitempty"`
}

// Followed is the version that a rollout has taken from its list.
type Followed struct {
	// Version is as the list gives it.
	Version string `json:"version"`
	// For identifies the constraint and the list. The version does not hold for others.
	For string `json:"for"`
	// Since is when it was chosen.
	Since metav1.Time `json:"since"`
}
