// Package web serves the page of "refit ui". It only reads.
package web

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"time"

	"refit.dev/refit/internal/view"
)

//go:embed assets
var assets embed.FS

// policy lets the page load only its own files. With Trusted Types and no policy for them, a browser refuses to read any string as HTML.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

const requestTimeout = 30 * time.Second

// Source is what the page shows. Its methods are called concurrently.
type Source interface {
	Overview() view.Overview
	// Story is nil for a node of which nothing is known.
	Story(node string) *view.NodeStory
}

// Serve answers on a listener until ctx ends.
func Serve(ctx context.Context, listener net.Listener, source Source) error {
	server := &http.Server{Handler: Handler(source), ReadTimeout: requestTimeout, WriteTimeout: requestTimeout}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve the page on %s: %w", listener.Addr(), err)
	}
	return nil
}

// Handler serves the page and its data.
func Handler(source Source) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, r *http.Request) { sendAsset(w, r, "index.html") })
	mux.HandleFunc("/assets/{file}", func(w http.ResponseWriter, r *http.Request) { sendAsset(w, r, r.PathValue("file")) })
	mux.HandleFunc("/data/overview", func(w http.ResponseWriter, r *http.Request) { sendJSON(w, r, source.Overview()) })
	mux.HandleFunc("/data/node", func(w http.ResponseWriter, r *http.Request) { sendJSON(w, r, source.Story(r.URL.Query().Get("name"))) })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cache-Control", "no-store")
		switch {
		case !local(r.Host):
			http.Error(w, "refit ui answers only to the names localhost, 127.0.0.1 and [::1]", http.StatusForbidden)
		case r.Method != http.MethodGet:
			h.Set("Allow", http.MethodGet)
			http.Error(w, "refit ui only reads", http.StatusMethodNotAllowed)
		default:
			mux.ServeHTTP(w, r)
		}
	})
}

// local keeps out a site that has pointed its own name at this machine. The port may differ, as it does through a tunnel.
func local(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	ip, err := netip.ParseAddr(name)
	return strings.EqualFold(name, "localhost") || (err == nil && ip.IsLoopback())
}

func sendAsset(w http.ResponseWriter, r *http.Request, name string) {
	// The system's own table may call a script plain text, which a browser would then refuse.
	kinds := map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
	body, err := fs.ReadFile(assets, "assets/"+name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	send(w, r, kinds[path.Ext(name)], body)
}

func sendJSON[T any](w http.ResponseWriter, r *http.Request, data T) {
	body, err := json.Marshal(data)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	send(w, r, "application/json", body)
}

// send answers 304 to a page that has this body already.
func send(w http.ResponseWriter, r *http.Request, kind string, body []byte) {
	w.Header().Set("Content-Type", kind+"; charset=utf-8")
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(body)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
}
