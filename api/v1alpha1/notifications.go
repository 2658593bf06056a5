package v1alpha1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The keys of a notification's Secret.
const (
	NotificationURL           = "url"
	NotificationAuthorization = "authorization"
	NotificationCA            = "ca.crt"
)

// Notification is a webhook that hears of a rollout's milestones. The rollout never waits for it.
type Notification struct {
	// SecretRef names a Secret with the key url and, if they are needed, authorization (that header's value) and ca.crt.
	SecretRef SecretReference `json:"secretRef"`
	// Format is JSON, or Slack for a message of plain text. Default JSON.
	// +optional
	Format NotificationFormat `json:"format,omitempty"`
	// Milestones chooses among Started, ApprovalNeeded, Halted and Finished. Default all.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=4
	Milestones []MilestoneKind `json:"milestones,omitempty"`
	// Cluster is a name for this cluster, which each message then carries.
	// +optional
	// +kubebuilder:validation:MaxLength=100
	Cluster string `json:"cluster,omitempty"`
}

// Wants reports whether the webhook is to hear of a milestone.
func (n Notification) Wants(kind MilestoneKind) bool {
	return len(n.Milestones) == 0 || slices.Contains(n.Milestones, kind)
}

// NotificationFormat is the form of a notification's body.
//
// +kubebuilder:validation:Enum=JSON;Slack
type NotificationFormat string

// The formats.
const (
	FormatJSON  NotificationFormat = "JSON"
	FormatSlack NotificationFormat = "Slack"
)

// Milestone is a point of a rollout that people are told of.
type Milestone struct {
	// Kind is Started, ApprovalNeeded, Halted or Finished.
	Kind MilestoneKind `json:"kind"`
	// At is when it was reached.
	At metav1.MicroTime `json:"at"`
	// Aim is a digest of the revision and of any rollback of it.
	Aim string `json:"aim"`
	// For tells it from the next one of its kind: an approval's token, the retry that has halted, or the phase at the end.
	// +optional
	For string `json:"for,omitempty"`
}

// MilestoneKind is the kind of a Milestone.
//
// +kubebuilder:validation:Enum=Started;ApprovalNeeded;Halted;Finished
type MilestoneKind string

// The kinds of milestones.
const (
	MilestoneStarted        MilestoneKind = "Started"
	MilestoneApprovalNeeded MilestoneKind = "ApprovalNeeded"
	MilestoneHalted         MilestoneKind = "Halted"
	MilestoneFinished       MilestoneKind = "Finished"
)

// NotificationBody is what a webhook of the format JSON is sent.
//
// +kubebuilder:object:generate=false
type NotificationBody struct {
	// ID is the same on each try.
	ID        string        `json:"id"`
	Time      metav1.Time   `json:"time"`
	Cluster   string        `json:"cluster,omitempty"`
	Rollout   string        `json:"rollout"`
	Milestone MilestoneKind `json:"milestone"`
	Phase     RolloutPhase  `json:"phase"`
	Revision  string        `json:"revision"`
	Nodes     NodeCounts    `json:"nodes"`
	// Message and Remedy are for people.
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
	// Reason is why the rollout stands still.
	Reason Reason `json:"reason,omitempty"`
	// Approval is the token that is asked for.
	Approval string `json:"approval,omitempty"`
}
