package announce

import (
	"context"
	"sync"
	"time"
)

const (
	// tryTimeout bounds one try.
	tryTimeout = 10 * time.Second
	// maxPause bounds the pause that a receiver can ask for.
	maxPause = time.Minute
)

// pauses lie between the tries of one delivery.
var pauses = [...]time.Duration{time.Second, 5 * time.Second, 25 * time.Second}

// fault is why a try has failed, in words that hold no secret.
type fault struct {
	text string
	// lasting means that another try would not help.
	lasting bool
	// pause is what the receiver has asked for.
	pause time.Duration
}

// delivery is one thing to send. done is called once, with nil if it has arrived.
type delivery struct {
	try  func(context.Context) *fault
	done func(*fault)
}

// courier makes the deliveries to each destination in order, and beside those to the others.
type courier struct {
	// hurry ends when the closing begins, and working when its grace is over.
	hurry, working     context.Context
	beginClose, giveUp context.CancelFunc

	mu sync.Mutex
	// queues has an entry for as long as a goroutine serves it.
	queues map[destination][]delivery
	idle   *sync.Cond
}

func newCourier() *courier {
	c := &courier{queues: map[destination][]delivery{}}
	c.idle = sync.NewCond(&c.mu)
	c.working, c.giveUp = context.WithCancel(context.Background())
	c.hurry, c.beginClose = context.WithCancel(c.working)
	return c
}

// queue adds a delivery. A full queue loses its oldest, since the latest news says where things stand.
func (c *courier) queue(to destination, limit int, d delivery) {
	c.mu.Lock()
	waiting, served := c.queues[to]
	waiting = append(waiting, d)
	over := max(len(waiting)-limit, 0)
	c.queues[to] = waiting[over:]
	c.mu.Unlock()
	if !served {
		go c.serve(to)
	}
	for _, lost := range waiting[:over] {
		lost.done(&fault{text: "too many are waiting to be sent"})
	}
}

func (c *courier) serve(to destination) {
	for {
		c.mu.Lock()
		waiting := c.queues[to]
		if len(waiting) == 0 {
			delete(c.queues, to)
			c.idle.Broadcast()
			c.mu.Unlock()
			return
		}
		c.queues[to] = waiting[1:]
		c.mu.Unlock()
		waiting[0].done(c.deliver(waiting[0]))
	}
}

func (c *courier) deliver(d delivery) *fault {
	for tries := 0; c.working.Err() == nil; tries++ {
		ctx, cancel := context.WithTimeout(c.working, tryTimeout)
		f := d.try(ctx)
		cancel()
		if f != nil && c.working.Err() != nil {
			break
		}
		if f == nil || f.lasting || tries == len(pauses) {
			return f
		}
		// Closing cuts one pause short. After that, what is queued behind gets the time.
		if c.hurry.Err() != nil && tries > 0 {
			return f
		}
		select {
		case <-c.hurry.Done():
		case <-time.After(min(max(pauses[tries], f.pause), maxPause)):
		}
	}
	return &fault{text: "Refit has ended before there was an answer"}
}

func (c *courier) close(grace time.Duration) {
	c.beginClose()
	defer c.giveUp()
	defer time.AfterFunc(grace, c.giveUp).Stop()
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.queues) > 0 {
		c.idle.Wait()
	}
}
