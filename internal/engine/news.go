package engine

import (
	"log/slog"
	"time"

	"refit.dev/refit/internal/announce"
	"refit.dev/refit/internal/kube"
	"refit.dev/refit/internal/news"
)

// lastWords is how long an engine that ends, and has given up the Lease, waits for its news to go out.
const lastWords = 5 * time.Second

func newAnnouncer(config Config) *announce.Announcer {
	c := announce.Config{Cluster: config.Client.Core, Log: config.Log, Instance: config.As.Identity}
	if config.Observer != nil {
		c.Count = config.Observer.Delivered
	}
	return announce.New(c)
}

// tell publishes the news of a write that is stored. It does not block, and may run beside the loop.
func (e *engine) tell(report news.Report) {
	for _, line := range report.Lines {
		var attrs []slog.Attr
		for _, attr := range []slog.Attr{
			slog.String("rollout", line.Rollout), slog.String("node", line.Node), slog.String("phase", line.Phase),
			slog.String("event", string(line.Event)), slog.String("reason", string(line.Reason)), slog.String("message", line.Message),
		} {
			if attr.Value.String() != "" {
				attrs = append(attrs, attr)
			}
		}
		level := slog.LevelInfo
		// The other commands show warnings, beside a progress that says the same.
		if line.Warning && e.As.Command == kube.ControllerCommand {
			level = slog.LevelWarn
		}
		e.Log.LogAttrs(e.acting, level, line.Title, attrs...)
	}
	for _, event := range report.Events {
		e.announcer.Event(event)
	}
	for _, post := range report.Posts {
		e.announcer.Notify(post)
	}
}
