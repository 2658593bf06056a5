package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Window is a weekly time in which nodes may be upgraded.
type Window struct {
	// Days are those on which it opens. The default is every day.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=7
	Days []Day `json:"days,omitempty"`
	// Start is the time of day at which it opens.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([01][0-9]|2[0-3]):[0-5][0-9]$')",message="must be a time from \"00:00\" to \"23:59\", with two digits each and in quotes"
	Start string `json:"start"`
	// End is the time of day at which it closes: on the next day, unless it is later than Start.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)$')",message="must be a time from \"00:00\" to \"24:00\", with two digits each and in quotes"
	End string `json:"end"`
	// TimeZone is a name from the IANA database, such as Europe/Berlin. Default UTC.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Z][A-Za-z0-9_+/-]*$') && self != 'Local' && timestamp('2030-01-01T00:00:00Z').getHours(self) >= 0",message="must be the name of a time zone, such as Europe/Berlin or UTC"
	TimeZone string `json:"timeZone,omitempty"`
}

// Day is a day of the week.
//
// +kubebuilder:validation:Enum=Mon;Tue;Wed;Thu;Fri;Sat;Sun
type Day string

// Freeze is a time in which no node is upgraded.
//
// +kubebuilder:validation:XValidation:rule="self.until > self.from",message="must be later than from",fieldPath=".until"
type Freeze struct {
	// From is when it begins.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`^[-0-9]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$`
	From metav1.Time `json:"from"`
	// Until is when it ends.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`^[-0-9]{10}T[0-9:]{8}(\.[0-9]+)?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$`
	Until metav1.Time `json:"until"`
	// Reason is for people.
	// +optional
	// +kubebuilder:validation:MaxLength=200
	Reason string `json:"reason,omitempty"`
}

// WindowStatus is where a rollout stands in its windows and freezes.
type WindowStatus struct {
	// Open says whether a node may start now.
	Open bool `json:"open"`
	// Opens is when the next one may, jitter included.
	// +optional
	Opens *metav1.Time `json:"opens,omitempty"`
	// Closes is when the present or the next window closes.
	// +optional
	Closes *metav1.Time `json:"closes,omitempty"`
	// NodeDuration is how long one node is expected to take.
	NodeDuration metav1.Duration `json:"nodeDuration"`
}
