package kube

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

// answering is a server without a socket, so that the clock can be virtual.
type answering struct {
	http.HandlerFunc
	requests int
}

func (a *answering) RoundTrip(request *http.Request) (*http.Response, error) {
	a.requests++
	recorder := httptest.NewRecorder()
	a.HandlerFunc(recorder, request)
	return recorder.Result(), nil
}

func send(t *testing.T, through paced, method string) error {
	t.Helper()
	response, err := through.RoundTrip(httptest.NewRequestWithContext(t.Context(), method, "/", nil))
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func tooMany(contentType string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("Retry-After", "3")
		w.WriteHeader(http.StatusTooManyRequests)
	}
}

func TestPaceBacksOffOnlyWhenTheServerShedsLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &answering{}
		through := paced{next: server, pace: newPace(10)}
		sendFor := func(d time.Duration) int {
			server.HandlerFunc, server.requests = func(http.ResponseWriter, *http.Request) {}, 0
			for end := time.Now().Add(d); time.Now().Before(end); {
				if err := send(t, through, http.MethodGet); err != nil {
					t.Fatal(err)
				}
			}
			return server.requests
		}
		refuse := func(contentType string) {
			server.HandlerFunc = tooMany(contentType)
			_ = send(t, through, http.MethodPost)
		}
		want := func(what string, got, about int) {
			if got < about-1 || got > about+1 {
				t.Errorf("%s: %d requests, want %d", what, got, about)
			}
		}
		want("the burst and 2 s", sendFor(2*time.Second), 40)
		refuse("application/json")
		want("after a budget's refusal", sendFor(2*time.Second), 20)

		refuse("text/plain; charset=utf-8")
		refused := time.Now()
		if sendFor(time.Nanosecond); time.Since(refused) < 3*time.Second {
			t.Errorf("a request went out after %s", time.Since(refused))
		}
		sendFor(time.Second)
		want("at half the rate", sendFor(2*time.Second), 10)
		sendFor(3 * regainEvery)
		want("at the full rate again", sendFor(2*time.Second), 20)
	})
}

func TestAWriteThatWaitedIsNotSentWithoutTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, lost := &answering{HandlerFunc: tooMany("text/plain")}, time.Now().Add(time.Second)
		through := paced{next: server, pace: newPace(10), held: func() bool { return time.Now().Before(lost) }}
		if err := send(t, through, http.MethodPatch); err != nil {
			t.Fatal(err)
		}
		if err := send(t, through, http.MethodPatch); !errors.Is(err, ErrFenced) || server.requests != 1 {
			t.Errorf("the second try gave %v, and the server had %d", err, server.requests)
		}
		if err := send(t, through, http.MethodGet); err != nil {
			t.Errorf("a read gave %v", err)
		}
	})
}

func TestAWatchDoesNotQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		through, began := paced{next: &answering{HandlerFunc: func(http.ResponseWriter, *http.Request) {}}, pace: newPace(1)}, time.Now()
		for range 20 {
			response, err := through.RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/api/v1/pods?watch=true", nil))
			if err != nil || response.Body.Close() != nil || time.Since(began) > 0 {
				t.Fatalf("after %s: %v", time.Since(began), err)
			}
		}
	})
}
