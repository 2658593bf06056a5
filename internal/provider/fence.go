package provider

import (
	"context"
	"net/http"

	"refit.dev/refit/internal/kube"
)

type fenceKey struct{}

// While returns a context for calls whose requests are sent only while held. One from an
// engine that has been replaced could make a machine for an order that another has since settled.
func While(ctx context.Context, held func() bool) context.Context {
	return context.WithValue(ctx, fenceKey{}, held)
}

// Fence holds a client to While. It serves client-go and the AWS SDK, below their retries.
type Fence func(*http.Request) (*http.Response, error)

// Fenced wraps a transport in a Fence.
func Fenced(next http.RoundTripper) http.RoundTripper { return Fence(next.RoundTrip) }

// RoundTrip implements http.RoundTripper.
func (next Fence) RoundTrip(request *http.Request) (*http.Response, error) { return next.Do(request) }

// Do sends a request, unless its call's engine has lost the Lease.
func (next Fence) Do(request *http.Request) (*http.Response, error) {
	if held, fenced := request.Context().Value(fenceKey{}).(func() bool); !fenced || held() {
		return next(request)
	}
	if request.Body != nil {
		_ = request.Body.Close()
	}
	return nil, kube.ErrFenced
}
