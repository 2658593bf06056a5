package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

// shortenHelp folds the flags' descriptions, and lists kubectl's flags only in the root's help:
// in a command's they would push its own text and examples off the screen.
func shortenHelp(root *cobra.Command) {
	root.SetUsageTemplate(strings.NewReplacer(
		".LocalFlags.FlagUsages ", ".LocalFlags.FlagUsagesWrapped 80 ",
		"{{.InheritedFlags.FlagUsages | trimTrailingWhitespaces}}", `  -o, --output format   {{(.Flag "output").Usage}}
      --kubeconfig, --context and kubectl's others; see: {{.Root.DisplayName}} --help`,
	).Replace(root.UsageTemplate()))
}
