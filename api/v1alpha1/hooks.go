package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Hooks run at five points of a rollout. Those of one point run in order.
//
// +kubebuilder:validation:XValidation:rule="!has(self.beforeRollout) || self.beforeRollout.all(h, !has(h.script) || h.script.transport == 'Local')",message="can have a script only with the transport Local: a hook of the whole rollout has no node to run on",fieldPath=".beforeRollout"
// +kubebuilder:validation:XValidation:rule="!has(self.afterRollout) || self.afterRollout.all(h, !has(h.script) || h.script.transport == 'Local')",message="can have a script only with the transport Local: a hook of the whole rollout has no node to run on",fieldPath=".afterRollout"
type Hooks struct {
	// BeforeRollout runs before the first node starts.
	// +optional
	BeforeRollout HookList `json:"beforeRollout,omitempty"`
	// BeforeDrain runs on a cordoned node, before its first eviction.
	// +optional
	BeforeDrain HookList `json:"beforeDrain,omitempty"`
	// BeforeRestart runs on a drained node, before its restart or removal.
	// +optional
	BeforeRestart HookList `json:"beforeRestart,omitempty"`
	// AfterNode runs when the attempt on a node that was cordoned has ended, however that was.
	// +optional
	AfterNode HookList `json:"afterNode,omitempty"`
	// AfterRollout runs when the rollout has come to an end, however that was.
	// +optional
	AfterRollout HookList `json:"afterRollout,omitempty"`
}

// HookList is the hooks of one point.
//
// +listType=map
// +listMapKey=name
// +kubebuilder:validation:MaxItems=10
type HookList []Hook

// HookPoint names one of the fields of Hooks.
type HookPoint string

// The points at which hooks run.
const (
	BeforeRollout HookPoint = "beforeRollout"
	BeforeDrain   HookPoint = "beforeDrain"
	BeforeRestart HookPoint = "beforeRestart"
	AfterNode     HookPoint = "afterNode"
	AfterRollout  HookPoint = "afterRollout"
)

// At returns the hooks of one point.
func (h *Hooks) At(point HookPoint) HookList {
	switch point {
	case BeforeRollout:
		return h.BeforeRollout
	case BeforeDrain:
		return h.BeforeDrain
	case BeforeRestart:
		return h.BeforeRestart
	case AfterNode:
		return h.AfterNode
	case AfterRollout:
	}
	return h.AfterRollout
}

// Hook is one act. It runs at least once.
//
// +kubebuilder:validation:XValidation:rule="[has(self.script), has(self.http), has(self.job)].filter(given, given).size() == 1",message="must give exactly one of script, http and job"
type Hook struct {
	// Name tells it from the others of its point.
	Name Name `json:"name"`
	// Script succeeds with exit 0, and asks for a bounded retry with 75.
	// +optional
	Script *Script `json:"script,omitempty"`
	// HTTP is a request, by default a POST with the values as JSON. It succeeds with a status of 2xx.
	// +optional
	HTTP *HTTP `json:"http,omitempty"`
	// Job runs in the cluster, and succeeds when it is complete.
	// +optional
	Job *Job `json:"job,omitempty"`
	// Timeout cuts it off, which is a failure. Default 5m.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="must be a positive duration, such as 90s or 5m"
	Timeout *metav1.Duration `json:"timeout,omitempty"`
	// OnFailure is Fail, Ignore or Retry, which keeps trying. Default Fail.
	// +optional
	OnFailure FailurePolicy `json:"onFailure,omitempty"`
}

// Name is that of a hook or a gate.
//
// +kubebuilder:validation:MaxLength=30
// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="must be lower-case letters, digits and \"-\", with a letter or digit at each end"
type Name string

// FailurePolicy says what follows when a hook fails.
//
// +kubebuilder:validation:Enum=Fail;Ignore;Retry
type FailurePolicy string

// The failure policies.
const (
	FailureFail   FailurePolicy = "Fail"
	FailureIgnore FailurePolicy = "Ignore"
	FailureRetry  FailurePolicy = "Retry"
)

// Script is a sh -c script. Values reach it only through the environment.
type Script struct {
	// Transport says where it runs: on the node, through its Agent or SSH, or Local, on the machine that runs Refit.
	// +kubebuilder:validation:Enum=Agent;SSH;Local
	Transport Transport `json:"transport"`
	// Run is its text.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=65536
	Run string `json:"run"`
}

// Endpoint is a server that Refit asks, from the machine that runs it.
type Endpoint struct {
	// URL may hold values such as $(REFIT_ADDRESS), which are escaped.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.startsWith('http://') || self.startsWith('https://')",message="must begin with http:// or https://"
	URL string `json:"url"`
	// HeadersFrom names a Secret, each of whose keys is sent as a header.
	// +optional
	HeadersFrom *SecretReference `json:"headersFrom,omitempty"`
	// CABundle holds the PEM certificates to trust in place of the system's.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	CABundle string `json:"caBundle,omitempty"`
}

// SecretReference names a Secret.
type SecretReference struct {
	// Namespace is the Secret's.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`
	// Name is the Secret's.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// HTTP is one request. Redirects are not followed.
type HTTP struct {
	Endpoint `json:",inline"`
	// Method is by default POST for a hook, and GET for a gate.
	// +optional
	// +kubebuilder:validation:Enum=GET;POST;PUT;DELETE
	Method string `json:"method,omitempty"`
}

// Job describes a Job whose containers get the values in their environment.
//
// +kubebuilder:validation:XValidation:rule="has(self.image) != has(self.fromCronJob)",message="must give exactly one of image and fromCronJob"
// +kubebuilder:validation:XValidation:rule="has(self.image) || !(has(self.command) || has(self.serviceAccountName))",message="takes its command and service account from the CronJob"
type Job struct {
	// Namespace is where it runs.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`
	// Image is that of its one container.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	Image string `json:"image,omitempty"`
	// Command is that container's.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Command []string `json:"command,omitempty"`
	// ServiceAccountName is its pod's.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// FromCronJob names a CronJob, which may be suspended, whose template is used.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	FromCronJob string `json:"fromCronJob,omitempty"`
}

// HookStatus is how far the hooks beforeRollout and afterRollout have come.
type HookStatus struct {
	// ID is set from before the first hook beforeRollout until after the last hook afterRollout.
	// +optional
	ID string `json:"id,omitempty"`
	// Revision is what the hooks have run for.
	// +optional
	Revision string `json:"revision,omitempty"`
	// Closing means that the hooks afterRollout have begun.
	// +optional
	Closing bool `json:"closing,omitempty"`
	// Done lists those that have run, as "point/name".
	// +optional
	// +listType=atomic
	Done []string `json:"done,omitempty"`
	// Failure halts the rollout until a retry or a new revision.
	// +optional
	Failure *HookFailure `json:"failure,omitempty"`
}

// HookFailure is the failure of a hook of the whole rollout.
type HookFailure struct {
	Wait `json:",inline"`
	// Point is beforeRollout or afterRollout.
	Point HookPoint `json:"point"`
	// Revision is the rollout's at the time.
	Revision string `json:"revision"`
	// Retry is its refit.dev/retry annotation at the time.
	// +optional
	Retry string `json:"retry,omitempty"`
}
