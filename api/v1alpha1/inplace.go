package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// InPlace says how a node is upgraded in place.
//
// +kubebuilder:validation:XValidation:rule="!has(self.recipe) || !has(self.transport) || self.transport != 'FleetLock'",message="cannot have the transport FleetLock, with which the node updates itself",fieldPath=".recipe"
// +kubebuilder:validation:XValidation:rule="!has(self.steps) || !has(self.transport) || self.transport != 'FleetLock'",message="cannot have the transport FleetLock, with which the node updates itself",fieldPath=".steps"
// +kubebuilder:validation:XValidation:rule="!has(self.recipe) || !has(self.transport) || self.transport != 'Local'",message="must be Agent or SSH with a recipe, which would otherwise upgrade the machine that runs Refit",fieldPath=".transport"
type InPlace struct {
	// Transport says where the steps run: on the node, through its Agent or SSH, or Local, on the machine that
	// runs Refit. With FleetLock there are none: the node updates itself, and asks before it reboots.
	// Default SSH if ssh is given, else Agent.
	// +optional
	// +kubebuilder:validation:Enum=Agent;SSH;Local;FleetLock
	Transport Transport `json:"transport,omitempty"`
	// Recipe names a built-in set of steps. "refit recipes" lists them.
	// +optional
	Recipe Recipe `json:"recipe,omitempty"`
	// Settings reach the steps as REFIT_SETTING_<NAME>. Each recipe has its own.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	// +kubebuilder:validation:XValidation:rule="self.all(name, name.matches('^[a-z][a-zA-Z0-9]{0,62}$'))",message="must have names such as mirror or imageRepository"
	Settings map[string]Setting `json:"settings,omitempty"`
	// SSH says how to log in to the hosts.
	// +optional
	SSH *SSH `json:"ssh,omitempty"`
	// Steps are the scripts that do the work. They add to the recipe's, or replace single ones.
	// +optional
	Steps Steps `json:"steps,omitzero"`
	// StepTimeouts cut off steps that hang.
	// +optional
	StepTimeouts StepTimeouts `json:"stepTimeouts,omitzero"`
	// Restart says what the apply step restarts. Reboot is proved by a new boot ID. Default the recipe's, else Reboot.
	// +optional
	Restart Restart `json:"restart,omitempty"`
	// RestartTimeout is how long a node may take to come back after the apply step. Default 15m.
	// +optional
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="must be a positive duration, such as 90s or 15m"
	RestartTimeout *metav1.Duration `json:"restartTimeout,omitempty"`
	// MaxStaging is how many nodes may run the stage step at once. Default twice the sum of maxUnavailable and maxSurge.
	// +optional
	// +kubebuilder:validation:Minimum=1
	MaxStaging *int32 `json:"maxStaging,omitempty"`
	// OnRemediationRisk applies to a node with local volumes whose machine health check Refit
	// cannot suspend, so that a slow reboot could get the machine replaced. Default Wait.
	// +optional
	OnRemediationRisk RiskPolicy `json:"onRemediationRisk,omitempty"`
}

// Via resolves the transport.
func (p *InPlace) Via() Transport {
	switch {
	case p.Transport != "":
		return p.Transport
	case p.SSH != nil:
		return TransportSSH
	}
	return TransportAgent
}

// Recipe names a built-in set of steps.
//
// +kubebuilder:validation:Enum=gardenlinux;bootc;rpm-ostree;flatcar;apt;dnf;reboot;containerd;docker;kubeadm;k3s
type Recipe string

// Setting is the value of one of a recipe's settings.
//
// +kubebuilder:validation:MaxLength=8192
type Setting string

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
	// +kubebuilder:validation:XValidation:rule="self.trim() != ''",message="must not be empty; to do nothing, run true"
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
	// RebootRequired prints yes or no, for the sign of that name, and changes nothing. It runs with Version.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	// +kubebuilder:validation:XValidation:rule="self.trim() != ''",message="must not be empty"
	RebootRequired string `json:"rebootRequired,omitempty"`
	// Config prints the SHA-256 of the configuration file in use, for target.config, and changes nothing. It runs with Version.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	// +kubebuilder:validation:XValidation:rule="self.trim() != ''",message="must not be empty"
	Config string `json:"config,omitempty"`
	// ControlPlane takes the static pods of a control-plane node to target.kubeletVersion. It runs on each of
	// them in turn, after Stage and before any is drained. It has the timeout of Apply.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	// +kubebuilder:validation:XValidation:rule="self.trim() != ''",message="must not be empty"
	ControlPlane string `json:"controlPlane,omitempty"`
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
	StepVersion      Step = "version"
	StepStage        Step = "stage"
	StepApply        Step = "apply"
	StepRollback     Step = "rollback"
	StepControlPlane Step = "controlPlane"
	StepHook         Step = "hook"
	StepGate         Step = "gate"
	StepCreate       Step = "create"
	StepDelete       Step = "delete"
)

// Transport says where steps run.
type Transport string

// The transports.
const (
	// TransportAgent runs steps on the node, through the agent there.
	TransportAgent Transport = "Agent"
	// TransportSSH runs steps on the node, through its sshd.
	TransportSSH Transport = "SSH"
	// TransportLocal runs steps on the machine that runs Refit.
	TransportLocal Transport = "Local"
	// TransportFleetLock runs no step: the node asks the controller for leave to reboot.
	TransportFleetLock Transport = "FleetLock"
)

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
