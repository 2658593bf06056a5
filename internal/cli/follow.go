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

var errInterrupted = errors.New("interrupted")

// follow runs an engine, which acts whenever no other one does, and calls look on
// each change until that is done. So a command sees the same whoever drives.
func follow(ctx context.Context, config engine.Config, look func(*fleet.Fleet, time.Time) (done bool)) (err error) {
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
	view := observe.Watch(running, config.Client, observe.Progress)
	for blind := false; ; {
		view.Sync()
		now := time.Now()
		switch stale := view.Stale(now); {
		case stale == "":
			if blind = false; look(view.Fleet, now) {
				return nil
			}
		case !blind && !view.Loading() && running.Err() == nil:
			blind = true
			config.Log.Warn("progress cannot be shown until the cluster answers again", "cause", stale)
		}
		// Changes come in bursts, and nobody reads faster.
		time.Sleep(lookEvery / 10)
		select {
		case <-running.Done():
			return errInterrupted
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
