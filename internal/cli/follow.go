package cli

import (
	"context"
	"errors"
	"time"

	"refit.dev/refit/internal/engine"
	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/observe"
)

// lookEvery is how often a follower looks although nothing has changed.
const lookEvery = 500 * time.Millisecond

// restShare is how many times longer than a look a follower rests, which leaves the processor to the engine.
const restShare = 10

var errInterrupted = errors.New("interrupted")

// follow runs an engine, which acts whenever no other one does, and calls look on
// each change until that is done. So a command sees the same whoever drives.
func follow(ctx context.Context, config engine.Config, scope observe.Scope, d *display, look func(*fleet.Fleet, time.Time) (done bool)) (err error) {
	running, stop := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		ended <- engine.Run(running, config)
		stop()
	}()
	defer func() {
		stop()
		if fault := <-ended; fault != nil {
			err = fault
		}
	}()
	if !observeProgress(running, config.Client, scope, d, look) {
		return errInterrupted
	}
	return nil
}

// observeProgress calls look on each change, and reports whether that was done before ctx.
func observeProgress(ctx context.Context, client *kube.Client, scope observe.Scope, d *display, look func(*fleet.Fleet, time.Time) (done bool)) bool {
	defer d.close()
	view := observe.Watch(ctx, client, scope)
	for {
		view.Sync()
		now := time.Now()
		switch stale := view.Stale(now); {
		case stale == "":
			if look(view.Fleet, now) {
				return true
			}
		case !view.Loading() && ctx.Err() == nil:
			d.blind(stale, now)
		}
		// Changes come in bursts, and nobody reads faster.
		time.Sleep(min(max(lookEvery/10, restShare*time.Since(now)), lookEvery))
		select {
		case <-ctx.Done():
			return false
		case <-view.News():
		case <-time.After(lookEvery):
		}
	}
}

// remainingEngine returns the engine that goes on after this command. The work is done, so not knowing is no failure.
func remainingEngine(ctx context.Context, client *kube.Client) *kube.Holder {
	holder, _ := client.ActiveEngine(ctx, time.Now())
	return holder
}
