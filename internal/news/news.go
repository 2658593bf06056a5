// Package news says what is worth telling of a write. It compares the object as it was with what is written, and
// writes are conditional, so only the engine whose write is stored has anything to tell.
package news

import (
	"strings"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
)

// maxMessage keeps a message within the 1 kB that the newer Events API allows for a note.
const maxMessage = 900

// Report is all that one write has to tell.
type Report struct {
	// Lines are for the log: every change of phase, and every Event.
	Lines  []Line
	Events []Event
	Posts  []Post
}

// Line is one entry of the log.
type Line struct {
	// Title is one of a few fixed texts.
	Title                string
	Rollout, Node, Phase string
	// Event is the reason of the Event that says the same, if there is one.
	Event   EventReason
	Reason  api.Reason
	Message string
	Warning bool
}

// Event is a Kubernetes Event.
type Event struct {
	On Subject
	// Key is the same for the same news, so that the API server refuses a repeat.
	Key     string
	Reason  EventReason
	Message string
	Warning bool
}

// Subject is a Node or a NodeRollout.
type Subject struct {
	Kind, Name string
	UID        types.UID
}

// KindNode is the kind of a subject that is no rollout.
const KindNode = "Node"

// Post is a notification for one webhook.
type Post struct {
	From Subject
	To   api.Notification
	Body api.NotificationBody
}

// EventReason is the reason of an Event. docs/monitoring.md explains each.
type EventReason string

// The reasons of Events on a rollout. A milestone's is its kind.
const (
	StageStarted       EventReason = "StageStarted"
	Waiting            EventReason = "Waiting"
	Paused             EventReason = "Paused"
	Resumed            EventReason = "Resumed"
	Stalled            EventReason = "Stalled"
	Risk               EventReason = "Risk"
	NodeFailed         EventReason = "NodeFailed"
	NotificationFailed EventReason = "NotificationFailed"
)

// The reasons of Events on a node.
const (
	UpgradeStarted   EventReason = "UpgradeStarted"
	UpgradeSucceeded EventReason = "UpgradeSucceeded"
	UpgradeFailed    EventReason = "UpgradeFailed"
	UpgradeSkipped   EventReason = "UpgradeSkipped"
	UpgradeCancelled EventReason = "UpgradeCancelled"
)

// sentences joins the parts that are not empty into one line of plain text.
func sentences(parts ...string) string {
	var text string
	for _, part := range parts {
		switch {
		case part == "":
		case text == "":
			text = part
		default:
			text = strings.TrimSuffix(text, ".") + ". " + part
		}
	}
	return fleet.Text(text, maxMessage)
}
