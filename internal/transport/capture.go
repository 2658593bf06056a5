package transport

import (
	"bytes"
	"strings"
	"sync"
)

// floodLimit is how many bytes a step may print.
const floodLimit = 64 << 20

// stream is one of a step's two outputs.
type stream int

const (
	standardOutput stream = iota
	standardError
	streams
)

// capture keeps the end of what a step prints, in constant memory.
type capture struct {
	// flooded is closed once the step has printed more than floodLimit.
	flooded chan struct{}

	mu    sync.Mutex
	total int64
	// The streams are merged by whole lines, so that one cannot tear a
	// character or an escape sequence of the other.
	lines        [streams]line
	both, stdout tail
}

func newCapture() *capture { return &capture{flooded: make(chan struct{})} }

func (c *capture) write(s stream, data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.total > floodLimit {
		return
	}
	if c.total += int64(len(data)); c.total > floodLimit {
		close(c.flooded)
	}
	l := &c.lines[s]
	for piece := range bytes.Lines(data) {
		text, ended := bytes.CutSuffix(piece, []byte{'\n'})
		l.write(text)
		if !ended {
			return
		}
		whole := l.end()
		c.both.write(whole)
		if s == standardOutput {
			c.stdout.write(whole)
		}
	}
}

// report puts a fault in handling the step, if there is one, where its user will see it.
func (c *capture) report(err error) {
	if err == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.both.write([]byte("refit: " + err.Error() + "\n"))
}

// tails returns the end of both streams together, and of standard output alone.
func (c *capture) tails() (both, stdout string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var unfinished []string
	for _, l := range c.lines {
		if len(l.text) > 0 {
			unfinished = append(unfinished, string(l.text))
		}
	}
	return excerpt(string(c.both) + strings.Join(unfinished, "\n")),
		excerpt(string(c.stdout) + string(c.lines[standardOutput].text))
}
