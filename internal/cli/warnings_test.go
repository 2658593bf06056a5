package cli

import (
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"refit.dev/refit/internal/terminal"
)

func TestWarningsAreLinesOfText(t *testing.T) {
	var out strings.Builder
	lines := &backlog{to: new(terminal.Screen).Stream(&out)}
	log := slog.New(warnings{to: lines}).With("rollout", "workers")
	log.Info("a node has a new phase")
	log.Warn("a hook did not succeed", "error", errors.New("exit 1\x1b[2J"), "node", "", "hook", "noout")
	lines.flush(time.Minute)
	const want = "  Warning: a hook did not succeed (rollout workers, hook noout): exit 1\uFFFD[2J\n"
	if got := out.String(); got[len(time.TimeOnly):] != want {
		t.Errorf("it wrote %q, want the time and %q", got, want)
	}
}

func TestAStalledStreamDoesNotStallWhoeverWarns(t *testing.T) {
	reader, writer := io.Pipe()
	lines := &backlog{to: new(terminal.Screen).Stream(writer)}
	log := slog.New(warnings{to: lines})
	log.Warn("first")
	// The rest of that line stays unread.
	if _, err := reader.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	for range maxBacklog + 7 {
		log.Warn("again")
	}
	lines.flush(time.Millisecond)

	go func() {
		lines.flush(time.Minute)
		_ = writer.Close()
	}()
	out, err := io.ReadAll(reader)
	if text := string(out); err != nil || strings.Count(text, "again") != maxBacklog || !strings.HasSuffix(text, "warnings dropped: 7\n") {
		t.Errorf("it wrote %q (%v)", text, err)
	}
}
