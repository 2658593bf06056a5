package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Stage is a part of the pool that is upgraded, and judged, before any other node starts.
//
// +kubebuilder:validation:XValidation:rule="[has(self.upTo), has(self.selector), has(self.nodes)].filter(given, given).size() == 1",message="must give exactly one of upTo, selector and nodes"
type Stage struct {
	// UpTo is how many nodes the round has upgraded at the end of this stage: a number, or a
	// percentage of the pool that is rounded down but is at least one.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^(100|[1-9][0-9]?)%$`
	// +kubebuilder:validation:XValidation:rule="type(self) != int || (self >= 1 && self <= 1000000)",message="must be a whole number from 1, without quotes, or a percentage from 1% to 100%"
	UpTo *intstr.IntOrString `json:"upTo,omitempty"`
	// Selector chooses its nodes by label.
	// +optional
	// +kubebuilder:validation:XValidation:rule="(!has(self.matchLabels) && !has(self.matchExpressions)) || (has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",message="must not have only an empty matchLabels or matchExpressions, which would choose everything; write {} if you mean all"
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// Nodes chooses them by name.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=500
	// +kubebuilder:validation:items:MaxLength=253
	Nodes []string `json:"nodes,omitempty"`
	// Soak is how long its nodes must pass the gates before the next stage.
	// +optional
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('0s')",message="must be a duration, such as 10m"
	// +kubebuilder:validation:Type=string
	Soak *metav1.Duration `json:"soak,omitempty"`
	// SoakPods is how many pods its nodes should run during the soak. Refit moves pods there if they have fewer. Default 3.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=20
	SoakPods *int32 `json:"soakPods,omitempty"`
	// Approval says whether a person must approve the stage when it is done. Default Automatic.
	// +optional
	Approval Approval `json:"approval,omitempty"`
	// HoldRest holds all nodes that this stage and those before it have left.
	// +optional
	HoldRest bool `json:"holdRest,omitempty"`
}

// Approval says who ends a stage.
//
// +kubebuilder:validation:Enum=Automatic;Manual
type Approval string

// The ways to end a stage.
const (
	// ApprovalAutomatic goes on when the stage is done.
	ApprovalAutomatic Approval = "Automatic"
	// ApprovalManual waits for a person.
	ApprovalManual Approval = "Manual"
)

// Round is one pass towards one revision.
type Round struct {
	// ID tells it from every other round.
	ID string `json:"id"`
	// Revision is what it aims at.
	Revision string `json:"revision"`
	// Started is when a node was found outdated.
	Started metav1.MicroTime `json:"started"`
	// Stage counts from 1. What is left after the last stage has the next number.
	Stage int32 `json:"stage"`
	// StageStarted is when that stage began.
	StageStarted metav1.MicroTime `json:"stageStarted"`
	// StageDigest identifies that stage, so that the round stays at it when earlier ones are removed.
	// +optional
	StageDigest string `json:"stageDigest,omitempty"`
	// State is Upgrading, Seeding, Soaking or AwaitingApproval.
	State StageState `json:"state"`
	// Since is when that state began.
	Since metav1.MicroTime `json:"since"`
	// Idle means that it is past its first stage, and has come to nodes that are all held, failed or blocked. Under the sign RebootRequired, one more node then opens a new round.
	// +optional
	Idle bool `json:"idle,omitempty"`
	// Remaining is how many nodes an idle round may still upgrade, when they are no longer blocked.
	// +optional
	Remaining int32 `json:"remaining,omitempty"`
	// Seeds are the pods that are moved onto the stage's nodes for the soak.
	// +optional
	// +listType=atomic
	Seeds []Seed `json:"seeds,omitempty"`
	// Approval is the token that approves this stage of this round. It is set once the stage's nodes are done.
	// +optional
	Approval string `json:"approval,omitempty"`
}

// StageState is how far a stage has come.
type StageState string

// The states of a stage, in order.
const (
	StageUpgrading        StageState = "Upgrading"
	StageSeeding          StageState = "Seeding"
	StageSoaking          StageState = "Soaking"
	StageAwaitingApproval StageState = "AwaitingApproval"
)

// Seed is a pod that is evicted so that its successor runs on a soaking node.
type Seed struct {
	// Namespace is the pod's.
	Namespace string `json:"namespace"`
	// Name is the pod's.
	Name string `json:"name"`
	// UID is the pod's.
	UID types.UID `json:"uid"`
	// Workload identifies its Deployment.
	Workload types.UID `json:"workload"`
}

// Topology constrains which failure domains have nodes under way.
//
// +kubebuilder:validation:XValidation:rule="!has(self.order) || self.mode == 'OneAtATime'",message="needs mode OneAtATime",fieldPath=".order"
type Topology struct {
	// Key is the node label whose values are the domains. Default topology.kubernetes.io/zone.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	Key string `json:"key,omitempty"`
	// Mode is Spread, for an even share of the limit in each domain, or OneAtATime.
	Mode TopologyMode `json:"mode"`
	// Order names the domains that go first.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=63
	Order []string `json:"order,omitempty"`
}

// TopologyMode is how nodes under way relate to failure domains.
//
// +kubebuilder:validation:Enum=Spread;OneAtATime
type TopologyMode string

// The topology modes.
const (
	TopologySpread     TopologyMode = "Spread"
	TopologyOneAtATime TopologyMode = "OneAtATime"
)

// Hold keeps some nodes of the pool as they are.
type Hold struct {
	// Selector chooses them by their labels. Default all.
	// +optional
	// +kubebuilder:validation:XValidation:rule="(!has(self.matchLabels) && !has(self.matchExpressions)) || (has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",message="must not have only an empty matchLabels or matchExpressions, which would choose everything; write {} if you mean all"
	Selector metav1.LabelSelector `json:"selector,omitzero"`
	// Nodes limits the hold to those with one of these names or addresses.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=5000
	// +kubebuilder:validation:items:MaxLength=253
	Nodes []string `json:"nodes,omitempty"`
	// Except frees those with one of these names or addresses from this hold.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=5000
	// +kubebuilder:validation:items:MaxLength=253
	Except []string `json:"except,omitempty"`
	// Reason is for people.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=200
	Reason string `json:"reason"`
	// Until is when the hold ends by itself.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`^[-0-9]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$`
	Until *metav1.Time `json:"until,omitempty"`
}

// HeldNode is an outdated node under a hold.
type HeldNode struct {
	// Name is the node's.
	Name string `json:"name"`
	// Reason is the hold's.
	// +optional
	Reason string `json:"reason,omitempty"`
	// Since is when the hold was set, or first seen.
	// +optional
	Since *metav1.Time `json:"since,omitempty"`
	// Until is when it ends by itself.
	// +optional
	Until *metav1.Time `json:"until,omitempty"`
	// Behind says how the node differs from the target.
	// +optional
	Behind string `json:"behind,omitempty"`
}
