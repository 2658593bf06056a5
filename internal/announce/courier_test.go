package announce

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// diary notes how deliveries end, by the virtual clock.
type diary struct {
	began time.Time
	mu    sync.Mutex
	ends  []string
}

func (d *diary) delivery(name string, try func(context.Context) *fault) delivery {
	tries := 0
	return delivery{
		try: func(ctx context.Context) *fault { tries++; return try(ctx) },
		done: func(f *fault) {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.ends = append(d.ends, fmt.Sprintf("%s: sent %t, %d tries, at %s", name, f == nil, tries, time.Since(d.began)))
		},
	}
}

func answers(f *fault) func(context.Context) *fault { return func(context.Context) *fault { return f } }

func hangs(ctx context.Context) *fault {
	<-ctx.Done()
	return &fault{}
}

func TestCourier(t *testing.T) {
	a, b := destination{Name: "a"}, destination{Name: "b"}
	for name, tt := range map[string]struct {
		run  func(*courier, *diary)
		want []string
	}{
		"a receiver that hangs holds up only its own queue": {func(c *courier, d *diary) {
			c.queue(a, 2, d.delivery("first", hangs))
			c.queue(a, 2, d.delivery("second", answers(&fault{lasting: true})))
			c.queue(b, 2, d.delivery("other", answers(nil)))
			time.Sleep(time.Hour)
		}, []string{"other: sent true, 1 tries, at 0s", "first: sent false, 4 tries, at 1m11s", "second: sent false, 1 tries, at 1m11s"}},
		"a full queue loses its oldest": {func(c *courier, d *diary) {
			c.queue(a, 1, d.delivery("first", answers(&fault{pause: time.Hour})))
			synctest.Wait()
			c.queue(a, 1, d.delivery("second", answers(nil)))
			c.queue(a, 1, d.delivery("third", answers(nil)))
			time.Sleep(time.Hour)
		}, []string{"second: sent false, 0 tries, at 0s", "first: sent false, 4 tries, at 3m0s", "third: sent true, 1 tries, at 3m0s"}},
		"closing waits no longer than its grace": {func(c *courier, d *diary) {
			c.queue(a, 2, d.delivery("first", hangs))
			c.queue(a, 2, d.delivery("second", answers(nil)))
		}, []string{"first: sent false, 1 tries, at 5s", "second: sent false, 0 tries, at 5s"}},
		"closing sits out no pause": {func(c *courier, d *diary) {
			c.queue(a, 2, d.delivery("first", answers(&fault{})))
			c.queue(a, 2, d.delivery("second", answers(nil)))
		}, []string{"first: sent false, 2 tries, at 0s", "second: sent true, 1 tries, at 0s"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, d := newCourier(), &diary{began: time.Now()}
				tt.run(c, d)
				if c.close(5 * time.Second); !slices.Equal(d.ends, tt.want) {
					t.Errorf("got %q, want %q", d.ends, tt.want)
				}
			})
		})
	}
}
