package cli

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	var check func(cmd *cobra.Command)
	check = func(cmd *cobra.Command) {
		if cmd.Example == "" {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			_, line, _ = strings.Cut(line, "refit ")
			line, _, _ = strings.Cut(line, " > ")
			line, _, _ = strings.Cut(line, " | ")
			named, args, err := new(app).command().Find(strings.Fields(line))
			if err == nil {
				err = named.ParseFlags(args)
			}
			if err == nil {
				err = named.ValidateArgs(named.Flags().Args())
			}
			if err != nil || !strings.HasPrefix(named.CommandPath(), cmd.CommandPath()) {
				t.Errorf("the example %q of %s runs %s: %v", line, cmd.CommandPath(), named.CommandPath(), err)
			}
		}
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	for _, cmd := range new(app).command().Commands() {
		check(cmd)
	}
}

func TestHelpFitsATerminal(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		var out strings.Builder
		code := Main(t.Context(), append(strings.Fields(cmd.CommandPath())[1:], "--help"), Streams{Out: &out, Err: &out})
		help := out.String()
		if code != 0 || !strings.Contains(help, "--output") || strings.Contains(help, "--tls-server-name") == cmd.HasParent() {
			t.Errorf("%s exits %d, or lists the wrong flags:\n%s", cmd.CommandPath(), code, help)
		}
		for line := range strings.SplitSeq(help, "\n") {
			if utf8.RuneCountInString(line) > 80 {
				t.Errorf("%s has a line of more than 80 columns: %s", cmd.CommandPath(), line)
			}
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(new(app).command())
}
