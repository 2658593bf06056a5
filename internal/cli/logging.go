package cli

import (
	"errors"
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"
)

// logging is how a command that runs in the cluster writes its log.
type logging struct {
	format logFormat
	level  logLevel
}

func (l *logging) bind(cmd *cobra.Command) {
	l.format = logText
	cmd.Flags().Var(&l.format, "log-format", "write the log as text or json")
	cmd.Flags().Var(&l.level, "log-level", "log what is at least debug, info, warn or error")
	// These fail only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("log-format", cobra.FixedCompletions([]string{string(logText), string(logJSON)}, cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("log-level", cobra.FixedCompletions([]string{"debug", "info", "warn", "error"}, cobra.ShellCompDirectiveNoFileComp))
}

func (l *logging) logger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: slog.Level(l.level)}
	if l.format == logJSON {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

type logFormat string

const (
	logText logFormat = "text"
	logJSON logFormat = "json"
)

func (f *logFormat) String() string { return string(*f) }
func (*logFormat) Type() string     { return "format" }

func (f *logFormat) Set(value string) error {
	if *f = logFormat(value); *f != logText && *f != logJSON {
		return errors.New("it must be text or json")
	}
	return nil
}

type logLevel slog.Level

func (l *logLevel) String() string { return strings.ToLower(slog.Level(*l).String()) }
func (*logLevel) Type() string     { return "level" }

func (l *logLevel) Set(value string) error {
	if (*slog.Level)(l).UnmarshalText([]byte(value)) != nil {
		return errors.New("it must be debug, info, warn or error")
	}
	return nil
}
