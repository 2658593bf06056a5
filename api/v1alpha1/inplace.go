package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// InPlace says how a node is upgraded in place.
type InPlace struct {
	// Transport says where the steps run. Local is the machine that runs Refit.
	Transport Transport `json:"transport"`
	// Steps are the scripts that do the work.
	Steps Steps `json:"steps"`
	// StepTimeouts cut off steps that hang.
	// +optional
	StepTimeouts StepTimeouts `json:"stepTimeouts,omitzero"`
	// Restart says what the apply step restarts. Reboot is proved by a new boot ID. Default Reboot.
	// +optional
	Restart Restart `json:"restart,omitempty"`
	// RestartTimeout is how long a node may take to come back after the apply step. Default 15m.
	// +optional
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="must be a positive duration, such as 90s or 15m"
	RestartTimeout *metav1.Duration `json:"restartTimeout,omitempty"`
	// MaxStaging is how many nodes may run the stage step at once. Default twice maxUnavailable.
	// +optional
	// +kubebuilder:validation:Minimum=1
	MaxStaging *int32 `json:"maxStaging,omitempty"`
	// OnRemediationRisk applies to a node with local volumes whose machine health check Refit
	// cannot suspend, so that a slow reboot could get the machine replaced. Default Wait.
	// +optional
	OnRemediationRisk RiskPolicy `json:"onRemediationRisk,omitempty"`
}

// Steps are sh -c scripts. Values reach them only through the environment.
type Steps struct {
	// Version prints the version that the node runs, and changes nothing.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	// +kubebuilder:validation:XValidation:rule="self.trim() != ''",message="must not be empty"
	Version string `json:"version,omitempty"`
	// Stage downloads or prepares the update while the node still serves.
	// It disturbs no pod and does not change what boots next.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	Stage string `json:"stage,omitempty"`
	// Apply switches over and restarts, after the drain.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	// +kubebuilder:validation:XValidation:rule="self.trim() != ''",message="must not be empty"
	Apply string `json:"apply,omitempty"`
	// Rollback returns to REFIT_PREVIOUS_VERSION and restarts, after a drain. It has the timeout of Apply.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	// +kubebuilder:validation:XValidation:rule="self.trim() != ''",message="must not be empty"
	Rollback string `json:"rollback,omitempty"`
}

// StepTimeouts cut off steps that hang.
type StepTimeouts struct {
	// Version limits the version step. Default 1m.
	// +optional
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="must be a positive duration, such as 90s or 30m"
	Version *metav1.Duration `json:"version,omitempty"`
	// Stage limits the stage step. Default 30m.
	// +optional
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="must be a positive duration, such as 90s or 30m"
	Stage *metav1.Duration `json:"stage,omitempty"`
	// Apply limits the apply step. Default restartTimeout.
	// +optional
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="must be a positive duration, such as 90s or 30m"
	Apply *metav1.Duration `json:"apply,omitempty"`
}

// Step names one of the Steps, or a script of the provider Command, a hook or a gate.
type Step string

// The steps.
const (
	StepVersion  Step = "version"
	StepStage    Step = "stage"
	StepApply    Step = "apply"
	StepRollback Step = "rollback"
	StepHook     Step = "hook"
	StepGate     Step = "gate"
	StepCreate   Step = "create"
	StepDelete   Step = "delete"
)

// Transport says where steps run.
//
// +kubebuilder:validation:Enum=Local
type Transport string

// TransportLocal runs steps on the machine that runs Refit.
const TransportLocal Transport = "Local"

// Restart says what the apply step restarts.
//
// +kubebuilder:validation:Enum=Reboot;Service
type Restart string

// The kinds of restart.
const (
	RestartReboot  Restart = "Reboot"
	RestartService Restart = "Service"
)

// RiskPolicy says whether a node that runs some risk waits for a person or goes ahead.
//
// +kubebuilder:validation:Enum=Wait;Proceed
type RiskPolicy string

// The risk policies.
const (
	RiskWait    RiskPolicy = "Wait"
	RiskProceed RiskPolicy = "Proceed"
)
