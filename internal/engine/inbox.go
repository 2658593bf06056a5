package engine

import "sync"

// inbox carries the results of acts to the loop. Posting never blocks, so an
// act can end while the engine is waiting for the Lease.
type inbox struct {
	news chan struct{}

	mu      sync.Mutex
	results []func()
}

func newInbox() inbox { return inbox{news: make(chan struct{}, 1)} }

func (b *inbox) post(result func()) {
	b.mu.Lock()
	b.results = append(b.results, result)
	b.mu.Unlock()
	select {
	case b.news <- struct{}{}:
	default:
	}
}

func (b *inbox) drain() {
	b.mu.Lock()
	results := b.results
	b.results = nil
	b.mu.Unlock()
	for _, result := range results {
		result()
	}
}
