package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Forecast is when a rollout is expected to end.
type Forecast struct {
	// Finish is when its last node is done, if nothing fails and nobody takes long to approve.
	Finish metav1.Time `json:"finish"`

	// Left counts the outdated nodes that it will not get to.
	// +optional
	Left int32 `json:"left,omitempty"`

	// Bottleneck says what sets the pace.
	// +optional
	Bottleneck string `json:"bottleneck,omitempty"`
}

// FirstForecast is the first forecast of a round, against which its progress can be measured.
type FirstForecast struct {
	// Round is the ID of the round.
	Round string `json:"round"`

	// RoundStarted is when the round began.
	RoundStarted metav1.MicroTime `json:"roundStarted"`

	// Finish is when the round was to end.
	Finish metav1.Time `json:"finish"`

	// Waypoints outline its course, in the order of time. The first is when the forecast was made.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	Waypoints []Waypoint `json:"waypoints"`
}

// MaxWaypoints is the most that a forecast has.
const MaxWaypoints = 32

// Waypoint is a point on a round's expected course.
type Waypoint struct {
	// At is its time.
	At metav1.Time `json:"at"`

	// Nodes is how many are upgraded between the making of the forecast and then.
	Nodes int32 `json:"nodes"`
}
