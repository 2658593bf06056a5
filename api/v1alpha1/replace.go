package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Replace says how machines are made and removed.
//
// +kubebuilder:validation:XValidation:rule="has(self.command) == (self.provider == 'Command')",message="is required with provider Command, and not allowed with another",fieldPath=".command"
// +kubebuilder:validation:XValidation:rule="has(self.clusterAPI) == (self.provider == 'ClusterAPI')",message="is required with provider ClusterAPI, and not allowed with another",fieldPath=".clusterAPI"
// +kubebuilder:validation:XValidation:rule="has(self.karpenter) == (self.provider == 'Karpenter')",message="is required with provider Karpenter, and not allowed with another",fieldPath=".karpenter"
// +kubebuilder:validation:XValidation:rule="has(self.awsAutoScaling) == (self.provider == 'AWSAutoScaling')",message="is required with provider AWSAutoScaling, and not allowed with another",fieldPath=".awsAutoScaling"
// +kubebuilder:validation:XValidation:rule="!has(self.keepName) || !self.keepName || self.provider == 'Command'",message="needs provider Command: the others choose a new machine's name and address themselves",fieldPath=".keepName"
type Replace struct {
	// Provider is what makes and removes machines.
	Provider Provider `json:"provider"`
	// Command holds the scripts of the provider Command.
	// +optional
	Command *Command `json:"command,omitempty"`
	// ClusterAPI names the MachineDeployments of the provider ClusterAPI.
	// +optional
	ClusterAPI *ClusterAPI `json:"clusterAPI,omitempty"`
	// Karpenter names the NodePools of the provider Karpenter.
	// +optional
	Karpenter *Karpenter `json:"karpenter,omitempty"`
	// AWSAutoScaling names the groups of the provider AWSAutoScaling.
	// +optional
	AWSAutoScaling *AWSAutoScaling `json:"awsAutoScaling,omitempty"`
	// JoinTimeout is how long a new machine may take from its order until its node is usable. Default 15m.
	// +optional
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="must be a positive duration, such as 90s or 15m"
	JoinTimeout *metav1.Duration `json:"joinTimeout,omitempty"`
	// KeepName gives the new node the old one's name and address. The old machine is removed first.
	// +optional
	KeepName bool `json:"keepName,omitempty"`
	// AllowShrink removes a node without a replacement if its pods fit on the pool's up-to-date nodes.
	// +optional
	AllowShrink bool `json:"allowShrink,omitempty"`
	// OnLocalVolume applies to a node with persistent volumes that would be lost with it. Default Wait.
	// +optional
	OnLocalVolume RiskPolicy `json:"onLocalVolume,omitempty"`
	// LastingTaints are the keys of taints that the template gives new nodes for good. Any other
	// taint that the old node lacks is taken for a start-up taint, and waited for.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=317
	LastingTaints []string `json:"lastingTaints,omitempty"`
	// Carry adjusts which labels, annotations and taints of the old node the new one gets.
	// +optional
	Carry Carry `json:"carry,omitzero"`
}

// Provider is what makes and removes machines.
//
// +kubebuilder:validation:Enum=Command;ClusterAPI;Karpenter;AWSAutoScaling
type Provider string

// The providers.
const (
	ProviderCommand        Provider = "Command"
	ProviderClusterAPI     Provider = "ClusterAPI"
	ProviderKarpenter      Provider = "Karpenter"
	ProviderAWSAutoScaling Provider = "AWSAutoScaling"
)

// Carry holds patterns for keys, in which * stands for any text.
type Carry struct {
	// Include names keys to carry although they look like the kubelet's, the cloud's or the provider's.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=317
	Include []string `json:"include,omitempty"`
	// Exclude names keys never to carry. It wins over Include.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=317
	Exclude []string `json:"exclude,omitempty"`
}

// Command holds sh -c scripts that run on the machine that runs Refit.
type Command struct {
	// Create makes one machine for each REFIT_REQUEST_ID, and prints its node's name or provider ID.
	// +kubebuilder:validation:MaxLength=65536
	// +kubebuilder:validation:XValidation:rule="self.trim() != ''",message="must not be empty"
	Create string `json:"create"`
	// Delete removes the machine of REFIT_NODE, and succeeds if it is gone already.
	// +kubebuilder:validation:MaxLength=65536
	// +kubebuilder:validation:XValidation:rule="self.trim() != ''",message="must not be empty"
	Delete string `json:"delete"`
	// Timeout cuts off either script. Default 15m.
	// +optional
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="must be a positive duration, such as 90s or 15m"
	Timeout *metav1.Duration `json:"timeout,omitempty"`
}

// ClusterAPI names MachineDeployments, and the management cluster that holds them.
type ClusterAPI struct {
	// Namespace holds the MachineDeployments.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`
	// MachineDeployments are the only ones whose Machines Refit may replace.
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=253
	MachineDeployments []string `json:"machineDeployments"`
	// Kubeconfig is a file for the management cluster, on the machine that runs Refit.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Kubeconfig string `json:"kubeconfig,omitempty"`
	// Context is the management cluster's context, in that file or else in Refit's own kubeconfig.
	// Without either, the cluster manages itself.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Context string `json:"context,omitempty"`
}

// Karpenter names NodePools.
type Karpenter struct {
	// NodePools are the only ones whose NodeClaims Refit may replace.
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=253
	NodePools []string `json:"nodePools"`
}

// AWSAutoScaling names Auto Scaling groups. Credentials come from Refit's own environment.
type AWSAutoScaling struct {
	// Groups are the only ones whose instances Refit may replace.
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=255
	Groups []string `json:"groups"`
	// Region holds the groups. The default is that of Refit's own environment.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]+(-[a-z0-9]+)*$`
	Region string `json:"region,omitempty"`
}
