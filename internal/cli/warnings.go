package cli

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/terminal"
)

// maxWarning leaves room for a stack.
const maxWarning = 8192

// maxBacklog is how many warnings may wait for a stream, and lastWarnings how long a command that ends waits for them.
const maxBacklog, lastWarnings = 256, time.Second

// warnings is the log of a command that shows progress, and writes its lines in the same form.
type warnings struct {
	to    *backlog
	attrs []slog.Attr
}

func (warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

func (w warnings) WithGroup(string) slog.Handler { return w }

func (w warnings) WithAttrs(attrs []slog.Attr) slog.Handler {
	w.attrs = slices.Concat(w.attrs, attrs)
	return w
}

func (w warnings) Handle(_ context.Context, r slog.Record) error {
	var about []string
	cause := ""
	for _, attr := range slices.AppendSeq(slices.Clone(w.attrs), r.Attrs) {
		if value := attr.Value.String(); attr.Key == "error" {
			cause = ": " + value
		} else if value != "" {
			about = append(about, attr.Key+" "+value)
		}
	}
	text := r.Message
	if len(about) > 0 {
		text += " (" + strings.Join(about, ", ") + ")"
	}
	w.to.add(warningLine(r.Time, fleet.Text(text+cause, maxWarning)))
	return nil
}

func warningLine(at time.Time, text string) string {
	return at.Format(time.TimeOnly) + "  Warning: " + text + "\n"
}

// backlog prints lines without making their writer wait. A pager, Ctrl-S or a hung
// connection stalls a stream, and must not stall an engine that keeps the Lease.
type backlog struct {
	to *terminal.Stream

	mu      sync.Mutex
	lines   []string
	dropped int
	// printing is nil unless a goroutine prints, which closes it when nothing is left.
	printing chan struct{}
}

func (b *backlog) add(line string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.lines) == maxBacklog {
		b.dropped++
		return
	}
	if b.lines = append(b.lines, line); b.printing == nil {
		b.printing = make(chan struct{})
		go b.print()
	}
}

func (b *backlog) print() {
	for lines := b.take(); len(lines) > 0; lines = b.take() {
		for _, line := range lines {
			tell(b.to, "%s", line)
		}
	}
}

// take returns what has gathered. If that is nothing, the printing is over.
func (b *backlog) take() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	lines := b.lines
	if b.dropped > 0 {
		lines = append(lines, warningLine(time.Now(), fmt.Sprintf("the output was not read in time; warnings dropped: %d", b.dropped)))
	}
	if b.lines, b.dropped = nil, 0; len(lines) == 0 {
		close(b.printing)
		b.printing = nil
	}
	return lines
}

// flush waits until all is printed, or for this long.
func (b *backlog) flush(limit time.Duration) {
	b.mu.Lock()
	printing := b.printing
	b.mu.Unlock()
	if printing != nil {
		select {
		case <-printing:
		case <-time.After(limit):
		}
	}
}
