package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"refit.dev/refit/internal/terminal"
	"refit.dev/refit/internal/view"
)

// format is the value of --output.
type format string

const (
	formatText format = ""
	formatJSON format = "json"
	formatYAML format = "yaml"
	// The others are only for the commands that have them as annotations.
	formatSARIF    format = "sarif"
	formatMarkdown format = "markdown"
	formatHTML     format = "html"
)

// writers names the command that writes each of those.
var writers = map[format]string{formatSARIF: "check", formatMarkdown: "report", formatHTML: "report"}

// writes returns the annotations of a command that has formats of its own.
func writes(formats ...format) map[string]string {
	annotations := map[string]string{}
	for _, f := range formats {
		annotations[string(f)] = ""
	}
	return annotations
}

// formatsOf lists the values of --output that a command takes.
func formatsOf(cmd *cobra.Command) []string {
	formats := []string{string(formatJSON), string(formatYAML)}
	for _, f := range slices.Sorted(maps.Keys(writers)) {
		if _, has := cmd.Annotations[string(f)]; has {
			formats = append(formats, string(f))
		}
	}
	return formats
}

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(value string) error {
	if *f = format(value); *f != formatJSON && *f != formatYAML && writers[*f] == "" {
		return errors.New("it must be json or yaml, or sarif for check, or markdown or html for report")
	}
	return nil
}

// suits refuses a format that is another command's.
func (f *format) suits(cmd *cobra.Command) error {
	if formats := formatsOf(cmd); *f != formatText && !slices.Contains(formats, string(*f)) {
		allowed := strings.Join(formats, " or ")
		if cmd.Flags().Lookup(string(*f)) != nil {
			return fmt.Errorf("%s writes %s with --%s FILE; its --output must be %s", cmd.Name(), *f, *f, allowed)
		}
		return fmt.Errorf("only %s writes %s; for %s, --output must be %s", writers[*f], *f, cmd.Name(), allowed)
	}
	return nil
}

// show prints a command's result in the chosen format. Its text is for people.
func show[T any](a *app, result T, text string) error {
	return showFile(a, result, fit(a.Out, text))
}

// showFile is show for a text that has a syntax, and so must keep its lines.
func showFile[T any](a *app, result T, text string) error {
	body, err := []byte(text), error(nil)
	switch a.output {
	case formatJSON:
		body, err = json.MarshalIndent(result, "", "  ")
		body = append(body, '\n')
	case formatYAML:
		body, err = yaml.Marshal(result)
	case formatText, formatSARIF, formatMarkdown, formatHTML:
	}
	if err != nil {
		return err
	}
	say(a.Out, "%s", body)
	return nil
}

// talk is where words for people go: out of the way, if the result is for a program.
func (a *app) talk() *terminal.Stream {
	if a.output == formatText {
		return a.Out
	}
	return a.Err
}

// tell says something to a person.
func tell(to *terminal.Stream, format string, args ...any) {
	say(to, "%s", fit(to, fmt.Sprintf(format, args...)))
}

// fit folds text only on a terminal: in a log, a line is what people search for.
func fit(to *terminal.Stream, text string) string {
	if !to.Live() {
		return text
	}
	return view.Fit(text, to.Size().Columns)
}
