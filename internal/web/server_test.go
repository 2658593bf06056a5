package web_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"refit.dev/refit/internal/view"
	"refit.dev/refit/internal/web"
)

type cluster string

func (c cluster) Overview() view.Overview    { return view.Overview{Cluster: string(c)} }
func (cluster) Story(string) *view.NodeStory { return nil }

func request(source web.Source, method, host, path, tag string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, path, nil), httptest.NewRecorder() //nolint:noctx // It is never sent.
	r.Host = host
	r.Header.Set("If-None-Match", tag)
	web.Handler(source).ServeHTTP(w, r)
	return w
}

func TestOnlyGETsForALocalNameAreAnswered(t *testing.T) {
	for _, path := range []string{"/", "/assets/main.js", "/data/overview", "/data/node?name=n1"} {
		want := func(code int, method, host string) {
			t.Helper()
			w := request(cluster("private"), method, host, path, "")
			if policy := w.Header().Get("Content-Security-Policy"); w.Code != code || !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
				t.Errorf("%s %s for %q: got %d with the policy %q, want %d", method, path, host, w.Code, policy, code)
			}
			if code != http.StatusOK && strings.Contains(w.Body.String(), "private") {
				t.Errorf("%s %s for %q is refused with %q", method, path, host, w.Body)
			}
		}
		for _, host := range []string{"127.0.0.1:7334", "localhost:9000", "LOCALHOST", "[::1]:7334"} {
			want(http.StatusOK, http.MethodGet, host)
		}
		for _, host := range []string{"", "example.com:7334", "localhost.example.com", "127.0.0.1.example.com:7334", "example.localhost", "example.com@localhost", "0.0.0.0:7334", "192.0.2.1"} {
			want(http.StatusForbidden, http.MethodGet, host)
		}
		for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions} {
			want(http.StatusMethodNotAllowed, method, "localhost")
		}
	}
	for _, path := range []string{"/assets/absent.js", "/assets/..%2Fserver.go", "/assets/", "/other"} {
		if w := request(cluster(""), http.MethodGet, "localhost", path, ""); w.Code != http.StatusNotFound {
			t.Errorf("%s: got %d", path, w.Code)
		}
	}
}

func TestAnUnchangedOverviewIsNotSentAgain(t *testing.T) {
	tag := request(cluster("one"), http.MethodGet, "localhost", "/data/overview", "").Header().Get("ETag")
	for source, code := range map[cluster]int{"one": http.StatusNotModified, "another": http.StatusOK} {
		if w := request(source, http.MethodGet, "localhost", "/data/overview", tag); w.Code != code {
			t.Errorf("%s: got %d, want %d", source, w.Code, code)
		}
	}
}
