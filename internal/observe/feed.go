package observe

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
)

const (
	// The pauses before a kind is listed again: after errors in a row, and where an optional one is absent.
	maxRelistPause = 4 * time.Second
	absentPause    = time.Minute
	// startingFor is how long the refusal of a kind that was there is put down to an API server that has yet to load its roles and CRDs.
	startingFor = 30 * time.Second
)

var errSilent = errors.New("the watch does not show what has changed")

// feed follows one kind. An informer would do the same, but would not say when
// its watch is down, and a decision must know that.
type feed struct {
	kind
	source
	view *View

	// The rest belongs to the goroutine that calls Sync.
	listed bool
	fault  error
	// opening is since when a watch has been asked for in vain. abandon ends the watch, so that the kind is listed again.
	opening time.Time
	abandon context.CancelCauseFunc
	// version is how far the watch has come, and ahead holds what was learnt beyond that.
	version string
	ahead   map[types.NamespacedName]early
	known   map[types.NamespacedName]types.UID
}

type early struct {
	version string
	since   time.Time
}

func newFeed(k kind, s source, v *View) *feed {
	return &feed{kind: k, source: s, view: v, ahead: map[types.NamespacedName]early{}, known: map[types.NamespacedName]types.UID{}}
}

// follow lists again after every fault, since a resumed watch does not say when it has caught up.
func (f *feed) follow(ctx context.Context) {
	// served means that the kind was there, and refused is since when it has seemed not to be.
	var served bool
	var refused time.Time
	for faults := 0; ctx.Err() == nil; faults++ {
		round, abandon := context.WithCancelCause(ctx)
		f.view.enqueue(func() { f.abandon = abandon })
		began := time.Now()
		version, err := f.relist(round)
		for err == nil {
			if version, err = f.stream(round, version); !apierrors.IsForbidden(err) {
				served, refused = true, time.Time{}
			}
		}
		if abandon(nil); time.Since(began) > time.Minute {
			faults = 0
		}
		if !f.excused(err) {
			refused = time.Time{}
		} else if refused.IsZero() {
			refused = time.Now()
		}
		pause := fleet.Backoff(faults+1, 4*maxRelistPause) / 4
		if f.excused(err) && (!served || time.Since(refused) > startingFor) {
			served, pause = false, absentPause
			f.view.enqueue(func() { f.replace(nil, "") })
		} else {
			f.view.enqueue(func() { f.fault = err })
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// distrust gives up a watch that has failed to show something.
func (f *feed) distrust() {
	if f.listed && f.fault == nil && f.abandon != nil {
		f.fault = errSilent
		f.abandon(errSilent)
	}
}

// lag is for how long the watch has not been open, or has not shown a write.
func (f *feed) lag(now time.Time) (lag time.Duration) {
	if !f.opening.IsZero() {
		lag = now.Sub(f.opening)
	}
	for _, a := range f.ahead {
		lag = max(lag, now.Sub(a.since))
	}
	return lag
}

func (k kind) excused(err error) bool {
	return (k.optional && apierrors.IsNotFound(err)) || (k.forgiven && apierrors.IsForbidden(err))
}

func (f *feed) relist(ctx context.Context) (string, error) {
	var items []item
	version, err := f.each(ctx, f.selector, func(object runtime.Object) error {
		if it, ok := f.convert(object); ok {
			items = append(items, it)
		}
		return nil
	})
	if err == nil {
		f.view.enqueue(func() { f.replace(items, version) })
	}
	return version, err
}

// stream watches until the server ends the watch, and returns how far it came.
func (f *feed) stream(ctx context.Context, version string) (string, error) {
	err := kube.Stream(ctx, f.timeout, func(ctx context.Context) (watch.Interface, error) {
		began := time.Now()
		f.view.enqueue(func() { f.opening = began })
		defer f.view.enqueue(func() { f.opening = time.Time{} })
		return f.watch(ctx, metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true, LabelSelector: f.selector})
	}, func(event watch.Event) error {
		it, ok := f.convert(event.Object)
		if !ok {
			return errors.New("the watch sent another kind")
		}
		version = it.version
		f.view.enqueue(func() { f.observe(event.Type, it) })
		return nil
	})
	return version, err
}

func (f *feed) observe(event watch.EventType, it item) {
	f.version = it.version
	if event == watch.Bookmark || f.superseded(it.name, it.version) {
		return
	}
	if event == watch.Deleted {
		f.drop(it.name)
	} else {
		f.put(it)
	}
}

func (f *feed) replace(items []item, version string) {
	f.listed, f.fault, f.version = true, nil, version
	present := make(map[types.NamespacedName]bool, len(items))
	for _, it := range items {
		present[it.name] = true
		if !f.superseded(it.name, version) {
			f.put(it)
		}
	}
	for name := range f.known {
		if !present[name] && !f.superseded(name, version) {
			f.drop(name)
		}
	}
}

func (f *feed) learn(it item, now time.Time) {
	a, isAhead := f.ahead[it.name]
	if !newer(it.version, f.version) || (isAhead && !newer(it.version, a.version)) {
		return
	}
	f.put(it)
	if !isAhead {
		a.since = now
	}
	f.ahead[it.name] = early{version: it.version, since: a.since}
}

// superseded reports whether something newer than version was learnt of an object.
func (f *feed) superseded(name types.NamespacedName, version string) bool {
	if a, ok := f.ahead[name]; ok && newer(a.version, version) {
		return true
	}
	delete(f.ahead, name)
	return false
}

func (f *feed) put(it item) {
	if uid, ok := f.known[it.name]; ok && uid != it.uid {
		f.drop(it.name)
	}
	f.known[it.name] = it.uid
	it.set(f.view.Fleet)
}

func (f *feed) drop(name types.NamespacedName) {
	f.remove(f.view.Fleet, name, f.known[name])
	delete(f.known, name)
}

// newer is false where the versions cannot be compared, which leaves it to the watch.
func newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}
