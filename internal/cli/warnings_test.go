package cli

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"refit.dev/refit/internal/terminal"
)

func TestWarningsAreLinesOfText(t *testing.T) {
	var out strings.Builder
	log := slog.New(warnings{to: new(terminal.Screen).Stream(&out)}).With("rollout", "workers")
	log.Info("a node has a new phase")
	log.Warn("a hook did not succeed", "error", errors.New("exit 1\x1b[2J"), "node", "", "hook", "noout")
	const want = "  Warning: a hook did not succeed (rollout workers, hook noout): exit 1\uFFFD[2J\n"
	if got := out.String(); got[len(time.TimeOnly):] != want {
		t.Errorf("it wrote %q, want the time and %q", got, want)
	}
}
