package cli

import (
	"encoding/json"
	"errors"

	"sigs.k8s.io/yaml"

	"refit.dev/refit/internal/terminal"
)

// format is the value of --output.
type format string

const (
	formatText format = ""
	formatJSON format = "json"
	formatYAML format = "yaml"
	// formatSARIF is only for the commands that have it as an annotation.
	formatSARIF format = "sarif"
)

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(value string) error {
	if *f = format(value); *f != formatJSON && *f != formatYAML && *f != formatSARIF {
		return errors.New("it must be json or yaml, or sarif for check")
	}
	return nil
}

// show prints a command's result in the chosen format.
func show[T any](a *app, result T, text string) error {
	body, err := []byte(text), error(nil)
	switch a.output {
	case formatJSON:
		body, err = json.MarshalIndent(result, "", "  ")
		body = append(body, '\n')
	case formatYAML:
		body, err = yaml.Marshal(result)
	case formatText, formatSARIF:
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
