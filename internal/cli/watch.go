package cli

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/observe"
	"refit.dev/refit/internal/view"
)

// askEvery is how often a watcher asks for what it has no watch of.
const askEvery = 2 * time.Second

// watcher follows rollouts without driving them.
type watcher struct {
	app     *app
	display *display
	// names is empty for all rollouts.
	names  []string
	engine atomic.Pointer[kube.Holder]
	last   view.Status
	err    error
}

// watch goes on from a status that was read, until it is interrupted, its output fails, or the one rollout that it is about is gone.
func (a *app) watch(ctx context.Context, client *kube.Client, names []string, status view.Status) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		for pause(ctx, lookEvery) {
			if a.Out.Probe() != nil {
				stop()
			}
		}
	}()
	w := &watcher{app: a, display: a.display(), names: names, last: status}
	if a.output != formatText || !a.talk().Live() || len(status.Rollouts) == 0 {
		if err := w.print(); err != nil {
			return err
		}
	}
	// Without the CRDs there is nothing to watch yet.
	for len(status.Rollouts) == 0 && pause(ctx, askEvery) {
		status, _ = readStatus(ctx, client, names)
	}
	w.engine.Store(status.Engine)
	go func() {
		for pause(ctx, askEvery) {
			// A fault here is one of the watches too, and is told there.
			if holder, err := client.ActiveEngine(ctx, time.Now()); err == nil {
				w.engine.Store(holder)
			}
		}
	}()
	observeProgress(ctx, client, observe.Progress, w.display, w.look)
	if w.err == nil && errors.Is(a.Out.Err(), syscall.EPIPE) {
		// A watch has no end of its own, so a reader that has seen enough is no failure.
		return exit{code: exitDone}
	}
	if w.err == nil && a.output == formatText && a.talk().Live() {
		return w.print()
	}
	return w.err
}

func (w *watcher) look(f *fleet.Fleet, now time.Time) bool {
	names := w.names
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(f.Rollouts))
	}
	status := view.Status{Engine: w.engine.Load(), Rollouts: []view.Rollout{}}
	var rollouts []*fleet.Rollout
	for _, name := range names {
		r := f.Rollouts[name]
		if r == nil {
			w.err = failed("the rollout %s was deleted", name)
			return true
		}
		rollouts, status.Rollouts = append(rollouts, r), append(status.Rollouts, view.NewRollout(r))
	}
	before := w.last
	w.last = status
	if w.app.output != formatText {
		if !reflect.DeepEqual(before, status) {
			w.err = w.print()
		}
		return w.err != nil
	}
	w.display.show(f, rollouts, status.Notice(), now)
	if !w.display.out.Live() {
		tell(w.display.out, "%s", status.Since(before, now))
	}
	return false
}

func (w *watcher) print() error {
	if w.app.output == formatYAML {
		say(w.app.Out, "---\n")
	}
	return show(w.app, w.last, w.last.Text(time.Now()))
}

// pause reports whether it lasted its time.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
