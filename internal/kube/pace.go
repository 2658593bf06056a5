package kube

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// DefaultQPS is how many requests a second a client sends at most. It may send twice as many at once.
	DefaultQPS = 200
	// maxServerPause bounds the pause that a server can ask for.
	maxServerPause = 30 * time.Second
	// regainEvery is how often a rate that was cut grows by half.
	regainEvery = 5 * time.Second
)

// ErrFenced is the error of a request that was not sent, because its engine may have been replaced.
var ErrFenced = errors.New("not sent, because the Lease may have been lost")

// pace is the one rate of all of a client's requests. When the server sheds load, all
// of them pause for as long as it asks, and go on at half the rate, which then grows back.
type pace struct {
	ceiling rate.Limit
	limiter *rate.Limiter

	mu sync.Mutex
	// resume is when the last pause ends, and changed when the rate last did.
	resume, changed time.Time
}

func newPace(qps float64) *pace {
	return &pace{ceiling: rate.Limit(qps), limiter: rate.NewLimiter(rate.Limit(qps), burstOf(rate.Limit(qps)))}
}

func burstOf(limit rate.Limit) int { return max(int(2*limit), 1) }

func (p *pace) set(limit rate.Limit, now time.Time) {
	p.limiter.SetLimitAt(now, limit)
	p.limiter.SetBurstAt(now, burstOf(limit))
}

// pause returns how long the server's last word still holds.
func (p *pace) pause(now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	for limit := p.limiter.Limit(); limit < p.ceiling && now.Sub(p.changed) >= regainEvery; limit = p.limiter.Limit() {
		p.set(min(limit*1.5, p.ceiling), now)
		p.changed = p.changed.Add(regainEvery)
	}
	return p.resume.Sub(now)
}

// backOff counts the refusals within one pause as one: their requests were sent together.
func (p *pace) backOff(pause time.Duration, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.After(p.resume) {
		p.set(max(p.limiter.Limit()/2, min(p.ceiling, 1)), now)
		p.resume = now.Add(min(max(pause, time.Second), maxServerPause))
		p.changed = p.resume
	}
}

func (p *pace) wait(ctx context.Context) error {
	for pause := p.pause(time.Now()); pause > 0; pause = p.pause(time.Now()) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
	return p.limiter.Wait(ctx)
}

// paced sends each try of a request at the pace. It sits below client-go's retries.
type paced struct {
	next http.RoundTripper
	pace *pace
	// held, if set, is asked just before a write leaves.
	held func() bool
}

func (t paced) RoundTrip(request *http.Request) (*http.Response, error) {
	var err error
	// A view is stale while its watch waits.
	if request.URL.Query().Get("watch") != "true" {
		err = t.pace.wait(request.Context())
	}
	if err == nil && t.held != nil && request.Method != http.MethodGet && !t.held() {
		err = ErrFenced
	}
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	response, err := t.next.RoundTrip(request)
	if err == nil && overloaded(response) {
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
		t.pace.backOff(time.Duration(seconds)*time.Second, time.Now())
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the connections underneath.
func (t paced) WrappedRoundTripper() http.RoundTripper { return t.next }

// overloaded tells the 429 of flow control, which is plain text, from that of a budget or of one kind's cache, which is a Status.
func overloaded(response *http.Response) bool {
	return response.StatusCode == http.StatusTooManyRequests && !strings.HasPrefix(response.Header.Get("Content-Type"), "application/")
}
