// Package observe turns a cluster into a fleet, and keeps it up to date.
package observe

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
)

const (
	// MaxLag is how long a watch may take to open, or to show what the server has said.
	MaxLag = 5 * time.Second
	// silentFor is the lag from which a list is taken to be the quicker way to catch up.
	silentFor = 30 * time.Second
)

// View is a fleet that follows a cluster. Changes wait in a queue until Sync,
// so that the one goroutine that uses the view sees a fleet that holds still.
type View struct {
	Fleet *fleet.Fleet
	feeds []*feed
	news  chan struct{}

	mu    sync.Mutex
	queue []func()
}

// Scope says which kinds a view holds.
type Scope int

// The scopes.
const (
	// Everything is all that decisions need.
	Everything Scope = iota
	// Progress is rollouts, upgrades, and what they leave traces on: nodes, webhooks and maintenance Leases.
	Progress
	// Leftovers adds the stand-ins, for which the API server must look through all pods.
	Leftovers
	// Remains is Leftovers in a cluster that may have lost Refit's CRDs.
	Remains
)

func newView(c *kube.Client, scope Scope) *View {
	v := &View{Fleet: fleet.New(), news: make(chan struct{}, 1)}
	for _, k := range kinds(scope) {
		v.feeds = append(v.feeds, newFeed(k, sourceOf(c, k), v))
	}
	return v
}

// Watch follows the cluster until ctx ends. Each kind starts from a consistent
// list, so the view shows every write that was made before the call.
func Watch(ctx context.Context, c *kube.Client, scope Scope) *View {
	v := newView(c, scope)
	for _, f := range v.feeds {
		go f.follow(ctx)
	}
	return v
}

// Snapshot lists the cluster once.
func Snapshot(ctx context.Context, c *kube.Client, scope Scope) (*fleet.Fleet, error) {
	v := newView(c, scope)
	group, ctx := errgroup.WithContext(ctx)
	for _, f := range v.feeds {
		group.Go(func() error {
			if _, err := f.relist(ctx); err != nil && !f.excused(err) {
				return fmt.Errorf("cannot list %s: %w", f.resource(), err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	v.Sync()
	return v.Fleet, nil
}

// News signals that Sync has work to do.
func (v *View) News() <-chan struct{} { return v.news }

// Sync brings the fleet up to date.
func (v *View) Sync() {
	v.mu.Lock()
	queue := v.queue
	v.queue = nil
	v.mu.Unlock()
	for _, change := range queue {
		change()
	}
	for _, f := range v.feeds {
		if now := time.Now(); f.fault == nil && f.lag(now) > silentFor {
			// The next list is newer than these, unless etcd has been restored: then no watch would ever show them.
			maps.DeleteFunc(f.ahead, func(_ types.NamespacedName, a early) bool { return now.Sub(a.since) > silentFor })
			f.distrust()
		}
	}
}

// Distrust has an object's kind listed again, because the server keeps saying that the object is not as the fleet shows it.
func (v *View) Distrust(o fleet.Object) {
	kind, _, _ := strings.Cut(string(o.Kind), "/")
	for _, f := range v.feeds {
		if strings.EqualFold(f.name, kind) && (f.namespace == "" || f.namespace == o.Namespace) {
			f.distrust()
		}
	}
}

// Loading reports whether a first list is still on its way.
func (v *View) Loading() bool {
	for _, f := range v.feeds {
		if !f.listed && f.fault == nil {
			return true
		}
	}
	return false
}

// Stale says why the fleet may be out of date, or returns "".
func (v *View) Stale(now time.Time) string {
	for _, f := range v.feeds {
		switch {
		case f.fault != nil:
			return "cannot watch " + f.resource() + ": " + fleet.Text(f.fault.Error(), 300)
		case !f.listed:
			return f.resource() + " have not been listed yet"
		case f.lag(now) > MaxLag:
			return "the watch of " + f.resource() + " lags behind"
		}
	}
	return ""
}

// Learn takes in an object that the server returned, without waiting for the watch to show it.
func (v *View) Learn(object runtime.Object, now time.Time) {
	for _, f := range v.feeds {
		if it, ok := f.convert(object); ok && (f.namespace == "" || f.namespace == it.name.Namespace) {
			f.learn(it, now)
			return
		}
	}
}

func (v *View) enqueue(change func()) {
	v.mu.Lock()
	v.queue = append(v.queue, change)
	v.mu.Unlock()
	select {
	case v.news <- struct{}{}:
	default:
	}
}
