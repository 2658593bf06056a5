package web

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/observe"
	"refit.dev/refit/internal/plan"
	"refit.dev/refit/internal/preflight"
	"refit.dev/refit/internal/view"
)

const (
	// The shortest times between two overviews, two runs of the checks, and two reads of the Lease.
	overviewEvery, checksEvery, leaseEvery = 500 * time.Millisecond, 5 * time.Second, 2 * time.Second
	// restShare is how many times as long as an overview or the checks took they rest, so that a large fleet costs no more.
	restShare = 10
	// leasePatience bounds a read of the Lease, which also shows a connection that has gone silent. A watch would not.
	leasePatience = 5 * time.Second
	// attention is how long after a page's last request it counts as open.
	attention = 10 * time.Second
)

// Live is a Source that follows a cluster. It computes nothing while no page is open.
type Live struct {
	client *kube.Client
	// base has the flags and the way to a pod's trouble.
	base view.Inquiry
	// asked wakes the loop for a page that has just been opened.
	asked chan struct{}

	mu        sync.Mutex
	lastAsked time.Time
	// stale is the view's own cause, and seen when it last had none.
	stale  string
	seen   time.Time
	lease  leaseReading
	checks checked
	shown  shown
}

type leaseReading struct {
	holder *kube.Holder
	fault  string
	// at is when it was last read with success.
	at time.Time
}

type checked struct {
	// gates is never changed once it is here.
	gates   map[types.UID]fleet.Check
	report  *view.Checks
	running bool
	due     time.Time
}

type shown struct {
	inquiry  view.Inquiry
	overview view.Overview
	// at is when it was made. It is zero before the first.
	at, due time.Time
}

// Follow watches a cluster until ctx ends. Flags choose that cluster in the commands that the page suggests.
func Follow(ctx context.Context, client *kube.Client, flags string, trouble func(context.Context, *fleet.Pod) string) *Live {
	l := &Live{client: client, asked: make(chan struct{}, 1), base: view.Inquiry{Flags: flags, Trouble: newTroubles(ctx, trouble).of}}
	go l.readLease(ctx)
	go l.run(ctx, observe.Watch(ctx, client, observe.Everything))
	return l
}

// Overview implements Source.
func (l *Live) Overview() view.Overview {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastAsked = time.Now()
	select {
	case l.asked <- struct{}{}:
	default:
	}
	b := l.shown.overview
	b.Cluster, b.Checks, b.Stale = l.client.Host, l.checks.report, cmp.Or(l.stale, l.lease.fault)
	switch {
	case b.Stale != "":
		b.Seen = slices.MinFunc([]time.Time{l.shown.at, l.seen, l.lease.at}, time.Time.Compare)
		b.Loading = l.shown.at.IsZero()
	case time.Since(l.shown.due) > attention:
		// What the last page was shown may be hours old.
		return view.Overview{Cluster: b.Cluster, Loading: true}
	}
	return b
}

// Story implements Source.
func (l *Live) Story(node string) *view.NodeStory {
	l.mu.Lock()
	inquiry := l.shown.inquiry
	l.mu.Unlock()
	if inquiry.Fleet == nil {
		return nil
	}
	return inquiry.Story(node, time.Now())
}

func (l *Live) readLease(ctx context.Context) {
	for ctx.Err() == nil {
		limited, cancel := context.WithTimeout(ctx, leasePatience)
		holder, err := l.client.ActiveEngine(limited, time.Now())
		cancel()
		l.mu.Lock()
		if err == nil {
			l.lease = leaseReading{holder: holder, at: time.Now()}
		} else {
			l.lease.fault = "cannot read the Lease: " + fleet.Text(err.Error(), 300)
		}
		l.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-time.After(leaseEvery):
		}
	}
}

// run is the one goroutine that uses the view. Others get copies of its fleet.
func (l *Live) run(ctx context.Context, v *observe.View) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.asked:
		case <-time.After(overviewEvery):
		}
		v.Sync()
		now := time.Now()
		l.mu.Lock()
		if l.stale = v.Stale(now); v.Uninstalled() || v.Loading() {
			l.stale = ""
		}
		fresh := l.stale == "" && l.lease.fault == "" && !v.Loading() && !l.lease.at.IsZero()
		if fresh {
			l.seen = now
		}
		wanted := fresh && now.Sub(l.lastAsked) < attention
		if wanted && !l.checks.running && now.After(l.checks.due) {
			l.checks.running = true
			go l.check(ctx, v.Fleet.Clone(), l.lease.holder)
		}
		due, holder, gates := wanted && now.After(l.shown.due), l.lease.holder, l.checks.gates
		l.mu.Unlock()
		if due {
			l.show(v.Fleet, holder, gates)
		}
	}
}

func (l *Live) show(f *fleet.Fleet, holder *kube.Holder, gates map[types.UID]fleet.Check) {
	next := shown{inquiry: l.base, at: time.Now()}
	q, pending := &next.inquiry, view.Explaining(f, holder)
	maps.Copy(pending.Checks, gates)
	q.Fleet, q.Engine = f.Clone(), holder
	q.Decision = plan.Decide(q.Fleet, pending, next.at)
	next.overview = q.Overview(next.at)
	next.due = next.at.Add(max(overviewEvery, restShare*time.Since(next.at)))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.shown = next
}

// check makes the checks that need no dry run, on the rollouts that have nodes ahead of them.
func (l *Live) check(ctx context.Context, f *fleet.Fleet, holder *kube.Holder) {
	scene := &preflight.Scene{Fleet: f, Pending: view.Explaining(f, holder)}
	// A version that cannot be read only leaves the skew unchecked.
	scene.Server, _ = l.client.ServerVersion(ctx)
	scene.Now = time.Now()
	next := checked{gates: map[types.UID]fleet.Check{}}
	var names []string
	for _, name := range slices.Sorted(maps.Keys(f.Rollouts)) {
		if r := f.Rollouts[name]; !r.Deleting() && (r.Status.Phase != api.RolloutComplete || r.Status.ObservedGeneration != r.Generation) {
			names, next.gates[r.UID] = append(names, name), preflight.Gate(scene, name)
		}
	}
	next.report = view.NewChecks(preflight.Run(scene, names...))
	next.due = time.Now().Add(max(checksEvery, restShare*time.Since(scene.Now)))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.checks = next
}
