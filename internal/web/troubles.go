package web

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"refit.dev/refit/internal/fleet"
)

// troubleEvery is how long the cluster's words on a pod are kept before it is asked again.
const troubleEvery = 10 * time.Second

// troubles reads the cluster's words on pods in the background, so that no page waits for the API server.
type troubles struct {
	read func(*fleet.Pod) string

	mu    sync.Mutex
	known map[types.UID]*trouble
}

type trouble struct {
	words string
	asked time.Time
}

func newTroubles(ctx context.Context, read func(context.Context, *fleet.Pod) string) *troubles {
	return &troubles{read: func(p *fleet.Pod) string { return read(ctx, p) }, known: map[types.UID]*trouble{}}
}

// of returns what was last read of a pod, which is nothing at first.
func (ts *troubles) of(p *fleet.Pod) string {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	maps.DeleteFunc(ts.known, func(_ types.UID, t *trouble) bool { return time.Since(t.asked) > 3*troubleEvery })
	t := ts.known[p.UID]
	if t == nil {
		t = &trouble{}
		ts.known[p.UID] = t
	}
	if time.Since(t.asked) > troubleEvery {
		t.asked = time.Now()
		go func() {
			words := ts.read(p)
			ts.mu.Lock()
			defer ts.mu.Unlock()
			t.words = words
		}()
	}
	return t.words
}
