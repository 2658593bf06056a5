// Package announce sends the news of rollouts, as Events and to webhooks. It never makes its caller wait:
// each destination has a bounded queue of its own, and what cannot be sent is counted and logged.
package announce

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"k8s.io/client-go/kubernetes"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/news"
)

// The lengths of the queues.
const maxEvents, maxPosts = 1024, 32

// Channel is a way in which news goes out.
type Channel string

// The channels.
const (
	Events        Channel = "Event"
	Notifications Channel = "Notification"
)

// Config describes an Announcer.
type Config struct {
	Cluster kubernetes.Interface
	Log     *slog.Logger
	// Instance names the engine in its Events.
	Instance string
	// Count hears how each delivery has ended. It may be nil.
	Count func(by Channel, sent bool)
}

// Announcer sends news. Its methods may be called from any goroutine.
type Announcer struct {
	Config
	post *courier
	// refusedUntil is when to try Events again, after the API server has forbidden one.
	refusedUntil time.Time
	// eventsFail keeps a run of failures to one warning.
	eventsFail atomic.Bool
}

// New returns an Announcer, which works until it is closed.
func New(config Config) *Announcer {
	if config.Count == nil {
		config.Count = func(Channel, bool) {}
	}
	return &Announcer{Config: config, post: newCourier()}
}

// Close gives what is queued this long to go out, and gives up on the rest.
func (a *Announcer) Close(grace time.Duration) { a.post.close(grace) }

// Event queues an Event.
func (a *Announcer) Event(e news.Event) {
	at := time.Now()
	a.post.queue(destination{}, maxEvents, delivery{
		try: func(ctx context.Context) *fault { return a.create(ctx, e, at) },
		done: func(f *fault) {
			a.Count(Events, f == nil)
			if failing := a.eventsFail.Swap(f != nil); f != nil && !failing {
				a.Log.Warn("Events cannot be written; rollouts go on without them", "error", f.text)
			}
		},
	})
}

// Notify queues a notification.
func (a *Announcer) Notify(p news.Post) {
	secret := p.To.SecretRef.Namespace + "/" + p.To.SecretRef.Name
	a.post.queue(p.To.SecretRef, maxPosts, delivery{
		try: func(ctx context.Context) *fault { return a.send(ctx, p) },
		done: func(f *fault) {
			a.Count(Notifications, f == nil)
			log := a.Log.With("rollout", p.From.Name, "milestone", p.Body.Milestone, "secret", secret)
			if f == nil {
				log.Info("a notification is delivered")
				return
			}
			log.Warn("a notification is not delivered", "error", f.text)
			if a.post.working.Err() != nil {
				return
			}
			a.Event(news.Event{
				On: p.From, Key: fleet.Digest(p.Body.ID, secret), Reason: news.NotificationFailed, Warning: true,
				Message: "The webhook in the Secret " + secret + " has not been told " + string(p.Body.Milestone) + ": " + f.text,
			})
		},
	})
}

// destination is a webhook's Secret or, if it is empty, the API server.
type destination = api.SecretReference
