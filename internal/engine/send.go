package engine

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"refit.dev/refit/internal/kube"
)

const (
	// conflictPause keeps a write that conflicts from spinning until the watch shows why.
	conflictPause = 20 * time.Millisecond
	// resendPause is the time between tries to learn what became of a write.
	resendPause = 500 * time.Millisecond
)

var errLeaseLost = errors.New("the Lease was lost")

// sender is the client for the effects of one term's decisions. It sends no write once that term has
// ended, even if the engine has won the Lease again: another may have acted in between.
type sender struct {
	*kube.Client
	held   func() bool
	acting context.Context
	// stumbled hears of each try of a write that leaves it in flight.
	stumbled func(error)
}

func (e *engine) newSender(term context.Context) (s sender, err error) {
	s.acting, s.held = e.acting, func() bool { return term.Err() == nil && e.lease.Held() }
	s.Client, err = e.Client.Fenced(s.held)
	return s, err
}

// request sends one request with the client's timeout.
func request[T any](s sender, send func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(s.acting, s.Timeout)
	defer cancel()
	return send(ctx)
}

// conditional sends a write that may find its object changed or gone.
func conditional[T runtime.Object](s sender, send func(context.Context) (T, error)) outcome {
	object, err := request(s, send)
	switch {
	case err == nil:
		return outcome{object: object}
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err):
		time.Sleep(conflictPause)
		return outcome{conflict: true}
	}
	return outcome{err: err}
}

// deletion is a conditional write whose reply has no object. The watch gets a moment to show it.
func deletion(s sender, send func(context.Context) error) outcome {
	out := conditional(s, func(ctx context.Context) (runtime.Object, error) { return nil, send(ctx) })
	time.Sleep(conflictPause)
	return out
}

// settle sends a write and returns the object as it is afterwards, whether the write
// was stored or not. A claim or an order whose reply was lost may still land, so it stays
// in flight, and keeps its slot or its surge, until the server has given a definite answer.
// Sending it again is safe because it is conditional.
func settle[T any](s sender, urgent bool, send, get func(context.Context) (*T, error)) (*T, error) {
	for unsure := false; ; unsure = true {
		object, err := request(s, send)
		// A refusal says nothing of an earlier try.
		if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || (unsure && refused(err)) {
			object, err = request(s, get)
		}
		switch {
		case err == nil:
			return object, nil
		case apierrors.IsNotFound(err):
			time.Sleep(conflictPause)
			return nil, nil
		case !urgent || (!unsure && refused(err)):
			return nil, err
		}
		s.stumbled(err)
		select {
		case <-s.acting.Done():
			return nil, err
		case <-time.After(resendPause):
		}
		if !s.held() {
			return nil, errLeaseLost
		}
	}
}

// missed is the outcome of a settle that has no object. Without an error, that is gone.
func missed(err error) outcome { return outcome{err: err, conflict: err == nil} }

// refused reports whether the server has certainly not stored a write.
func refused(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return false
	}
	code := status.Status().Code
	// An admission webhook that is down or says no can make it a 500, before anything is stored.
	return code < http.StatusInternalServerError || strings.Contains(status.Status().Message, "webhook")
}
