package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MaxHostOrders is how many orders a NodeReport holds.
const MaxHostOrders = 16

// NodeReport is where the engine and one node's agent meet. It has the name of its Node, which owns it.
// The engine makes it and writes its spec. The agent writes its status, and nothing else.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=refit
// +kubebuilder:metadata:annotations="refit.dev/schema=2"
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.version`
// +kubebuilder:printcolumn:name="Reboot Required",type=string,JSONPath=`.status.rebootRequired`
// +kubebuilder:printcolumn:name="Agent",type=string,JSONPath=`.status.agentVersion`
// +kubebuilder:printcolumn:name="Boot ID",type=string,JSONPath=`.status.bootID`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type NodeReport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec holds the engine's orders.
	// +optional
	Spec NodeReportSpec `json:"spec,omitzero"`
	// Status is what the agent says. It is only as true as the node is trustworthy.
	// +optional
	Status NodeReportStatus `json:"status,omitzero"`
}

// NodeReportList is a list of NodeReports.
//
// +kubebuilder:object:root=true
type NodeReportList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodeReport `json:"items"`
}

// NodeReportSpec holds the engine's orders.
type NodeReportSpec struct {
	// Orders are the scripts to run. To remove one withdraws it.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	Orders []HostOrder `json:"orders,omitempty"`
}

// HostOrder asks for one run of a script on the host.
type HostOrder struct {
	// Name is never used for another order.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=64
	Name string `json:"name"`
	// Step is version, stage, controlPlane, apply, rollback, hook or gate.
	// +kubebuilder:validation:Enum=version;stage;controlPlane;apply;rollback;hook;gate
	Step Step `json:"step"`
	// Script is the argument of sh -c.
	// +optional
	// +kubebuilder:validation:MaxLength=131072
	Script string `json:"script,omitempty"`
	// Env is its environment, each entry as KEY=value.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=131072
	Env []string `json:"env,omitempty"`
	// Timeout cuts the script off. Without one there is no limit.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="must be a positive duration, such as 90s or 5m"
	Timeout *metav1.Duration `json:"timeout,omitempty"`
	// Expires is when the script may no longer begin, by the API server's clock.
	Expires metav1.Time `json:"expires"`
	// BootID, if set, is the only boot in which it may begin.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	BootID string `json:"bootID,omitempty"`
	// Act, if set, names something that the host does only once, however many orders ask for it.
	// +optional
	// +kubebuilder:validation:Pattern=`^[-a-zA-Z0-9]{1,128}$`
	Act string `json:"act,omitempty"`
	// Resume only asks for the outcome of that act.
	// +optional
	Resume bool `json:"resume,omitempty"`
	// Detached lets a script that has begun run on when its order is withdrawn.
	// +optional
	Detached bool `json:"detached,omitempty"`
	// Prints says what the last line of a version step is: the Version, or Facts, which are three words.
	// +optional
	Prints Printout `json:"prints,omitempty"`
	// Standing makes the agent repeat the script within one boot, and report when its answer changes.
	// +optional
	Standing *Standing `json:"standing,omitempty"`
}

// Printout says what the last line of a version step is.
//
// +kubebuilder:validation:Enum=Version;Facts
type Printout string

// The printouts.
const (
	PrintsVersion Printout = "Version"
	// PrintsFacts is rebootRequired, config and version, with "-" for what was not asked.
	PrintsFacts Printout = "Facts"
)

// Standing makes an order repeat.
type Standing struct {
	// For is the UID of the rollout that wants to know. Each has one standing order on a node.
	// +kubebuilder:validation:MaxLength=64
	For string `json:"for"`
	// Until is when the repeats end, by the API server's clock.
	Until metav1.Time `json:"until"`
}

// NodeReportStatus is what the agent says. Every field is bounded so that no node can write what the engine cannot decode.
type NodeReportStatus struct {
	// AgentVersion is the agent's own version. It is empty until an agent has reported.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	AgentVersion string `json:"agentVersion,omitempty"`
	// BootID is the host's boot in which the agent last reported.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	BootID string `json:"bootID,omitempty"`
	// Version is what a version step last printed in that boot.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Version string `json:"version,omitempty"`
	// RebootRequired is what a rebootRequired step last printed in that boot.
	// +optional
	// +kubebuilder:validation:Enum="yes";"no"
	RebootRequired string `json:"rebootRequired,omitempty"`
	// Results has an entry for each order that the agent has taken. It stores that before the script begins.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Results []HostResult `json:"results,omitempty"`
}

// HostResult is what has become of an order.
type HostResult struct {
	// Order is the order's name.
	// +kubebuilder:validation:MaxLength=64
	Order string `json:"order"`
	// BootID is the boot in which this was written.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	BootID string `json:"bootID,omitempty"`
	// End is how the script ended. It is empty until then.
	// +optional
	// +kubebuilder:validation:Enum=Exited;TimedOut;Flooded;Killed;NotStarted;Lost
	End StepEnd `json:"end,omitempty"`
	// ExitCode is its exit code, if it exited.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=255
	ExitCode int32 `json:"exitCode,omitempty"`
	// Output is the tail of what it printed.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	Output string `json:"output,omitempty"`
	// Stdout is the tail of its standard output alone.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	Stdout string `json:"stdout,omitempty"`
}

// Order returns the order of that name, or nil. The report may be nil.
func (r *NodeReport) Order(name string) *HostOrder {
	if r == nil {
		return nil
	}
	if i := slices.IndexFunc(r.Spec.Orders, func(o HostOrder) bool { return o.Name == name }); i >= 0 {
		return &r.Spec.Orders[i]
	}
	return nil
}

// Result returns what has become of the order of that name, or nil if it has not been taken. The report may be nil.
func (r *NodeReport) Result(order string) *HostResult {
	if r == nil {
		return nil
	}
	if i := slices.IndexFunc(r.Status.Results, func(result HostResult) bool { return result.Order == order }); i >= 0 {
		return &r.Status.Results[i]
	}
	return nil
}
