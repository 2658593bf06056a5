package fleet

import "time"

// Clock is the time of one decision. It notes the first moment at which an
// answer that it gave would change, so that no timer can be forgotten.
type Clock struct {
	Now time.Time
	// Wake is that moment, or zero if there is none.
	Wake time.Time
}

// Reached reports whether t has come.
func (c *Clock) Reached(t time.Time) bool {
	if !c.Now.Before(t) {
		return true
	}
	if c.Wake.IsZero() || t.Before(c.Wake) {
		c.Wake = t
	}
	return false
}

// Backoff is the pause after the nth failure in a row: one second, doubling up to limit.
func Backoff(n int, limit time.Duration) time.Duration {
	return min(time.Second<<min(max(n-1, 0), 16), limit)
}
