package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

// WatchFor is the least time after which a watch is opened anew, and half the most. A proxy may keep one open that it no longer feeds.
const WatchFor = 5 * time.Minute

var errWatchIsOld = errors.New("the watch has had its time")

// Stream opens a watch within the timeout, and hands on its events. It returns nil if the watch has worked, and is to be resumed.
func Stream(ctx context.Context, timeout time.Duration, open func(context.Context) (watch.Interface, error), each func(watch.Event) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	late := time.AfterFunc(timeout, func() { cancel(fmt.Errorf("no answer within %s", timeout)) })
	w, err := open(ctx)
	if late.Stop(); err != nil {
		return causeOr(ctx, err)
	}
	defer w.Stop()
	defer context.AfterFunc(ctx, w.Stop)()
	defer time.AfterFunc(wait.Jitter(WatchFor, 1), func() { cancel(errWatchIsOld) }).Stop()
	opened := time.Now()
	for event := range w.ResultChan() {
		if event.Type == watch.Error {
			return causeOr(ctx, apierrors.FromObject(event.Object))
		}
		if err := each(event); err != nil {
			return err
		}
	}
	// client-go reports a connection that fails, also after its own retries, as a watch that has ended.
	if time.Since(opened) < time.Second {
		return causeOr(ctx, errors.New("the connection was closed"))
	}
	return causeOr(ctx, nil)
}

// causeOr prefers the cause for which a watch was cut off to the error that this has led to.
func causeOr(ctx context.Context, err error) error {
	switch cause := context.Cause(ctx); {
	case cause == nil:
		return err
	case errors.Is(cause, errWatchIsOld):
		return nil
	default:
		return cause
	}
}
