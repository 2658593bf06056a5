package cli

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"refit.dev/refit/internal/fleet"
	"refit.dev/refit/internal/terminal"
)

// maxWarning leaves room for a stack.
const maxWarning = 8192

// warnings is the log of a command that shows progress, and writes its lines in the same form.
type warnings struct {
	to    *terminal.Stream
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
	tell(w.to, "%s  Warning: %s\n", r.Time.Format(time.TimeOnly), fleet.Text(text+cause, maxWarning))
	return nil
}
