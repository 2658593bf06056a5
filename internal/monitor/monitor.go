// Package monitor serves a controller's health and its Prometheus metrics.
package monitor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	api "refit.dev/refit/api/v1alpha1"
	"refit.dev/refit/internal/announce"
	"refit.dev/refit/internal/fleet"
)

const (
	// wedged is how long the loop may take for one turn. The Lease is renewed beside
	// it, so only a restart lets another controller take over from a loop that hangs.
	wedged = 5 * time.Minute
	// requestTimeout bounds the reading of a request, and the writing of its answer.
	requestTimeout = 10 * time.Second
)

// Monitor hears from an engine's loop, and answers without waiting for it.
type Monitor struct {
	// last is nil while another engine holds the Lease.
	last       atomic.Pointer[turn]
	passes     prometheus.Histogram
	deliveries *prometheus.CounterVec
	registry   *prometheus.Registry
}

// turn is what one turn of the loop has seen.
type turn struct {
	at       time.Time
	stale    bool
	rollouts []*api.NodeRollout
}

// New returns the monitor of a program of this version.
func New(version string) *Monitor {
	m := &Monitor{registry: prometheus.NewRegistry(), passes: prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "refit_pass_duration_seconds", Help: "How long one turn of the loop takes.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 8),
	})}
	build := prometheus.NewGauge(prometheus.GaugeOpts{Name: "refit_build_info", Help: "The version, as a label.", ConstLabels: prometheus.Labels{"version": version}})
	build.Set(1)
	m.deliveries = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "refit_deliveries_total", Help: "Events and notifications that were sent, or given up on.",
	}, []string{"channel", "result"})
	// A series that began at 1 would show no increase.
	for _, by := range []announce.Channel{announce.Events, announce.Notifications} {
		m.delivery(by, true)
		m.delivery(by, false)
	}
	m.registry.MustRegister(build, m.passes, m.deliveries, collector{m}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Turned implements engine.Observer. It keeps only objects that the fleet never changes.
func (m *Monitor) Turned(f *fleet.Fleet, stale bool, took time.Duration) {
	t := &turn{at: time.Now(), stale: stale}
	for _, r := range f.Rollouts {
		t.rollouts = append(t.rollouts, r.NodeRollout)
	}
	m.last.Store(t)
	m.passes.Observe(took.Seconds())
}

// Resigned implements engine.Observer.
func (m *Monitor) Resigned() { m.last.Store(nil) }

// Delivered implements engine.Observer.
func (m *Monitor) Delivered(by announce.Channel, sent bool) { m.delivery(by, sent).Inc() }

func (m *Monitor) delivery(by announce.Channel, sent bool) prometheus.Counter {
	if sent {
		return m.deliveries.WithLabelValues(string(by), "Sent")
	}
	return m.deliveries.WithLabelValues(string(by), "Failed")
}

// Handler answers /healthz and /metrics.
func (m *Monitor) Handler() http.Handler {
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	// An API server that is away is no fault of the controller's, and a restart would not help.
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if t := m.last.Load(); t != nil && time.Since(t.at) > wedged {
			http.Error(w, fmt.Sprintf("the loop has not turned for %s", time.Since(t.at).Round(time.Second)), http.StatusInternalServerError)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	})
	return routes
}

// Serve answers on the listener until ctx ends.
func (m *Monitor) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: m.Handler(), ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, MaxHeaderBytes: 16 << 10}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve metrics on %s: %w", listener.Addr(), err)
	}
	return nil
}
