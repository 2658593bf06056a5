package cli

import "github.com/spf13/cobra"

// Commands returns the tree of commands, for the reference to be made from. Main runs them.
func Commands() *cobra.Command {
	root := new(app).command()
	root.InitDefaultCompletionCmd()
	return root
}
