package contract

import (
	"errors"
	"net/http"
	"sync"
)

var errCrashed = errors.New("the process has crashed")

// Fuse plays a crash. It lets a number of requests through, and loses the
// reply to the last of them. No later request is sent. A nil Fuse never blows.
type Fuse struct {
	mu    sync.Mutex
	left  int
	blown bool
	// onBlow stops the call, so that it does not sit out its client's retries.
	onBlow func()
}

// Do sends one request, unless the fuse has blown. Only requests that may change
// something count: a crash after a read is the same as one before it.
func (f *Fuse) Do(changes bool, send func()) error {
	if f == nil {
		send()
		return nil
	}
	if f.Blown() {
		return errCrashed
	}
	send()
	f.mu.Lock()
	defer f.mu.Unlock()
	if changes {
		f.left--
	}
	if f.blown = f.left <= 0; !f.blown {
		return nil
	}
	f.onBlow()
	return errCrashed
}

// Blown reports whether the crash has happened.
func (f *Fuse) Blown() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.blown
}

// Guard puts the fuse before an HTTP client. changes tells which requests may change something.
func (f *Fuse) Guard(next http.RoundTripper, changes func(*http.Request) bool) http.RoundTripper {
	return guarded{fuse: f, next: next, changes: changes}
}

// NotGet tells the requests to a Kubernetes API server that may change something.
func NotGet(r *http.Request) bool { return r.Method != http.MethodGet }

type guarded struct {
	fuse    *Fuse
	next    http.RoundTripper
	changes func(*http.Request) bool
}

func (g guarded) RoundTrip(r *http.Request) (response *http.Response, err error) {
	crash := g.fuse.Do(g.changes(r), func() { response, err = g.next.RoundTrip(r) }) //nolint:bodyclose // The caller closes it.
	if crash == nil {
		return response, err
	}
	if response != nil {
		crash = errors.Join(crash, response.Body.Close())
	}
	return nil, crash
}
